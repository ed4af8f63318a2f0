import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from spherelearn.distributions.normaliser import log_peak_density, log_sphere_area
from spherelearn.distributions.von_mises_fisher import VonMisesFisher, scatter_around
from spherelearn.smoothing.kernels import KERNELS, get_kernel


def heavy_tailed(t):
    return (1 + t) ** -4.0


def stepped(t):
    return (t < 0.3) + 0.5 * (t < 2.5)


def integral(kernel, dimension, kappa, power=1, upto=math.pi):
    def integrand(angle):
        height = float(kernel.profile(kappa * (1 - math.cos(angle))))
        return height**power * math.sin(angle) ** (dimension - 2)

    steps = [math.acos(1 - t / kappa) for t in (0.3, 1, 2.5) if t < 2 * kappa]
    area = integrate.quad(integrand, 0, upto, points=[s for s in steps if s < upto] or None)[0]
    return area * math.exp(log_sphere_area(dimension - 1))


@pytest.mark.parametrize("name", [*KERNELS, heavy_tailed, stepped])
@pytest.mark.parametrize(("dimension", "kappa"), [(2, 0.2), (2, 30), (3, 1), (5, 8)])
def test_constant_and_roughness_match_plain_quadrature(name, dimension, kappa):
    kernel = get_kernel(name)
    constant = math.exp(kernel.log_constant(dimension, kappa))
    assert constant * integral(kernel, dimension, kappa) == pytest.approx(1, rel=1e-7)
    roughness = constant**2 * integral(kernel, dimension, kappa, power=2)
    assert math.exp(kernel.log_roughness(dimension, kappa)) == pytest.approx(roughness, rel=1e-7)


@pytest.mark.parametrize("dimension", [2, 3, 10, 768])
def test_a_users_exponential_has_the_von_mises_fisher_constant(dimension):
    kappas = np.array([[0, 1e-3, 50], [1e4, 1e12, 50]])
    found = get_kernel(lambda t: np.exp(-t)).log_constant(dimension, kappas)
    np.testing.assert_allclose(found, log_peak_density(dimension, kappas), rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize(("dimension", "kappa"), [(3, 1e15), (50, 7), (4096, 1.1)])
def test_uniform_kernel_is_one_over_the_area_of_its_cap(dimension, kappa):
    half = (dimension - 1) / 2
    log_cap = log_sphere_area(dimension) + math.log(special.betainc(half, half, 0.5 / kappa))
    assert get_kernel("uniform").log_constant(dimension, kappa) == pytest.approx(-log_cap, abs=1e-8)


def test_support_of_a_users_function():
    assert get_kernel(stepped).support == 2.5
    assert get_kernel(lambda t: np.maximum(1 - t / 3, 0)).support == pytest.approx(3, rel=1e-15)
    assert get_kernel(heavy_tailed).support == math.inf
    assert get_kernel("uniform").profile([0, 0.999, 1, np.inf]).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("gaussian", "one of"),
        (lambda t: 1 - t, "not negative"),
        (lambda t: t * np.exp(-t), "never rise"),
        (np.ones_like, "fall"),
        (lambda t: math.exp(-t), "take an array"),
    ],
)
def test_bad_kernels_are_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        get_kernel(kernel)


@pytest.mark.parametrize("dimension", [2, 3, 4, 20, 384])
@pytest.mark.parametrize("kappa", [0.3, 20, 1e9])
def test_tabulated_convolution_matches_the_closed_form(dimension, kappa):
    t = np.linspace(0, min(2 * kappa, 40), 200)
    closed = get_kernel("vmf").self_convolution(dimension, kappa)(t)
    tabulated = get_kernel(lambda t: np.exp(-t)).self_convolution(dimension, kappa)(t)
    np.testing.assert_allclose(tabulated, closed, atol=2e-4)


def test_convolution_of_small_discs_is_the_area_of_their_lens():
    t = np.linspace(0, 5, 101)
    half = np.minimum(np.sqrt(t) / 2, 1)
    lens = 2 / np.pi * (np.arccos(half) - half * np.sqrt(1 - half**2))
    np.testing.assert_allclose(get_kernel("uniform").self_convolution(3, 1e8)(t), lens, atol=2e-4)


@pytest.mark.parametrize("name", ["vmf", "uniform", "epanechnikov", heavy_tailed])
@pytest.mark.parametrize(("dimension", "kappa"), [(2, 0.7), (3, 0.7), (6, 5)])
def test_convolution_is_the_mean_of_one_kernel_under_the_other(name, dimension, kappa, rng):
    kernel, axes = get_kernel(name), np.eye(dimension)
    draws = scatter_around(axes[0], kernel.sample_versines(dimension, kappa, 100_000, rng), rng)
    angles = np.array([0.1, 0.6, 1.5, 3.0])
    centres = np.outer(np.cos(angles), axes[0]) + np.outer(np.sin(angles), axes[1])
    means = kernel.profile(kappa * (1 - draws @ centres.T)).mean(axis=0)
    scale = kernel.log_constant(dimension, kappa) - kernel.log_roughness(dimension, kappa)
    found = kernel.self_convolution(dimension, kappa)(kappa * (1 - np.cos(angles)))
    np.testing.assert_allclose(found, means * np.exp(scale), atol=0.015)


@pytest.mark.parametrize("dimension", [2, 3, 100])
def test_samples_follow_the_kernel(dimension, rng):
    t = 1e8 * get_kernel("epanechnikov").sample_versines(dimension, 1e8, 20_000, rng)
    assert stats.kstest(t, stats.beta((dimension - 1) / 2, 2).cdf).pvalue > 0.01


def test_equivalent_kappa_gives_the_canonical_ratio_on_the_line():
    # Marron and Nolan's canonical bandwidths: 15^(1/5) and (4 pi)^(-1/10). Here h^2 = 2 / kappa.
    ratio = 15**0.2 * (4 * math.pi) ** 0.1
    assert get_kernel("epanechnikov").equivalent_kappa(2, 100) == pytest.approx(200 / ratio**2)


@pytest.mark.parametrize("name", ["uniform", "epanechnikov", "half-gaussian"])
def test_equivalent_estimates_converge(name, rng):
    truth = VonMisesFisher([0, 0, 1], 5)
    queries = truth.sample(40, rng)

    def estimate(kernel, kappa, points):
        heights = kernel.profile(kappa * np.maximum(1 - queries @ points.T, 0))
        return np.exp(kernel.log_constant(3, kappa)) * heights.mean(axis=1)

    gaps = []
    for n, kappa in [(100, 22), (50_000, 178)]:
        points, kernel = truth.sample(n, rng), get_kernel(name)
        ours = estimate(kernel, kernel.equivalent_kappa(3, kappa), points)
        gaps.append(np.abs(ours - estimate(get_kernel("vmf"), kappa, points)).mean())
    assert gaps[1] < min(gaps[0] / 3, 0.01)
