"""What is left out together when a sample is scored against itself.

Leaving out single rows lets a repeated row predict its own copy, which drives the width to zero. So
all copies of a location leave together. The exception is a recording grid, where rows share a
location only through rounding: there one row leaves at a time.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from spherelearn.geometry.locations import Locations, find_locations, first_rows, location_keys
from spherelearn.geometry.samples import encode, total_by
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
        rows, weights = self.subset(count)
        return replace(self.take(rows), weights=weights)

    def subset(self, count: int) -> tuple[Integers, Floats]:
        """The rows and weights of `at_most`."""
        if len(self.points) <= count:
            return np.arange(len(self.points)), self.weights
        sizes = np.bincount(self.labels)
        # Half of the rows are shared equally among the classes, and half by weight.
        by_class = 1 / (np.count_nonzero(sizes) * sizes[self.labels])
        chances = np.minimum(count / 2 * (by_class + self.weights / self.weights.sum()), 1.0)
        rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
        return rows, self.weights[rows] / chances[rows]


def concatenate(first: Targets, second: Targets) -> Targets:
    """The rows of both, with their groups only if both have them."""
    groups = None
    if first.groups is not None and second.groups is not None:
        groups = np.append(first.groups, second.groups)
    points, labels = (
        np.vstack([first.points, second.points]),
        np.append(first.labels, second.labels),
    )
    return Targets(points, labels, np.append(first.weights, second.weights), groups)


@dataclass(frozen=True)
class HeldOutSample:
    """A sample with its copies merged, as sources of kernel sums and as targets.

    Attributes
    ----------
    sources, targets : Targets
        The targets are the first of the sources, though on a grid they weigh more.
    counts : array
        How many rows each source stands for, not counting copies of the whole table.
    independent_rows : float
        Rows on a recording grid; elsewhere, rows that differ in location or class.
    locations : Locations
        Of the original rows.
    by_location : bool
        False if the groups are the user's.
    largest_kappa : float
        What the sources can resolve, if they are a summary.
    """

    sources: Targets
    targets: Targets
    counts: Floats
    independent_rows: float
    locations: Locations
    by_location: bool
    largest_kappa: float = math.inf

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


def merge_copies(rows: Targets, places: Integers, counts: Floats) -> tuple[Targets, Floats]:
    """Add up the weights and `counts` of rows that agree in place, class and group."""
    keys = encode(places, len(places))[1] * (int(rows.labels.max()) + 1) + rows.labels
    if rows.groups is not None:
        keys = encode(keys, len(keys))[1] * (int(rows.groups.max()) + 1) + rows.groups
    distinct, index = encode(keys, len(keys))
    merged = rows.take(first_rows(index, len(distinct)))
    return replace(merged, weights=total_by(index, rows.weights)), total_by(index, counts)


def hold_out(rows: Targets, axial: bool, counts: Floats | None = None) -> HeldOutSample:
    """Decide what leaves with each row. `rows.groups` are the user's groups, if any."""
    locations = find_locations(rows.points, axial, counts)
    on_grid, groups = locations.grid_step is not None, rows.groups
    if groups is None:
        groups = locations.index
    elif locations.has_repeats and not on_grid:
        groups = _join_groups_that_share_locations(groups, locations)
    merged, counts = (
        replace(rows, groups=groups),
        np.ones(len(groups)) if counts is None else counts,
    )
    if locations.has_repeats:
        places = locations.index if locations.is_exact else location_keys(rows.points, axial)
        merged, counts = merge_copies(merged, places, counts)
        counts = np.maximum(counts / locations.copies, 1.0)
    if rows.groups is not None or not on_grid:
        return HeldOutSample(
            merged,
            merged,
            counts,
            counts.sum() if on_grid else len(counts),
            locations,
            rows.groups is None,
        )

    # One row of each cell is a group of its own; the cell's other rows never leave.
    cells, staying = np.arange(len(counts)), np.flatnonzero(counts > 1)
    both = merged.take(np.append(cells, staying))
    source_counts = np.append(np.ones(len(cells)), counts[staying] - 1)
    weights = both.weights * source_counts / np.append(counts, counts[staying])
    sources = replace(both, weights=weights, groups=np.arange(len(weights)))
    return HeldOutSample(
        sources, replace(merged, groups=cells), source_counts, counts.sum(), locations, True
    )
