"""Derive the bundled coastlines from Natural Earth's 1:110m land, as packaged by `world-atlas`.

npm pack world-atlas@2.0.2
python scripts/derive_coastlines.py world-atlas-2.0.2.tgz
"""

import json
import sys
import tarfile
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parents[1] / "src/spherelearn/datasets/coastlines.npz"

with tarfile.open(sys.argv[1]) as package:
    topology = json.load(package.extractfile("package/land-110m.json"))

lines = []
for arc in topology["arcs"]:
    # TopoJSON stores each position as a step from the last, on an integer grid.
    line = np.cumsum(arc, axis=0) * topology["transform"]["scale"]
    line += topology["transform"]["translate"]
    # An edge along the antimeridian is where a polygon was cut, not a coast.
    on_cut = np.abs(line[:, 0]) > 179.999
    pieces = np.split(line, np.flatnonzero(on_cut[:-1] & on_cut[1:]) + 1)
    lines += [piece for piece in pieces if len(piece) > 1]

hundredths = np.round(np.concatenate(lines) * 100).astype(np.int16)
np.savez_compressed(
    TARGET, lon=hundredths[:, 0], lat=hundredths[:, 1], lengths=[len(line) for line in lines]
)
print(f"Wrote {len(lines)} lines of {len(hundredths):,} points to {TARGET}")
