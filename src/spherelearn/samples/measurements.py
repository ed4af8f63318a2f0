"""Rows that each carry a number, and what is left out together when they score themselves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.holding_out import HeldOutSample, hold_out_as_found, join_groups
from spherelearn.samples.independence import Independent, Kind, Observations, find_observations
from spherelearn.samples.locations import pair_numbers
from spherelearn.samples.rows import Rows
from spherelearn.samples.several import with_links

_BANDS = 4


@dataclass(frozen=True)
class Measurements(Rows):
    """Rows with `values`. They have no classes, so every label is zero."""

    values: Floats

    @classmethod
    def of(cls, rows: Rows, values: Floats) -> Self:
        """The rows with these values in place of their classes."""
        return cls(rows.points, np.zeros(len(values), np.int64), rows.weights, rows.groups, values)

    def take(self, rows: Integers) -> Self:
        return replace(super().take(rows), values=self.values[rows])


@dataclass(frozen=True, kw_only=True)
class HeldOutValues(HeldOutSample):
    """Rows are merged only if they agree in location, value and group.

    Attributes
    ----------
    target_of_row : array of shape (n,)
        Which target stands for each of the original rows.
    found_kind : str
        What one observation was found to be, whether or not groups were given.
    """

    sources: Measurements
    targets: Measurements
    target_of_row: Integers
    found_kind: Kind


def bands_of(values: Floats) -> Integers:
    """Classes of like values, by which stations and tracks are recognised as they are by labels."""
    distinct, ranks = np.unique(values, return_inverse=True)
    return ranks * min(_BANDS, len(distinct)) // len(distinct)


def observations_of_ranks(rows: Rows, axial: bool, independent: Independent) -> Observations:
    """`find_observations` for rows whose labels are the ranks of their values."""
    bands = bands_of(rows.labels.astype(np.float64))
    found = find_observations(rows.points, bands, rows.weights, axial, independent)
    if found.kind == "grid":
        # A few copies hide among rows that merely share a band, but not among equal values.
        exact = find_observations(rows.points, rows.labels, rows.weights, axial, independent)
        found = replace(found, copies=max(found.copies, exact.copies))
    return replace(found, labels=rows.labels)


def hold_out_values(
    rows: Measurements,
    axial: bool,
    independent: Independent = "auto",
    joint: Observations | None = None,
) -> HeldOutValues:
    """Decide what leaves with each row. Weights are positive, and the groups are the user's.

    With several directions in a row, `joint` is what was found before they were stretched.
    """
    distinct, ranks = np.unique(rows.values, return_inverse=True)
    ranked = Rows(rows.points, ranks, rows.weights, rows.groups)
    found = with_links(observations_of_ranks(ranked, axial, independent), joint)
    held, cells = hold_out_as_found(ranked, found), found.cells
    if rows.groups is not None:
        cells = pair_numbers(cells, join_groups(rows.groups, found))
    elif found.sets is not None:  # They may divide a location.
        cells = pair_numbers(cells, found.index)
    parts = {"sources": held.sources, "targets": held.targets}
    valued = {name: Measurements.of(part, distinct[part.labels]) for name, part in parts.items()}
    fields: dict[str, Any] = vars(held) | valued
    return HeldOutValues(**fields, target_of_row=cells, found_kind=found.kind)
