import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

import spherelearn as sl


def polarities(rng, sizes=(25, 15), kappa=40, off=0):
    down = sl.VonMisesFisher(sl.from_decinc(0, 60), kappa).sample(sizes[0], rng)
    up = sl.VonMisesFisher(sl.from_decinc(180, off - 60), kappa).sample(sizes[1], rng)
    return np.vstack([down, up]), np.repeat(["n", "r"], sizes)


def test_watsons_v_and_the_critical_angle_follow_the_plain_formulas(rng):
    X, y = polarities(rng)
    sums = np.array([X[:25].sum(axis=0), -X[25:].sum(axis=0)])
    lengths, sizes = np.linalg.norm(sums, axis=1), np.array([25, 15])
    k = (sizes - 1) / (sizes - lengths)
    result = sl.reversal_test(X)
    assert result == sl.reversal_test(X, y)
    assert result.sizes == (25, 15)
    assert result.statistic == pytest.approx(2 * (k @ lengths - np.linalg.norm(k @ sums)))
    a, b = k * lengths
    cosine = ((a + b - result.critical_value / 2) ** 2 - a**2 - b**2) / (2 * a * b)
    assert result.critical_angle == pytest.approx(np.degrees(np.arccos(cosine)))


@pytest.mark.parametrize("sizes", [(300, 200), (5000, 600)])
@pytest.mark.parametrize("kappa", [15, 1e16])
def test_in_large_samples_v_is_chi_square(sizes, kappa, rng):
    result = sl.reversal_test(polarities(rng, sizes, kappa)[0], n_simulations=2000)
    assert result.critical_value == pytest.approx(chi2.isf(0.05, 2), rel=0.08)
    assert result.pvalue == pytest.approx(chi2.sf(result.statistic, 2), abs=0.04)


def test_small_samples_keep_the_level(rng):
    failed = sum(
        not sl.reversal_test(*polarities(rng, (6, 5)), n_simulations=199, rng=rng).passed
        for _ in range(500)
    )
    assert 12 < failed < 40


@pytest.mark.parametrize(
    ("n", "kappa", "grade"), [(60, 60, "A"), (20, 40, "B"), (8, 20, "C"), (4, 8, "indeterminate")]
)
def test_grades(n, kappa, grade):
    # A ring whose spread is that of the given kappa, and its exact reverse.
    ring = sl.from_decinc(np.arange(n) * 360 / n, np.degrees(np.arcsin(1 - 1 / kappa)))
    result = sl.reversal_test(np.vstack([ring, -ring]), n_simulations=1000)
    assert (result.passed, result.grade, result.pvalue) == (True, grade, 1)


@pytest.mark.parametrize("off", [0, 4, 7, 10, 20])
@pytest.mark.parametrize("method", ["watson", "bootstrap"])
def test_the_verdict_agrees_with_what_is_reported(method, off, rng):
    result = sl.reversal_test(polarities(rng, off=off)[0], method=method, n_simulations=500)
    if method == "watson":
        assert result.passed == (result.angle <= result.critical_angle) == bool(result.grade)
    else:
        lower, upper = np.moveaxis(result.bounds, -1, 0)
        assert result.passed == (lower.max(axis=0) <= upper.min(axis=0)).all()
    if off in (0, 20):
        assert result.passed == (off == 0)


@pytest.mark.parametrize("n", [200, 5000])
def test_bootstrap_intervals_have_the_normal_width(n, rng):
    X, y = polarities(rng, (n, n), kappa=100)
    east = sl.reversal_test(X, y, "bootstrap", n_simulations=2000).bounds[0, 1]
    assert np.ptp(east) == pytest.approx(2 * 1.96 * X[:n, 1].std() / n**0.5, rel=0.08)


def test_refusals(rng):
    X, y = polarities(rng)
    for arguments, message in [
        ((X[:25],), "25 and 0 rows"),
        ((X[:28], None, "bootstrap"), "needs 5"),
        ((X, np.arange(40) % 3), "has 3 values"),
        ((X[:25], np.arange(25) % 2), "same hemisphere"),
        ((X[[0, 1, *[30] * 20]],), "same direction"),
        ((np.eye(2),), "on the sphere"),
        ((X, y, "bayes"), "method must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            sl.reversal_test(*arguments)


def test_peer_watson_v(peer_cases):
    for case, data in peer_cases("watson_v"):
        X, y = np.array(data["X"]), np.array(data["y"])
        result = sl.reversal_test(X * (1 - 2 * y[:, None]), y, n_simulations=100)
        assert result.statistic == pytest.approx(case["expected"]["statistic"], rel=1e-8)


def test_against_pmagpy(rng):
    from pmagpy import pmag

    sites = np.transpose(sl.to_decinc(polarities(rng, (9, 7))[0]))
    sides = [pmag.fisher_mean(side) for side in pmag.flip(sites)]
    result = sl.reversal_test(sites, coordinates="decinc")
    assert result.statistic == pytest.approx(pmag.vfunc(*sides))
    means = [[side["dec"], side["inc"]] for side in sides]
    assert_allclose(result.angle, pmag.angle(*means))
