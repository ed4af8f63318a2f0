"""A flat projection, for directions in four or more dimensions."""

import numpy as np
from matplotlib.axes import Axes

from spherelearn.plot.style import MEDIUM, tidy
from spherelearn.plot.views.base import View
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.streams import own_stream

_ROWS_FOR_AXES = 5000


class Shadow(View):
    """The plane of the first two principal components."""

    why_no_fields = (
        "A position in a projection of four or more dimensions stands for many directions, so "
        "regions and densities cannot be drawn. Draw the points instead."
    )

    def __init__(self, points: Floats, axial: bool) -> None:
        self.dimension = points.shape[1]
        rows = points[own_stream("shadow").permutation(len(points))[:_ROWS_FOR_AXES]]
        # Of the two ends of each axis, show the one nearer the data's leading axis.
        self._side = _leading_axes(rows)[0] if axial else np.zeros(self.dimension)
        centred = self._fold(rows) - self._fold(rows).mean(axis=0)
        self._axes = _leading_axes(centred)
        self._share = np.square(centred @ self._axes.T).sum() / (np.square(centred).sum() or 1)
        positions = self.project(points)
        low, high = positions.min(axis=0), positions.max(axis=0)
        size = (high - low).max() or 1.0
        half = np.maximum(high - low, 0.6 * size) / 2 + 0.05 * size
        (left, bottom), (right, top) = (low + high) / 2 - half, (low + high) / 2 + half
        self.limits = (left, right, bottom, top)

    def _fold(self, points: Floats) -> Floats:
        return np.where((points @ self._side < 0)[:, None], -points, points)

    def project(self, points: Floats) -> Floats:
        return np.asarray(self._fold(points) @ self._axes.T)

    def decorate(self, ax: Axes) -> None:
        tidy(ax, "First principal component", "Second principal component", boxed=True)
        ax.set_title(
            f"A projection of {self.dimension} dimensions, showing {self._share:.0%} of the spread",
            fontsize=MEDIUM,
        )


def _leading_axes(rows: Floats) -> Floats:
    from sklearn.utils.extmath import randomized_svd  # Slow to load, and no other view needs it.

    padded = np.vstack([rows, np.zeros_like(rows[:1])])  # One row alone has no second axis.
    return np.asarray(randomized_svd(padded, 2, random_state=0)[2])
