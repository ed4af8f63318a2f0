import numpy as np
import pytest
from scipy.special import logsumexp

import spherelearn as sl
from spherelearn.distributions.normaliser import log_peak_density
from tests import referee

KERNELS = ["vmf", "uniform", "epanechnikov", "half-gaussian", lambda t: (1 + t) ** -5.0]


def even_points(n):
    """A Fibonacci lattice."""
    index = np.arange(n) + 0.5
    return sl.from_latlon(np.degrees(np.arcsin(1 - 2 * index / n)), index * 137.50776405 % 360)


def held_out_likelihood(points, kappa, groups):
    logs = referee.log_sums(points, points, kappa, groups=groups, target_groups=groups)[0]
    remaining = len(points) - np.bincount(groups)[groups]
    return np.mean(logs - np.log(remaining)) + log_peak_density(points.shape[1], kappa)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("axial", [False, True])
@pytest.mark.parametrize(("n", "kappa"), [(1, 1), (20, 12)])
def test_integrates_to_one(rng, kernel, axial, n, kappa):
    model = sl.KernelDensity(kappa, kernel=kernel, axial=axial).fit(referee.uniform(rng, n))
    integral = np.exp(model.score_samples(even_points(40_000))).mean() * 4 * np.pi
    assert integral == pytest.approx(1, abs=2e-3 if kernel == "uniform" else 1e-4)


def test_weights():
    model = sl.KernelDensity(50, coordinates="latlon")
    model.fit([[0, 0], [0, 10], [0, 90]], sample_weight=[2, 1, 0])
    assert model.score_samples([[0, 2]])[0] == pytest.approx(1.913474739, abs=1e-8)


@pytest.mark.parametrize("sample", referee.SAMPLES)
@pytest.mark.parametrize(("d", "n"), [(2, 100), (3, 600), (6, 300)])
def test_likelihood_finds_the_global_optimum(rng, sample, d, n):
    points = sample(rng, n, d) + 1e-5 * rng.normal(size=(n, d))
    model = sl.KernelDensity(independent="rows").fit(points)
    points, rows = model.points_, np.arange(len(model.points_))
    others = [*np.geomspace(0.01, 1e20, 40), 0.99 * model.kappa_, 1.01 * model.kappa_]
    best = max(held_out_likelihood(points, kappa, rows) for kappa in others)
    assert held_out_likelihood(points, model.kappa_, rows) > best - 1e-5


def test_one_pass_on_many_embeddings(rng):
    points = referee.around(
        rng, referee.uniform(rng, 5, 700)[rng.integers(5, size=1600)], 0.02, 1600
    )
    kappa, rows = sl.KernelDensity().fit(points).kappa_, np.arange(1600)
    versines = 1 - points @ points.T + np.diag(np.full(1600, np.inf))
    scores = [
        logsumexp(-k * versines[rows], axis=1).mean() + log_peak_density(700, k)
        for k in kappa * np.array([0.995, 1, 1.005])
    ]
    assert np.argmax(scores) == 1


def test_groups_leave_together(rng):
    groups = np.repeat(np.arange(40), 10)
    points = referee.around(rng, referee.around(rng, [0, 0, 1], 0.2, 40)[groups], 1e-3, 400)
    kappa = sl.KernelDensity().fit(points, groups=groups).kappa_
    scores = [held_out_likelihood(points, kappa * f, groups) for f in (0.98, 1, 1.02)]
    assert np.argmax(scores) == 1
    assert sl.KernelDensity().fit(points).kappa_ > 100 * kappa


@pytest.mark.parametrize("selector", ["likelihood", "least-squares", "rule-of-thumb"])
def test_kappa_follows_the_scale_of_the_data(selector):
    wide, tight, street = (
        sl.KernelDensity(selector).fit(referee.around(np.random.default_rng(3), [1, 2, 3], s, 300))
        for s in (0.1, 0.01, 1e-6)
    )
    assert tight.kappa_ / wide.kappa_ == pytest.approx(100, rel=0.3)
    assert street.kappa_ / tight.kappa_ == pytest.approx(1e8, rel=0.05)


