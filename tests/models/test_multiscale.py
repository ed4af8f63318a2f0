from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal, rankdata
from sklearn.metrics import log_loss

import spherelearn as sl
from spherelearn.selection.shrinkage import Evidence, fit_alphas
from tests import referee


def patchy(rng, n, d=3):
    """Labels with structure at the scale of each cluster, and noise."""
    points = referee.clustered(rng, n, d)
    waves = np.sin(points @ rng.normal(size=(d, 3)) * [5, 100, 2000]).sum(axis=1)
    return points, np.digitize(waves + 0.4 * rng.normal(size=n), [-0.6, 0.9])


def plain_shape_scores(model, query):
    """Shape (4, classes), from the formulae in the manual."""
    points, labels, weights = model.points_, model.labels_, model.weights_ / model.weights_.mean()
    if model.axial:
        points, labels, weights = np.vstack([points, -points]), *np.tile([labels, weights], 2)
    squared, scores = ((points - query) ** 2).sum(axis=1), []
    for count in (12, 48):
        radius = np.sort(squared)[count - 1] if len(points) >= count else 4.0
        near = squared < radius
        offsets = (points[near] - query) @ null_space(query[None]) * np.sqrt(6 / (radius + 1e-21))
        kernel = (weights * (radius - squared) / (radius + 1e-21))[near]
        w = kernel * (labels[near] == np.arange(3)[:, None])
        sums, total = w.sum(axis=1), w.sum()
        means = (w @ offsets + kernel @ offsets / (total + 0.25) / 4) / (sums[:, None] + 0.25)
        scatters = [(offsets - m).T * own @ (offsets - m) for own, m in zip(w, means, strict=True)]
        common = (sum(scatters) + np.eye(len(query) - 1)) / (total + 1)
        ovals = sums * [
            multivariate_normal.pdf(m, cov=(scatter + 2 * common) / (s + 2))
            * (2 * np.pi) ** (len(m) / 2)
            for m, scatter, s in zip(means, scatters, sums, strict=True)
        ]
        oval, weight = (np.log1p(100 * part / (part.sum() + 1e-3)) for part in (ovals, sums))
        scores += [oval, weight - oval]
    return scores


def plain_rule(model, queries):
    weights = model.weights_ / model.weights_.sum()
    shares = np.bincount(model.labels_, weights)[:, None]
    left = np.ones(len(queries))
    probabilities, levels = shares, list(zip(model.kappas_, model.alphas_, strict=True))
    if model.location_alpha_:
        levels.append((1e22, model.location_alpha_))
    for level, (kappa, alpha) in enumerate(levels):
        sums = np.exp(
            referee.log_sums(
                model.points_,
                queries,
                kappa,
                model.labels_,
                weights,
                n_classes=3,
                axial=model.axial,
            )
        )
        total = sums.sum(axis=0)
        if level == 0:
            densities = sums / shares + 1e-300
            sharp = shares * (densities / densities.max(axis=0)) ** model.power_
            sums = total * sharp / sharp.sum(axis=0)
        probabilities = (sums + alpha * probabilities) / (total + alpha)
        left *= alpha / (total + alpha)
    if model.rule_.reach:
        gaps = cdist(queries, np.vstack([model.points_, (-1) ** model.axial * model.points_]))
        empty = (gaps.min(axis=1) / model.rule_.reach**0.5) ** (model.dimension_ - 1)
        supplied = (probabilities - left * shares) / np.maximum(1 - left, 1e-12)
        softened = np.maximum(supplied / (1 + 3 * empty / (1 + empty) * supplied), 1e-30)
        probabilities = (1 - left) * softened / softened.sum(axis=0) + left * shares
    if model.shape_ == "local":
        say = np.maximum(1 - empty / 16, 0) ** 2
        if model.location_alpha_:
            say *= alpha / (total + alpha)
        scores = np.array([plain_shape_scores(model, query) for query in queries])
        logs = model.rule_.shapes[0] * np.log(probabilities + 1e-3)
        probabilities *= np.exp(say * (logs + (model.rule_.shapes[1:] @ scores).T))
    probabilities *= model.priors_[:, None] / shares
    return (probabilities / probabilities.sum(axis=0)).T


