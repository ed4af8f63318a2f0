"""Structural geology: tell two (simulated) sets of planes apart, one of them nearly vertical."""

import numpy as np

import spherelearn as sl

sets = {"joints": sl.from_planes(70, 86), "bedding": sl.from_planes(200, 35)}
poles = [
    sl.VonMisesFisher(pole, 25).sample(60, rng=seed) for seed, pole in enumerate(sets.values())
]
planes = np.column_stack(sl.to_planes(np.vstack(poles)))  # Dip direction and dip.
names = np.repeat(list(sets), 60)

model = sl.BinghamDiscriminant(coordinates="planes").fit(planes, names)
print("A plane dipping 88 towards 250:", model.predict([[250, 88]])[0])

ax = sl.plot.regions(model)
sl.plot.points(planes, names, coordinates="planes", ax=ax)
sl.plot.contours(model, ax=ax)
sl.plot.save(ax, "faults.png")
