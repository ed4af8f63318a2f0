import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.spatial.transform import Rotation
from scipy.special import i0e
from scipy.stats import kstest, vonmises

from spherelearn import Bingham, from_angles, from_latlon, to_angles

FRAME = Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix()


@pytest.mark.parametrize("weaker", [0, 1, 20, 39, 100, 1e4])
@pytest.mark.parametrize("extra", [0, 3, 45, 1e3, 1e10])
def test_the_constant_is_the_bessel_integral(weaker, extra):
    rate = weaker + extra
    top = min(1, 8 / max(rate, 1) ** 0.5)
    total = quad(lambda t: np.exp(-rate * t**2) * i0e(weaker * (1 - t**2) / 2), 0, top, epsabs=0)[0]
    for concentrations in ([weaker, rate], [rate, weaker]):
        assert Bingham(concentrations).pdf([0, 0, 1]) * 4 * np.pi * total == pytest.approx(1, 1e-10)


@pytest.mark.parametrize("concentrations", [(2, 5), (1, 200), (30, 30), (1e17, 1e18)])
def test_a_fit_recovers_the_parameters_whatever_the_signs(concentrations, rng):
    truth = Bingham(concentrations, FRAME)
    X = truth.sample(30_000, rng)
    assert abs(X.mean(axis=0)).max() < 0.02
    fitted = Bingham.fit(X)
    assert_allclose(fitted.concentrations, concentrations, rtol=0.06)
    assert abs(fitted.mean @ truth.mean) > 0.999
    flipped = Bingham.fit(X * rng.choice([-1, 1], (len(X), 1)))
    assert_allclose(flipped.concentrations, fitted.concentrations, rtol=1e-6)


def test_a_fit_matches_the_weighted_orientation_tensor(rng):
    X, weights = Bingham([1, 6], FRAME).sample(20, rng), rng.random(20)
    heights, areas = np.polynomial.legendre.leggauss(50)
    grid = from_latlon(np.degrees(np.arcsin(heights))[:, None], np.arange(0, 360, 4)).reshape(-1, 3)
    masses = Bingham.fit(X, weights).pdf(grid) * areas.repeat(90) * np.radians(4)
    assert_allclose((masses * grid.T) @ grid, (weights * X.T) @ X / weights.sum(), atol=1e-10)


def test_on_the_circle_the_doubled_angle_is_von_mises(rng):
    doubled = vonmises(3, loc=np.pi)
    angles = np.arange(0, 360, 10)
    assert_allclose(Bingham([6]).pdf(from_angles(angles)), doubled.pdf(np.radians(2 * angles)))
    X = Bingham([6]).sample(5000, rng)
    twice = np.radians(2 * to_angles(X) % 360)
    assert kstest(twice, doubled.cdf).pvalue > 0.01
    assert Bingham.fit(X).concentrations[0] == pytest.approx(2 * vonmises.fit(twice, fscale=1)[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Bingham([-1, 2]), "0 or more"),
        (lambda: Bingham.fit(np.eye(4)), "Watson"),
        (lambda: Bingham.fit([FRAME[0], -FRAME[0]]), "all the same"),
        (lambda: Bingham.fit(from_latlon(0, [0, 40, 70]) @ FRAME), "one plane"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
