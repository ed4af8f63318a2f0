"""Write models with the command line, and what `predict` says with each, into a NEW folder.

Unlike a model fitted in Python, each remembers how its table was read. Run it once for each format
version: ``python scripts/write_command_fixtures.py tests/io/format_2/commands``.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

folder = Path(sys.argv[1]).resolve()
folder.mkdir()
rng = np.random.default_rng(0)


def table(count):
    side = rng.integers(2, size=count)
    first, second = rng.normal(40 + 12 * side, 7).clip(1, 89), rng.normal(100 + 15 * side, 9)
    clock = [f"{int(h):02}:{int(h % 1 * 60):02}" for h in rng.normal(22 + 4 * side, 2) % 24]
    columns = {"a": first, "b": second, "a_rad": np.radians(first), "b_rad": np.radians(second)}
    columns |= {"hours": second / 15, "day": second * 3, "clock": clock, "w": 1.0 + side}
    columns |= {f"e{k}": rng.normal(side * (k % 2) + 1, 0.5) for k in range(5)}
    return pd.DataFrame(columns | {"kind": np.array(["one", "two"])[side]}).round(5)


FITS = {
    "places": "--lat a --lon b --model multiscale",
    "radians": "--lat a_rad --lon b_rad --unit radians --model kernel --weight w",
    "sky": "--ra hours --dec a --unit hours --model kent",
    "vectors": "--dec b --inc a --model fisher --priors equal",
    "planes": "--strike b --dip a --model bingham",
    "season": "--angle day --period 365.25 --missing 999 --model multiscale",
    "times": "--time clock --kappa 8",
    "embeddings": "--vector e0:e4 --model multiscale",
}


def run(*words):
    subprocess.run([sys.executable, "-m", "spherelearn", *map(str, words)], check=True)


queries = table(6)
queries.loc[5, "day"] = 999
queries.to_csv(folder / "queries.csv", index=False)
with tempfile.TemporaryDirectory() as scratch:
    data, crowded = Path(scratch, "data.csv"), Path(scratch, "crowded.csv")
    table(60).to_csv(data, index=False)
    table(60_000).to_csv(crowded, index=False)
    for name, options in FITS.items():
        run("fit", data, "--label", "kind", *options.split(), "-o", folder / f"{name}.model")
    places = "--lat", "a", "--lon", "b"
    run("fit", data, "--value", "e1", *places, "-o", folder / "value.model")
    run("fit", data, "--label", "kind", *places, "--with", "e1", "-o", folder / "table.model")
    run("fit", data, "--label", "kind", *places, "--time", "clock", "-o", folder / "several.model")
    run("cluster", data, *places, "--sets", 2, "--save", folder / "sets.model")
    run("density", data, "--trend", "b", "--plunge", "a", "-o", folder / "density.model")
    options = ["--angle", "b", "--kappa", "40", "--workers", "1", "--memory", "1"]
    run("fit", crowded, "--label", "kind", *options, "-o", folder / "summary.model")
for model in folder.glob("*.model"):
    run("predict", model, folder / "queries.csv", "-o", model.with_suffix(".csv"))
