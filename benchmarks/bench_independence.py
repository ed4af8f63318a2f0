"""Printed errors against fresh data, and the tests' false alarms, with dependent rows."""

from collections import Counter

import numpy as np

import spherelearn as sl
from benchmarks.bench_dask import cities
from benchmarks.harness import check
from benchmarks.situations import SITUATIONS, coordinates_of


def errors(tables=8):
    for situation in SITUATIONS:
        for signal in (0, 0.8):
            rng, pairs = np.random.default_rng(1), []
            for _ in range(tables):
                X, y = situation(rng, signal)
                choice = sl.fit_model("auto", X, y, coordinates=coordinates_of(X))
                fresh = [situation(rng, signal) for _ in range(10)]
                X, y = (np.concatenate(part) for part in zip(*fresh, strict=True))
                pairs.append([choice.error, np.mean(choice.model.predict(X) != y)])
            printed, true = 100 * np.array(pairs).T
            noise = (printed - true).std(ddof=1) / tables**0.5
            check(
                f"{situation.__name__}, signal {signal}: points between printed and fresh errors",
                abs(printed.mean() - true.mean()),
                at_most=max(3, 2 * noise),
                detail=f"{printed.mean():.1f} against {true.mean():.1f}",
            )


def false_alarms(tables=600):
    for situation in SITUATIONS:
        rng, pvalues, kinds = np.random.default_rng(2), [], Counter()
        for seed in range(tables):
            X, y = situation(rng, 0)
            options = {"coordinates": coordinates_of(X), "rng": seed}
            overall = sl.distribution_test(X, y, n_permutations=99, **options)
            pvalues.append([overall.pvalue, sl.mean_test(X, y, **options).pvalue])
            kinds[overall.independent_.kind] += 1
        rejected = 100 * (np.array(pvalues, float) <= 0.05).mean(axis=0)
        for name, rate in zip(("distribution", "mean"), rejected, strict=True):
            title = f"{situation.__name__}: false alarms of the {name} test, in percent"
            check(title, rate, at_least=3, at_most=8, detail=str(dict(kinds)))


def large_table(rows=1_000_000):
    """Points about the bundled cities, each city with a random class: a sample hides the detail."""
    rng = np.random.default_rng(0)
    (X, y), (fresh, truth) = (cities(rng, count) for count in (rows, 100_000))
    choice = sl.fit_model("auto", X, y)
    true = np.mean(choice.model.predict(fresh) != truth)
    title = f"{rows:,} rows: points between printed and fresh errors"
    check(
        title, 100 * abs(choice.error - true), at_most=2, detail=f"{choice.error:.2%}, {true:.2%}"
    )


def run():
    large_table()
    errors()
    false_alarms()
