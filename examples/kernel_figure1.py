"""Figure 1 of Di Marzio, Fensore, Panzera and Taylor: one sample, smoothed too little and enough.

Run it to write kernel_figure1.png in the current folder.
"""

from matplotlib.figure import Figure

import spherelearn as sl

truth = sl.VonMisesFisher([0.40, -0.07, 0.91], 8)
sample = truth.sample(50, rng=1)

panels = Figure(figsize=(10, 4), layout="compressed").subplots(1, 3)
for ax in panels:
    sl.plot.base_map(sample, "globe", centre=sl.to_latlon(truth.mean), ax=ax)

sl.plot.points(sample, ax=panels[0])
panels[0].set_title("50 points from vMF(8)")
for ax, kappa, verdict in zip(panels[1:], (100, 10), ("too rough", "about right"), strict=True):
    sl.plot.density(sl.KernelDensity(kappa).fit(sample), ax=ax)
    ax.set_title(f"kappa = {kappa}: {verdict}")

sl.plot.save(panels[0], "kernel_figure1.png")
