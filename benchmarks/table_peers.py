"""Six real tables, one split of each, and the tuned peers of the table models."""

import time
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GroupKFold

import spherelearn as sl

MOST_ROWS = 8000
YEAR = 365.25
# Each direction's columns and period (None for a place), and the column of groups.
TABLES = {
    "power_plants": ({("lat", "lon"): None}, None),
    "storms": ({("lat", "lon"): None, ("month",): 12}, "storm"),
    "protein_backbone": ({("phi",): 360, ("psi",): 360, ("omega",): 360}, "chain"),
    "nyc_rain": ({("wind_dir",): 360, ("hour",): 24, ("day_of_year",): YEAR}, "day_of_year"),
    "london_nox": (
        {("wind_dir",): 360, ("hour",): 24, ("day_of_year",): YEAR, ("weekday",): 7},
        "date",
    ),
    "california_housing": ({("lat", "lon"): None}, None),
}


@dataclass
class Split:
    """A table whose directions come first, with its training and test rows."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    directions: dict
    classifies: bool
    train: np.ndarray
    test: np.ndarray

    def loss(self, answers, rows):
        """Log-loss, or squared error."""
        if not self.classifies:
            return np.mean((answers - self.y[rows]) ** 2)
        return -np.log(np.maximum(answers[np.arange(len(rows)), self.y[rows]], 1e-6)).mean()


def split(folder, name, seed=0):
    """Three tenths of the groups are for testing. Whole groups are dropped to limit the rows."""
    directions, group = TABLES[name]
    table = pd.read_csv(folder / "tables" / f"{name}.csv")
    first = [column for columns in directions for column in columns]
    table = table.dropna(subset=first).reset_index(drop=True)
    classifies = "label" in table
    y = pd.factorize(table["label"], sort=True)[0] if classifies else table["value"].to_numpy(float)
    rest = [column for column in table if column not in (*first, group, "label", "value")]
    units = pd.factorize(table[group])[0] if group else np.arange(len(table))
    places = np.random.default_rng(seed).permutation(units.max() + 1)[units]
    sizes, cut = np.bincount(places), round(0.7 * (units.max() + 1))
    train = np.flatnonzero(places < np.searchsorted(sizes[:cut].cumsum(), MOST_ROWS, "right"))
    end = cut + np.searchsorted(sizes[cut:].cumsum(), MOST_ROWS, "right")
    test = np.flatnonzero((places >= cut) & (places < end))
    groups = units if group else None
    return Split(table[first + rest], y, groups, directions, classifies, train, test)


def _with_unit_vectors(data):
    X = data.X.copy()
    for columns, period in data.directions.items():
        values = X[list(columns)].to_numpy().T
        vectors = sl.from_angles(*values, period) if period else sl.from_latlon(*values)
        X[[f"{columns[0]}_{axis}" for axis in range(vectors.shape[1])]] = vectors
    return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))


def _inner_folds(data):
    groups = data.train if data.groups is None else data.groups[data.train]
    folds = GroupKFold(3, shuffle=True, random_state=0).split(data.train, groups=groups)
    return [(data.train[inside], data.train[outside]) for inside, outside in folds]


def tuned_lightgbm(data):
    """Six settings and the number of rounds, chosen on three inner folds."""
    import lightgbm as lgb

    X, folds = _with_unit_vectors(data), _inner_folds(data)
    common = {"learning_rate": 0.05, "feature_fraction": 0.8, "num_threads": 1, "verbose": -1}
    n_classes = data.y.max() + 1
    if data.classifies:
        many = {"objective": "multiclass", "num_class": n_classes}
        common |= {"objective": "binary"} if n_classes == 2 else many

    def rows(chosen):
        return lgb.Dataset(X.iloc[chosen], data.y[chosen])

    trials = []
    for leaves, fewest in product((7, 20, 63), (10, 50)):
        settings = common | {"num_leaves": leaves, "min_data_in_leaf": fewest, "lambda_l2": 1}
        stop = {"early_stopping_round": 30}
        fits = [lgb.train(settings | stop, rows(a), 2000, [rows(b)]) for a, b in folds]
        loss = np.mean([next(iter(fit.best_score["valid_0"].values())) for fit in fits])
        trials.append((loss, round(np.mean([fit.best_iteration for fit in fits])), settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    answers = lgb.train(settings, rows(data.train), rounds).predict(X.iloc[data.test])
    return np.c_[1 - answers, answers] if data.classifies and n_classes == 2 else answers


def tuned_forest(data):
    """Three sizes of leaf, compared on one inner fold; then 200 trees."""
    X = pd.get_dummies(_with_unit_vectors(data)).to_numpy(np.float32)
    kind = RandomForestClassifier if data.classifies else RandomForestRegressor

    def answers(leaf, trees, inside, outside):
        forest = kind(trees, min_samples_leaf=leaf, max_features=0.4, random_state=0)
        forest.fit(X[inside], data.y[inside])
        if not data.classifies:
            return forest.predict(X[outside])
        table = np.zeros((len(outside), data.y.max() + 1))
        table[:, forest.classes_] = forest.predict_proba(X[outside])
        return 0.998 * table + 0.002 / table.shape[1]  # A vote of zero would cost too much.

    inside, outside = _inner_folds(data)[0]
    leaf = min((1, 5, 20), key=lambda n: data.loss(answers(n, 60, inside, outside), outside))
    return answers(leaf, 200, data.train, data.test)


def measured(method, data):
    """The loss on the test rows, and the processor's seconds to fit and predict."""
    start = time.process_time()
    return data.loss(method(data), data.test), time.process_time() - start
