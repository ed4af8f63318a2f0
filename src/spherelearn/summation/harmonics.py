"""Wide kernels over much of the sphere, by spherical harmonics.

    exp(kappa (x.y - 1)) = sum over l of (2 l + 1) exp(-kappa) i_l(kappa) P_l(x.y)

where i_l is the modified spherical Bessel function, and P_l(x.y) is the dot product of the
harmonics of degree l at x and at y. A few hundred moments of the data then stand for all of it,
where the tree would need a grid on each of a hundred cells. The error is the series' tail times the
total weight: an absolute bound, which the caller compares with each target's allowance.
"""

import threading
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
from scipy.special import ive

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled, subroutine
from spherelearn.runtime.threads import spans
from spherelearn.samples.checks import rows_of_each_class
from spherelearn.summation.blocks import Problem
from spherelearn.summation.cube import DEPTH
from spherelearn.summation.lanes import LANES, Lanes, broadcast, load, scratch_space, store

# Moments are computed to one of these degrees, so that a few sets serve every kappa.
_DEGREES = (12, 24, 40, 60, 84)
_WIDEST_KAPPA, NARROWEST_KAPPA = 1e-6, 150.0
# The error is proportional to the total weight, of which a typical sum is 1 / (2 kappa).
_MARGIN = 0.02
_ROUNDING = 3e-14
_ROWS_AT_ONCE = 4096
# The sums of this many classes fit in the vector registers.
_CLASSES_AT_ONCE = 4
_Four: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]
# Beyond this, computing the moments costs more than the tree does.
_MOST_WORK_A_CLASS = 2.5e8
# Using this many moments is always quick; beyond that, a dozen cost as much as a row of the tree.
_FEW_MOMENTS, _MOMENTS_TO_A_ROW = 2e4, 12
# A kernel reaches this share of the sphere, over kappa.
_REACH = 7.0
_CELLS, _CELL_SHIFT, _GRID_SIZE = 6 * 16, 2 * (DEPTH - 2), 200


def _recurrences() -> tuple[Floats, Floats, Floats]:
    """For Schmidt's semi-normalised functions: along the diagonal, and upward in degree."""
    order, degree = np.ogrid[: _DEGREES[-1] + 2, : _DEGREES[-1] + 2]
    norms = np.sqrt(np.maximum(degree**2 - order**2, 1))
    diagonal = np.sqrt(1 - 0.5 / np.maximum(order[:, 0], 1))
    diagonal[:2] = 1.0
    return diagonal, (2 * degree - 1) / norms, np.sqrt(np.abs((degree - 1) ** 2 - order**2)) / norms


_DIAGONAL, _FROM_LAST, _FROM_SECOND_LAST = _recurrences()


@subroutine
def _next_degree(z: Lanes, last: Lanes, second_last: Lanes, degree: int, m: int) -> Lanes:
    at = np.uint64(m), np.uint64(degree)
    return last * (z * _FROM_LAST[at]) - second_last * _FROM_SECOND_LAST[at]


@subroutine
def _next_order(x: Lanes, y: Lanes, cosine: Lanes, sine: Lanes, m: int) -> tuple[Lanes, Lanes]:
    return (cosine * x - sine * y) * _DIAGONAL[m], (sine * x + cosine * y) * _DIAGONAL[m]


@subroutine
def _gather(points: Floats, rows: Integers, first: int, staged: Floats) -> tuple[Lanes, ...]:
    """The x, y and z of eight rows from `first`, repeating the last if there are fewer."""
    for k in range(LANES):
        for axis in range(3):
            staged[axis * LANES + k] = points[rows[min(first + k, len(rows) - 1)], axis]
    return load(staged, 0), load(staged, LANES), load(staged, 2 * LANES)


@compiled
def _add_moments(
    points: Floats, weights: Floats, rows: Integers, top: int, staged: Floats, sums: Floats
) -> None:
    """Add a cosine and a sine moment for each degree from m to `top`, for each order m in turn."""
    for first in range(0, len(rows), LANES):
        x, y, z = _gather(points, rows, first, staged)
        for k in range(LANES):
            staged[k] = weights[rows[first + k]] if first + k < len(rows) else 0.0
        cosine, sine, at = load(staged, 0), broadcast(0.0), 0
        for m in range(top + 1):
            last, second_last = broadcast(1.0), broadcast(0.0)
            for degree in range(m, top + 1):
                store(sums, at, load(sums, at) + last * cosine)
                store(sums, at + LANES, load(sums, at + LANES) + last * sine)
                last, second_last = _next_degree(z, last, second_last, degree + 1, m), last
                at += 2 * LANES
            cosine, sine = _next_order(x, y, cosine, sine, m + 1)


@subroutine
def _plus(sums: _Four, factor: Lanes, numbers: Floats, at: np.uint64) -> _Four:
    a, b, c, d = sums
    return (
        a + factor * numbers[at, 0],
        b + factor * numbers[at, 1],
        c + factor * numbers[at, 2],
        d + factor * numbers[at, 3],
    )


