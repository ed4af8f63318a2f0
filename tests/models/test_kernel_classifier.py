import numpy as np
import pytest
from scipy.special import log_softmax

import spherelearn as sl
from spherelearn.distributions.normaliser import log_peak_density
from tests import referee


def overlapping(rng, n, d=3, n_classes=3, spread=0.3):
    labels = rng.choice(
        n_classes, n, p=np.arange(1, n_classes + 1) * 2 / n_classes / (n_classes + 1)
    )
    centres = referee.around(rng, np.ones(d), spread, n_classes)
    return referee.around(rng, centres[labels], spread * (1 + labels[:, None]) / 3, n), labels


def held_out_loss(points, labels, kappas, criterion, equal_priors=False):
    rows, sizes = np.arange(len(points)), np.bincount(labels)
    kappas = np.broadcast_to(kappas, len(sizes))
    logs = np.array(
        [
            referee.log_sums(points[labels == c], points, k, None, None, rows[labels == c], rows)[0]
            + log_peak_density(points.shape[1], k)
            - equal_priors * np.log(sizes[c] - (labels == c))
            for c, k in enumerate(kappas)
        ]
    )
    logs = log_softmax(logs, axis=0)
    losses = -logs[labels, rows]
    if criterion == "brier":
        losses = ((np.exp(logs) - np.eye(len(sizes))[labels].T) ** 2).sum(axis=0)
    return np.average(losses, weights=1 / sizes[labels] if equal_priors else None)


@pytest.mark.parametrize("criterion", ["brier", "likelihood"])
@pytest.mark.parametrize("priors", [None, "equal"])
@pytest.mark.parametrize(
    ("d", "n", "spread"), [(2, 90, 0.5), (3, 600, 0.3), (3, 300, 1e-5), (8, 300, 0.1)]
)
def test_selectors_find_the_global_optimum(rng, criterion, priors, d, n, spread):
    points, labels = overlapping(rng, n, d, spread=spread)
    model = sl.KernelClassifier(criterion, priors=priors).fit(points, labels)

    def loss(kappa):
        return held_out_loss(points, labels, kappa, criterion, priors is not None)

    others = model.kappa_ * np.array([*np.geomspace(1e-4, 1e4, 20), 0.98, 1.02])
    assert loss(model.kappa_) < min(map(loss, others)) + 1e-6
    column = model.cv_results_["brier" if criterion == "brier" else "log_loss"]
    expected = [loss(kappa) for kappa in model.cv_results_["kappa"][::3]]
    np.testing.assert_allclose(column[::3], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("criterion", ["brier", "likelihood"])
def test_kappas_per_class_beat_every_pair_on_a_grid(rng, criterion):
    points, labels = overlapping(rng, 200, n_classes=2)
    kappas = sl.KernelClassifier(criterion, per_class=True).fit(points, labels).kappa_
    grid = np.geomspace(3, 3000, 12)
    others = [(a, b) for a in grid for b in grid] + list(kappas * (1 + 0.03 * np.eye(2)))
    best = min(held_out_loss(points, labels, pair, criterion) for pair in others)
    assert held_out_loss(points, labels, kappas, criterion) < best + 1e-5


@pytest.mark.parametrize("kappa", [40.0, [10, 3000, "5 deg"]])
@pytest.mark.parametrize("priors", [None, "equal", [0.0, 0.9, 0.1]])
def test_probabilities_follow_equation_7(rng, kappa, priors):
    points, labels = overlapping(rng, 3000)
    queries = np.vstack([points[:50], referee.uniform(rng, 50)])
    model = sl.KernelClassifier(kappa, priors=priors).fit(points, labels)
    logs = np.array(
        [
            referee.log_sums(points[labels == c], queries, k)[0]
            + log_peak_density(3, k)
            - np.log((labels == c).sum())
            for c, k in enumerate(np.broadcast_to(model.kappa_, 3))
        ]
    ).T
    with np.errstate(divide="ignore"):
        expected = log_softmax(logs + np.log(model.priors_), axis=1)
    np.testing.assert_allclose(model.predict_proba(queries), np.exp(expected), atol=1e-6)
    np.testing.assert_allclose(model.predict_log_proba(queries), expected, atol=2e-6)


def test_log_odds_far_from_the_data():
    model = sl.KernelClassifier(1e4, coordinates="latlon")
    model.fit([[0, 0], [0, 1], [0, 20], [0, 21]], list("aabb"))
    assert np.diff(model.predict_log_proba([[0, 100]])[0])[0] == pytest.approx(3472.4346, abs=1e-4)
    assert model.predict_proba([[0, 100]]).tolist() == [[0, 1]]


def test_density_difference_is_the_rule_with_equal_priors(rng):
    points, labels = overlapping(rng, 300, n_classes=2)
    model = sl.KernelClassifier(30, priors="equal").fit(points, labels)
    first, second = (
        sl.KernelDensity(30).fit(points[labels == c]).score_samples(points) for c in (0, 1)
    )
    difference = model.density_difference(points)
    np.testing.assert_allclose(difference, np.exp(first) - np.exp(second), atol=1e-5)
    np.testing.assert_array_equal(model.predict(points), difference < 0)


@pytest.mark.parametrize("kernel", ["uniform", "epanechnikov"])
@pytest.mark.parametrize("kappa", [500, "brier", "likelihood", "plug-in"])
def test_a_compact_kernel_that_sees_nothing_gives_the_priors(rng, kernel, kappa):
    points, labels = overlapping(rng, 700, spread=0.1)
    model = sl.KernelClassifier(kappa, kernel=kernel).fit(points, labels)
    np.testing.assert_allclose(model.predict_proba(-points[:1])[0], model.priors_)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(-points[:1])[0]), model.priors_)
    assert model.score(points, labels) > 0.6


