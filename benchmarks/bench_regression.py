"""The multiscale regressor, untuned, beside tuned general-purpose regressors and kriging.

Each real set has one split, of 8,000 training and 6,000 test rows. Peers see unit vectors.
"""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

import spherelearn as sl
from benchmarks import samples
from benchmarks.harness import check, data_folder, faster, peak_gigabytes, seconds, slower
from benchmarks.regression_peers import data_sets, peers, split
from tests.referee import uniform

_TREES, _TREES_TIMED = 100, 2


def coverage(model, X, y):
    interval = model.predict_interval(X)
    return 100 * np.mean((interval.lower <= y) & (y <= interval.upper))


def error_and_time(model, rows, repeats):
    """The squared error over the variance, and the seconds to fit and predict."""
    X, y, queries, truth = rows
    answers = []
    time = seconds(lambda: answers.append(model.fit(X, y).predict(queries)), repeats, np.inf)
    return np.mean((answers[-1] - truth) ** 2) / truth.var(), time


def real_data():
    if (folder := data_folder()) is None:
        return
    over_tuned, over_kriging = [], []
    for name, points, values in data_sets(folder):
        rows, model = split(points, values), sl.MultiscaleRegressor()
        error, time = error_and_time(model, rows, 3)
        results = {peer: error_and_time(other, rows, 1) for peer, other in peers().items()}
        print(f"{name}: ours {error:.4f}", *(f"{p} {e:.4f}" for p, (e, _) in results.items()))
        kriging, kriging_time = results.pop("kriging")
        over_tuned.append(error / min(results.values())[0])
        over_kriging.append(error / kriging)
        check(f"{name}: squared error over the best tuned peer's", over_tuned[-1], at_most=1.01)
        faster(f"{name}: against kriging", time, kriging_time, 20)
        covered = coverage(model, *rows[2:])
        check(f"{name}: 95% intervals cover, percent", covered, at_least=93, at_most=97)
    for peer, ratios, most in (("best tuned peer", over_tuned, 0.93), ("kriging", over_kriging, 1)):
        mean = np.exp(np.log(ratios).mean())
        check(f"Squared error over {peer}, geometric mean", mean, at_most=most)


def intervals():
    """Coverage of fresh rows, averaged over random smooth fields."""
    rng = np.random.default_rng(0)

    def covered(count, dimension, noise):
        waves, phases = 2 * rng.normal(size=(dimension, 30)), rng.uniform(0, 2 * np.pi, 30)
        points = uniform(rng, count + 500, dimension)
        values = noise(np.cos(points @ waves + phases).sum(axis=1) / 4)
        model = sl.MultiscaleRegressor().fit(points[:count], values[:count])
        return coverage(model, points[count:], values[count:])

    noises = {
        "normal": lambda field: rng.normal(field, 0.3),
        "skewed": lambda field: rng.lognormal(field, 0.8),
        "capped": lambda field: np.minimum(rng.normal(field, 0.3), 1),
        "counts": lambda field: rng.poisson(10 * np.exp(field)),
        "no noise": lambda field: field,
    }
    for name, noise in noises.items():
        for count, dimension in ((30, 2), (200, 3), (1000, 3), (500, 8)):
            mean = np.mean([covered(count, dimension, noise) for _ in range(3000 // count + 5)])
            case = f"{name}, {count} rows of {dimension} components: percent covered"
            check(case, mean, at_least=93, at_most=97)


def fit_and_predict(model, count):
    rng = np.random.default_rng(0)
    points, queries = samples.clustered(rng, count), samples.clustered(rng, count)
    waves = points @ uniform(rng, 3, 3).T * [4, 60, 900]
    values = rng.normal(np.sin(waves).sum(axis=1), 0.5)
    return seconds(lambda: model.fit(points, values).predict(queries), 2, budget=10.0)


def million():
    tenth = fit_and_predict(sl.MultiscaleRegressor(), 10**5)
    ours, peak = peak_gigabytes(fit_and_predict, sl.MultiscaleRegressor(), 10**6)
    check("1e6 rows, peak GB", peak, at_most=1.5)
    slower("1e6 rows against 1e5", ours, tenth, 14)
    few = fit_and_predict(RandomForestRegressor(_TREES_TIMED, n_jobs=2, random_state=0), 10**6)
    name = f"1e6 rows, against {_TREES} trees (scaled from {_TREES_TIMED})"
    faster(name, ours, few * _TREES / _TREES_TIMED, 20)


def run():
    for part in (real_data, intervals, million):
        part()
