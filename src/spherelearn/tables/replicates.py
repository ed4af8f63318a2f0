"""Rows that repeat one observation, such as a site, reduced to the one row that a test needs."""

from dataclasses import replace

import numpy as np

from spherelearn.geometry.coordinates import from_points, to_points
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.samples.checks import encode, total_by
from spherelearn.tables.cells import listed, quoted
from spherelearn.tables.reader import Table

_NO_MEAN = 1e-9


def _sides(points: Floats, axes: Floats) -> Floats:
    return np.where((points * axes).sum(axis=1) < 0, -1.0, 1.0)


def _classes(table: Table, points: Floats) -> Integers:
    """Without labels the classes are the polarities, which must not be averaged together."""
    if table.y is not None:
        return encode(table.y, len(points))[1]
    principal = np.linalg.eigh(points.T @ points)[1][:, -1]
    return (_sides(points, principal) > 0).astype(np.int64)


def _site_in_words(table: Table, rows: Booleans) -> str:
    assert table.groups is not None
    name = quoted(table.groups[rows][0])
    return name if table.y is None else f"{name} (labelled {listed(sorted(set(table.y[rows])))})"


def _remedy(table: Table) -> str:
    if table.y is None:
        return "Keep the rows of one polarity at each site."
    remedy = "Give each site's rows one label, or remove the rows whose label is wrong."
    if table.coordinates == "decinc" and not table.axial:
        remedy += " To compare polarities, `spherelearn test --reversal` needs no --label."
    return remedy


def average_replicates(table: Table) -> tuple[Table, list[str]]:
    """One mean direction for each of the table's `groups`, and sentences that say so.

    Groups that are the classes themselves are what is being compared, and keep their rows.
    """
    if table.groups is None:
        return table, []
    points = to_points(table.X, table.coordinates, table.period)
    sites, classes = encode(table.groups, len(points), "group")[1], _classes(table, points)
    first = np.unique(sites, return_index=True)[1]
    is_mixed = total_by(sites, classes != classes[first][sites]) > 0
    if table.y is not None and not is_mixed.any() and len(first) == classes.max() + 1:
        return replace(table, groups=None), []
    if table.axial:
        points = points * _sides(points, points[first][sites])[:, None]
    sums = np.column_stack([total_by(sites, column) for column in points.T])
    lengths = np.linalg.norm(sums, axis=1)
    kept = np.flatnonzero(~is_mixed & (lengths > _NO_MEAN))
    notes = [
        f"Rows of one site are not independent, so the tests take the mean direction of each: "
        f"{len(kept):,} sites, from {len(points):,} rows."
    ]
    if lost := len(first) - len(kept):
        kind = "of both polarities" if table.y is None else "in more than one class"
        problem = f"rows {kind}" if is_mixed.sum() == lost else f"rows {kind}, or no mean direction"
        loses_a_class = len(np.unique(classes[first[kept]])) < len(np.unique(classes))
        if loses_a_class or 2 * len(kept) < len(first):
            example = sites == np.setdiff1d(sites, kept)[0]
            raise ValueError(
                f"{lost:,} of the {len(first):,} sites have {problem}, such as "
                f"{_site_in_words(table, example)}. A test counts each site once, and leaving "
                f"these out would lose {'a whole class' if loses_a_class else 'most sites'}. "
                f"{_remedy(table)}"
            )
        notes.append(f"Left out of the tests: {lost:,} with {problem}.")
    means = from_points(sums[kept] / lengths[kept, None], table.coordinates, table.period)
    y = None if table.y is None else table.y[first[kept]]
    return replace(
        table, X=means, y=y, weights=None, groups=None, rows=table.rows[first[kept]]
    ), notes
