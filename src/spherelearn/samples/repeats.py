"""Why rows repeat: rounding to a recording grid, or rows that were entered more than once."""

from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Booleans, Floats, Integers

_SAME_ANGLE = 1e-9
# Nodes may be rounded too, as 22.5 degrees to 23. Few gaps fit by chance, so they get less slack.
_GRID_SLACK, _SLACK_OF_FEW_GAPS, _FEW_GAPS = 0.05, 0.02, 6
_STRAY_SHARE = 0.05
# That every one of this many locations holds a multiple of 2, 3 or 4 rows is no accident.
FEWEST_LOCATIONS_TO_SEE_COPIES = 10
_MOST_COPIES = 4
_COMPASS_POINTS = 32
# Enough locations for their counts to show a pattern.
_MANY_LOCATIONS = 40
_NEARLY_ALL = 0.9
# With more rows than this to a node, a copy of a row adds little to what its node says anyway.
_CROWDED_NODE = 20


class _Grid(NamedTuple):
    step: float
    has_excess_repeats: bool


def explain_repeats(distinct: Floats, rows: Integers, axial: bool) -> tuple[int, float | None]:
    """How many equal rows count as one, and the step of the grid if rounding explains the rest.

    `rows` is the number of rows at each of the `distinct` locations.
    """
    copies, ends = _copies(rows), 1 + axial
    if distinct.shape[1] > 3 or len(rows) < 3:
        return copies, None
    is_few = len(rows) <= _COMPASS_POINTS
    if axial:
        distinct, rows = np.vstack([distinct, -distinct]), np.tile(rows, 2)
    # Equal numbers of rows at every point of a compass are replicates, by design.
    if is_few and copies > 1 and _is_full_circle(distinct):
        copies = 1
    if rows.max() == copies:
        return copies, None
    grid = _find_grid(distinct, rows / copies)
    if grid is None or grid.has_excess_repeats:
        usual = _without_strays(rows)
        if 3 * ends <= usual.sum() < len(rows):
            grid = _find_grid(distinct[usual], rows[usual] / copies) or grid
    if grid is None:
        return copies, None
    # Fresh rows will share these nodes by chance, so a pair that agrees must not vouch for a node.
    return (max(copies, 2), None) if grid.has_excess_repeats else (copies, grid.step)


def _is_full_circle(distinct: Floats) -> bool:
    if distinct.shape[1] > 2:
        return False
    around = _steps_along(np.arctan2(distinct[:, 1], distinct[:, 0]), circular=True)
    return around is not None and round(2 * np.pi / max(around[1], _SAME_ANGLE)) == len(distinct)


def _copies(rows: Integers) -> int:
    """How often the table was entered, from the number of rows at each location."""
    divisor = int(np.gcd.reduce(rows))
    if len(rows) < _MANY_LOCATIONS or rows.min() == rows.max():
        is_seen = len(rows) >= FEWEST_LOCATIONS_TO_SEE_COPIES and divisor <= _MOST_COPIES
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


def _find_grid(distinct: Floats, rows: Floats) -> _Grid | None:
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
    if rows[beside > 0].sum() < rows.sum() / 2:
        return None
    return _Grid(max(around[1], upward[1]), _has_excess_repeats(rows, beside / sides))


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
