from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spherelearn import VonMisesFisher
from spherelearn.distributions.concentration import concentrations_for, resultants_and_spreads
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.geometry.coordinates import to_points


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 6]), st.booleans(), st.sampled_from([1, 1e-9]))
def test_merged_pieces_give_the_plain_moments(seed, d, matrices, width):
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 3], 12)
    X = to_points(rng.normal(size=(4, d))[labels] + width * rng.normal(size=(36, d)), "vectors")
    weights = rng.integers(0, 4, 36) + np.tile([1.0, 1, 0], 12)
    pieces = np.split(np.arange(36), np.sort(rng.integers(0, 37, 6)))
    merged = reduce(
        ClassStatistics.merge,
        (ClassStatistics.of(X[p], labels[p], 4, weights[p], matrices=matrices) for p in pieces),
    )
    assert merged.weights[2] == 0
    for label in (0, 1, 3):
        rows, shares = X[labels == label], weights[labels == label]
        covariance = np.cov((rows - rows[0]).T, aweights=shares, bias=True)
        expected = covariance if matrices else covariance.trace()
        assert_allclose(merged.scatters[label], expected, atol=1e-5 * covariance.max())
        assert_allclose(merged.centres[label], np.average(rows, 0, shares), atol=1e-14)
        assert merged.sizes[label] == pytest.approx(shares.sum() ** 2 / (shares @ shares))
    assert_allclose(merged.pooled().centres[0], np.average(X, 0, weights), atol=1e-14)
    assert_allclose(merged.pooled().variances + merged.pooled().resultants ** 2, 1)


def test_tight_axes_merge_whatever_their_signs(rng):
    X = VonMisesFisher([1, 2, 3], 1e18).sample(200, rng)
    halves = [ClassStatistics.of_sample(rows, None, axial=True) for rows in (X[:80], -X[80:])]
    eigenvalues, _ = halves[0].merge(halves[1]).principal_axes()
    assert_allclose(eigenvalues[0], np.linalg.svd(X)[1][[1, 2, 0]] ** 2 / 200, rtol=1e-5)


def test_many_copies_of_a_row_have_exactly_no_spread():
    assert ClassStatistics.of_sample(np.tile([0.6, 0, 0.8], (100_000, 1)), None).spreads[0] == 0


def test_different_kinds_do_not_merge():
    vectors, axes = (ClassStatistics.of_sample(np.eye(3), None, axial) for axial in (False, True))
    with pytest.raises(ValueError, match="same kind"):
        vectors.merge(axes)


@pytest.mark.parametrize("d", [2, 3, 10, 768])
def test_concentrations_agree_with_single_fits_and_invert_the_resultant(d, rng):
    kappas = np.geomspace(1e-6, 1e20, 50)
    assert_allclose(concentrations_for(d, *resultants_and_spreads(d, kappas)), kappas, rtol=1e-12)
    for kappa in (0.1, 10, 1e3, 1e12):
        X = VonMisesFisher(np.ones(d), kappa).sample(20, rng)
        statistics = ClassStatistics.of(X, np.zeros(20, int), 1, matrices=False)
        found = concentrations_for(d, statistics.resultants, statistics.spreads)
        assert found[0] == pytest.approx(VonMisesFisher.fit(X).kappa, rel=1e-8)
