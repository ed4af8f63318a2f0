"""Animal behaviour: do two (simulated) species keep different hours? Bearings work alike."""

import numpy as np

import spherelearn as sl

rng = np.random.default_rng(0)
fox = rng.normal(0.5, 2.5, 200)
deer = rng.normal(rng.choice([6, 19], 300), 1.3)
hours, species = np.concatenate([fox, deer]) % 24, np.repeat(["fox", "deer"], [200, 300])

clock = {"coordinates": "angle", "period": 24}
print(f"The same hours? p = {sl.distribution_test(hours, species, **clock).pvalue:.3f}")

model = sl.KernelClassifier(**clock).fit(hours, species)
sl.plot.save(sl.plot.decision_map(model), "clock.png")