def test_kappa_can_be_chosen_on_a_validation_sample(rng):
    points, labels = overlapping(rng, 1200)
    shifted = referee.around(rng, points[600:], 0.2, 600), labels[600:]
    model = sl.KernelClassifier("likelihood").fit(points[:600], labels[:600], validation=shifted)

    def likelihood(kappa):
        fixed = sl.KernelClassifier(kappa).fit(points[:600], labels[:600])
        return fixed.predict_log_proba(shifted[0])[np.arange(600), shifted[1]].mean()

    assert np.argmax([likelihood(model.kappa_ * f) for f in (0.3, 0.98, 1, 1.02, 3)]) == 2


def test_weighted_criterion(rng):
    points, labels = overlapping(rng, 300, n_classes=2)
    rows, pilot = np.arange(300), sl.KernelDensity().fit(points).kappa_
    density = np.exp(referee.log_sums(points, points, pilot, groups=rows, target_groups=rows)[0])

    def loss(kappa):
        logs = referee.log_sums(points, points, kappa, labels, None, rows, rows, 2)
        return density @ (np.exp(log_softmax(logs, axis=0))[1] - labels) ** 2

    kappa = sl.KernelClassifier("weighted").fit(points, labels).kappa_
    assert np.argmin([loss(kappa * f) for f in (0.3, 0.98, 1, 1.02, 3)]) == 2


@pytest.mark.parametrize(("d", "kappa"), [(2, 60), (3, 60), (6, 15)])
def test_standard_errors_match_repeated_samples(rng, d, kappa):
    classes = [sl.VonMisesFisher(np.eye(d)[0] + sign * 0.2 * np.eye(d)[1], 6) for sign in (1, -1)]
    queries, labels = referee.around(rng, np.eye(d)[0], 0.1, 5), np.repeat([0, 1], 400)
    models = [
        sl.KernelClassifier(kappa).fit(np.vstack([c.sample(400, rng) for c in classes]), labels)
        for _ in range(150)
    ]
    estimates = np.array([model.predict_proba(queries) for model in models])
    errors = np.mean([m.predict_interval(queries).standard_error for m in models[:8]], axis=0)
    np.testing.assert_allclose(errors, estimates.std(axis=0), rtol=0.35)


def test_peer_classifications(peer_cases):
    for case, data in peer_cases("classify_kde"):
        model = sl.KernelClassifier(case["params"]["kappa"], priors="equal", tol=0)
        model.fit(data["X"], data["y"])
        expected = case["expected"]
        assert model.predict(data["test"]).tolist() == expected["label"]
        np.testing.assert_allclose(
            model.class_log_densities(data["test"]), expected["class_log_density"], 1e-10, 1e-10
        )
