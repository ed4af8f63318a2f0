"""Kernel sums over two angles, on a periodic grid.

Rows are spread onto the grid by Lagrange's weights, each axis is convolved in turn, and targets are
read back by the same weights. No Fourier transform mixes the tall sums' rounding into the faint
ones. The grid is made fine enough that every kernel is right to a relative error, down to
``exp(-depth)`` of its peak; so a sum above that share of the total weight is within the tolerance.
"""

import math
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled, subroutine
from spherelearn.runtime.threads import map_in_threads, single_threaded_blas, spans

_ORDER = 16
_OTHER_NODES = np.array([np.delete(np.arange(float(_ORDER)), k) for k in range(_ORDER)])
_DIVISORS = np.prod(np.arange(_ORDER)[:, None] - _OTHER_NODES, axis=1)
_MIDWAY = np.prod((_ORDER - 1) / 2 - _OTHER_NODES, axis=1) / _DIVISORS
# Both ends of a pair are interpolated, on both axes, and faint kernels err as much again.
_ERRORS_IN_A_SUM = 16
_MOST_NODES_AROUND = 2**18
_NODES_AT_ONCE = 128
# Kernels this far below the depth are left out.
_NEGLIGIBLE_LOG = 30.0


@subroutine
def _set_weights(weights: Floats, axis: int, position: float) -> None:
    """Lagrange's, for a position that lies between the two middle nodes."""
    offset, product = position - math.floor(position) + (_ORDER // 2 - 1), 1.0
    for k in range(_ORDER):
        weights[axis, k] = product / _DIVISORS[k]
        product *= offset - k
    product = 1.0
    for k in range(_ORDER - 1, -1, -1):
        weights[axis, k] *= product
        product *= offset - k


@compiled
def _exchange(
    grid: Floats, positions: Floats, starts: Integers, values: Floats, weights: Floats, read: bool
) -> None:
    """Spread the `values` onto the grid, or `read` them from it."""
    for row in range(len(values)):
        _set_weights(weights, 0, positions[0, row])
        _set_weights(weights, 1, positions[1, row])
        first, second = starts[0, row], starts[1, row]
        if read:
            for k in range(_ORDER):
                weights[2, k] = 0.0
            for j in range(_ORDER):
                for k in range(_ORDER):
                    weights[2, k] += weights[0, j] * grid[first + j, second + k]
            values[row] = 0.0
            for k in range(_ORDER):
                values[row] += weights[2, k] * weights[1, k]
        else:
            for j in range(_ORDER):
                amount = values[row] * weights[0, j]
                for k in range(_ORDER):
                    grid[first + j, second + k] += amount * weights[1, k]


def _heights(kappa: float, steps: Floats | Integers, count: int, depth: float) -> Floats:
    falls = 2 * kappa * np.sin(steps * (np.pi / count)) ** 2
    return np.where(falls < depth + _NEGLIGIBLE_LOG, np.exp(-falls), 0.0)


def _nodes_around(kappa: float, depth: float, tol: float) -> int | None:
    """Enough to interpolate the kernel even midway between nodes, where the error is largest."""
    count = math.ceil(5 * min(kappa, math.sqrt(2 * kappa * depth))) + 2 * _ORDER
    while count < _MOST_NODES_AROUND:
        steps = np.arange(count // 2 + _ORDER) - (_ORDER // 2 - 1)
        found = np.convolve(_heights(kappa, steps, count, depth), _MIDWAY, "valid")
        true = _heights(kappa, np.arange(0.5, len(found), dtype=np.float64), count, depth)
        if (np.abs(found - true) <= tol / _ERRORS_IN_A_SUM * (true + math.exp(-depth))).all():
            return count
        count = math.ceil(1.1 * count)
    return None


@dataclass(frozen=True)
class _Stencils:
    """The nodes that some rows touch on each axis, and where among those each row's begin."""

    positions: Floats
    nodes: list[Integers]
    starts: Integers

    @classmethod
    def of(cls, angles: Floats, counts: list[int]) -> "_Stencils":
        positions = (angles + np.pi) * (np.array(counts)[:, None] / (2 * np.pi))
        cells = positions.astype(np.int64)
        touched = [np.convolve(np.bincount(each), np.ones(_ORDER)) > 0 for each in cells]
        starts = [(each.cumsum() - 1)[own] for each, own in zip(touched, cells, strict=True)]
        return cls(positions, [np.flatnonzero(each) for each in touched], np.array(starts))

    def exchange(self, grid: Floats, values: Floats, *, read: bool) -> None:
        _exchange(grid, self.positions, self.starts, values, np.empty((3, _ORDER)), read)


@dataclass(frozen=True)
class TorusGrid:
    """A plan for the sums of ``exp(sum of kappas[j] (cos(a_j - b_j) - 1))`` at some targets."""

    kappas: Floats
    depth: float
    counts: list[int]
    sources: _Stencils
    targets: _Stencils

    @classmethod
    def plan(
        cls, sources: Floats, targets: Floats, kappas: Floats, depth: float, tol: float
    ) -> "TorusGrid | None":
        """Angles are from -pi to pi, with shape (2, rows). None if no grid is fine enough."""
        counts = [n for kappa in kappas if (n := _nodes_around(kappa, depth, tol)) is not None]
        if len(counts) < 2:
            return None
        return cls(kappas, depth, counts, *(_Stencils.of(a, counts) for a in (sources, targets)))

    @property
    def size(self) -> int:
        """The number of nodes in the largest array that the sums need."""
        first, second = ([len(n) for n in each.nodes] for each in (self.sources, self.targets))
        return max(first[0] * first[1], second[0] * first[1], second[0] * second[1])

    def log_sums(self, weights: Floats, n_jobs: int | None) -> Floats:
        """NaN where a sum is too faint to be vouched for."""
        grid = np.zeros([len(nodes) for nodes in self.sources.nodes])
        self.sources.exchange(grid, weights, read=False)
        for axis in range(2):
            grid = self._convolved(grid, axis, n_jobs)
        sums = np.empty(self.targets.starts.shape[1])
        self.targets.exchange(grid, sums, read=True)
        return np.log(np.where(sums >= weights.sum() * math.exp(-self.depth), sums, np.nan))

    def _convolved(self, grid: Floats, axis: int, n_jobs: int | None) -> Floats:
        """Along the grid's first axis, which then becomes its second."""
        sources, targets = self.sources.nodes[axis], self.targets.nodes[axis]
        count = self.counts[axis]
        heights = _heights(self.kappas[axis], np.arange(count), count, self.depth)
        reach = np.count_nonzero(heights) // 2
        result = np.empty((grid.shape[1], len(targets)))

        def fill(part: slice) -> None:
            first, last = targets[part][[0, -1]]
            near = np.flatnonzero((sources - first + reach) % count <= last - first + 2 * reach)
            kernels = heights.take(sources[near, None] - targets[part], mode="wrap")
            result[:, part] = grid[near].T @ kernels

        with single_threaded_blas():
            map_in_threads(fill, spans(len(targets), _NODES_AT_ONCE), n_jobs, "Summing kernels")
        return result
