"""Distances that follow the contours of the values, on the sphere.

Values change less along a coast, a front or a trench than across it. So a plane is fitted to each
target's neighbours. Offsets are then stretched up its slope and shrunk along its contours, by the
factor ``exp(R^2 / 2)``, where R^2 is the share of their variance that the plane explains.
"""

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.neighbourhoods import Neighbourhoods
from spherelearn.summation.moments import tangent_frames

# Of the squared radius. It settles the slope across neighbours that lie in a line.
_RIDGE = 0.01
# Standard values that vary less than this show only rounding.
_LEAST_VARIANCE = 1e-12


def _slopes(near: Neighbourhoods, offsets: Floats) -> tuple[Floats, Floats]:
    """The slope of each plane, of shape (2, targets), and its R^2. `offsets` are tangent."""
    weights = np.square(np.square(near.depths))
    weights /= np.maximum(weights.sum(axis=0), 1e-300)
    columns = np.concatenate([offsets / np.sqrt(near.squared_radii), near.tally.means[None]])
    columns -= np.einsum("ij,aij->aj", weights, columns)[:, None]
    (uu, uv, uy), (_, vv, vy), (*_, yy) = np.einsum("aij,bij->abj", columns * weights, columns)
    uu, vv = uu + _RIDGE, vv + _RIDGE
    slopes = np.array([vv * uy - uv * vy, uu * vy - uv * uy]) / (uu * vv - uv**2)
    return slopes, (slopes[0] * uy + slopes[1] * vy) / (yy + _LEAST_VARIANCE)


def steered(near: Neighbourhoods) -> Floats:
    """The offsets, up the slope, along the contour and out of the sphere."""
    u, v = tangent = np.einsum("adj,idj->aij", tangent_frames(near.points), near.offsets)
    slopes, explained = _slopes(near, tangent)
    angles, stretch = np.arctan2(slopes[1], slopes[0]), np.exp(explained / 2)
    cos, sin = np.cos(angles), np.sin(angles)
    result = np.empty_like(near.offsets)
    result[:, 0] = u * (cos * stretch) + v * (sin * stretch)
    result[:, 1] = v * (cos / stretch) - u * (sin / stretch)
    result[:, 2] = np.einsum("dj,idj->ij", near.points.T.copy(), near.offsets)
    return result
