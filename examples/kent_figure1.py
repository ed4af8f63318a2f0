"""Figure 1 of Kent and Mardia, "Discrimination for spherical data".

The whole sphere is drawn around the north pole, with colatitude as the radius. The S-shaped curve
divides two Kent distributions; the straight line is what Fisher distributions would give.
"""

import matplotlib.pyplot as plt
import numpy as np

import spherelearn as sl

KAPPA = 60  # The paper gives none, since the boundary depends only on 2 beta / kappa.
kent = sl.TwoGroupKent(KAPPA, beta=KAPPA / 4, theta=30, phi=45)
fisher = sl.TwoGroupKent(KAPPA, beta=0, theta=30, phi=45)


def project(points):
    """The azimuthal equidistant projection."""
    latitude, longitude = np.radians(sl.to_latlon(points))
    return (np.pi / 2 - latitude) * np.array([np.cos(longitude), np.sin(longitude)])


def draw_boundary(model, **style):
    curve = model.boundary(1441)
    # The south pole is the whole rim, so the curve is broken there.
    curve[curve[:, 2] < -1 + 1e-9] = np.nan
    axes.plot(*project(curve), **style)


figure, axes = plt.subplots(figsize=(6, 6), layout="constrained")
axes.add_patch(plt.Circle((0, 0), np.pi, fill=False, color="black"))
draw_boundary(kent, color="black", label=r"Kent, $2\beta/\kappa = 0.5$")
draw_boundary(fisher, color="grey", linestyle="--", label=r"Fisher, $\beta = 0$")

x, y = np.meshgrid(*2 * [np.linspace(-1, 1, 200)])
places = sl.from_latlon(90 - np.degrees(np.hypot(x, y)), np.degrees(np.arctan2(y, x)))
for group in kent.distributions:
    fall = group.logpdf(group.mean) - group.logpdf(places.reshape(-1, 3))
    axes.contour(x, y, fall.reshape(x.shape), levels=[2], colors="tab:blue")
    axes.plot(*project(group.mean), "o", color="black")
axes.plot(0, 0, "o", color="black", markerfacecolor="white")

axes.set(aspect="equal", xlabel=r"$\theta \cos\phi$", ylabel=r"$\theta \sin\phi$")
figure.legend(loc="outside upper center", ncols=2, frameon=False)
figure.savefig("kent_figure1.png", dpi=150)
print("Wrote kent_figure1.png")