@pytest.mark.parametrize(("d", "n"), [(2, 5000), (3, 12_000), (3, 40), (7, 900)])
@pytest.mark.parametrize("settings", [{}, {"axial": True, "priors": [0.98, 0.01, 0.01]}])
def test_probabilities_are_within_tol_of_the_plain_rule(rng, d, n, settings):
    points, labels = patchy(rng, 2 * n, d)
    points[: n // 10] = points[n // 10 : 2 * (n // 10)]
    model = sl.MultiscaleClassifier(shape="local" if d <= 3 else "auto", **settings)
    model.fit(points[:n], labels[:n], rng.exponential(size=n))
    queries = np.vstack([points, referee.uniform(rng, n, d)])
    checked = rng.choice(len(queries), 100)
    found = model.predict_proba(queries)[checked]
    np.testing.assert_allclose(found, plain_rule(model, queries[checked]), rtol=0, atol=1e-6)


@pytest.mark.parametrize("sample", referee.SAMPLES)
@pytest.mark.parametrize("tol", [1e-6, 1e-3])
def test_strong_shapes_keep_the_promise_on_awkward_samples(rng, sample, tol):
    """These coefficients overrule the round rule, and so magnify its errors most."""
    points = sample(rng, 4000)
    labels = rankdata(points @ rng.normal(size=3), "min") * 12 // 4001 % 3
    model = sl.MultiscaleClassifier(shape="local", tol=tol).fit(points[:3000], labels[:3000])
    model.rule_ = replace(model.rule_, shapes=np.array([-1.0, 2.0, -3.0, 0.5, 2.0]))
    queries = np.vstack([points[2900:], np.eye(3)])
    found = model.predict_proba(queries)[::-25]
    np.testing.assert_allclose(found, plain_rule(model, queries[::-25]), rtol=0, atol=tol)


def test_derivatives_match_finite_differences(rng):
    totals = rng.exponential(size=(4, 30))
    evidence = Evidence(totals * rng.random((4, 30)), totals, rng.random(30), rng.random(30))

    def at(logs):
        probabilities = evidence.probabilities(np.exp(logs))
        return evidence.loss(probabilities), *evidence.derivatives(np.exp(logs), probabilities)

    logs = rng.normal(size=4)
    for step, slope, row in zip(1e-6 * np.eye(4), *at(logs)[1:], strict=True):
        above, below = at(logs + step), at(logs - step)
        assert slope == pytest.approx((above[0] - below[0]) / 2e-6, abs=1e-6)
        np.testing.assert_allclose(row, (above[1] - below[1]) / 2e-6, atol=1e-6)


def test_beats_a_single_width_on_clustered_data(rng):
    points, labels = patchy(rng, 8000)
    ours, single = (
        log_loss(
            labels[4000:], model.fit(points[:4000], labels[:4000]).predict_proba(points[4000:])
        )
        for model in (sl.MultiscaleClassifier(), sl.KernelClassifier("likelihood"))
    )
    assert ours < 0.9 * single


def test_a_level_that_is_worse_than_the_widest_is_not_settled_on():
    """Each narrower level is a step down, but the last is better than those before it."""
    totals = np.ones((3, 4000))
    own = np.array([[0.8], [0.2], [0.6]]) * totals
    evidence = Evidence(own, totals, np.full(4000, 0.5), np.ones(4000))
    alphas = fit_alphas(evidence, np.full(3, -6.0), np.eye(3) / 4)
    assert evidence.importances(alphas)[0] > 0.9


def test_labels_that_are_noise_give_the_class_shares(rng):
    losses = []
    for _ in range(20):
        points, labels = referee.uniform(rng, 330), rng.permutation(330) % 2
        model = sl.MultiscaleClassifier().fit(points[:30], labels[:30])
        losses.append(log_loss(labels[30:], model.predict_proba(points[30:])))
    assert np.mean(losses) < 1.12 * np.log(2)


@pytest.mark.parametrize("rounded", [False, True])
def test_a_table_entered_twice_gives_the_same_model(rng, rounded):
    angles = rng.normal(90, 40, 400).round(0 if rounded else 9)
    labels = angles + rng.normal(0, 20, 400) > 90
    once, twice = (
        sl.MultiscaleClassifier(coordinates="angle")
        .fit(np.tile(angles[:200], n), np.tile(labels[:200], n))
        .predict_proba(angles[200:])
        for n in (1, 2)
    )
    np.testing.assert_allclose(twice, once, atol=1e-5)


@pytest.mark.parametrize("kind", [sl.MultiscaleClassifier, sl.KernelClassifier])
@pytest.mark.parametrize("each", [2, 5, 50])
def test_a_class_tied_to_each_compass_point_is_learned(kind, each):
    bearings, labels = np.arange(0, 360, 45), np.array([0, 1, 2, 0, 3, 1, 0, 2])
    model = kind(coordinates="angle").fit(np.repeat(bearings, each), np.repeat(labels, each))
    np.testing.assert_array_equal(model.predict(bearings + 3), labels)
    assert each < 50 or model.predict_proba(bearings).max(axis=1).min() > 0.9


@pytest.mark.parametrize("kind", [sl.MultiscaleClassifier, sl.KernelClassifier])
@pytest.mark.parametrize(("points", "each"), [(12, 4), (16, 2), (24, 3)])
def test_replicates_at_every_point_of_a_compass_are_not_copies(kind, points, each):
    bearings, labels = np.arange(points) * 360 / points, np.arange(points) % 2
    model = kind(coordinates="angle").fit(np.repeat(bearings, each), np.repeat(labels, each))
    assert model.predict_proba(bearings)[np.arange(points), labels].min() > 0.9


@pytest.mark.parametrize("repeated", [150, 300])
def test_repeating_some_rounded_rows_does_not_mislead(rng, repeated):
    X = rng.integers(31, size=(5500, 2))
    y = rng.random(5500) < 0.5 + 0.25 * np.sin(X[:, 0] / 5)
    model, losses = sl.MultiscaleClassifier(coordinates="latlon"), []
    for rows in (np.arange(500), np.arange(500 + repeated) % 500):
        losses.append(log_loss(y[500:], model.fit(X[rows], y[rows]).predict_proba(X[500:])))
    assert losses[1] < 1.03 * losses[0]


def test_stations_that_fill_a_grid_are_remembered(rng):
    stations = np.unique(rng.integers(31, size=(500, 2)), axis=0)
    own, visits = rng.integers(2, size=len(stations)), rng.integers(len(stations), size=3000)
    model = sl.MultiscaleClassifier(coordinates="latlon").fit(stations[visits], own[visits])
    assert log_loss(own[visits], model.predict_proba(stations[visits])) < 0.05


def test_stations_are_remembered_without_harming_new_places(rng):
    stations, own = referee.uniform(rng, 300), rng.integers(2, size=300)
    visits = rng.integers(300, size=2400)
    model = sl.MultiscaleClassifier().fit(stations[visits], own[visits])
    assert log_loss(own[visits], model.predict_proba(stations[visits])) < 0.05
    assert np.abs(model.predict_proba(referee.uniform(rng, 500)) - 0.5).mean() < 0.1


def test_far_from_the_data_the_answer_is_the_priors(rng):
    points = referee.around(rng, [0, 0, 1], 0.02, 500)
    model = sl.MultiscaleClassifier(priors=[0.3, 0.7]).fit(points, points[:, 0] > 0.01)
    np.testing.assert_allclose(model.predict_proba([[1, 0, 0]]), [[0.3, 0.7]], atol=1e-6)


def test_confidence_falls_away_from_the_data_but_not_among_them(rng):
    """Two towns, each mostly of one class, and a place beside one that no row vouches for."""
    X = rng.uniform(-1, 1, (2000, 2)) + np.repeat([[0, 0], [0, 20]], 1000, axis=0)
    y = (X[:, 1] > 10) ^ (rng.random(2000) < 0.02)
    model = sl.MultiscaleClassifier(coordinates="latlon").fit(X, y)
    places = [[0, 0], [0, -3]]
    among, beside = model.predict_proba(places)[:, 0]
    model.rule_ = replace(model.rule_, reach=None)
    unsoftened = model.predict_proba(places)[:, 0]
    assert among == pytest.approx(unsoftened[0], abs=0.02)
    assert 0.5 < beside < 0.95 < unsoftened[1]


@pytest.mark.parametrize("axial", [False, True])
def test_the_order_of_a_few_rows_does_not_matter(rng, axial):
    for _ in range(10):
        points, labels = referee.around(rng, [0, 0, 1], rng.uniform(0.1, 1), 60), np.arange(60) % 2
        queries, order = referee.uniform(rng, 50), rng.permutation(60)
        first, second = (
            sl.MultiscaleClassifier(axial=axial).fit(points[rows], labels[rows])
            for rows in (slice(None), order)
        )
        np.testing.assert_allclose(
            first.predict_proba(queries), second.predict_proba(queries), atol=1e-5
        )


def test_importance_lies_at_the_scale_of_the_pattern(rng):
    angles = rng.uniform(0, 360, 5000)
    model = sl.MultiscaleClassifier(coordinates="angle")
    model.fit(angles, rng.random(5000) < 0.5 + 0.4 * np.sin(np.radians(20 * angles)))
    assert 0.3 < model.widths_[model.importances_.argmax()].degrees < 3
    assert 0.5 < model.importances_.sum() <= 1


def test_standard_errors_match_repeated_samples(rng):
    def fitted():
        points = referee.uniform(rng, 500)
        return sl.MultiscaleClassifier().fit(points, rng.random(500) < 0.5 + 0.4 * points[:, 0])

    queries = referee.uniform(rng, 20)
    spread = np.std([fitted().predict_proba(queries) for _ in range(30)], axis=0)
    errors = np.mean([fitted().predict_interval(queries).standard_error for _ in range(4)], axis=0)
    assert errors.mean() == pytest.approx(spread.mean(), rel=0.35)
