"""The commands from start to finish: start-up, the first run's compilation, and three sizes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import spherelearn as sl
from benchmarks import samples
from benchmarks.harness import seconds, slower

COMMAND = Path(sys.executable).with_name("spherelearn")
# What a user might write instead: read, cross-validate 15 nearest neighbours, predict and write.
SCRIPT = """
import numpy as np, pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
table = pd.read_csv("data.csv")
lat, lon = np.radians(table.lat), np.radians(table.lon)
X = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
model = KNeighborsClassifier(15, n_jobs=-1)
"""
SCRIPTS = {
    "validate": "cross_val_score(model, X, table.zone)",
    "predict": "table.join(pd.DataFrame(model.fit(X, table.zone).predict_proba(X))).to_csv('o')",
}
LABELLED = "data.csv --label zone"
COMMANDS = {
    f"fit {LABELLED} -o model": "validate",
    "predict model data.csv -o out.csv": "predict",
    f"compare {LABELLED}": "validate",
    f"test {LABELLED}": "validate",
    "density data.csv -o out.csv": "predict",
    "map model -o map.png": "predict",
    f"report {LABELLED} -o report.html": "validate",
}


def _time(folder, *words, repeats=5, **variables):
    def work():
        environment = os.environ | variables
        subprocess.run(words, cwd=folder, check=True, capture_output=True, env=environment)

    return seconds(work, repeats, budget=6)


def _write_table(folder, rows):
    rng = np.random.default_rng(0)
    points = samples.clustered(rng, rows)
    lat, lon = np.round(sl.to_latlon(points), 6)
    zone = np.array(["low", "middle", "high"])[samples.labels_for(rng, points, 3)]
    pd.DataFrame({"lat": lat, "lon": lon, "zone": zone}).to_csv(
        Path(folder, "data.csv"), index=False
    )


def start_up():
    subprocess.run([sys.executable, "-m", "compileall", "-q", Path(sl.__file__).parent], check=True)
    with tempfile.TemporaryDirectory() as folder:
        baseline = _time(folder, sys.executable, "-c", "import sklearn.neighbors")
        slower(
            "--help, against importing sklearn", _time(folder, COMMAND, "--help"), baseline, 0.25
        )
        fit = COMMAND, *f"fit {LABELLED} -o model".split()
        _write_table(folder, 100)
        slower("fit on 100 rows, against the same", _time(folder, *fit), baseline, 2)
        _write_table(folder, 10_000)
        first = _time(folder, *fit, repeats=1, NUMBA_CACHE_DIR=folder)
        slower("First fit on 1e4 rows, with compilation", first, baseline, 15)


def sizes():
    for rows in (100, 10**4, 10**6):
        with tempfile.TemporaryDirectory() as folder:
            _write_table(folder, rows)
            peers = {
                name: _time(folder, sys.executable, "-c", SCRIPT + line, repeats=2)
                for name, line in SCRIPTS.items()
            }
            for command, peer in COMMANDS.items():
                ours = _time(folder, COMMAND, *command.split(), repeats=2)
                slower(
                    f"{command.split()[0]}, {rows:,} rows, against a script to {peer}",
                    ours,
                    peers[peer],
                )


def run():
    start_up()
    sizes()
