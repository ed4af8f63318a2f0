import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import spherelearn as sl
from spherelearn import plot
from spherelearn.plot.figures import offscreen


@pytest.fixture
def places(rng):
    X = rng.uniform(0, 10, (200, 2))
    return X, X[:, 0] + rng.normal(size=200) > 5


@pytest.fixture
def held_out(rng):
    table = rng.dirichlet([0.5] * 3, 20_000)
    return (table.cumsum(axis=1) < rng.random((len(table), 1))).sum(axis=1), table


def test_the_chosen_width_is_marked_at_the_foot_of_the_curve(places):
    model = sl.KernelClassifier(coordinates="latlon").fit(*places)
    curve, chosen = plot.cross_validation(model, ax=offscreen()).lines
    assert chosen.get_xdata()[0] == pytest.approx(model.width_.km)
    assert curve.get_xdata()[curve.get_ydata().argmin()] == pytest.approx(model.width_.km, rel=0.5)
    with pytest.raises(ValueError, match="did not choose"):
        plot.cross_validation(sl.KernelClassifier(50, coordinates="latlon").fit(*places))


def test_the_scales_account_for_the_whole_answer(places):
    model = sl.MultiscaleClassifier(coordinates="latlon").fit(*places)
    bars = [bar.get_width() for bar in plot.scales(model, ax=offscreen()).patches]
    assert bars[1:] == pytest.approx(model.importances_)
    assert sum(bars) == pytest.approx(1)


def test_confusion_matches_scikit_learn(held_out, rng):
    truth, table = held_out
    weights = rng.random(len(truth))
    ax = plot.confusion(truth, table, "abc", sample_weight=weights, ax=offscreen())
    expected = confusion_matrix(truth, table.argmax(1), sample_weight=weights, normalize="true")
    assert np.asarray(ax.images[0].get_array()) == pytest.approx(expected)


def test_the_smallest_of_many_classes_are_gathered():
    truth = np.repeat(np.arange(50), np.arange(1, 51))
    ax = plot.confusion(truth, np.eye(50)[truth], range(50), ax=offscreen())
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert (names[0], names[-1], len(names)) == ("49", "31 others", 20)


def test_calibration_tells_honest_probabilities_from_overconfident(held_out):
    truth, table = held_out
    claimed, observed = plot.calibration(truth, table, ax=offscreen()).lines[1].get_xydata().T
    assert observed == pytest.approx(claimed, abs=0.05)
    bold = table**3 / (table**3).sum(axis=1, keepdims=True)
    claimed, observed = plot.calibration(truth, bold, ax=offscreen()).lines[1].get_xydata().T
    assert (claimed - observed).max() > 0.15


def test_labels_in_place_of_class_numbers_are_refused():
    with pytest.raises(ValueError, match="class numbers"):
        plot.calibration(["a", "b"], np.eye(2))


def test_estimates_from_scouts_are_marked_apart(rng):
    model = sl.KernelDensity("likelihood", coordinates="angle").fit(rng.normal(0, 20, 25_000))
    curve, scouted, _ = plot.cross_validation(model, ax=offscreen()).lines
    exact = np.count_nonzero(model.cv_results_["rows"] > 24_000)
    assert 0 < len(scouted.get_xdata()) == len(curve.get_xdata()) - exact
