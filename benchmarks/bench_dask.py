"""`spherelearn fit` and `predict` on a folder of Parquet files, on workers limited to 2 GB each.

The rows are 300 clusters with three overlapping classes, a million to a file. The model is the
multiscale classifier, with the default budget for its summary.
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import LocalCluster

import spherelearn as sl
from benchmarks import samples
from benchmarks.harness import check, faster, seconds, slower

ROWS_IN_A_FILE = 10**6


def write_files(folder, count):
    for number in range(count):
        rng = np.random.default_rng(number)
        points = samples.clustered(rng, ROWS_IN_A_FILE)
        lat, lon = sl.to_latlon(points)
        zone = pd.Categorical.from_codes(samples.labels_for(rng, points, 3), ["a", "b", "c"])
        table = pd.DataFrame({"lat": lat, "lon": lon, "zone": zone})
        table.to_parquet(Path(folder, f"{number:02}.parquet"))


def fit_and_predict(folder, pattern, workers):
    settings = {"threads_per_worker": 1, "memory_limit": "2GB", "silence_logs": logging.ERROR}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, **settings, **loopback) as cluster,
        tempfile.TemporaryDirectory() as scratch,
    ):

        def command(*words):
            line = [
                sys.executable,
                "-m",
                "spherelearn",
                *words,
                "--scheduler",
                cluster.scheduler_address,
            ]
            return seconds(
                lambda: subprocess.run(line, check=True, cwd=scratch, stdout=subprocess.DEVNULL), 1
            )

        data, started = Path(folder, pattern), set(cluster.scheduler.workers)
        fit = command("fit", data, "--label", "zone", "--model", "multiscale", "-o", "model")
        predict = command("predict", "model", data, "-o", "predictions")
        detail = f"fit {fit:.1f} s, predict {predict:.1f} s"
        lost = len(started - set(cluster.scheduler.workers))
        check(f"{pattern}, {workers} workers: workers lost", lost, at_most=0, detail=detail)
    return fit + predict


def run():
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, 50)
        small, large = (fit_and_predict(folder, pattern, 2) for pattern in ("0[0-4].*", "*"))
        slower("5e7 rows against 5e6", large, small, 11)
        faster("5e7 rows, two workers against one", large, fit_and_predict(folder, "*", 1), 1.6)
