"""Rows as the EM sees them: copies merged, and weights in units of independent observations."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import spans
from spherelearn.samples.checks import total_by
from spherelearn.samples.locations import find_locations, first_rows, location_keys

# A variance below this, in square radians, is lost in the rounding of inner products.
SMALLEST_VARIANCE = 1e-13

_ROWS_IN_A_BLOCK = 8192
_ROWS_TO_MEASURE_GAPS = 128


@dataclass(frozen=True)
class Evidence:
    """Weighted unit rows. Axes before the rows', if any, number independent samples.

    Attributes
    ----------
    points : array of shape (n, d)
    counts : array of shape (n,)
        Weights that add up to Kish's effective number of independent observations.
    loads : array of shape (n,)
        The count of the observation that each row belongs to; 1 if all observations are alike.
    axial : bool
    floor : float
        The smallest variance, along any direction, that the rows can resolve.
    """

    points: Floats
    counts: Floats
    loads: Floats
    axial: bool
    floor: float = SMALLEST_VARIANCE

    @property
    def dimension(self) -> int:
        return int(self.points.shape[-1])

    @property
    def size(self) -> float:
        """The effective number of observations."""
        return float(self.counts.sum())

    @cached_property
    def squares(self) -> Floats:
        """The products of pairs of components, in the order of ``triu_indices``; (pairs, n)."""
        first, second = np.triu_indices(self.dimension)
        columns = np.ascontiguousarray(self.points.T)
        return np.asarray(columns[first] * columns[second])

    def parts(self) -> list[slice]:
        """Runs of rows whose memberships stay in cache."""
        return spans(self.counts.shape[-1], _ROWS_IN_A_BLOCK)

    def take(self, rows: slice | Integers) -> "Evidence":
        """Some of the rows."""
        if isinstance(rows, slice) and rows == slice(0, self.counts.shape[-1]):
            return self
        points, counts, loads = self.points[..., rows, :], self.counts, self.loads
        return replace(self, points=points, counts=counts[..., rows], loads=loads[..., rows])

    def rescaled(self, counts: Floats, loads: Floats) -> "Evidence":
        """The same rows with other weights, which may be in any unit."""
        scale = counts.sum() / (counts @ loads)
        return replace(self, counts=counts * scale, loads=loads * scale)

    def tempered(self) -> "Evidence":
        """The same rows, with no observation so heavy that it drowns the others' evidence."""
        if self.loads.max() <= 3 * self.loads.min():
            return self
        limit = np.quantile(self.loads, 0.9) * max(3, np.sqrt(len(self.loads)) / 2)
        if self.loads.max() <= limit:
            return self
        kept = np.minimum(limit / self.loads, 1)
        return self.rescaled(self.counts * kept, self.loads * kept)

    def at_most(self, count: int) -> "Evidence":
        """About `count` rows that stand for all. Their values alone pick them and order them."""
        keys = location_keys(self.points, self.axial).view(np.uint64)
        keys = (keys ^ keys >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        if len(keys) <= count:
            return self.take(keys.argsort())
        # Half by weight and half by row, so that neither heavy nor light rows are missed.
        chances = np.minimum(count / 2 * (self.counts / self.size + 1 / len(keys)), 1)
        rows = np.flatnonzero(keys < chances * 2.0**64)
        rows = rows[keys[rows].argsort()]
        drawn = self.take(rows)
        counts = drawn.counts / chances[rows]
        return drawn.rescaled(counts, drawn.loads + counts - drawn.counts)


def versines_between(centres: Floats, points: Floats, axial: bool) -> Floats:
    """Shape (..., centres, rows), from (..., centres, d) and (..., rows, d)."""
    cosines = centres @ points.mT
    return np.maximum(1 - (np.abs(cosines) if axial else cosines), 0)


def weigh_evidence(points: Floats, weights: Floats, axial: bool) -> Evidence:
    """Merge the copies among checked rows, and find how many observations they amount to."""
    if not weights.all():
        points, weights = points[weights > 0], weights[weights > 0]
    are_counts = weights.max() < 2**31 and bool((weights == np.rint(weights)).all())
    locations = find_locations(points, axial, weights if are_counts else None)
    unit = 1 / weights.max()
    weights = weights * unit
    totals = total_by(locations.index, weights)
    loads = totals
    if locations.grid_step is not None:
        squares = totals * unit if are_counts else total_by(locations.index, weights**2)
        loads = squares / totals * locations.copies
    floor = max((locations.grid_step or 0) ** 2 / 4, SMALLEST_VARIANCE)
    if locations.count < len(points):
        points = points[first_rows(locations.index, locations.count)]
    return Evidence(points, totals, loads, axial, floor).rescaled(totals, loads)


def resolution_of(evidence: Evidence) -> float:
    """A floor for rows that may be rounded to no known grid: half of their smaller gaps, squared.

    Without it an oval set would collapse on to a line of rows with one rounded value.
    """
    points = evidence.points
    versines = versines_between(points[:_ROWS_TO_MEASURE_GAPS], points, evidence.axial)
    gaps = np.where(versines > SMALLEST_VARIANCE / 100, versines, 1.0).min(axis=1)
    return max(float(np.quantile(gaps, 0.1)) / 2 / (evidence.dimension - 1), evidence.floor)
