"""Rows that share a location only because directions were rounded, and copies hidden among them."""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.thresholds import FEWEST, MANY_NODES, NEGLIGIBLE, SHORT, SIGNIFICANT

_SAME_ANGLE = 1e-9
_CELLS_EXAMINED = 2**15
_BISECTIONS = 10


@dataclass(frozen=True)
class RecordingGrid:
    """A lattice of azimuths and heights, `step` radians apart.

    `nodes` numbers each location's node, or is negative off the grid. Those of adjacent nodes
    differ by one of the `strides`.
    """

    step: float
    nodes: Integers
    strides: tuple[int, ...]


def find_grid(distinct: Floats, rows: Floats, axial: bool) -> RecordingGrid | None:
    """The grid that explains why the `distinct` locations have so many `rows`, if there is one."""
    if distinct.shape[1] > 3 or len(rows) < 3:
        return None
    grid = _lattice(distinct, rows, axial)
    if grid is None:  # A few mistyped rows must not hide it.
        ordered = np.sort(rows)
        rarest = ordered[np.searchsorted(ordered.cumsum(), NEGLIGIBLE * rows.sum(), "right")]
        if 3 <= np.count_nonzero(rows >= rarest) < len(rows):
            grid = _lattice(distinct, np.where(rows >= rarest, rows, 0), axial)
    return grid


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
    # Nodes may be rounded too, as 22.5 degrees to 23. Few gaps fit by chance, so get less slack.
    if np.abs(gaps / step - np.rint(gaps / step)).max() > NEGLIGIBLE * min(gaps.size / FEWEST, 1):
        return None
    return np.rint((angles - angles.min()) / step).astype(np.int64), step


def _lattice(distinct: Floats, rows: Floats, axial: bool) -> RecordingGrid | None:
    """Any decimals lie on some grid. It explains repeats only if adjacent nodes are in use too."""
    used = np.flatnonzero((rows > 0) & (np.hypot(distinct[:, 0], distinct[:, 1]) > 1e-6))
    if not used.size:
        return None
    points, rows = distinct[used], rows[used]
    if axial and points.shape[1] == 2:  # Doubled, the angles of both ends agree.
        points = (points.view(np.complex128) ** 2).view(np.float64)
    elif axial:  # Axes are recorded by their lower end.
        points = np.where(points[:, 2:] < 0, -points, points)
    heights = np.arctan2(points[:, 2:].sum(axis=1), np.hypot(points[:, 0], points[:, 1]))
    around = _steps_along(np.arctan2(points[:, 1], points[:, 0]), circular=True)
    upward = None if around is None else _steps_along(heights, circular=False)
    if around is None or upward is None:
        return None
    stride = int(around[0].max()) + 3
    numbers = upward[0] * stride + around[0]
    strides = (1,) * (around[1] > 0) + (stride,) * (upward[1] > 0)
    adjacent = numbers[:, None] + np.array([*strides, *(-s for s in strides)], np.int64)
    if rows[(_positions(np.sort(numbers), adjacent) >= 0).any(axis=1)].sum() < rows.sum() / 2:
        return None
    nodes = np.full(len(distinct), -1)
    # Along the rim, opposite ends of axes meet, and the counts of nodes cannot be compared.
    is_rim = axial and points.shape[1] == 3 and np.abs(heights) < _SAME_ANGLE
    nodes[used] = np.where(is_rim, -1, numbers)
    step = max(around[1], upward[1]) / (2 if axial and points.shape[1] == 2 else 1)
    return RecordingGrid(step, nodes, strides)


def _positions(ordered: Integers, wanted: Integers) -> Integers:
    """Where each wanted value stands among the ordered ones, or -1."""
    found = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[found] == wanted, found, -1)


def heaping_steps(grid: RecordingGrid, rows: Floats) -> int:
    """5 or 10 if people favoured every fifth or tenth node, as when reading a compass; else 1."""
    order = np.argsort(grid.nodes)[np.count_nonzero(grid.nodes < 0) :]
    nodes, rows = grid.nodes[order], np.append(rows[order], 0.0)

    def pairs(lag: int) -> float:
        apart = [rows[:-1] @ rows[_positions(nodes, nodes + lag * s)] for s in grid.strides]
        return float(np.mean(apart))

    if len(nodes) < MANY_NODES:
        return 1
    for lag in (10, 5):
        nearer = max(pairs(lag - 1), pairs(lag + 1))
        # Heaps explain most of the excess of pairs at one node over pairs at adjacent ones.
        excess = float(rows @ (rows - 1)) - pairs(1)
        noise = max(SIGNIFICANT * np.sqrt(2 * nearer + 1), SHORT * excess)
        if pairs(lag) > nearer + noise:
            return 5 if lag == 10 and pairs(5) > pairs(4) + noise else lag
    return 1


