"""A sample too large to keep, as a summary that merges with others.

For a kappa known in advance, proxy points replace the rows of crowded cells, and sums at that kappa
stay exact. No such points can serve every kappa, so otherwise the rows are thinned.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import total_by, unite_classes
from spherelearn.samples.locations import canonical_ends
from spherelearn.samples.rows import Rows, concatenate


def rows_within(memory: float, dimension: int) -> float:
    """How many rows, each with its label and weight, take this many bytes."""
    return memory / (8 * (dimension + 2))


def class_totals(labels: Integers, weights: Floats, n_classes: int) -> Floats:
    """Each class's number of rows, their weight, and how many equal rows they are worth."""
    totals = total_by(labels, weights, n_classes)
    squares = total_by(labels, (weights / totals[labels]) ** 2, n_classes)
    sizes = 1 / np.where(squares > 0, squares, np.inf)
    return np.array([np.bincount(labels, minlength=n_classes), totals, sizes])


def _added(first: Floats, second: Floats) -> Floats:
    """The `class_totals` of two batches together, found without squaring a weight."""
    rows, weights, _ = first + second
    squares = sum(
        (part[1] / np.where(weights > 0, weights, 1.0)) ** 2 / np.maximum(part[2], 1.0)
        for part in (first, second)
    )
    return np.array([rows, weights, 1 / np.where(squares > 0, squares, np.inf)])


@dataclass(frozen=True)
class Recipe:
    """How to summarise.

    Attributes
    ----------
    memory : float
        The budget, in bytes.
    may_thin : bool
        Whether rows beyond the budget are thinned, rather than refused.
    cells : tuple of int, or None
        The level and order of the `FixedCells` whose proxy points replace crowded rows.
    """

    axial: bool
    memory: float
    may_thin: bool
    cells: tuple[int, int] | None = None


@dataclass(frozen=True)
class Summary:
    """Labels are positions in `classes`.

    Attributes
    ----------
    totals : array of shape (3, classes)
        The `class_totals` of all the rows.
    rows : Rows
        Rows and proxy points.
    counts : array or None
        If the recipe may thin: how many equal rows each of `rows` is.
    heaviest : float
        The most weight on the proxy points of one cell; zero if there are none.
    """

    recipe: Recipe
    classes: NDArray[Any]
    totals: Floats
    rows: Rows
    counts: Floats | None = None
    heaviest: float = 0.0

    @classmethod
    def of(cls, rows: Rows, classes: NDArray[Any], recipe: Recipe) -> "Summary":
        """The summary of one batch."""
        if recipe.axial:
            rows = replace(rows, points=canonical_ends(rows.points))
        totals = class_totals(rows.labels, rows.weights, len(classes))
        counts = np.ones(len(rows.points)) if recipe.may_thin else None
        return cls(recipe, classes, totals, rows, counts)._within_budget()

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both samples."""
        classes = unite_classes(self.classes, other.classes)
        first, second = self._among(classes), other._among(classes)
        counts = None
        if first.counts is not None and second.counts is not None:
            counts = np.append(first.counts, second.counts)
        return Summary(
            self.recipe,
            classes,
            _added(first.totals, second.totals),
            concatenate(first.rows, second.rows),
            counts,
            max(first.heaviest, second.heaviest),
        )._within_budget()

    def _among(self, classes: NDArray[Any]) -> "Summary":
        places = np.searchsorted(classes, self.classes)
        totals = np.zeros((3, len(classes)))
        totals[:, places] = self.totals
        rows = replace(self.rows, labels=places[self.rows.labels])
        return replace(self, classes=classes, totals=totals, rows=rows)

    def _within_budget(self) -> "Summary":
        # Only now, because both load the compiler.
        from spherelearn.smoothing.thinning import thin
        from spherelearn.summation.fixed_cells import FixedCells

        recipe, rows, heaviest = self.recipe, self.rows, 0.0
        most = rows_within(recipe.memory, rows.points.shape[1])
        if self.counts is not None and len(rows.points) > most:
            rows, counts = thin(rows, self.counts, int(most))
            return replace(self, rows=rows, counts=counts)
        if recipe.cells is not None:
            cells = FixedCells(*recipe.cells)
            points, labels, weights, heaviest = cells.compress(
                rows.points, rows.labels, rows.weights
            )
            rows = Rows(points, labels, weights, None)
        if len(rows.points) > most:
            raise ValueError(
                f"The summary needs more than its budget of {math.ceil(recipe.memory / 1e6):,} MB. "
                "Allow more memory, use a wider kernel, or let kappa be chosen. Only the von "
                "Mises-Fisher kernel on the circle or sphere can be summarised at a fixed kappa."
            )
        return replace(self, rows=rows, heaviest=heaviest)
