"""Astronomy: map the density of a (simulated) catalogue with two clusters and a background."""

import numpy as np

import spherelearn as sl

rng = np.random.default_rng(0)
sources = [
    sl.VonMisesFisher(sl.from_radec(187, 12), 60).sample(1500, rng=rng),
    sl.VonMisesFisher(sl.from_radec(55, -35), 25).sample(1000, rng=rng),
    sl.VonMisesFisher(sl.from_radec(0, 90), 0).sample(500, rng=rng),
]
catalogue = np.column_stack(sl.to_radec(np.vstack(sources)))

model = sl.KernelDensity(coordinates="radec").fit(catalogue)
print(f"Kernel width: {model.width_.degrees:.1f} degrees")

sl.plot.save(sl.plot.density_map(model), "sky.png")
sl.save_grid(model, "sky.csv", step=2)