def thinned_counts(counts: Floats, copies: float, lots: Floats) -> Floats:
    """Counts over `copies`, rounded up or down by `lots` so that no bias enters."""
    return np.asarray(np.floor(counts / copies + lots))


class _Pairs:
    """How often two rows of one node agree in class, beside two rows of nodes a step or two apart.

    Without copies, and if the classes' shares vary smoothly, the first two are alike. Counts are
    measured from those that the classes' overall shares would give, so that the shape of the
    density, and a liking for round numbers, do not matter. With one class they are taken whole.
    """

    def __init__(self, nodes: Integers, labels: Integers, strides: tuple[int, ...]) -> None:
        self.labels, n_classes = labels, int(labels.max()) + 1
        distinct, self.node_of = np.unique(nodes, return_inverse=True)
        cells = nodes * n_classes + labels
        shifts = [(0,), *(tuple(lag * stride for stride in strides) for lag in (1, 2))]
        self.neighbours = [
            [
                (_positions(distinct, distinct + s), _positions(cells, cells + s * n_classes))
                for s in lag
            ]
            for lag in shifts
        ]

    def excess(self, counts: Floats) -> tuple[float, float]:
        """The agreement that copies must explain, and the most that chance or curvature could."""
        shares = np.bincount(self.labels, counts) / max(counts.sum(), 1)
        shares *= np.count_nonzero(shares) > 1
        rows, usual = (
            np.append(np.bincount(self.node_of, values), 0.0)
            for values in (counts, counts * shares[self.labels])
        )
        counts, chance = np.append(counts, 0.0), float(shares @ shares)

        def products(node: Integers, cell: Integers) -> Floats:
            alike = np.bincount(self.node_of, counts[:-1] * counts[cell])
            centred = alike - usual[:-1] * rows[node] - rows[:-1] * usual[node]
            return np.asarray(centred + chance * rows[:-1] * rows[node])

        own, adjacent, further = (
            np.mean([products(*pair) for pair in lag], axis=0) for lag in self.neighbours
        )
        own -= rows[:-1] * (1 + chance) - 2 * usual[:-1]  # Each row paired with itself.
        here, beside = float(own.sum()), float(adjacent.sum())
        pairs = float(np.mean([rows[:-1] @ rows[node] for node, _ in self.neighbours[1]])) + 1
        # Counts are nearly Poisson, which gives the excess three times the variance of the pairs.
        of_a_pair = chance - 2 * float(shares**2 @ shares) + chance**2 + (beside / pairs) ** 2
        curvature = 2 * max(beside - float(further.sum()), NEGLIGIBLE * beside)
        return here - beside, max(SIGNIFICANT * (3 * pairs * of_a_pair) ** 0.5, curvature)


def hidden_copies(
    grid: RecordingGrid, places: Integers, labels: Integers, counts: Floats, lots: Floats
) -> float:
    """What to divide counts by, so that rows repeat no more than rounding explains.

    There is one entry for each cell: a location, numbered in `places`, with a class.
    """
    nodes = grid.nodes[places]
    order = np.lexsort((labels, nodes))[np.count_nonzero(nodes < 0) :]
    if not order.size:
        return 1.0
    start = max(len(order) - _CELLS_EXAMINED, 0) // 2
    order = order[start : start + _CELLS_EXAMINED]
    pairs, counts, lots = (
        _Pairs(nodes[order], labels[order], grid.strides),
        counts[order],
        lots[order],
    )
    excess, allowed = pairs.excess(counts)
    if excess <= allowed:
        return 1.0
    low, high = 1.0, float(counts.max())
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        remains = pairs.excess(thinned_counts(counts, middle, lots))[0] > 0
        low, high = (middle, high) if remains else (low, middle)
    return high
