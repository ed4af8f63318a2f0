"""A sample too large to keep, as a summary that merges with others.

Crowded cells are replaced by proxy points. When kappa is still to be chosen, the cells are as fine
as the memory budget allows, and a bounded set of locations is kept aside to be held out: those with
the smallest hashes, which are the same however the rows were split into batches.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import unite_classes
from spherelearn.samples.holding_out import HeldOutSample, hold_out
from spherelearn.samples.locations import canonical_ends, location_keys
from spherelearn.samples.rows import Rows, concatenate, merge_copies
from spherelearn.summation.fixed_cells import FixedCells
from spherelearn.summation.signed import Noise

DEFAULT_MEMORY = 128e6
_HELD_OUT_LOCATIONS = 32_768


@dataclass(frozen=True)
class Recipe:
    """How to summarise. Without `cells`, every row is kept; `memory` is in bytes."""

    cells: FixedCells | None
    kappa_is_known: bool
    axial: bool
    memory: float


@dataclass(frozen=True)
class Summary:
    """Labels are positions in `classes`.

    Attributes
    ----------
    totals : array of shape (3, classes)
        The number of rows, their weight and their squared weight.
    rest : Rows
        Rows and proxy points.
    held, held_counts
        The rows kept aside, with copies merged, and how many each stands for.
    heaviest : float
        The most weight on the proxy points of one cell; zero if there are none.
    """

    recipe: Recipe
    classes: NDArray[Any]
    totals: Floats
    rest: Rows
    held: Rows
    held_counts: Floats
    heaviest: float = 0.0

    @classmethod
    def of(cls, rows: Rows, classes: NDArray[Any], recipe: Recipe) -> "Summary":
        """The summary of one batch, which may be empty."""
        if recipe.axial:
            rows = replace(rows, points=canonical_ends(rows.points))
        powers = [np.bincount(rows.labels, rows.weights**k, len(classes)) for k in range(3)]
        nothing = rows.take(np.arange(0))
        rest, held = (rows, nothing) if recipe.kappa_is_known else (nothing, rows)
        return cls(
            recipe, classes, np.array(powers), rest, held, np.ones(len(held.points))
        )._tidied()

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both samples."""
        if not (self.classes.size and other.classes.size):
            return self if self.classes.size else other
        classes = unite_classes(self.classes, other.classes)
        first, second = self._among(classes), other._among(classes)
        recipes = first.recipe, second.recipe
        return Summary(
            min(recipes, key=lambda recipe: recipe.cells.level if recipe.cells else 0),
            classes,
            first.totals + second.totals,
            concatenate(first.rest, second.rest),
            concatenate(first.held, second.held),
            np.append(first.held_counts, second.held_counts),
            max(first.heaviest, second.heaviest),
        )._tidied()

    @property
    def noise(self) -> Noise | None:
        """None while every row is kept as it is."""
        cells = self.recipe.cells
        return Noise(cells.level, cells.order, self.heaviest) if cells and self.heaviest else None

    def held_out_sample(self) -> HeldOutSample:
        """The rows kept aside as targets, and everything as sources."""
        cells = self.recipe.cells
        if cells is None or not self.heaviest:
            counts = np.append(self.held_counts, np.ones(len(self.rest.points)))
            return hold_out(concatenate(self.held, self.rest), self.recipe.axial, counts)
        sample = hold_out(self.held, self.recipe.axial, self.held_counts)
        count, weight = self.totals[:2].sum(axis=1)
        first_group = len(sample.sources.points)
        rest = replace(self.rest, groups=first_group + np.arange(len(self.rest.points)))
        return replace(
            sample,
            sources=concatenate(sample.sources, rest),
            counts=np.append(sample.counts, np.maximum(np.abs(rest.weights) * count / weight, 1.0)),
            independent_rows=sample.independent_rows * count / self.held_counts.sum(),
            largest_kappa=cells.largest_kappa,
        )

    def _among(self, classes: NDArray[Any]) -> "Summary":
        places = np.searchsorted(classes, self.classes)
        totals = np.zeros((3, len(classes)))
        totals[:, places] = self.totals
        rest, held = (replace(rows, labels=places[rows.labels]) for rows in (self.rest, self.held))
        return replace(self, classes=classes, totals=totals, rest=rest, held=held)

    def _tidied(self) -> "Summary":
        return self._with_few_held()._within_budget()

    def _with_few_held(self) -> "Summary":
        if not len(self.held.points):
            return self
        keys = _scrambled(location_keys(self.held.points))
        smallest = np.sort(keys)
        smallest = smallest[np.append(True, smallest[1:] != smallest[:-1])][:_HELD_OUT_LOCATIONS]
        stays = keys <= smallest[-1]
        held, counts = merge_copies(
            self.held.take(np.flatnonzero(stays)), keys[stays], self.held_counts[stays]
        )
        rest = concatenate(self.rest, self.held.take(np.flatnonzero(~stays)))
        return replace(self, rest=rest, held=held, held_counts=counts)

    def _within_budget(self) -> "Summary":
        recipe, rest, cells = self.recipe, self.rest, self.recipe.cells
        most = recipe.memory / (8 * (rest.points.shape[1] + 2))
        if not len(rest.points) or (
            len(rest.points) <= most and not (recipe.kappa_is_known or self.heaviest)
        ):
            return self
        if cells is not None and not recipe.kappa_is_known:
            cells = cells.coarsened(rest.points, rest.labels, most)
        heaviest = 0.0
        if cells is not None:
            points, labels, weights, heaviest = cells.compress(
                rest.points, rest.labels, rest.weights
            )
            rest = Rows(points, labels, weights, None)
        if len(rest.points) > most:
            raise ValueError(
                f"The summary needs more than its budget of {math.ceil(recipe.memory / 1e6):,} MB. "
                "Allow more memory, or use a wider kernel or a parametric model. Only the "
                "von Mises-Fisher kernel on the circle or sphere can be summarised."
            )
        return replace(self, recipe=replace(recipe, cells=cells), rest=rest, heaviest=heaviest)


def _scrambled(keys: Integers) -> Integers:
    """Keys are linear in the coordinates, so on a lattice the smallest would form a pattern."""
    return np.asarray((keys ^ keys >> 31) * 0x2545F4914F6CDD1D)
