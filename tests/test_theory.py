import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spherelearn import theory
from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.distributions.von_mises_fisher import VonMisesFisher


def on_equator(dimension, angle):
    return np.array([math.cos(angle), math.sin(angle), *[0] * (dimension - 2)])


def estimates(truth, point, kappa, n, rng, replicates=2000):
    """Independent kernel estimates at `point`, each from `n` rows.

    Only a row's angle from `point` matters, so counts in thin rings are drawn instead of rows.
    """
    dimension, cosine = point.size, float(truth.mean @ point)
    step = 7 / math.sqrt(kappa) / 200
    angles = (np.arange(200) + 0.5) * step
    across = truth.kappa * math.sqrt(1 - cosine**2) * np.sin(angles)
    along = truth.kappa * (cosine * np.cos(angles) - 1)
    log_rings = log_peak_density(dimension, truth.kappa) + along
    log_rings += across - log_peak_density(dimension - 1, across)
    rings = np.exp(log_rings) * np.sin(angles) ** (dimension - 2) * step
    counts = rng.multinomial(n, [*rings, 1 - rings.sum()], replicates)[:, :-1]
    return counts @ np.exp(log_peak_density(dimension, kappa) + kappa * (np.cos(angles) - 1)) / n


@pytest.mark.parametrize("dimension", [2, 3, 5])
def test_results_1_and_2_predict_simulated_bias_and_variance(dimension, rng):
    point, kappas, sizes = on_equator(dimension, 0), (2000, 3000), (3 * 10**9, 2 * 10**9)
    classes = VonMisesFisher(point, 2), VonMisesFisher(on_equator(dimension, 1.3), 2)
    densities = [truth.pdf(point) for truth in classes]
    laplacians = [theory.laplacian(truth, point) for truth in classes]
    first, second = (
        estimates(truth, point, kappa, n, rng)
        for truth, kappa, n in zip(classes, kappas, sizes, strict=True)
    )
    arguments = dimension, kappas, sizes, densities, laplacians
    for risk, rule in [
        (theory.difference_risk(*arguments), lambda f, g: f - g),
        (theory.posterior_risk(*arguments), lambda f, g: 3 * f / (3 * f + 2 * g)),
    ]:
        errors = rule(first, second) - rule(*densities)
        assert errors.mean() == pytest.approx(risk.bias, rel=0.1)
        assert errors.var() == pytest.approx(risk.variance, rel=0.1)


@pytest.mark.parametrize("dimension", [2, 3, 5])
def test_simulated_error_falls_at_the_stated_rate(dimension, rng):
    point = on_equator(dimension, 0)
    truth = VonMisesFisher(point, 3)
    local = float(truth.pdf(point)), float(theory.laplacian(truth, point))
    errors = []
    for n in (10**7, 10**10):
        kappa = theory.optimal_kappa(dimension, n, *local)
        errors.append(np.mean((estimates(truth, point, kappa, n, rng) - local[0]) ** 2))
        predicted = theory.density_risk(dimension, kappa, n, *local).amse
        assert errors[-1] == pytest.approx(predicted, rel=0.15)
    assert math.log(errors[1] / errors[0], 1000) == pytest.approx(-4 / (dimension + 3), abs=0.02)


def test_posterior_risk_is_result_2_with_the_bias_of_a_ratio():
    kappas, sizes, densities, laplacians = (20, 50), (30, 70), (0.4, 0.1), (-2, 1)
    risk = theory.posterior_risk(3, kappas, sizes, densities, laplacians)
    m, (v_1, v_2) = 0.3 * 0.4 + 0.7 * 0.1, np.divide(kappas, 4 * np.pi)
    lam = 0.3 * 0.4 / m
    printed = 0.3 * 0.7 * (0.1 * -2 / 20 - 0.4 * 1 / 50) / (2 * m**2)
    assert risk.bias == pytest.approx(printed + lam * (1 - lam) * (v_2 - v_1) / (100 * m))
    assert risk.variance == pytest.approx(
        lam * (1 - lam) * ((1 - lam) * v_1 + lam * v_2) / (100 * m)
    )


