"""Rows that repeat one observation, such as a site, reduced to the one row that a test needs."""

from dataclasses import replace

import numpy as np

from spherelearn.geometry.coordinates import from_points, to_points
from spherelearn.geometry.samples import encode, total_by
from spherelearn.io.reader import Table
from spherelearn.runtime.arrays import Floats, Integers

_NO_MEAN = 1e-9


def _sides(points: Floats, axes: Floats) -> Floats:
    return np.where((points * axes).sum(axis=1) < 0, -1.0, 1.0)


def _classes(table: Table, points: Floats) -> Integers:
    """Without labels the classes are the polarities, which must not be averaged together."""
    if table.y is not None:
        return encode(table.y, len(points))[1]
    principal = np.linalg.eigh(points.T @ points)[1][:, -1]
    return (_sides(points, principal) > 0).astype(np.int64)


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
    if len(kept) < len(first):
        problem = "rows in more than one class, or no mean direction"
        loses_a_class = len(np.unique(classes[first[kept]])) < len(np.unique(classes))
        if loses_a_class or 2 * len(kept) < len(first):
            raise ValueError(
                f"{len(first) - len(kept):,} of the {len(first):,} sites have {problem}. The tests "
                "need independent groups, so give each site's rows one label."
            )
        notes.append(f"Left out of the tests: {len(first) - len(kept):,} with {problem}.")
    means = from_points(sums[kept] / lengths[kept, None], table.coordinates, table.period)
    y = None if table.y is None else table.y[first[kept]]
    return replace(
        table, X=means, y=y, weights=None, groups=None, rows=table.rows[first[kept]]
    ), notes