@pytest.mark.parametrize("selector", ["likelihood", "least-squares", "rule-of-thumb"])
def test_copies_choose_the_kappa_of_one_copy(selector):
    angles = [10.37, 22.81, 31.06, 43.59]
    once, thrice = (sl.KernelDensity(selector, coordinates="angle").fit(n * angles) for n in (1, 3))
    assert thrice.kappa_ == pytest.approx(once.kappa_, rel=1e-3)


def test_rounded_bearings_give_neither_spikes_nor_a_flat_line(rng):
    angles = np.round(np.degrees(rng.vonmises(1, 2, 20_000)), -1)
    model = sl.KernelDensity(coordinates="angle").fit(angles)
    found = np.exp(model.score_samples(np.arange(360)))
    truth = sl.VonMisesFisher(sl.from_angles(np.degrees(1)), 2).pdf(sl.from_angles(np.arange(360)))
    assert model.width_.degrees >= 5 - 1e-9
    assert np.abs(found - truth).max() < 0.04


def test_wind(data_folder):
    angles = np.loadtxt(
        data_folder / "labelled/wind_nyc_season.csv", delimiter=",", skiprows=1, usecols=2
    )
    logs = sl.KernelDensity(coordinates="angle").fit(angles).score_samples(np.arange(361))
    assert np.ptp(logs) > np.log(4)
    assert np.abs(np.diff(logs)).max() < 0.1
    assert logs[0] == pytest.approx(logs[360], abs=1e-6)


@pytest.mark.parametrize("kernel", KERNELS[2:])
@pytest.mark.parametrize("selector", ["likelihood", "least-squares", "rule-of-thumb"])
def test_other_kernels_estimate_the_density(kernel, selector):
    truth, grid = sl.VonMisesFisher([0, 1], 4), sl.from_angles(np.arange(360))
    model = sl.KernelDensity(selector, kernel=kernel).fit(truth.sample(400, rng=5))
    assert np.abs(np.exp(model.score_samples(grid)) - truth.pdf(grid)).mean() < 0.025


def test_samples_come_from_the_estimate_in_its_coordinates():
    model = sl.KernelDensity("2 deg", coordinates="latlon").fit([[40, 179.5]])
    fitted = sl.VonMisesFisher.fit(sl.from_latlon(*model.sample(5000, rng=0).T))
    assert fitted.kappa == pytest.approx(model.kappa_, rel=0.05)
    assert sl.angle_between(fitted.mean, sl.from_latlon(40, 179.5)) < 0.1


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({}, np.empty((0, 3)), "0 sample"),
        ({}, [[0, 0, 1]] * 4, "Give kappa as a number"),
        ({"kappa": -1}, np.eye(3), "kappa must be"),
        ({"kappa": "scott"}, np.eye(3), '"least-squares"'),
        ({"tol": -1}, np.eye(3), "tol must be"),
        ({"n_jobs": 0}, np.eye(3), "n_jobs"),
    ],
)
def test_bad_input(settings, rows, message):
    with pytest.raises(ValueError, match=message):
        sl.KernelDensity(**settings).fit(rows)


def test_peer_densities(peer_cases):
    for case, data in peer_cases("kde") + peer_cases("kde_at_data"):
        queries = data["query"] if case["quantity"] == "kde" else data["X"][:5]
        found = (
            sl.KernelDensity(case["params"]["kappa"], tol=0).fit(data["X"]).score_samples(queries)
        )
        np.testing.assert_allclose(found, case["expected"]["log_density"], rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("quantity", "selector"),
    [("bw_lcv", "likelihood"), ("bw_lscv", "least-squares"), ("bw_rot", "rule-of-thumb")],
)
def test_peer_bandwidths_on_data_without_ties(peer_cases, quantity, selector):
    for case, data in peer_cases(quantity):
        if len(np.unique(data["X"], axis=0)) == data["n"]:
            model = sl.KernelDensity(selector).fit(data["X"])
            assert model.kappa_ == pytest.approx(case["expected"]["kappa"], rel=1e-3)
            if model.cv_results_:
                loss = model.cv_results_["loss"].min() * (-1 if quantity == "bw_lcv" else 1)
                assert loss == pytest.approx(case["expected"]["criterion"], rel=1e-3, abs=1e-3)
