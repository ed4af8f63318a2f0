"""Write one small model of each kind, with its answers, into a NEW folder of test fixtures.

Run it once for each format version: ``python scripts/write_format_fixtures.py tests/io/format_2``.
"""

import json
import sys
from pathlib import Path

import numpy as np

import spherelearn as sl

folder = Path(sys.argv[1])
folder.mkdir()
rng = np.random.default_rng(0)
places = rng.normal([40, 10], 8, (60, 2))
labels = np.where(places[:, 0] + rng.normal(0, 4, 60) > 40, "north", "south")
places[:8] = places[8:16]
bearings, queries = rng.normal(20, 3, (400, 1)), rng.normal([40, 10], 10, (8, 2))
latlon = {"coordinates": "latlon"}
cases = {
    "density": (sl.KernelDensity(**latlon).fit(places), queries),
    "summary": (sl.KernelDensity("5 deg", coordinates="angle").partial_fit(bearings), bearings[:8]),
    "kernel": (sl.KernelClassifier(per_class=True, **latlon).fit(places, labels), queries),
    "multiscale": (sl.MultiscaleClassifier("equal", **latlon).fit(places, labels), queries),
    "kent": (sl.KentDiscriminant(**latlon).fit(places, labels), queries),
    "fisher": (sl.FisherDiscriminant(**latlon).fit(places, labels), queries),
    "bingham": (sl.BinghamDiscriminant(**latlon).fit(places, labels), queries),
    "components": (sl.Discriminant("kent", 2, **latlon).fit(places, labels), queries),
}
cases |= {
    name: (sl.Discriminant(name, **latlon).fit(places, labels), queries)
    for name in ("watson", "esag", "cauchy", "poisson", "purkayastha")
}
expected = {}
for name, (model, X) in cases.items():
    sl.save(model, folder / f"{name}.model")
    method = "predict_proba" if hasattr(model, "classes_") else "score_samples"
    expected[name] = {"X": X.tolist(), method: getattr(model, method)(X).tolist()}
    expected[name]["is_far"] = model.is_far(X).tolist()
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
