"""Equal rows in a small sample that rounding explains, though too few to show its grid."""

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.samples.locations import Locations

# In degrees, the coarsest first. A minute of the day is a quarter of a degree.
_STEPS = (5, 2, 1, 0.5, 0.25, 0.1)
_STEPS_SEARCHED = 4.5
_UNLIKELY = 0.001
# Larger samples fill enough adjacent nodes to show their grid, or lose little to ties.
_MOST_ROWS = 5000


def are_chance_ties(points: Floats, locations: Locations) -> bool:
    """Whether equal rows are no commoner than their near neighbours predict.

    Of thirty directions in whole degrees, two are often equal. To merge them would change the
    R, k and cone that are published for the sample.
    """
    if points.shape[1] > 3 or len(points) > _MOST_ROWS:
        return False
    from scipy.spatial import KDTree
    from scipy.special import pdtrc

    radii = np.hypot(points[:, 0], points[:, 1])
    azimuths = np.arctan2(points[:, 1], points[:, 0])
    angles = np.degrees([azimuths, np.arctan2(points[:, 2:].sum(axis=1), radii)])
    step = next((s for s in _STEPS if np.abs(angles / s - np.rint(angles / s)).max() < 1e-6), None)
    if step is None:
        return False
    first, sizes = locations.first, np.bincount(locations.index)
    reach = _STEPS_SEARCHED * np.radians(step)
    neighbours = KDTree(points[first]).query_ball_point(points[first], reach, return_length=True)
    # Nodes crowd together towards the poles.
    nodes = 2 * _STEPS_SEARCHED
    if points.shape[1] == 3:
        nodes = np.pi * _STEPS_SEARCHED**2 / np.maximum(radii[first], reach)
    expected, ties = np.sum((neighbours - 1) / (nodes - 1)) / 2, sizes @ (sizes - 1) // 2
    return bool(pdtrc(ties - 1, expected) > _UNLIKELY)
