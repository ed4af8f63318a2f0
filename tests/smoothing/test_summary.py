import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import spherelearn as sl
from tests import referee


def in_batches(model, points, labels=None, count=5):
    for rows in np.array_split(np.arange(len(points)), count):
        if labels is None:
            model.partial_fit(points[rows])
        else:
            model.partial_fit(points[rows], labels[rows], classes=np.unique(labels))
    return model


@settings(max_examples=30)
@given(
    st.integers(0, 2**32),
    st.sampled_from(referee.SAMPLES),
    st.floats(-1, 11).map(lambda power: 10**power),
    st.sampled_from([2, 3, 3]),
    st.booleans(),
)
def test_a_summary_is_exact_above_its_floor_and_marked_below(seed, sample, kappa, d, axial):
    rng = np.random.default_rng(seed)
    points = sample(rng, 20_000, d)
    fringe = referee.around(rng, points[:3000], rng.exponential(4, (3000, 1)) / kappa**0.5, 3000)
    queries = np.vstack([points[:3000], fringe, referee.uniform(rng, 500, d)])
    model = in_batches(sl.KernelDensity(kappa, axial=axial), points)
    found = model.score_samples(queries)
    exact = sl.KernelDensity(kappa, axial=axial, tol=1e-9).fit(points).score_samples(queries)
    above = np.exp(exact) >= model.density_floor_
    np.testing.assert_allclose(found[above], exact[above], atol=1e-6, rtol=1e-12)
    assert np.isfinite(found).all()
    assert model.is_far(queries)[np.exp(exact) < 0.99 * model.density_floor_].all()
    assert (np.exp(found[~above]) <= 1.01 * model.density_floor_).all()
    assert above[:3000].mean() > 0.5  # The promise is not empty.


def test_a_summary_stays_small(rng):
    model = sl.KernelDensity(100)
    for _ in range(6):
        model.partial_fit(referee.cap(np.random.default_rng(0), 30_000))
    assert len(model.points_) < 10_000
    assert model.weights_.sum() == pytest.approx(180_000)


def test_classes_may_arrive_one_by_one_and_after_a_file(rng, tmp_path):
    points = referee.cap(rng, 30_000)
    labels = np.sort(rng.integers(3, size=30_000))
    model = in_batches(sl.KernelClassifier("4 deg"), points[:15_000], labels[:15_000])
    sl.save(model, tmp_path / "model")
    model = sl.load(tmp_path / "model").partial_fit(points[15_000:], labels[15_000:])
    whole = clone(model).fit(points, labels)
    np.testing.assert_allclose(model.predict_proba(points), whole.predict_proba(points), atol=1e-6)
    np.testing.assert_allclose(model.class_sizes_, whole.class_sizes_)
    np.testing.assert_allclose(model.predict_proba(-points[:5]).sum(axis=1), 1)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_only_ratios_of_weights_matter_to_batches(rng, scale):
    points, labels, weights = referee.cap(rng, 9000), np.arange(9000) % 2, rng.random(9000)
    model = sl.KernelClassifier(30)
    for rows in np.split(np.arange(9000), 3):
        model.partial_fit(points[rows], labels[rows], sample_weight=weights[rows] * scale)
    whole = clone(model).fit(points, labels, weights)
    assert model.weights_.min() < 0
    np.testing.assert_allclose(model.predict_proba(points), whole.predict_proba(points), atol=1e-6)
    np.testing.assert_allclose(model.class_sizes_, whole.class_sizes_)


def test_samples_from_a_summary_follow_its_rows(rng):
    points = referee.around(rng, [1, 0.2, 0.1], 0.003, 5000)
    drawn = sl.VonMisesFisher.fit(sl.KernelDensity(400).partial_fit(points).sample(8000, rng=0))
    assert drawn.kappa == pytest.approx(400, rel=0.04)
    assert sl.angle_between(drawn.mean, points.mean(axis=0)) < 0.15


def test_only_a_fixed_kappa_offers_partial_fit():
    assert not hasattr(sl.KernelDensity(), "partial_fit")
    assert not hasattr(sl.MultiscaleClassifier(), "partial_fit")
