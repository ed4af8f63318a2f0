import numpy as np
import pytest
from scipy import stats

import spherelearn as sl
from spherelearn.distributions.concentration import resultants_and_spreads
from spherelearn.distributions.normaliser import log_peak_density


@pytest.mark.parametrize(
    ("d", "kappa", "expected"),
    [
        (2, 1000, 2.534814043721),
        (3, 2000, 5.763025393133),
        (3, 1e12, 25.79314404952),
        (768, 50, 1507.096968144),
    ],
)
def test_log_density_at_the_mode(d, kappa, expected):
    mode = np.eye(d)[0]
    assert sl.VonMisesFisher(mode, kappa).logpdf(mode) == pytest.approx(expected, rel=1e-12)


def test_opposite_the_mode():
    assert sl.VonMisesFisher([1, 0], 500).logpdf([-1, 0]) == pytest.approx(-997.8118847345)


def test_fit_in_many_dimensions():
    rows = np.zeros((2, 768))
    rows[:, 0], rows[:, 1] = 0.1, np.sqrt(0.99) * np.array([1, -1])
    assert sl.VonMisesFisher.fit(rows).kappa == pytest.approx(77.5737623195, rel=1e-10)


@pytest.mark.parametrize("d", [2, 3, 50, 4096])
@pytest.mark.parametrize("kappa", [700, 1e5, 1e12])
def test_samples_recover_kappa(d, kappa):
    mean = np.eye(d)[0] + 1e-9 * np.eye(d)[1]
    rows = sl.VonMisesFisher(mean, kappa).sample(20_000 if d < 100 else 600, rng=1)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-14)
    assert sl.VonMisesFisher.fit(rows).kappa == pytest.approx(kappa, rel=0.04)


@pytest.mark.parametrize("kappa", [0, 0.5, 20])
def test_sampled_cosines_have_the_right_law(kappa):
    cosines = sl.VonMisesFisher([0, 0, 1], kappa).sample(5000, rng=2)[:, 2]
    law = stats.truncexpon(2 * kappa, scale=1 / kappa) if kappa else stats.uniform(0, 2)
    assert stats.kstest(1 - cosines, law.cdf).pvalue > 0.01


def test_balanced_angles_are_uniform():
    fitted = sl.VonMisesFisher.fit(sl.from_angles([0, 120, 240]))
    assert fitted.kappa == 0
    assert fitted.pdf([1, 0]) == pytest.approx(1 / (2 * np.pi))


def test_mean_bearing_across_north():
    mean = sl.VonMisesFisher.fit(sl.from_angles([350, 355, 5, 10])).mean
    np.testing.assert_allclose(mean, [1, 0], atol=1e-15)


def test_identical_rows_are_refused():
    with pytest.raises(ValueError, match="same direction"):
        sl.VonMisesFisher.fit(sl.from_latlon([12] * 5, [34] * 5))


def test_reference_constants(reference_values):
    for case in reference_values["vmf"]:
        d, kappa = case["d"], case["kappa"]
        expected = [float(case[name]) for name in ("log_C_plus_kappa", "A", "one_minus_A")]
        found = [log_peak_density(d, kappa), *resultants_and_spreads(d, np.float64(kappa))]
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_peer_fits(peer_cases):
    for case, data in peer_cases("vmf_mle"):
        fitted = sl.VonMisesFisher.fit(data["X"])
        assert fitted.kappa == pytest.approx(case["expected"]["kappa"], rel=1e-7)
        assert fitted.logpdf(data["X"]).sum() == pytest.approx(case["expected"]["loglik"], rel=1e-7)
