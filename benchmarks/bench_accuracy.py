"""The multiscale classifier, untuned, against tuned general-purpose classifiers.

Five folds; at most 8,000 training and 6,000 test rows in each. Peers see unit vectors and are tuned
by a three-fold search on log-loss. Every model's probabilities are floored at 1e-6, so that one
zero from a forest does not decide the comparison.

Tuning the peers is slow. The suite `accuracy.without_peers` runs only our own models.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier

import spherelearn as sl
from benchmarks.harness import check, data_folder
from tests.referee import around, uniform

FLOOR = 1e-6
SHAPES = "auto", "round"


def places(folder):
    for name, file, label in [
        ("earthquakes", "labelled/earthquakes_global_depth", "depth_class"),
        ("Tonga", "labelled/earthquakes_tonga_depth", "depth_class"),
        ("continents", "labelled/cities_continent", "continent"),
        ("countries", "labelled/cities_continent", "country"),
        ("languages", "labelled/languages_family", "label"),
        ("power plants", "tables/power_plants", "label"),
    ]:
        table = pd.read_csv(folder / f"{file}.csv", keep_default_na=False)
        yield name, sl.from_latlon(table.lat, table.lon), pd.factorize(table[label])[0]


def data_sets(folder):
    def read(name):
        return pd.read_csv(folder / "labelled" / f"{name}.csv", keep_default_na=False)

    yield from places(folder)
    table = read("wind_nyc_season")
    yield "wind", sl.from_angles(table.wind_dir), pd.factorize(table.season)[0]
    table = read("banking77_minilm384")
    rows = table.filter(regex=r"^e\d+$").to_numpy()
    yield "Banking77", rows / np.linalg.norm(rows, axis=1)[:, None], pd.factorize(table.intent)[0]


def folds(count):
    rng = np.random.default_rng(0)
    for train, test in KFold(5, shuffle=True, random_state=0).split(np.arange(count)):
        yield rng.permutation(train)[:8000], rng.permutation(test)[:6000]


def log_loss_and_error(model, X, y):
    """Rows of a class that the model has never seen count as errors, but have no log-loss."""
    probabilities = np.maximum(model.predict_proba(X), FLOOR)
    seen = np.isin(y, model.classes_)
    own = probabilities[seen, np.searchsorted(model.classes_, y[seen])]
    return -np.log(own).mean(), (model.classes_[probabilities.argmax(axis=1)] != y).mean()


def tuned(model, grid):
    def score(fitted, X, y):
        return -log_loss_and_error(fitted, X, y)[0]

    return GridSearchCV(model, grid, scoring=score, cv=KFold(3))


def peers(dimension, n_classes):
    neighbours = {"n_neighbors": [3, 5, 10, 20, 40, 100, 300], "weights": ["uniform", "distance"]}
    forest = RandomForestClassifier(200, random_state=0)
    boosting = HistGradientBoostingClassifier(l2_regularization=1, early_stopping=False)
    # Boosting grows a tree for every class in every round, so many classes get a smaller search.
    rounds = {"max_iter": [30, 100, 300], "max_leaf_nodes": [4, 31]}
    yield "neighbours", tuned(KNeighborsClassifier(), neighbours)
    yield "forest", tuned(forest, {"min_samples_leaf": [1, 3, 10, 100]})
    if dimension > 3:
        yield "logistic", tuned(LogisticRegression(max_iter=2000), {"C": 10.0 ** np.arange(5)})
    else:
        yield "boosting", tuned(boosting, rounds if n_classes < 50 else {"max_iter": [30, 80]})


def cross_validate(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scores = [
            log_loss_and_error(model.fit(X[train], y[train]), X[test], y[test])
            for train, test in folds(len(X))
        ]
    return np.mean(scores, axis=0)


def check_mean(name, ratios, at_most):
    detail = f"range {min(ratios):.3f} to {max(ratios):.3f}"
    check(f"{name}, geometric mean", gmean(ratios), at_most=at_most, detail=detail)


def against_round():
    if (folder := data_folder()) is None:
        return
    on_places = []
    for name, X, y in data_sets(folder):
        (loss, error), (round_loss, round_error) = (
            cross_validate(sl.MultiscaleClassifier(shape=shape), X, y) for shape in SHAPES
        )
        detail = f"{error:.2%} / {loss:.4f}, round {round_error:.2%} / {round_loss:.4f}"
        ratio = loss / round_loss
        check(f"{name}: log-loss over the round rule's", ratio, at_most=1.01, detail=detail)
        if X.shape[1] == 3:
            on_places.append(ratio)
    check_mean("Places: log-loss over the round rule's", on_places, at_most=0.92)


def against_peers():
    if (folder := data_folder()) is None:
        return
    loss_ratios, error_ratios = [], []
    for name, X, y in data_sets(folder):
        loss, error = cross_validate(sl.MultiscaleClassifier(), X, y)
        print(f"{name}: multiscale {error:.2%} / {loss:.4f}")
        scores = []
        for peer, model in peers(X.shape[1], y.max() + 1):
            scores.append(cross_validate(model, X, y))
            print(f"{name}: {peer} {scores[-1][1]:.2%} / {scores[-1][0]:.4f}", flush=True)
        least_loss, least_error = np.min(scores, axis=0)
        loss_ratios.append(loss / least_loss)
        error_ratios.append(error / least_error)
        check(f"{name}: log-loss over the best peer's", loss / least_loss, at_most=1.02)
        tested = sum(len(test) for _, test in folds(len(X)))
        standard_error = np.sqrt(least_error * (1 - least_error) / tested)
        check(
            f"{name}: error less the best peer's, in standard errors",
            (error - least_error) / standard_error,
            at_most=1,
            detail=f"{error:.2%} against {least_error:.2%} +- {standard_error:.2%}",
        )
    check_mean("Log-loss over the best peer's", loss_ratios, at_most=0.88)
    check_mean("Error over the best peer's", error_ratios, at_most=1)


def straight_lines():
    """Classes cut by one to five random great circles, over the sphere and in one small region."""
    rng, errors = np.random.default_rng(2), []
    for cuts, spread in product(range(1, 6), (100, 0.02)):
        X = around(rng, uniform(rng, 1), spread, 38_000)
        normals = np.cross(X[:cuts], X[cuts : 2 * cuts])
        y = (X @ normals.T > 0) @ 2 ** np.arange(cuts)
        models = (sl.MultiscaleClassifier(shape=shape).fit(X[:8000], y[:8000]) for shape in SHAPES)
        errors.append([1 - model.score(X[8000:], y[8000:]) for model in models])
    (ours, plain), ratios = np.mean(errors, axis=0), np.divide(*np.transpose(errors))
    detail = f"{ours:.2%} against {plain:.2%}; range {ratios.min():.2f} to {ratios.max():.2f}"
    check("Straight lines: error over the round rule's", ours / plain, at_most=2 / 3, detail=detail)


def von_mises_fisher_classes(rng):
    """Training and test samples from two to four overlapping classes."""
    dimension, n_classes = rng.choice([2, 3, 3, 5]), rng.integers(2, 5)
    kappa = np.exp(rng.uniform(np.log(3), np.log(100)))
    means = (
        np.eye(dimension)[0]
        + rng.uniform(0.5, 2) * rng.normal(size=(n_classes, dimension)) / kappa**0.5
    )
    classes = [sl.VonMisesFisher(mean, kappa * rng.uniform(0.5, 2)) for mean in means]
    for rows in (int(np.exp(rng.uniform(np.log(30), np.log(200)))), 2000):
        sizes = rng.multinomial(rows - 2 * n_classes, np.full(n_classes, 1 / n_classes)) + 2
        X = np.vstack([c.sample(size, rng) for c, size in zip(classes, sizes, strict=True)])
        yield X, np.repeat(np.arange(n_classes), sizes)


def small_samples():
    rng, losses = np.random.default_rng(1), []
    for _ in range(300):
        training, test = von_mises_fisher_classes(rng)
        models = [sl.MultiscaleClassifier(shape=shape) for shape in SHAPES]
        models.append(sl.KernelClassifier("likelihood"))
        losses.append([log_loss_and_error(model.fit(*training), *test)[0] for model in models])
    ours, *others = np.mean(losses, axis=0)
    for name, other in zip(("round", "kernel"), others, strict=True):
        detail = f"{ours:.4f} against {other:.4f}"
        what = f"30 to 200 rows: log-loss over the {name} rule's"
        check(what, ours / other, at_most=1, detail=detail)


def without_peers():
    small_samples()
    straight_lines()
    against_round()


def run():
    without_peers()
    against_peers()
