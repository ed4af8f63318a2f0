"""The real sets on which a number is predicted, and the peers that predict it."""

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor

import spherelearn as sl

TRAINING_ROWS, TEST_ROWS = 8000, 6000
_ROWS_FOR_THE_COVARIANCE = 1500


def _month_of_gistemp(folder):
    import netCDF4

    with netCDF4.Dataset(folder / "climate/gistemp_on_equal_area_1949_1981.nc") as file:
        lat, lon = (np.asarray(file[name][:], float) for name in ("latitude", "longitude"))
        values = np.ma.filled(file["temperature"][-1].astype(float), np.nan)
    known = np.isfinite(values)
    return sl.from_latlon(lat[known], lon[known]), values[known]


def data_sets(folder):
    """Each set's name, unit rows and values."""

    def places(file, column):
        table = pd.read_csv(folder / file)
        return sl.from_latlon(table.lat, table.lon), table[column].to_numpy(float)

    yield "California", *places("tables/california_housing.csv", "value")
    yield "earthquakes", *places("labelled/earthquakes_global_depth.csv", "depth_km")
    table = pd.read_csv(folder / "tables/london_nox.csv")
    yield "NOx", sl.from_angles(table.wind_dir), table.value.to_numpy(float)
    yield "GISTEMP", *_month_of_gistemp(folder)
    points, people = places("labelled/cities_continent.csv", "population")
    yield "cities", points[people > 0], np.log(people[people > 0])


def split(points, values):
    """Training rows and values, then test rows and values."""
    train, rest = np.split(np.random.default_rng(0).permutation(len(points)), [TRAINING_ROWS])
    return points[train], values[train], points[rest[:TEST_ROWS]], values[rest[:TEST_ROWS]]


class Kriging:
    """An exponential term, a Matern 3/2 term and a nugget, solved exactly on all rows.

    The covariance is fitted by likelihood to 1,500 rows, in patches of 50 neighbours, since a
    scattered subsample would have few of the close pairs that decide the short ranges.
    """

    def _terms(self, chords, logs):
        rough, short, smooth, long = np.exp(logs[:4])
        t, s = chords / short, chords / long
        first, decay = rough * np.exp(-t), smooth * np.exp(-s)
        return first, t, decay, s

    def _covariance(self, first, second):
        parts = []
        for part in np.array_split(first, len(first) // 100 + 1):
            rough, _, decay, s = self._terms(cdist(part, second), self.logs)
            parts.append(rough + decay * (1 + s))
        return np.vstack(parts)

    def _loss(self, logs, chords, values):
        rough, t, decay, s = self._terms(chords, logs)
        smooth, nugget = decay * (1 + s), np.exp(logs[4]) * np.eye(len(values))
        factor = cho_factor(rough + smooth + nugget, lower=True)
        inverse = cho_solve(factor, np.eye(len(values)))
        solved = inverse @ values
        inverse -= np.outer(solved, solved)
        slopes = [np.vdot(inverse, d) for d in (rough, rough * t, smooth, decay * s * s, nugget)]
        loss = values @ solved + 2 * np.log(np.diag(factor[0])).sum()
        return loss / len(values), np.array(slopes) / len(values)

    def fit(self, X, y):
        self.points, self.mean, self.scale = X, y.mean(), y.std()
        values = (y - self.mean) / self.scale
        chords = cdist(X[: _ROWS_FOR_THE_COVARIANCE // 50], X)
        few = np.unique(np.argsort(chords, kind="stable")[:, :50])
        extent = np.median(chords)
        self.logs = minimize(
            self._loss,
            np.log([0.3, extent / 50, 0.3, extent / 10, 0.3]),
            (cdist(X[few], X[few]), values[few]),
            method="L-BFGS-B",
            jac=True,
            bounds=[(-12, 4)] * 5,
            options={"maxfun": 30, "ftol": 1e-6},
        ).x
        matrix = self._covariance(X, X)
        matrix[np.diag_indices(len(X))] += np.exp(self.logs[4])
        self.solved = cho_solve(cho_factor(matrix.T, overwrite_a=True), values)
        return self

    def predict(self, X):
        return self.mean + self.scale * (self._covariance(X, self.points) @ self.solved)


def peers():
    """Each is tuned on a quarter of the training rows, and then refitted to all."""
    from lightgbm import LGBMRegressor

    def tuned(model, **grid):
        once = ShuffleSplit(1, test_size=0.25, random_state=0)
        return GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=once)

    counts = [2, 3, 5, 10, 20, 40, 100, 300]
    boosting = LGBMRegressor(learning_rate=0.05, n_jobs=1, verbose=-1)
    forest = RandomForestRegressor(100, max_features=2, random_state=0)
    return {
        "neighbours": tuned(
            KNeighborsRegressor(), n_neighbors=counts, weights=["uniform", "distance"]
        ),
        "forest": tuned(forest, min_samples_leaf=[1, 4, 20]),
        "LightGBM": tuned(boosting, n_estimators=[100, 600], num_leaves=[8, 63]),
        "kriging": Kriging(),
    }
