"""What is left out together when a sample is scored against itself.

Leaving out single rows lets a repeated row predict its own copy, which drives the width to zero. So
all copies of a location leave together. The exception is a recording grid, where rows share a
location only through rounding: there one row leaves at a time.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.independence import Independence, Independent
from spherelearn.samples.locations import Locations, find_locations, first_rows, location_keys
from spherelearn.samples.rows import Rows, merge_copies


@dataclass(frozen=True)
class HeldOutSample:
    """A sample with its copies merged, as sources of kernel sums and as targets.

    Attributes
    ----------
    sources, targets : Rows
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

    sources: Rows
    targets: Rows
    counts: Floats
    independent_rows: float
    locations: Locations
    by_location: bool
    largest_kappa: float = math.inf

    @property
    def independence(self) -> Independence:
        """What was taken as one observation."""
        return Independence("locations", self.locations.count, self.locations.rows)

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


def hold_out(
    rows: Rows, axial: bool, counts: Floats | None = None, independent: Independent = "auto"
) -> HeldOutSample:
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