@subroutine
def _sum_series(
    x: Lanes, y: Lanes, z: Lanes, terms: Floats, moments: Floats, top: int, sums: Floats
) -> None:
    """For four classes, whose `moments` to the degree `top` have shape (2 harmonics, 4)."""
    zero = broadcast(0.0)
    for label in range(_CLASSES_AT_ONCE):
        store(sums, label * LANES, zero)
    cosine, sine, start = broadcast(1.0), zero, 0
    for m in range(len(terms)):
        last, second_last = broadcast(1.0), zero
        even = odd = (zero, zero, zero, zero)
        for degree in range(m, len(terms)):
            at, factor = start + 2 * (degree - m), last * terms[np.uint64(degree)]
            even = _plus(even, factor, moments, np.uint64(at))
            odd = _plus(odd, factor, moments, np.uint64(at + 1))
            last, second_last = _next_degree(z, last, second_last, degree + 1, m), last
        for label in range(_CLASSES_AT_ONCE):
            term = even[label] * cosine + odd[label] * sine
            store(sums, label * LANES, load(sums, label * LANES) + term)
        cosine, sine = _next_order(x, y, cosine, sine, m + 1)
        start += 2 * (top + 1 - m)


@compiled
def _fill(
    points: Floats,
    rows: Integers,
    terms: Floats,
    moments: Floats,
    top: int,
    staged: Floats,
    values: Floats,
) -> None:
    for label in range(0, len(values), _CLASSES_AT_ONCE):
        for first in range(0, len(rows), LANES):
            x, y, z = _gather(points, rows, first, staged)
            _sum_series(x, y, z, terms, moments[label // _CLASSES_AT_ONCE], top, staged)
            for slot in range(min(_CLASSES_AT_ONCE, len(values) - label)):
                for k in range(min(LANES, len(rows) - first)):
                    values[label + slot, rows[first + k]] = staged[slot * LANES + k]


@lru_cache(maxsize=64)
def _terms_and_tails(kappa: float) -> tuple[Floats, Floats]:
    """Each degree's term, and the sum of those after it, to where they are far below rounding."""
    degrees = np.arange(2 * _DEGREES[-1])
    terms = (2 * degrees + 1) * np.sqrt(np.pi / (2 * kappa)) * ive(degrees + 0.5, kappa)
    return terms, terms[:0:-1].cumsum()[::-1]


def _moments_of(problem: Problem, top: int) -> Floats:
    """Shape (classes / 4, 2 harmonics, 4), in the order of `_add_moments`."""
    count, staged = (top + 1) * (top + 2), scratch_space(3 * LANES)
    moments = np.zeros((-(-problem.n_classes // _CLASSES_AT_ONCE), count, _CLASSES_AT_ONCE))
    for label, rows in enumerate(rows_of_each_class(problem.labels, problem.n_classes)):
        batch, slot = divmod(label, _CLASSES_AT_ONCE)
        # Short runs of rows keep rounding errors from building up.
        for part in spans(len(rows), _ROWS_AT_ONCE):
            sums = scratch_space(count * LANES)[: count * LANES]
            _add_moments(problem.points, problem.weights, rows[part], top, staged, sums)
            moments[batch, :, slot] += np.einsum("ij->i", sums.reshape(count, LANES))
    return moments


class Harmonics:
    """The moments of each class, computed when first needed."""

    def __init__(self, problem: Problem, keys: Integers) -> None:
        self._problem, self._keys, self._lock = problem, keys, threading.Lock()
        self._moments: dict[int, Floats] = {}
        self._weight = float(np.abs(problem.weights).sum())
        count, work = len(problem.points), _MOST_WORK_A_CLASS * problem.n_classes
        most = min(count / 2, work / count)
        self._degrees = [top for top in _DEGREES if top**2 < most]

    def _moments_to(self, top: int) -> Floats:
        with self._lock:
            if top not in self._moments:
                self._moments[top] = _moments_of(self._problem, top)
        return self._moments[top]

    @cached_property
    def _rows_in_tree(self) -> int:
        """About how many rows and proxies a wide kernel meets, with a grid a class in each cell."""
        cells = self._problem.labels * _CELLS + (self._keys >> _CELL_SHIFT)
        return int(np.minimum(np.bincount(cells), _GRID_SIZE).sum())

    def _is_slower_than_tree(self, kappa: float, n_degrees: int) -> bool:
        moments, reach = n_degrees**2 * self._problem.n_classes, min(_REACH / kappa, 1.0)
        return moments > _FEW_MOMENTS and moments > _MOMENTS_TO_A_ROW * reach * self._rows_in_tree

    def series(self, kappa: float, tolerance: float, floor: float) -> tuple[Floats, float] | None:
        """The terms for each degree and the sums' error bound, or None if too many are needed."""
        if not (self._degrees and kappa > _WIDEST_KAPPA):
            return None
        terms, tails = _terms_and_tails(kappa)
        allowed = tolerance * (_MARGIN / max(kappa, 1.0) + 0.5 * floor / self._weight)
        top = int(np.count_nonzero(tails >= max(allowed, _ROUNDING)))
        if top > self._degrees[-1] or self._is_slower_than_tree(kappa, top + 1):
            return None
        return terms[: top + 1], self._weight * (tails[top] + _ROUNDING)

    def fill(self, terms: Floats, points: Floats, chosen: Integers, values: Floats) -> None:
        """Put the sums at the `chosen` points in those columns of `values`."""
        top = next(degree for degree in self._degrees if degree >= len(terms) - 1)
        staged = scratch_space(_CLASSES_AT_ONCE * LANES)
        _fill(points, chosen, terms, self._moments_to(top), top, staged, values)
