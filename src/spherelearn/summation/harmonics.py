"""Wide kernels over much of the sphere, by spherical harmonics.

    exp(kappa (x.y - 1)) = sum over l of (2 l + 1) exp(-kappa) i_l(kappa) P_l(x.y)

where i_l is the modified spherical Bessel function, and P_l(x.y) is the dot product of the
harmonics of degree l at x and at y. A few hundred moments of the data then stand for all of it,
where the tree would need a grid on each of a hundred cells. The error is the series' tail times the
total weight: an absolute bound, which the caller compares with each target's allowance.
"""

import threading
from functools import lru_cache

import numpy as np
from scipy.special import ive

from spherelearn.geometry.samples import rows_of_each_class
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled
from spherelearn.runtime.threads import spans
from spherelearn.summation.blocks import Problem
from spherelearn.summation.lanes import LANES, broadcast, load, scratch_space, store

# Moments are computed to one of these degrees, so that a few sets serve every kappa.
_DEGREES = (12, 24, 40, 60)
_WIDEST_KAPPA, NARROWEST_KAPPA = 1e-6, 100.0
# A typical sum is a small part of the total weight, to which the error is proportional.
_MARGIN = 1e-4
_ROUNDING = 3e-14
_VALUES_AT_ONCE = 2**17
# Beyond these, computing the moments or using them costs more than the tree does.
_MOST_WORK_A_CLASS, _MOST_MOMENTS = 2.5e8, 2e5


def _recurrences() -> tuple[Floats, Floats, Floats]:
    """For Schmidt's semi-normalised functions: along the diagonal, and upward in degree."""
    degree, order = np.ogrid[: _DEGREES[-1] + 2, : _DEGREES[-1] + 1]
    norms = np.sqrt(np.maximum(degree**2 - order**2, 1))
    diagonal = np.sqrt(1 - 0.5 / np.maximum(order[0], 1))
    diagonal[:2] = 1.0
    return diagonal, (2 * degree - 1) / norms, np.sqrt(np.abs((degree - 1) ** 2 - order**2)) / norms


_DIAGONAL, _FROM_LAST, _FROM_SECOND_LAST = _recurrences()


@compiled
def _fill_harmonics(columns: Floats, top: int, harmonics: Floats) -> None:
    """Row ``l^2 + l + m`` gets the harmonic of degree l and order m; columns come in eights."""
    width = columns.shape[1]
    for at in range(0, width, LANES):
        x, y, z = load(columns, at), load(columns, width + at), load(columns, 2 * width + at)
        cosine, sine = broadcast(1.0), broadcast(0.0)
        for m in range(top + 1):
            cosine, sine = cosine * _DIAGONAL[m], sine * _DIAGONAL[m]
            last, second_last = broadcast(1.0), broadcast(0.0)
            for degree in range(m, top + 1):
                middle = degree * (degree + 1)
                store(harmonics, (middle - m) * width + at, last * sine)
                store(harmonics, (middle + m) * width + at, last * cosine)
                last, second_last = (
                    last * (z * _FROM_LAST[degree + 1, m])
                    - second_last * _FROM_SECOND_LAST[degree + 1, m],
                    last,
                )
            cosine, sine = cosine * x - sine * y, sine * x + cosine * y


@lru_cache(maxsize=64)
def _terms(kappa: float) -> Floats:
    degrees = np.arange(_DEGREES[-1] + 2)
    return np.asarray((2 * degrees + 1) * np.sqrt(np.pi / (2 * kappa)) * ive(degrees + 0.5, kappa))


class _Basis:
    """Harmonics up to a degree, for a few rows at a time."""

    def __init__(self, top: int, n_rows: int) -> None:
        self.top, self.count = top, (top + 1) ** 2
        # An odd number of cache lines a row keeps the rows from sharing cache sets.
        self.width = (min(_VALUES_AT_ONCE // self.count, n_rows + LANES) // LANES | 1) * LANES
        self._columns = np.zeros((3, self.width))
        self._values = scratch_space(self.count * self.width, zeroed=False)

    def at(self, points: Floats) -> Floats:
        self._columns[:, : len(points)] = points.T
        _fill_harmonics(self._columns, self.top, self._values)
        return self._values[: self.count * self.width].reshape(self.count, -1)[:, : len(points)]


class Harmonics:
    """The moments of each class, computed when first needed."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._lock = problem, threading.Lock()
        self._moments: dict[int, Floats] = {}
        self._weight = float(np.abs(problem.weights).sum())
        count, work = len(problem.points), _MOST_WORK_A_CLASS * problem.n_classes
        most = min(count / 3, work / count, _MOST_MOMENTS / problem.n_classes)
        self._degrees = [top for top in _DEGREES if top**2 < most]

    def _moments_to(self, top: int) -> Floats:
        problem = self._problem
        with self._lock:
            if top not in self._moments:
                basis = _Basis(top, len(problem.points))
                moments = np.zeros((problem.n_classes, basis.count))
                members = rows_of_each_class(problem.labels, problem.n_classes)
                for label, rows in enumerate(members):
                    points, weights = problem.points.take(rows, axis=0), problem.weights[rows]
                    for part in spans(len(rows), basis.width):
                        moments[label] += basis.at(points[part]) @ weights[part]
                self._moments[top] = moments
        return self._moments[top]

    def series(self, kappa: float, tolerance: float) -> tuple[Floats, float] | None:
        """The terms for each degree and the sums' error bound, or None if too many are needed."""
        if not (self._degrees and kappa > _WIDEST_KAPPA):
            return None
        terms = _terms(kappa)[: self._degrees[-1] + 2]
        # Once they are this small, each term is less than two thirds of the one before.
        small = np.flatnonzero(terms < max(tolerance * _MARGIN, _ROUNDING))
        if not small.size:
            return None
        return terms[: small[0]], self._weight * (3 * terms[small[0]] + _ROUNDING)

    def fill(self, terms: Floats, points: Floats, chosen: Integers, values: Floats) -> None:
        """Put the sums at the `chosen` points in those columns of `values`."""
        basis = _Basis(len(terms) - 1, len(chosen))
        moments = self._moments_to(next(top for top in self._degrees if top >= basis.top))
        weights = moments[:, : basis.count] * np.repeat(terms, 2 * np.arange(len(terms)) + 1)
        targets, sums = points.take(chosen, axis=0), np.empty((len(values), len(chosen)))
        for part in spans(len(chosen), basis.width):
            np.matmul(weights, basis.at(targets[part]), out=sums[:, part])
        values[:, chosen if len(chosen) < len(points) else slice(None)] = sums
