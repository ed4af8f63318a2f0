"""Which rows are copies of one location, and whether rounding made them so."""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import spans

# Rows that agree to about 1e-11 are one location, as longitudes 190.1 and -169.9 should be.
_RESOLUTION = 2.0**36
_VALUES_AT_ONCE = 2**16
_SAME_ANGLE = 1e-9
_GRID_SLACK = 0.02
# That every one of this many locations holds a multiple of 2, 3 or 4 rows is no accident.
_FEWEST_LOCATIONS_TO_SEE_COPIES = 10
_MOST_COPIES = 4


@dataclass(frozen=True)
class Locations:
    """The distinct locations of a sample.

    Attributes
    ----------
    index : array of shape (n,)
        The location of each row, numbered in order of first appearance.
    count, rows : int
        How many locations, and how many rows they hold.
    copies : int
        How many times the whole table seems to have been entered; usually 1.
    grid_step : float or None
        In radians, if rows repeat because directions were rounded to a recording grid.
    """

    index: Integers
    count: int
    rows: int
    copies: int
    grid_step: float | None

    @property
    def has_repeats(self) -> bool:
        """Whether any two rows share a location."""
        return self.count < self.rows


def canonical_ends(points: Floats) -> Floats:
    """The end of each axis whose largest component is positive: the same for x and -x."""
    # Rounding stops noise from deciding between components of equal size.
    largest = np.rint(np.abs(points) * 2.0**20).argmax(axis=1)[:, None]
    return np.asarray(points * np.sign(np.take_along_axis(points, largest, axis=1)))


def location_keys(points: Floats, axial: bool = False) -> Integers:
    """A 64-bit hash of each row, equal for copies of a location."""
    multipliers = np.random.default_rng(0).integers(2**62, size=points.shape[1]) * 2 + 1
    keys = np.empty(len(points), np.int64)
    for part in spans(len(points), _VALUES_AT_ONCE // points.shape[1] + 1):
        cells = np.rint((canonical_ends(points[part]) if axial else points[part]) * _RESOLUTION)
        keys[part] = np.einsum("ij,j->i", cells.astype(np.int64), multipliers)
    return keys


def first_rows(index: Integers, count: int) -> Integers:
    """The first row that holds each of the numbers 0 to ``count - 1``."""
    first = np.full(count, len(index))
    np.minimum.at(first, index, np.arange(len(index)))
    return first


def find_locations(points: Floats, axial: bool = False, counts: Floats | None = None) -> Locations:
    """Group unit rows by location. Each may stand for several, as `counts` says."""
    import pandas as pd

    index, keys = pd.factorize(location_keys(points, axial))
    count = len(keys)
    total = len(points) if counts is None else round(counts.sum())
    if count == total:
        return Locations(index, count, total, 1, None)
    rows = np.bincount(index, counts).astype(np.int64)
    copies = int(np.gcd.reduce(rows))
    if count < _FEWEST_LOCATIONS_TO_SEE_COPIES or copies > _MOST_COPIES:
        copies = 1
    step = None
    if points.shape[1] <= 3 and count >= 3 and rows.max() > copies:
        distinct = points[first_rows(index, count)]
        if axial:
            distinct, rows = np.vstack([distinct, -distinct]), np.tile(rows, 2)
        step = _grid_step(distinct, rows)
    return Locations(index, count, total, copies, step)


def _steps_along(angles: Floats, circular: bool) -> tuple[Integers, float] | None:
    """Each angle as a whole number of the smallest gap, and that gap; None if they are not."""
    ordered = np.sort(angles)
    gaps = np.diff(ordered)
    if circular:  # Start after the widest gap, wherever the angles wrap.
        gaps = np.append(gaps, ordered[0] + 2 * np.pi - ordered[-1])
        widest = int(gaps.argmax())
        angles = (angles - ordered[(widest + 1) % len(ordered)] + _SAME_ANGLE) % (2 * np.pi)
        gaps = np.delete(gaps, widest)
    gaps = gaps[gaps > _SAME_ANGLE]
    if not gaps.size:
        return np.zeros(len(angles), np.int64), 0.0
    step = float(gaps[gaps < 1.5 * gaps.min()].mean())
    if np.abs(gaps / step - np.rint(gaps / step)).max() > _GRID_SLACK:
        return None
    return np.rint((angles - angles.min()) / step).astype(np.int64), step


def _grid_step(distinct: Floats, rows: Integers) -> float | None:
    """Any decimals lie on some grid. It explains repeats only if adjacent nodes are in use too."""
    radius = np.hypot(distinct[:, 0], distinct[:, 1])
    has_azimuth = radius > 1e-6
    distinct, radius, rows = distinct[has_azimuth], radius[has_azimuth], rows[has_azimuth]
    if not rows.size:
        return None
    around = _steps_along(np.arctan2(distinct[:, 1], distinct[:, 0]), circular=True)
    upward = _steps_along(np.arctan2(distinct[:, 2:].sum(axis=1), radius), circular=False)
    if around is None or upward is None:
        return None
    stride = int(around[0].max()) + 2
    nodes = upward[0] * stride + around[0]
    has_neighbour = np.isin(nodes[:, None] + [1, -1, stride, -stride], nodes).any(axis=1)
    if rows[has_neighbour].sum() < rows.sum() / 2:
        return None
    return max(around[1], upward[1])
