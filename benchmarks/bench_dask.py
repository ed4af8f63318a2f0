"""Fitting with Dask: accuracy within a budget, and the commands on workers limited to 2 GB each.

Each part can be run alone, as in ``python -m benchmarks dask.six_million``.

budgets         1e5 rows of many kinds in small budgets, against a random sample of the same bytes
six_million     rows scattered 5 km about the cities, against the fit in memory
fifty_million   300 clusters with three overlapping classes, on two workers
scaling         the same, against a tenth of the rows and against one worker
"""

import json
import logging
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
from distributed import LocalCluster

import spherelearn as sl
from benchmarks import samples
from benchmarks.harness import check, faster, slower
from tests.referee import around, uniform

ROWS_IN_A_FILE = 10**6
FRESH_ROWS = 100_000


def cities(rng, n, every=1):
    """Each city has one of four labels, drawn at random."""
    table = sl.load_cities()[::every]
    labels = np.random.default_rng(10).integers(4, size=len(table))
    member = rng.integers(len(table), size=n)
    centres = sl.from_latlon(table.lat, table.lon)[member]
    return around(rng, centres, 5 / 6371, n), labels[member]


def clustered(rng, n):
    points = samples.clustered(rng, n)
    return points, samples.labels_for(rng, points, 3)


def smooth(rng, n, d=3, n_classes=3):
    """Uniform rows, whose class probabilities are smooth and the same at x and -x."""
    points, axes = uniform(rng, n, d), uniform(np.random.default_rng(11), n_classes, d)
    return points, (2 * np.cos(6 * points @ axes.T) + rng.gumbel(size=(n, n_classes))).argmax(1)


def log_loss(model, X, y, weights=None):
    own = model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return -np.average(np.log(np.maximum(own, 1e-15)), weights=weights)


def budgets():
    kinds = {
        "cities": partial(cities, every=10),
        "clustered": clustered,
        "smooth": smooth,
        "40 classes": partial(smooth, n_classes=40),
        "axes": smooth,
        "circle": partial(smooth, d=2),
        "weights": clustered,
        "embeddings": partial(samples.embeddings, d=24, n_classes=5),
    }
    for name, draw in kinds.items():
        rng = np.random.default_rng(0)
        (X, y), fresh = draw(rng, 100_000), draw(rng, 10_000)
        weights = rng.lognormal(0, 1.5 * (name == "weights"), len(X))
        blocks = [
            da.from_array(array, chunks=(12_500, -1)[: array.ndim]) for array in (X, y, weights)
        ]
        for kept in (2000, 20_000):
            make = partial(sl.MultiscaleClassifier, axial=name == "axes")
            with dask.config.set(scheduler="synchronous"):
                model = sl.dask.fit(make(), *blocks, memory=kept * 8 * (X.shape[1] + 2))
            ours = log_loss(model, *fresh)
            floor = log_loss(make().fit(X[:kept], y[:kept], weights[:kept]), *fresh)
            title = f"{name}, room for {kept:,} rows: log-loss (x random sample)"
            check(title, ours / floor, at_most=1, detail=f"{ours:.4f} against {floor:.4f}")


def as_table(draw, seed, n):
    points, labels = draw(np.random.default_rng(seed), n)
    lat, lon = sl.to_latlon(points)
    zone = pd.Categorical.from_codes(labels, list("abcd")[: labels.max() + 1])
    return pd.DataFrame({"lat": lat, "lon": lon, "zone": zone})


def rows_of(table):
    return table[["lat", "lon"]].to_numpy(), table.zone.to_numpy()


@cache
def folder_of(draw, files):
    """A temporary folder of Parquet files, which lasts as long as this program."""
    folder = tempfile.TemporaryDirectory()
    for number in range(files):
        as_table(draw, number, ROWS_IN_A_FILE).to_parquet(Path(folder.name, f"{number:02}.parquet"))
    return folder


@cache
def commands(draw, files, workers, model="multiscale", predicts=True):
    """The seconds that `fit` and `predict` take together, and the log-loss on fresh rows."""
    settings = {"threads_per_worker": 1, "memory_limit": "2GB", "silence_logs": logging.ERROR}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    data, title = folder_of(draw, files).name, f"{files}e6 rows, {workers} workers"
    with (
        LocalCluster(n_workers=workers, **settings, **loopback) as cluster,
        tempfile.TemporaryDirectory() as scratch,
    ):

        def command(*words):
            line = [sys.executable, "-m", "spherelearn", *words]
            line += ["--scheduler", cluster.scheduler_address]
            start = time.perf_counter()
            output = subprocess.run(line, check=True, cwd=scratch, stdout=subprocess.PIPE).stdout
            return time.perf_counter() - start, output

        started = set(cluster.scheduler.workers)
        fit, said = command("fit", data, "--label", "zone", "--model", model, "-o", "m", "--json")
        predict = command("predict", "m", data, "-o", "predictions")[0] if predicts else 0.0
        lost = len(started - set(cluster.scheduler.workers))
        fitted = sl.load(Path(scratch, "m"))
    X, y = rows_of(as_table(draw, 1000, FRESH_ROWS))
    loss, error, printed = log_loss(fitted, X, y), 1 - fitted.score(X, y), json.loads(said)["error"]
    detail = f"fit {fit:.1f} s, predict {predict:.1f} s, {len(fitted.points_):,} rows kept"
    check(f"{title}: workers lost", lost, at_most=0, detail=detail)
    detail = f"printed {printed:.2%}, fresh {error:.2%}, fresh log-loss {loss:.4f}"
    gap = 100 * abs(printed - error)
    check(f"{title}: points between printed and fresh error", gap, at_most=2, detail=detail)
    return fit + predict, loss


def six_million():
    ours = commands(cities, 6, 2, "auto", predicts=False)[1]
    whole = rows_of(pd.read_parquet(folder_of(cities, 6).name))
    model = sl.MultiscaleClassifier(coordinates="latlon").fit(*whole)
    best = log_loss(model, *rows_of(as_table(cities, 1000, FRESH_ROWS)))
    detail = f"{ours:.4f} against {best:.4f}"
    check("6e6 rows: fresh log-loss (x in memory)", ours / best, at_most=1.03, detail=detail)


def fifty_million():
    return commands(clustered, 50, 2)[0]


def scaling():
    slower("5e7 rows against 5e6", fifty_million(), commands(clustered, 5, 2)[0], 11)
    faster("5e7 rows, two workers against one", fifty_million(), commands(clustered, 50, 1)[0], 1.6)


def run():
    budgets()
    six_million()
    scaling()
