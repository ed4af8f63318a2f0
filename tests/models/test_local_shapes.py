"""What local shapes do. `test_multiscale` holds the whole rule to its plain referee."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from sklearn.metrics import log_loss

import spherelearn as sl
from spherelearn.selection.shape_fit import Choices
from tests import referee


def cut_by_lines(rng, n):
    points = referee.uniform(rng, n)
    return points, (points @ [[1, 0.3], [0.2, 1], [0.5, -0.7]] > 0) @ [1, 2]


def held_out_error(model):
    rows = model._smoother().sources
    return np.mean(model.proba_leaving_out(rows, rows).argmax(axis=1) != rows.labels)


def test_shapes_follow_straight_borders(rng):
    training, (queries, truth) = cut_by_lines(rng, 1500), cut_by_lines(rng, 20_000)
    auto, plain = (sl.MultiscaleClassifier(shape=s).fit(*training) for s in ("auto", "round"))
    assert (auto.shape_, plain.shape_) == ("local", "round")
    error = 1 - auto.score(queries, truth)
    assert error < 0.75 * (1 - plain.score(queries, truth))
    assert held_out_error(auto) == pytest.approx(error, abs=0.006)


def test_noise_and_many_dimensions_get_the_round_rule(rng):
    labels = rng.integers(2, size=2000)
    assert sl.MultiscaleClassifier().fit(referee.uniform(rng, 2000), labels).shape_ == "round"
    points = referee.uniform(rng, 200, 4)
    assert sl.MultiscaleClassifier().fit(points, points[:, 0] > 0).shape_ == "round"
    with pytest.raises(ValueError, match=r"circle and the sphere.*4 dimensions"):
        sl.MultiscaleClassifier(shape="local").fit(points, labels[:200])
    with pytest.raises(ValueError, match="shape must be"):
        sl.MultiscaleClassifier(shape="oval").fit(points, labels[:200])


def test_neither_rotation_nor_the_order_of_rows_matters(rng):
    (points, labels), queries = cut_by_lines(rng, 900), referee.uniform(rng, 300)
    turn, order = Rotation.from_rotvec([1, 2, 3]).apply, rng.permutation(900)
    model = sl.MultiscaleClassifier(shape="local")
    expected = model.fit(points, labels).predict_proba(queries)
    found = model.fit(turn(points[order]), labels[order]).predict_proba(turn(queries))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_answer_has_no_jumps(rng):
    model = sl.MultiscaleClassifier(shape="local").fit(*cut_by_lines(rng, 600))
    path = np.pad(sl.from_angles(np.linspace(0, 360, 40_001)), ((0, 0), (0, 1)))
    probabilities = model.predict_proba(path)
    fine, coarse = (np.abs(np.diff(probabilities[::k], axis=0)).max() for k in (1, 10))
    assert fine < 0.2 * coarse


@pytest.mark.parametrize("how", ["copies", "groups"])
def test_the_rows_of_one_observation_do_not_vouch_for_each_other(rng, how):
    sites, classes = referee.uniform(rng, 300), rng.integers(2, size=300)
    rows = np.repeat(np.arange(300), 6)
    points = referee.around(rng, sites[rows], 0.003 * (how == "groups"), len(rows))
    model = sl.MultiscaleClassifier(shape="local")
    model.fit(points, classes[rows], groups=rows if how == "groups" else None)
    assert held_out_error(model) > 0.4
    beside = referee.around(rng, sites, 0.01, 300)
    assert np.abs(model.predict_proba(beside) - 0.5).mean() < 0.1


def test_a_class_that_is_one_row_short_does_not_give_itself_away(rng):
    """With few rows to a class, the held-out row's own class is always the rarest."""
    labels = np.arange(1000) % 50
    points = referee.around(rng, referee.uniform(rng, 50)[labels], 0.2, 1000)
    auto, plain = (
        sl.MultiscaleClassifier(shape=shape).fit(points[:200], labels[:200])
        for shape in ("auto", "round")
    )
    ours, theirs = (log_loss(labels[200:], m.predict_proba(points[200:])) for m in (auto, plain))
    assert ours < 1.05 * theirs
    for model in (auto, plain):
        assert -0.05 < held_out_error(model) - (1 - model.score(points[200:], labels[200:])) < 0.2


def test_a_saved_model_keeps_its_shapes(rng, tmp_path):
    points, labels = cut_by_lines(rng, 300)
    model, path = sl.MultiscaleClassifier(shape="local").fit(points, labels), tmp_path / "a.model"
    sl.save(model, path)
    np.testing.assert_allclose(sl.load(path).predict_proba(points), model.predict_proba(points))
    model.rule_ = replace(model.rule_, shapes=model.rule_.shapes + 100)
    with pytest.raises(ValueError, match="out of range"):
        model.check_state()


def test_derivatives_match_finite_differences(rng):
    entries = np.arange(60) % 3 == 0, rng.normal(size=60), rng.normal(size=(5, 60))
    choices, at = Choices(np.full(20, 3), rng.random(20), *entries), rng.normal(size=5)
    for step, slope, row in zip(1e-6 * np.eye(5), *choices.objective(at)[1:], strict=True):
        above, below = choices.objective(at + step), choices.objective(at - step)
        assert slope == pytest.approx((above.value - below.value) / 2e-6, abs=1e-6)
        np.testing.assert_allclose(row, (above.gradient - below.gradient) / 2e-6, atol=1e-6)
