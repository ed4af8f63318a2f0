"""Latitude-longitude grids, and the lines that divide the classes on a grid."""

from dataclasses import dataclass

import numpy as np

from spherelearn.geometry.coordinates import to_latlon
from spherelearn.runtime.arrays import Floats, Integers

_MARGIN = 0.1
# Around a single location there is no spread to take a margin from.
_MARGIN_OF_A_POINT = 1.0
# A boundary through a node would leave that node's region with no area.
_CLEARANCE = 0.02


@dataclass(frozen=True)
class Box:
    """Limits in degrees. `east` exceeds 180 when the box crosses the antimeridian."""

    south: float = -90.0
    north: float = 90.0
    west: float = -180.0
    east: float = 180.0

    @classmethod
    def around(cls, points: Floats) -> "Box":
        """The box around unit rows, with a margin; the whole sphere if they are widespread."""
        lat, lon = to_latlon(points)
        lon.sort()
        gaps = np.diff(lon, append=lon[0] + 360)
        west, span = lon[(gaps.argmax() + 1) % len(lon)], 360 - gaps.max()
        shrinkage = np.cos(np.radians(np.abs(lat).min()))
        margin = _MARGIN * max(np.ptp(lat), span * shrinkage)
        margin = margin if margin > 1e-9 else _MARGIN_OF_A_POINT
        south, north = max(lat.min() - margin, -90.0), min(lat.max() + margin, 90.0)
        west, span = west - margin / shrinkage, span + 2 * margin / shrinkage
        if span > 240 or max(north, -south) == 90:
            return cls() if north - south > 90 else cls(south, north)
        west = (west + 180) % 360 - 180
        return cls(south, north, west, west + span)


def cell_centres(low: float, high: float, step: float) -> Floats:
    """Centres of the cells that cover an interval; their edges are multiples of `step`."""
    return (np.arange(np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9)) + 0.5) * step


@dataclass(frozen=True)
class Borders:
    """The lines between unlike nodes of a grid, by marching squares for any number of classes.

    Attributes
    ----------
    crossings : array of shape (n, 2)
        The x and y where a border cuts a grid edge.
    sides : array of shape (n, 2)
        The flat indices of the nodes at the two ends of that edge.
    segments : array of shape (m, 2, 2)
        Straight pieces, which meet exactly at their ends.
    """

    crossings: Floats
    sides: Integers
    segments: Floats


def trace_borders(x: Floats, y: Floats, classes: Integers, leads: Floats) -> Borders:
    """Find the borders on a grid of shape (len(y), len(x)); a negative class is a missing node.

    `leads` says how far each node's class is ahead of its rival. A border passes where the lead,
    interpolated along an edge, changes hands.
    """
    width = len(x)
    across = np.nonzero(classes[:, :-1] != classes[:, 1:])
    starts = [across[0] * width + across[1], np.flatnonzero(classes[:-1] != classes[1:])]
    first = np.concatenate(starts)
    stride = np.repeat([1, width], [len(start) for start in starts])
    known = (classes.flat[first] >= 0) & (classes.flat[first + stride] >= 0)
    first, stride = first[known], stride[known]
    sides = np.stack([first, first + stride], axis=1)

    lead = leads.flat[sides] + 1e-300
    share = np.clip(lead[:, :1] / lead.sum(axis=1, keepdims=True), _CLEARANCE, 1 - _CLEARANCE)
    ends = np.stack([x[sides % width], y[sides // width]], axis=-1)
    crossings = ends[:, 0] + share * (ends[:, 1] - ends[:, 0])

    # A cell is named by its first node. Each edge lies between two cells, less those off the grid.
    cells = np.concatenate([first, first - (width + 1 - stride)])
    on_grid = (cells >= 0) & (cells % width < width - 1) & (cells // width < len(y) - 1)
    order = np.flatnonzero(on_grid)[np.argsort(cells[on_grid], kind="stable")]
    _, cell, count = np.unique(cells[order], return_inverse=True, return_counts=True)
    tips = np.tile(crossings, (2, 1))[order]
    # Two crossings are joined. Three or four meet at their centre, which leaves no gap.
    centres = np.stack([np.bincount(cell, column) / count for column in tips.T], axis=1)
    meets = count[cell] > 2
    spokes = np.stack([tips[meets], centres[cell[meets]]], axis=1)
    segments = np.concatenate([tips[count[cell] == 2].reshape(-1, 2, 2), spokes])
    return Borders(crossings, sides, segments)
