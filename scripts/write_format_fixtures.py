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
heights, wide = places[:, 0] + rng.normal(0, 2, 60), np.vstack([places, queries])
wide = np.column_stack([wide, rng.uniform(0, 360, 68)])
wide[:60, 2] = np.where(labels == "north", 90, 270) + rng.normal(0, 60, 60)
# Much noise keeps the trees, and so the files, small.
noisy = wide[:60, 2] + rng.normal(0, 150, 60)
both = {"coordinates": ["latlon", "angle"]}
cases |= {
    "shapes": (sl.MultiscaleClassifier(shape="local", **latlon).fit(places, labels), queries),
    "mixture": (sl.Mixture(2, **latlon).fit(places), queries),
    "regressor": (sl.MultiscaleRegressor(**latlon).fit(places, heights), queries),
    "several": (sl.MultiscaleClassifier(**both).fit(wide[:60], labels), wide[60:]),
    "several_density": (sl.KernelDensity(**both).fit(wide[:60]), wide[60:]),
    "table": (sl.TableClassifier(**latlon).fit(wide[:60], noisy > 180), wide[60:]),
    "table_regressor": (sl.TableRegressor(**latlon).fit(wide[:60], noisy), wide[60:]),
}
expected = {}
for name, (model, X) in cases.items():
    sl.save(model, folder / f"{name}.model")
    method = next(m for m in ("predict_proba", "score_samples", "predict") if hasattr(model, m))
    expected[name] = {"X": X.tolist(), method: getattr(model, method)(X).tolist()}
    expected[name]["is_far"] = model.is_far(X).tolist()
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
