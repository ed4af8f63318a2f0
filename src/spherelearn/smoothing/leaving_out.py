"""What is left out together when a sample is scored against itself.

Leaving out single rows lets a repeated row predict its own copy, which drives the width to zero. So
all copies of a location leave together. The exception is a recording grid, where rows share a
location only through rounding: there one row leaves at a time.
"""

from dataclasses import dataclass

import numpy as np

from spherelearn.geometry.locations import Locations, find_locations, first_rows
from spherelearn.geometry.samples import encode
from spherelearn.runtime.arrays import Floats, Integers


@dataclass(frozen=True)
class Targets:
    """Weighted rows to be scored. Each leaves out its group, if there are groups."""

    points: Floats
    labels: Integers
    weights: Floats
    groups: Integers | None

    def take(self, rows: Integers) -> "Targets":
        """Some of the rows."""
        groups = None if self.groups is None else self.groups[rows]
        return Targets(self.points[rows], self.labels[rows], self.weights[rows], groups)

    def ungrouped(self) -> "Targets":
        """The same rows, leaving nothing out."""
        return Targets(self.points, self.labels, self.weights, None)

    def at_most(self, count: int) -> "Targets":
        """A fixed random subset that keeps rare classes, reweighted to stand for all the rows."""
        if len(self.points) <= count:
            return self
        sizes = np.bincount(self.labels)
        # Half of the rows are shared equally among the classes, and half by weight.
        by_class = 1 / (np.count_nonzero(sizes) * sizes[self.labels])
        chances = np.minimum(count / 2 * (by_class + self.weights / self.weights.sum()), 1.0)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
        kept = self.take(rows)
        return Targets(kept.points, kept.labels, kept.weights / chances[rows], kept.groups)


@dataclass(frozen=True)
class HeldOutSample:
    """A sample with its copies merged, as sources of kernel sums and as targets.

    Attributes
    ----------
    sources, targets : Targets
        The targets are the first of the sources, though on a grid they weigh more.
    counts : array
        How many rows each source stands for, not counting copies of the whole table.
    locations : Locations
        Of the original rows.
    """

    sources: Targets
    targets: Targets
    counts: Floats
    locations: Locations

    @property
    def can_leave_out(self) -> bool:
        """Whether anything remains once a group has left."""
        groups = self.sources.groups
        return groups is not None and bool(groups.min() < groups.max())


def _join_groups_that_share_locations(groups: Integers, locations: Locations) -> Integers:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(groups.max()) + 1
    first_group = groups[first_rows(locations.index, locations.count)][locations.index]
    links = coo_array((np.ones(len(groups)), (groups, first_group)), shape=(count, count))
    joined = connected_components(links, directed=False)[1].astype(np.int64)[groups]
    # Where most rows are chained together, as by stations seen every year, nothing would remain.
    return joined if np.bincount(joined).max() <= len(groups) / 2 else groups


def _merge_rows(rows: Targets, locations: Locations) -> tuple[Targets, Integers]:
    """Add up the rows that agree in location, class and group. Also returns how many each held."""
    keys = locations.index * (int(rows.labels.max()) + 1) + rows.labels
    if rows.groups is not None:
        keys = encode(keys, len(keys))[1] * (int(rows.groups.max()) + 1) + rows.groups
    distinct, index = encode(keys, len(keys))
    first = rows.take(first_rows(index, len(distinct)))
    merged = Targets(first.points, first.labels, np.bincount(index, rows.weights), first.groups)
    return merged, np.bincount(index)


def hold_out(rows: Targets, axial: bool) -> HeldOutSample:
    """Decide what leaves with each row. `rows.groups` are the user's groups, if any."""
    locations = find_locations(rows.points, axial)
    on_grid, groups = locations.grid_step is not None, rows.groups
    if groups is None:
        groups = locations.index
    elif locations.has_repeats and not on_grid:
        groups = _join_groups_that_share_locations(groups, locations)
    merged = Targets(rows.points, rows.labels, rows.weights, groups)
    if not locations.has_repeats:
        return HeldOutSample(merged, merged, np.ones(len(groups)), locations)
    merged, sizes = _merge_rows(merged, locations)
    counts = np.maximum(sizes / locations.copies, 1.0)
    if rows.groups is not None or not on_grid:
        return HeldOutSample(merged, merged, counts, locations)

    # One row of each cell is a group of its own; the cell's other rows never leave.
    count, leaving = len(counts), 1 / counts
    staying = np.flatnonzero(leaving < 1)
    both = merged.take(np.append(np.arange(count), staying))
    weights = both.weights * np.append(leaving, 1 - leaving[staying])
    sources = Targets(both.points, both.labels, weights, np.arange(len(weights)))
    targets = Targets(merged.points, merged.labels, merged.weights, np.arange(count))
    return HeldOutSample(
        sources, targets, np.append(np.ones(count), counts[staying] - 1), locations
    )
