"""Angles between directions."""

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.runtime.arrays import Floats

EARTH_RADIUS_KM = 6371.0


def angle_between(first: ArrayLike, second: ArrayLike, *, axial: bool = False) -> Floats:
    """Degrees between unit vectors (along the last axis), or between axes if `axial`.

    The arccosine of a dot product would lose half its digits near 0 and 180 degrees.
    """
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    apart, together = np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1)
    if axial:
        apart, together = np.minimum(apart, together), np.maximum(apart, together)
    return np.asarray(np.degrees(2 * np.arctan2(apart, together)))[()]
