"""How much evidence a sample's rows hold."""

from dataclasses import dataclass

import numpy as np

from spherelearn.distributions.base import NoSpreadError
from spherelearn.mixtures.evidence import SMALLEST_VARIANCE, Evidence
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import total_by
from spherelearn.samples.independence import Independence, Independent, find_observations
from spherelearn.samples.locations import lots_of

# Beyond this many times the usual number, the copies of a row add nothing to the search.
_MOST_REPEATS = 2
# Weights relative to the largest; the squares of smaller ones would underflow.
_LIGHTEST = 1e-30


@dataclass(frozen=True)
class WeighedRows:
    """A sample's distinct locations.

    Attributes
    ----------
    whole : Evidence
        With the weights as they were given.
    tempered : Evidence
        With no observation so heavy that it drowns the others. Sets are sought in this.
    keys : array of shape (locations,)
        A hash of each location.
    independence : Independence
    """

    whole: Evidence
    tempered: Evidence
    keys: Integers
    independence: Independence

    def at_most(self, count: int) -> Evidence:
        """About `count` tempered rows that stand for all. Their values pick them and order them."""
        evidence, keys = self.tempered, self.keys
        if len(keys) <= count:
            return evidence.take(keys.argsort())
        # Half by weight and half by row, so that neither heavy nor light rows are missed.
        chances = np.minimum(count / 2 * (evidence.counts / evidence.size + 1 / len(keys)), 1)
        rows = np.flatnonzero(lots_of(keys) < chances)
        rows = rows[keys[rows].argsort()]
        drawn = evidence.take(rows)
        counts = drawn.counts / chances[rows]
        return drawn.rescaled(counts, drawn.loads + counts - drawn.counts)


def weigh_rows(
    points: Floats, weights: Floats, axial: bool, independent: Independent = "auto"
) -> WeighedRows:
    """Merge the copies among unit rows with checked weights, and count their observations."""
    if not (present := weights > _LIGHTEST * weights.max()).all():
        if present.sum() == 1 < len(present):
            raise NoSpreadError("One row has all of the weight, so there are no sets to find.")
        points, weights = points[present], weights[present]
    found = find_observations(points, None, weights, axial, independent)
    locations, weights = found.locations, weights / weights.max()
    loads, repeats = found.loads(weights), found.loads(found.counts)
    keys = locations.keys
    if locations.has_repeats:
        totals, first = total_by(locations.index, weights), locations.first
        loads = total_by(locations.index, weights * loads) / totals
        points, weights, keys, repeats = points[first], totals, keys[first], repeats[first]
    floor = max((found.grid_step or 0) ** 2 / 4, SMALLEST_VARIANCE)
    whole = Evidence(points, weights, loads, axial, floor).rescaled(weights, loads)
    return WeighedRows(whole, _temper(whole, repeats), keys, found.independence())


def _temper(evidence: Evidence, repeats: Floats) -> Evidence:
    """`repeats` is the number of rows in each row's observation."""
    if evidence.loads.max() <= _MOST_REPEATS * evidence.loads.min():
        return evidence
    kept = np.minimum(_MOST_REPEATS * np.median(repeats) / repeats, 1)
    loads = evidence.loads * kept
    # An observation this heavy adds about a quarter of the variance of all the others.
    limit = np.quantile(loads, 0.9) * max(3, np.sqrt(len(loads)) / 2)
    kept = kept * np.minimum(limit / loads, 1)
    return (
        evidence.rescaled(evidence.counts * kept, evidence.loads * kept)
        if kept.min() < 1
        else evidence
    )
