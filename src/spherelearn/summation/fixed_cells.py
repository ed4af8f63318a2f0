"""Proxy points on fixed cells of the cubed sphere, whose weights add up across batches of rows.

A class with more rows in a cell than the cell's grid has points is replaced there by the grid. Grid
points compress to themselves, so compressing the union of compressed batches gives what compressing
all their rows would.
"""

import math
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled
from spherelearn.summation.cube import (
    DEPTH,
    cell_of,
    face_of,
    in_three_dimensions,
    morton_keys,
    to_face,
)
from spherelearn.summation.lanes import scratch_space
from spherelearn.summation.proxies import GRID_WORK, write_grid
from spherelearn.summation.quadtree import NODE, Nodes
from spherelearn.summation.signed import cell_error

# A cell's key and a class number must fit in one integer.
FINEST_LEVEL = 22
_HIGHEST_ORDER = 24
_CLASS_BITS = 14
# Half the width of a cell, in kernel widths.
_HALF_WIDTH = 1.5
_MARGIN = 1e-7


@compiled
def _compress_runs(
    rows: Floats,
    starts: Integers,
    level: int,
    order: int,
    on_circle: bool,
    cell: Nodes,
    work: Floats,
    result: Floats,
) -> None:
    node, used, width = cell[0], 0, 2.0 / (1 << level)
    size = order if on_circle else order * order
    for run in range(len(starts) - 1):
        start, stop = starts[run], starts[run + 1]
        if stop - start <= size:
            for row in range(start, stop):
                for column in range(4):
                    result[used, column] = rows[row, column]
                used += 1
            continue
        node.face = face = face_of(rows[start, 0], rows[start, 1], rows[start, 2])
        u, v = to_face(rows, start, face)
        node.low_u = (cell_of(u) >> DEPTH - level) * width - 1.0
        node.low_v = (cell_of(v) >> DEPTH - level) * width - 1.0
        node.high_u, node.high_v = node.low_u + width, node.low_v + width
        order_u = order_v = order
        if on_circle and face % 3 == 0:
            order_v, node.low_v, node.high_v = 1, 0.0, 0.0
        elif on_circle:
            order_u, node.low_u, node.high_u = 1, 0.0, 0.0
        write_grid(node, order_u, order_v, rows, start, stop, work, result, used)
        used += size


@dataclass(frozen=True)
class FixedCells:
    """Each face cut into ``4 ** level`` cells, with a Chebyshev grid of `order` a side in each."""

    level: int
    order: int

    @classmethod
    def for_kappa(cls, kappa: float, tol: float) -> "FixedCells | None":
        """The fewest points whose error is far below `tol`; None if no cell is small enough."""
        level = max(math.ceil(math.log2(math.sqrt(kappa + _HIGHEST_ORDER) / _HALF_WIDTH)), 0)
        orders = (
            p for p in range(4, _HIGHEST_ORDER) if cell_error(level, p, kappa) < tol * _MARGIN
        )
        return cls(level, next(orders, _HIGHEST_ORDER)) if level <= FINEST_LEVEL else None

    def _grid_size(self, points: Floats) -> int:
        return int(self.order ** (points.shape[1] - 1))

    def _runs(self, keys: Integers, labels: Integers) -> Integers:
        return keys >> 2 * (DEPTH - self.level) << _CLASS_BITS | labels

    def compress(
        self, points: Floats, labels: Integers, weights: Floats
    ) -> tuple[Floats, Integers, Floats, float]:
        """New points, labels and signed weights, and the most weight on the grids of one cell."""
        size, dimension = self._grid_size(points), points.shape[1]
        runs = self._runs(morton_keys(in_three_dimensions(points)), labels)
        order = np.argsort(runs)
        rows = np.zeros((len(points), 4))
        rows[:, :dimension], rows[:, 3] = points.take(order, axis=0), weights.take(order)
        runs = runs.take(order)
        starts = _run_starts(runs)
        runs, sizes = runs[starts[:-1]], np.minimum(np.diff(starts), size)
        result = np.empty((sizes.sum(), 4))
        scratch = np.zeros(1, NODE), scratch_space(GRID_WORK)
        _compress_runs(rows, starts, self.level, self.order, dimension == 2, *scratch, result)
        on_grids = np.add.reduceat(rows[:, 3], starts[:-1]) * (sizes == size)
        heaviest = np.add.reduceat(on_grids, _run_starts(runs >> _CLASS_BITS)[:-1]).max()
        kept = np.flatnonzero(result[:, 3])
        new_labels = np.repeat(runs & (1 << _CLASS_BITS) - 1, sizes)[kept]
        return result[kept, :dimension], new_labels, result[kept, 3], float(heaviest)


def _run_starts(ordered: Integers) -> Integers:
    """Where each run of equal values starts, and then the end."""
    return np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
