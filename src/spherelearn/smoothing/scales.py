"""The scales of a sample, from its whole extent down to the gaps between neighbours."""

from dataclasses import dataclass

import numpy as np

from spherelearn.geometry.distances import angle_between
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.rows import Rows
from spherelearn.summation import KernelSums

# Distinct locations are farther apart than this, in squared radians.
SAME_PLACE = 1e-21
_PROBES, _DENSE_PROBES = 1024, 256
_PAIRED_AXES = 256
_FAR_QUANTILE = 0.99
_FAR_AREA_RATIO = 4.0


@dataclass(frozen=True)
class Scales:
    """Squared chords, measured on a subset of the rows.

    Attributes
    ----------
    extent : float
        The mean between two rows.
    gaps : array
        From a row to the nearest one that stays when it is left out; never zero or empty.
    """

    extent: float
    gaps: Floats
    on_grid: bool

    def sharpest(self, dimension: int) -> float:
        """A kappa at which even closely spaced rows see little but their nearest neighbour.

        The more dimensions, the less the next neighbours differ in distance from the first.
        """
        steepness = dimension - 1 if dimension <= 3 else min(4 * dimension, 64 * dimension**0.5)
        # On a grid, the nearest rows share the node; the kernel must shut out the adjacent ones.
        return float(steepness / np.quantile(self.gaps, 0.02)) * (8 if self.on_grid else 1)

    def far_gap(self, dimension: int) -> float:
        """The squared chord beyond which a point is far from the data.

        It encloses four times the area that reaches another location for 99% of the rows.
        """
        widening = _FAR_AREA_RATIO ** (2 / (dimension - 1))
        return float(np.quantile(self.gaps, _FAR_QUANTILE, method="lower") * widening)


def empty_area(gaps: Floats, reach: float, dimension: int) -> Floats:
    """The area within the squared chords `gaps`, as a multiple of the area within `reach`."""
    return np.asarray((gaps / reach) ** ((dimension - 1) / 2))


def extent(points: Floats, axial: bool) -> float:
    """The mean squared chord over all pairs of rows; for axes, of the first few hundred."""
    if len(points) < 2:
        return 0.0
    if not axial:
        return 2 * float(points.var(axis=0, ddof=1).sum())
    from scipy.spatial.distance import cdist

    few = points[:_PAIRED_AXES]
    squared = np.minimum(cdist(few, few, "sqeuclidean"), cdist(few, -few, "sqeuclidean"))
    return float(squared.sum()) / (len(few) * (len(few) - 1))


def measure_scales(sums: KernelSums, targets: Rows, grid_step: float | None = None) -> Scales:
    """The scales of `targets` against the sources of `sums`."""
    count = min(len(targets.points), _DENSE_PROBES if sums.is_dense else _PROBES)
    probes = targets.take(own_stream("scales").choice(len(targets.points), count, replace=False))
    gaps = sums.nearest(probes.points, probes.groups)
    gaps = gaps[(gaps > SAME_PLACE) & np.isfinite(gaps)]
    mean_square = extent(probes.points, sums.axial)
    if grid_step is not None:
        gaps = np.array([grid_step**2])
    elif not gaps.size:  # Every row has a copy that stays.
        others = np.roll(probes.points, 1, 0)
        angles = np.radians(angle_between(probes.points, others, axial=sums.axial))
        apart = angles[angles**2 > SAME_PLACE]
        gaps = np.array([(apart.min() / count) ** 2 if apart.size else 1.0])
    return Scales(max(mean_square, float(gaps.mean())), gaps, grid_step is not None)
