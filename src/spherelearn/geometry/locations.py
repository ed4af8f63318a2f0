"""Which rows are copies of one location, and whether rounding made them so."""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.threads import spans

# Rows that agree to about 1e-11 are one location, as longitudes 190.1 and -169.9 should be.
_RESOLUTION = 2.0**36
_VALUES_AT_ONCE = 2**16
# Single precision or five decimals move a copy by about 1e-7. Cells of 3e-5 show such twins.
_TWIN_DISTANCE, _TWIN_RESOLUTION = 5e-7, 2.0**15
_SAME_ANGLE = 1e-9
# Nodes may be rounded too, as 22.5 degrees to 23. Few gaps fit by chance, so they get less slack.
_GRID_SLACK, _SLACK_OF_FEW_GAPS, _FEW_GAPS = 0.05, 0.02, 6
_STRAY_SHARE = 0.05
# That every one of this many locations holds a multiple of 2, 3 or 4 rows is no accident.
_FEWEST_LOCATIONS_TO_SEE_COPIES = 10
_MOST_COPIES = 4
# More locations than a compass has points, and enough for their counts to show a pattern.
_MANY_LOCATIONS = 40
_NEARLY_ALL = 0.9
# With more rows than this to a node, a copy of a row adds little to what its node says anyway.
_CROWDED_NODE = 20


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
    is_exact : bool
        False if some copies differ by a loss of precision.
    """

    index: Integers
    count: int
    rows: int
    copies: int
    grid_step: float | None
    is_exact: bool = True

    @property
    def has_repeats(self) -> bool:
        """Whether any two rows share a location."""
        return self.count < self.rows


def canonical_ends(points: Floats) -> Floats:
    """The end of each axis whose largest component is positive: the same for x and -x."""
    # Rounding stops noise from deciding between components of equal size.
    largest = np.rint(np.abs(points) * 2.0**20).argmax(axis=1)[:, None]
    return np.asarray(points * np.sign(np.take_along_axis(points, largest, axis=1)))


def location_keys(points: Floats, axial: bool = False, resolution: float = _RESOLUTION) -> Integers:
    """A 64-bit hash of each row, equal for copies of a location."""
    multipliers = np.random.default_rng(0).integers(2**62, size=points.shape[1]) * 2 + 1
    keys = np.empty(len(points), np.int64)
    for part in spans(len(points), _VALUES_AT_ONCE // points.shape[1] + 1):
        cells = np.rint((canonical_ends(points[part]) if axial else points[part]) * resolution)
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
    twins = _twins(canonical_ends(points) if axial else points, count)
    if twins is not None:
        index, count = twins, int(twins.max()) + 1
    total = len(points) if counts is None else round(counts.sum())
    if count == total:
        return Locations(index, count, total, 1, None)
    rows = np.bincount(index, counts).astype(np.int64)
    copies, step = _copies(rows), None
    if points.shape[1] <= 3 and count >= 3 and rows.max() > copies:
        distinct = points[first_rows(index, count)]
        if axial:
            distinct, rows = np.vstack([distinct, -distinct]), np.tile(rows, 2)
        step = _grid_step(distinct, rows / copies)
        if step is None:
            usual = _without_strays(rows)
            if 3 * (1 + axial) <= usual.sum() < len(rows):
                step = _grid_step(distinct[usual], rows[usual] / copies)
    return Locations(index, count, total, copies, step, twins is None)


def _twins(points: Floats, distinct: int) -> Integers | None:
    """Locations that join near-copies, if many rows have one and hardly any is merely close."""
    import pandas as pd

    cells, keys = pd.factorize(location_keys(points, resolution=_TWIN_RESOLUTION))
    if len(keys) < _FEWEST_LOCATIONS_TO_SEE_COPIES or len(keys) > _NEARLY_ALL * distinct:
        return None
    offsets = points - points[first_rows(cells, len(keys))[cells]]
    is_twin = np.einsum("ij,ij->i", offsets, offsets) < _TWIN_DISTANCE**2
    if np.count_nonzero(~is_twin) > (1 - _NEARLY_ALL) * (distinct - len(keys)):
        return None
    joined = np.where(is_twin, keys[cells], location_keys(points))
    return np.asarray(pd.factorize(joined)[0])


def _copies(rows: Integers) -> int:
    """How often the table was entered, from the number of rows at each location."""
    divisor = int(np.gcd.reduce(rows))
    if len(rows) < _MANY_LOCATIONS or rows.min() == rows.max():
        is_seen = len(rows) >= _FEWEST_LOCATIONS_TO_SEE_COPIES and divisor <= _MOST_COPIES
        return divisor if is_seen else 1
    if divisor > 1:
        return divisor
    # A few rows may have been added or lost since.
    return next(c for c in range(_MOST_COPIES, 0, -1) if np.mean(rows % c == 0) >= _NEARLY_ALL)


def _without_strays(rows: Integers) -> Booleans:
    """All but the rarest locations, so that a few mistyped rows do not hide a grid."""
    ordered = np.sort(rows)
    rarest_kept = ordered[np.searchsorted(ordered.cumsum(), _STRAY_SHARE * rows.sum(), "right")]
    return np.asarray(rows >= rarest_kept)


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
    slack = _GRID_SLACK if gaps.size > _FEW_GAPS else _SLACK_OF_FEW_GAPS
    if np.abs(gaps / step - np.rint(gaps / step)).max() > slack:
        return None
    return np.rint((angles - angles.min()) / step).astype(np.int64), step


def _grid_step(distinct: Floats, rows: Floats) -> float | None:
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
    order = nodes.argsort()
    nodes, rows = nodes[order], rows[order]
    adjacent = nodes[:, None] + [1, -1, stride, -stride]
    found = np.minimum(np.searchsorted(nodes, adjacent), len(nodes) - 1)
    beside = np.where(nodes[found] == adjacent, rows[found], 0.0).sum(axis=1)
    sides = 2 * max((around[1] > 0) + (upward[1] > 0), 1)
    if rows[beside > 0].sum() < rows.sum() / 2 or _has_excess_repeats(rows, beside / sides):
        return None
    return max(around[1], upward[1])


def _has_excess_repeats(rows: Floats, beside: Floats) -> bool:
    """Whether rows repeat more than rounding explains, given the mean count beside each node.

    Rounding alone puts about as many other rows on a row's own node as on an adjacent one.
    """
    expected = float(rows @ beside)
    if len(rows) < _MANY_LOCATIONS or expected > _CROWDED_NODE * rows.sum():
        return False
    excess = float(rows @ (rows - 1)) - expected
    # Counts of pairs are nearly Poisson, which gives the excess a variance of 3 times `expected`.
    return bool(excess > max(expected / 10, 2 * np.sqrt(3 * expected)))
