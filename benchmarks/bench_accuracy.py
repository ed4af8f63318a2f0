"""The multiscale classifier, untuned, against tuned general-purpose classifiers.

Five folds; at most 8,000 training and 6,000 test rows in each. Peers see unit vectors and are tuned
by a three-fold search on log-loss. Every model's probabilities are floored at 1e-6, so that one
zero from a forest does not decide the comparison.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier

import spherelearn as sl
from benchmarks.harness import check, data_folder

FLOOR = 1e-6


def data_sets(folder):
    def read(name):
        return pd.read_csv(folder / "labelled" / f"{name}.csv", keep_default_na=False)

    for name, file, label in [
        ("earthquakes", "earthquakes_global_depth", "depth_class"),
        ("Tonga", "earthquakes_tonga_depth", "depth_class"),
        ("continents", "cities_continent", "continent"),
        ("countries", "cities_continent", "country"),
    ]:
        table = read(file)
        yield name, sl.from_latlon(table.lat, table.lon), pd.factorize(table[label])[0]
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


def real_data():
    if (folder := data_folder()) is None:
        return
    loss_ratios, error_ratios = [], {}
    for name, X, y in data_sets(folder):
        loss, error = cross_validate(sl.MultiscaleClassifier(), X, y)
        print(f"{name}: multiscale {error:.2%} / {loss:.4f}")
        best = np.inf
        for peer, model in peers(X.shape[1], y.max() + 1):
            peer_loss, peer_error = cross_validate(model, X, y)
            print(f"{name}: {peer} {peer_error:.2%} / {peer_loss:.4f}", flush=True)
            best = min(best, peer_loss)
            error_ratios.setdefault(peer.replace("logistic", "boosting"), []).append(
                error / peer_error
            )
        loss_ratios.append(loss / best)
        check(f"{name}: log-loss over the best peer's", loss / best, at_most=1.02)
    check("Log-loss ratio, geometric mean", np.exp(np.log(loss_ratios).mean()), at_most=0.88)
    for peer, ratios in error_ratios.items():
        check(f"Error over {peer}, geometric mean", np.exp(np.log(ratios).mean()), at_most=1)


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
        models = sl.MultiscaleClassifier(), sl.KernelClassifier("likelihood")
        losses.append([log_loss_and_error(model.fit(*training), *test)[0] for model in models])
    ours, kernel = np.mean(losses, axis=0)
    detail = f"{ours:.4f} against {kernel:.4f}"
    check(
        "30 to 200 rows: log-loss over the kernel rule's", ours / kernel, at_most=1, detail=detail
    )


def run():
    small_samples()
    real_data()
