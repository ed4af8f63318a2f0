"""Rows that repeat one observation, such as a site, reduced to the one row that a test needs."""

from dataclasses import replace

import numpy as np

from spherelearn.geometry.coordinates import from_points, to_points
from spherelearn.inference.polarity import Polarity, flipping_note, rows_to_flip
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.samples.checks import encode, total_by
from spherelearn.samples.sites import site_means
from spherelearn.tables.cells import listed, quoted
from spherelearn.tables.reader import Table


def take_rows(table: Table, chosen: Booleans) -> Table:
    """The table with only these rows."""
    columns = {name: getattr(table, name) for name in ("X", "y", "weights", "groups", "rows")}
    return replace(table, **{name: it[chosen] for name, it in columns.items() if it is not None})


def _classes(table: Table, points: Floats) -> Integers:
    """Without labels the classes are the polarities, which must not be averaged together."""
    if table.y is not None:
        return encode(table.y, len(points))[1]
    principal = np.linalg.eigh(points.T @ points)[1][:, -1]
    return np.asarray(points @ principal >= 0, dtype=np.int64)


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


def with_one_polarity(table: Table, polarity: Polarity = "auto") -> tuple[Table, list[str]]:
    """The table with one polarity in each class, and a sentence if any row was flipped."""
    notes = []
    if table.y is not None and table.coordinates == "decinc":
        points, (names, labels) = to_points(table.X, "decinc"), encode(table.y, len(table.X))
        flipped = rows_to_flip(points, labels, names.tolist(), "decinc", table.axial, polarity)
        if flipped.any():
            notes.append(flipping_note(int(flipped.sum())))
            opposites = from_points(-points, "decinc")
            table = replace(table, X=np.where(flipped[:, None], opposites, table.X))
    return table, notes


def prepare_for_tests(table: Table, polarity: Polarity = "auto") -> tuple[Table, list[str]]:
    """The table with one polarity in each class and one row for each site, and sentences on it."""
    table, notes = with_one_polarity(table, polarity)
    table, averaged = (table, []) if table.weights is not None else _average_replicates(table)
    return table, notes + averaged


def _average_replicates(table: Table) -> tuple[Table, list[str]]:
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
    means = site_means(points, sites, table.axial)
    kept = np.flatnonzero(~is_mixed & ~np.isnan(means[:, 0]))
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
    means = from_points(means[kept], table.coordinates, table.period)
    y = None if table.y is None else table.y[first[kept]]
    return replace(
        table, X=means, y=y, weights=None, groups=None, rows=table.rows[first[kept]]
    ), notes
