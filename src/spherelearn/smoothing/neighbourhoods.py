"""The values at the locations nearest to each target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import map_in_threads, single_threaded_blas, spans
from spherelearn.samples.checks import total_by
from spherelearn.samples.locations import canonical_ends, find_locations, location_keys, ranks_of
from spherelearn.samples.measurements import Measurements
from spherelearn.smoothing.scales import SAME_PLACE

if TYPE_CHECKING:
    from spherelearn.summation.nearest_rows import NearestRows

Result = TypeVar("Result")

#: The radius of a neighbourhood is the chord to the location of this rank.
NEIGHBOURS = 24
_TARGETS_AT_ONCE, _VALUES_AT_ONCE = 1000, 2**21
_MIXED = -2


class Tally(NamedTuple):
    """The weight of the rows at some locations, and the mean and variance of their values."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def of(cls, totals: Floats) -> "Tally":
        """From the sums of the weights times 1, the value and its square."""
        weights = np.maximum(totals[0], 1e-150)
        means = totals[1] / weights
        return cls(weights, means, np.maximum(totals[2] / weights - means**2, 0.0))


@dataclass(frozen=True)
class Neighbourhoods:
    """Of some targets, whose positions among all are `rows`.

    Attributes
    ----------
    points : array of shape (targets, d)
    tally : Tally
        Each field has the shape (neighbours, targets).
    offsets : array of shape (neighbours, d, targets)
    squared_radii : array of shape (targets,)
    depths : array of shape (neighbours, targets)
        ``1 - (chord / radius)^2``, which is zero for a place that no neighbour fills.
    """

    rows: Integers
    points: Floats
    tally: Tally
    offsets: Floats
    squared_radii: Floats
    depths: Floats


def pooled(rows: Measurements, axial: bool, side: float) -> Measurements:
    """The rows, each moved to the mean direction of those in its cube, which has this `side`."""
    points = canonical_ends(rows.points) if axial else rows.points
    cubes = ranks_of(location_keys(np.rint(points / side) * side))
    sums = np.transpose([total_by(cubes, column * rows.weights) for column in points.T])
    sums /= total_by(cubes, rows.weights)[:, None]
    return replace(rows, points=(sums / np.linalg.norm(sums, axis=1, keepdims=True))[cubes])


class LocatedValues:
    """Rows merged by location, from which any one group can be taken away again."""

    def __init__(self, rows: Measurements, axial: bool) -> None:
        found, self._axial = find_locations(rows.points, axial), axial
        terms = [rows.weights * rows.values**power for power in range(3)]
        self._points, self._keys = rows.points[found.first], found.keys[found.first]
        self._totals = np.array([total_by(found.index, term) for term in terms])
        groups = np.zeros(len(rows.points), np.int64) if rows.groups is None else rows.groups
        self._groups, self._stride = groups[found.first], int(groups.max()) + 1
        self._groups[found.index[groups != self._groups[found.index]]] = _MIXED
        shared = np.flatnonzero(self._groups[found.index] == _MIXED)
        pairs = found.index[shared] * self._stride + groups[shared]
        self._pairs, numbers = np.unique(pairs, return_inverse=True)
        self._pair_totals = np.array([total_by(numbers, term[shared]) for term in terms])

    @cached_property
    def _nearest(self) -> "NearestRows":
        from spherelearn.summation.nearest_rows import NearestRows

        if self._axial:
            return NearestRows(np.vstack([self._points, -self._points]), np.tile(self._groups, 2))
        return NearestRows(self._points, self._groups)

    def _tally(self, locations: Integers, groups: Integers | None) -> Tally:
        totals = self._totals.take(locations, axis=1)
        if groups is not None and self._pairs.size:
            wanted = locations * self._stride + groups
            found = np.minimum(self._pairs.searchsorted(wanted), len(self._pairs) - 1)
            totals -= self._pair_totals[:, found] * (self._pairs[found] == wanted)
            totals *= totals[0] > 1e-12 * self._totals[0, locations]  # The rest is rounding.
        return Tally.of(totals)

    def known(self, points: Floats, groups: Integers | None) -> tuple[Integers, Tally]:
        """The points at whose own location some rows stay, and the tally of those rows."""
        keys = location_keys(points, self._axial)
        locations = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        is_known = self._keys[locations] == keys
        if groups is not None:
            is_known &= self._groups[locations] != groups
        rows = np.flatnonzero(is_known)
        return rows, self._tally(locations[rows], None if groups is None else groups[rows])

    def _around(self, rows: Integers, points: Floats, groups: Integers | None) -> Neighbourhoods:
        points, groups = points[rows], None if groups is None else groups[rows]
        found, radii = self._nearest.find(points, groups, NEIGHBOURS)
        is_opposite = found >= len(self._points)
        locations = np.maximum(found, 0) - len(self._points) * is_opposite
        offsets = self._points.take(locations, axis=0).transpose(0, 2, 1).copy()
        if self._axial:
            offsets *= 1 - 2 * is_opposite[:, None]
        offsets -= points.T
        radii = radii + SAME_PLACE
        depths = np.maximum(1 - np.einsum("idj,idj->ij", offsets, offsets) / radii, 0.0)
        depths *= found >= 0
        return Neighbourhoods(rows, points, self._tally(locations, groups), offsets, radii, depths)

    def map(
        self,
        function: Callable[[Neighbourhoods], Result],
        points: Floats,
        groups: Integers | None,
        n_jobs: int | None,
    ) -> list[Result]:
        """Apply `function` to the neighbourhoods of a few of the points at a time, on threads."""
        from spherelearn.summation.cube import morton_order

        count, dimension = points.shape
        order = morton_order(points, n_jobs)[1] if dimension <= 3 else np.arange(count)
        size = min(_TARGETS_AT_ONCE, _VALUES_AT_ONCE // (NEIGHBOURS * dimension) + 1)
        parts = [order[span] for span in spans(count, size)]
        _ = self._nearest  # It is built once, before the threads would each build it.

        def work(rows: Integers) -> Result:
            return function(self._around(rows, points, groups))

        with single_threaded_blas():
            return map_in_threads(work, parts, n_jobs, "Weighing neighbours")
