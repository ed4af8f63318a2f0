"""What all three kernel estimators have in common."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.utils.estimator_checks import parametrize_with_checks

import spherelearn as sl
from spherelearn.samples.rows import Rows
from tests import referee

CLASSIFIERS = [sl.KernelClassifier, sl.MultiscaleClassifier]
ESTIMATORS = [sl.KernelDensity, *CLASSIFIERS]


def answer(model, X):
    return model.score_samples(X) if isinstance(model, sl.KernelDensity) else model.predict_proba(X)


def expected_failures(model):
    return {"check_estimators_dtypes": "its integer data hold a row of zeros"}


@parametrize_with_checks(
    [kind(coordinates="vectors") for kind in ESTIMATORS]
    + [sl.KernelClassifier(5.0, coordinates="vectors")],
    expected_failed_checks=expected_failures,
)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(("d", "n"), [(2, 60), (3, 1500), (5, 400)])
def test_either_end_of_an_axis_gives_the_same_answer(rng, kind, d, n):
    points = referee.clustered(rng, n, d)
    labels, signs = (
        np.abs(points[:, 0]) > np.median(np.abs(points[:, 0])),
        rng.choice([-1, 1], (n, 1)),
    )
    model, flipped = (kind(axial=True).fit(rows, labels) for rows in (points, points * signs))
    np.testing.assert_array_equal(answer(model, points), answer(model, -points))
    np.testing.assert_allclose(answer(flipped, points), answer(model, points), atol=1e-6)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_scale_of_the_weights_is_immaterial(rng, kind):
    points, labels, weights = referee.cap(rng, 700), rng.integers(2, size=700), rng.random(700)
    labels[points[:, 0] > np.median(points[:, 0])] = 0
    small, large = (kind().fit(points, labels, sample_weight=weights * s) for s in (1e-200, 1e200))
    np.testing.assert_allclose(answer(small, points), answer(large, points), atol=1e-5)


@pytest.mark.parametrize("kappa", [300, [100, 400]])
@pytest.mark.parametrize("d", [3, 5])
def test_leaving_out_a_group_equals_fitting_without_it(rng, kappa, d):
    points, labels = referee.around(rng, np.eye(d)[0], 0.1, 900), np.arange(900) % 2
    # Both classes lose the same share of their weight, so the priors need no restoring.
    rows = Rows(points, labels, np.ones(900), np.arange(900) // 30)
    found = sl.KernelClassifier(kappa).fit(points, labels).proba_leaving_out(rows, rows)
    without = sl.KernelClassifier(kappa).fit(points[30:], labels[30:])
    np.testing.assert_allclose(found[:30], without.predict_proba(points[:30]), atol=3e-6)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_pickles_and_files_give_the_same_bits(rng, kind, tmp_path):
    points = referee.clustered(rng, 3000)
    model = kind().fit(points, rng.choice(["a", "b"], 3000))
    sl.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), sl.load(tmp_path / "model")):
        np.testing.assert_array_equal(answer(copy, points), answer(model, points))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("d", [2, 3, 30])
def test_far_queries_are_marked(rng, kind, d):
    points = referee.around(rng, np.eye(d)[0], 0.05, 2000)
    model = kind().fit(points[:1000], points[:1000, 1] > 0)
    assert model.is_far(points[1000:]).mean() < 0.02
    assert model.is_far(np.eye(d)[1:]).all()
    nearest = sl.angle_between(points[:1000], np.eye(d)[1]).min()
    assert model.distance_to_data(np.eye(d)[1:2])[0] == pytest.approx(nearest)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("places", "query"),
    [
        ([[0, 179], [0, -175]], [0, -179.5]),
        ([[0, 179], [0, -175]], [0, 180.5]),
        ([[89, 180], [85, 0]], [89, 0]),
    ],
)
def test_across_the_date_line_and_the_pole(kind, places, query):
    assert kind(coordinates="latlon").fit(places, ["A", "B"]).predict([query])[0] == "A"


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_degenerate_classes_give_a_usable_model(rng, kind):
    X = np.vstack([[[12, 34]] * 5, rng.normal(-20, 5, (30, 2))])
    model = kind(coordinates="latlon").fit(X, ["same"] * 5 + ["spread"] * 30)
    assert model.predict([[12, 34], [-20, -20]]).tolist() == ["same", "spread"]
    everyone_here = kind(coordinates="latlon").fit([[12, 34]] * 4, list("aaab"))
    np.testing.assert_allclose(everyone_here.predict_proba([[12, 34]]), [[0.75, 0.25]])


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 30, "only one class"),
        (np.arange(30), "identifier"),
        (np.linspace(0, 1, 30), "continuous"),
        (["a", "b", None] * 10, "Row 2 has no label"),
        (["a", "b"], "30 rows"),
    ],
)
def test_bad_labels(rng, kind, labels, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(referee.uniform(rng, 30), labels)


@pytest.mark.parametrize("dtype", [">i2", ">f8"])
def test_big_endian_labels_and_groups_as_fits_files_give_them(rng, dtype):
    X, y, groups = referee.uniform(rng, 60), np.arange(60) % 2, np.arange(60) // 6
    native = sl.KernelClassifier().fit(X, y, groups=groups)
    swapped = sl.KernelClassifier().fit(X, y.astype(dtype), groups=groups.astype(dtype))
    assert swapped.kappa_ == native.kappa_
    np.testing.assert_array_equal(swapped.predict(X), native.predict(X))


def test_pipelines_and_grid_search(rng):
    vectors = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("xyz"))
    pipeline = make_pipeline(Normalizer(), sl.KernelClassifier())
    search = GridSearchCV(pipeline, {"kernelclassifier__kappa": [0.01, "15 deg"]}, n_jobs=None)
    search.fit(vectors, vectors.x > 1)
    assert search.best_params_ == {"kernelclassifier__kappa": "15 deg"}


@pytest.mark.parametrize("kind", [sl.KernelDensity, sl.KernelClassifier])
@pytest.mark.parametrize("blur", [np.float32, lambda X: X.round(5)])
def test_copies_that_lost_precision_are_still_copies(rng, kind, blur):
    X = rng.normal([40, 120], 5, (300, 2))
    y = X[:, 0] + rng.normal(0, 4, 300) > 40
    clean = kind(coordinates="latlon").fit(X, y)
    doubled = kind(coordinates="latlon").fit(np.vstack([X, blur(X)]), np.tile(y, 2))
    assert doubled.kappa_ == pytest.approx(clean.kappa_, rel=0.15)


def test_the_search_passes_a_hump():
    bearings, labels = np.tile(np.arange(16) * 22.5, 5), np.arange(80) % 2
    assert (
        sl.KernelClassifier(coordinates="angle").fit(bearings, labels).score(bearings, labels) == 1
    )


def test_far_is_judged_by_locations_not_by_groups_or_one_outlier(rng):
    points = referee.around(rng, np.eye(3)[np.arange(60) % 2], 0.01, 60)
    between = referee.unit([[1, 1, 0]])
    assert sl.KernelDensity().fit(points, groups=np.arange(60) % 2).is_far(between)
    assert sl.KernelDensity().fit(np.vstack([points, [0, 0, 1]])).is_far(between)
    assert sl.KernelDensity("1 km").fit(points[:1]).is_far(-points[:1])


@pytest.mark.parametrize("kind", [*CLASSIFIERS, sl.FisherDiscriminant])
def test_a_refused_fit_loses_nothing(rng, kind):
    points = referee.uniform(rng, 90)
    model = kind().fit(points, np.arange(90) % 3)
    before = model.predict_proba(points)
    with pytest.raises(ValueError, match="Row 1 has no label"):
        model.fit(referee.uniform(rng, 90, 4), ["a", np.nan, "b"] * 30)
    np.testing.assert_array_equal(model.predict_proba(points), before)


@pytest.mark.parametrize("d", [2, 3, 5])
def test_predictions_made_in_batches_keep_their_order(rng, d, monkeypatch):
    monkeypatch.setattr("spherelearn.models.base._ANSWERS_AT_ONCE", 16 * 700)
    points, queries = np.split(referee.uniform(rng, 4000, d), [1000])
    model = sl.KernelClassifier(50).fit(points, points.argmax(axis=1))
    np.testing.assert_array_equal(model.predict(queries), model.predict_proba(queries).argmax(1))
