from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

import spherelearn as sl
from tests import referee

MODELS = [
    sl.MultiscaleClassifier,
    sl.KernelClassifier,
    lambda **settings: sl.KernelClassifier(1.0, **settings),
]
each_model = pytest.mark.parametrize("kind", MODELS, ids=["multiscale", "chosen", "too smooth"])


def truth(points, steepness=2):
    return expit(steepness * np.cos(4 * points[:, 0]))


def drawn(rng, n, d=3, steepness=2):
    points = referee.uniform(rng, n, d)
    return points, rng.random(n) < truth(points, steepness)


def width(model, queries, level=0.95):
    interval = model.predict_interval(queries, level)
    return (interval.upper - interval.lower)[:, 1]


@each_model
@pytest.mark.parametrize(
    ("d", "steepness", "axial"), [(2, 2, False), (2, 12, False), (3, 1, True), (5, 2, False)]
)
def test_intervals_cover_the_true_probability(rng, kind, d, steepness, axial):
    covered, widths, errors = [], [], []
    for _ in range(6):
        model, queries = kind(axial=axial).fit(*drawn(rng, 400, d, steepness)), drawn(rng, 99, d)[0]
        interval, true = model.predict_interval(queries), truth(queries, steepness)
        covered.append((interval.lower[:, 1] <= true) & (true <= interval.upper[:, 1]))
        widths.append(interval.upper - interval.lower)
        np.testing.assert_array_equal(interval.probability, model.predict_proba(queries))
        assert (interval.lower <= interval.probability).all()
        assert (interval.probability <= interval.upper).all()
        errors.append(np.abs(interval.probability[:, 1] - true))
    assert np.mean(widths) < max(10 * np.mean(errors), 0.25)
    assert np.mean(covered) > 0.9


def test_intervals_narrow_with_more_rows_and_a_lower_level(rng):
    few, many = (sl.MultiscaleClassifier().fit(*drawn(rng, n)) for n in (400, 6000))
    queries = referee.uniform(rng, 100)
    assert width(many, queries).mean() < 0.6 * width(few, queries).mean()
    assert (width(many, queries, 0.8) < width(many, queries)).all()


@each_model
def test_intervals_widen_in_open_sea(rng, kind):
    X = rng.uniform(-1, 1, (1000, 2)) + np.repeat([[0, 0], [0, 20]], 500, axis=0)
    model = kind(coordinates="latlon").fit(X, (X[:, 1] > 10) ^ (rng.random(1000) < 0.05))
    among, offshore, opposite = width(model, [[0, 0], [0, -2], [0, -170]])
    assert among < 0.8 * offshore
    assert min(offshore, opposite) > 0.9


@each_model
@pytest.mark.parametrize("how", ["copies", "groups"])
def test_an_observation_counts_once(rng, kind, how):
    (points, labels), queries = drawn(rng, 400), referee.uniform(rng, 100)
    rows = np.repeat(np.arange(400), rng.integers(5, 9, 400))
    once = kind().fit(points, labels).predict_interval(queries)
    if how == "copies":
        model = kind().fit(points[rows], labels[rows])
    else:
        near = points[rows] + 0.02 * rng.normal(size=(len(rows), 3))
        model = kind().fit(near / np.linalg.norm(near, axis=1)[:, None], labels[rows], groups=rows)
    again = model.predict_interval(queries)
    # With a given kappa the groups are not kept, so the reference is chosen needlessly narrow.
    most = 1.6 if how == "groups" and kind is MODELS[2] else 1.3
    assert 0.8 < np.mean(again.upper - again.lower) / np.mean(once.upper - once.lower) < most
    assert 0.7 < again.standard_error.mean() / once.standard_error.mean() < 1.4


@each_model
def test_rounded_rows_count_one_by_one(rng, kind):
    angles = rng.uniform(0, 360, 3000)
    labels, queries = rng.random(3000) < truth(sl.from_angles(angles)), np.arange(1.0, 360, 7)
    exact, rounded = (
        width(kind(coordinates="angle").fit(X, labels), queries).mean()
        for X in (angles, 5 * np.rint(angles / 5))
    )
    assert rounded == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize("priors", [None, [0.3, 0.7]])
@pytest.mark.parametrize("d", [2, 3])
def test_the_multiscale_error_is_that_of_nudging_each_row(rng, d, priors):
    model = sl.MultiscaleClassifier(priors, shape="round", tol=0).fit(*drawn(rng, 120, d))
    model.rule_ = replace(model.rule_, reach=None)
    smoother, queries = model._smoother(), referee.uniform(rng, 30, d)
    interval, variance = model.predict_interval(queries), 0
    for nudge in 1e-6 * np.eye(120):
        weights = smoother.sources.weights * (1 + nudge)
        nudged = smoother.reweighted(weights / weights.sum())
        used = nudged.class_shares if priors is None else model.priors_
        moved = model.rule_.probabilities(nudged, queries, used)
        variance += ((moved - interval.probability) / 1e-6) ** 2
    np.testing.assert_allclose(interval.standard_error, np.sqrt(variance), rtol=0.15)


def test_a_summary_gives_intervals(rng):
    points, labels = drawn(rng, 40_000, 2)
    model, queries = sl.KernelClassifier(60.0), referee.uniform(rng, 200, 2)
    for part in np.split(np.arange(40_000), 2):
        model.partial_fit(points[part], labels[part])
    interval, true = model.predict_interval(queries), truth(queries)
    assert model.weights_.min() < 0
    assert np.mean((interval.lower[:, 1] <= true) & (true <= interval.upper[:, 1])) > 0.9
    assert width(model, queries).mean() < 0.2


@pytest.mark.parametrize(
    "model",
    [
        sl.MultiscaleClassifier([0.5, 0.5, 0]),
        sl.KernelClassifier(0, priors=[0.5, 0.5, 0]),
        sl.KernelClassifier(per_class=True, kernel="epanechnikov"),
        sl.KernelClassifier("plug-in"),
        sl.KernelClassifier(1e20),
    ],
    ids=str,
)
@pytest.mark.parametrize("spread", [0, 1e-8, 1])
def test_bounds_are_ordered_on_awkward_samples(rng, model, spread):
    if spread < 1 and getattr(model, "kappa", None) == "plug-in":
        spread = 0.01
    points = referee.around(rng, [0, 0, 1], spread, 12)
    queries = np.vstack([points, referee.uniform(rng, 5)])
    interval = model.fit(points, np.arange(12) % 3).predict_interval(queries)
    ordered = [0 * interval.standard_error, interval.lower, interval.probability, interval.upper]
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert interval.upper.max() <= 1
    assert not interval.upper[:, model.priors_ == 0].any()


@each_model
def test_many_dimensions_are_refused_with_a_remedy(rng, kind):
    points, labels = drawn(rng, 100, 12)
    with pytest.raises(ValueError, match=r"up to 6 dimensions.*have 12.*FisherDiscriminant"):
        kind().fit(points, labels).predict_interval(points)