@pytest.mark.parametrize("dimension", [2, 3, 10])
@pytest.mark.parametrize("order", [0, 1, 2, 5])
def test_asymptotic_moments_are_equation_6(dimension, order):
    half = (dimension - 1) / 2
    printed = (2 / 300) ** (order / 2) * math.gamma(half + order / 2) / math.gamma(half)
    assert theory.kernel_moment(order, dimension, 300, exact=False) == pytest.approx(printed)
    printed = (300 / (4 * math.pi)) ** half
    assert theory.kernel_roughness(dimension, 300, exact=False) == pytest.approx(printed)


def test_known_values():
    assert theory.kernel_moment(2, 2, 10) == pytest.approx(0.1056550548741719, rel=1e-12)
    assert theory.kernel_roughness(3, 1) == pytest.approx(0.1044880280706483, rel=1e-12)
    assert theory.rule_of_thumb(5, 50, 100) == pytest.approx(175.2979249319956, rel=1e-12)
    assert theory.rule_of_thumb(3, 0, 100) == 0
    classes = VonMisesFisher([1, 0], 4), VonMisesFisher([0.6, 0.8], 9)
    assert theory.global_pair(*classes, (100, 200)) == pytest.approx((24.402900616, 76.437006050))


@given(st.integers(2, 10), st.floats(0.1, 50), st.floats(0.1, 50), st.floats(0.05, 2))
def test_no_nearby_pair_beats_the_optimal_one(dimension, falling, rising, density):
    problem = (300, 1000), (density, 0.3), (-falling, rising)
    best = np.array(theory.optimal_pair(dimension, *problem))
    nudges = np.array([[1, 1.01, 0.99, 1, 1], [1, 1, 1, 1.01, 0.99]])
    assert theory.difference_risk(dimension, best[:, None] * nudges, *problem).amse.argmin() == 0


def test_it_says_when_there_is_no_optimum():
    with pytest.raises(theory.NoOptimumError, match=r"kappa_2 / kappa_1 = 0\.5"):
        theory.optimal_pair(3, (10, 10), (1, 1), (2, 1))
    with pytest.raises(theory.NoOptimumError, match="zero"):
        theory.optimal_pair(3, (10, 10), (1, 1), (0, 1))
    with pytest.raises(theory.NoOptimumError, match="the same"):
        theory.global_pair(VonMisesFisher([1, 0], 4), VonMisesFisher([1, 0], 4), (10, 20))


def test_reference_values(reference_values):
    def rows(name):
        return [
            {k: v if k == "d" else float(v) for k, v in r.items()} for r in reference_values[name]
        ]

    for r in rows("kernel_moments"):
        for exact, suffix in [(True, ""), (False, "_asymptotic")]:
            found = (
                theory.kernel_moment(2, r["d"], r["kappa"], exact=exact),
                theory.kernel_roughness(r["d"], r["kappa"], exact=exact),
            )
            assert found == pytest.approx((r["b2" + suffix], r["v0" + suffix]), rel=1e-10)
    for r in rows("pointwise_optimum"):
        problem = (r["n1"], r["n2"]), (r["f1"], r["f2"]), (r["lap_f1"], r["lap_f2"])
        pair = theory.optimal_pair(r["d"], *problem)
        assert pair == pytest.approx((r["kappa1"], r["kappa2"]), rel=1e-12)
        assert theory.difference_risk(r["d"], pair, *problem).amse == pytest.approx(
            r["amse"], rel=1e-10
        )
    for r in rows("global_optimum"):
        first = VonMisesFisher(on_equator(r["d"], 0), r["conc1"])
        second = VonMisesFisher(on_equator(r["d"], math.acos(r["cos_angle"])), r["conc2"])
        pair = theory.global_pair(first, second, (r["n1"], r["n2"]))
        assert pair == pytest.approx((r["kappa1"], r["kappa2"]), rel=1e-9)
    for r in rows("rule_of_thumb"):
        assert theory.rule_of_thumb(r["d"], r["conc"], r["n"]) == pytest.approx(
            r["kappa"], rel=1e-11
        )
