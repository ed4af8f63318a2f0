"""Ways to divide a sample into training and test rows."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spherelearn.evaluation.sample import Sample
from spherelearn.geometry.nearest import nearest_rows
from spherelearn.runtime.arrays import Integers
from spherelearn.samples.locations import first_rows


@dataclass(frozen=True)
class Folds:
    """Pairs of training and test rows.

    Attributes
    ----------
    splits : list of (train, test)
    units : array of shape (n,)
        Rows with one number are never parted, and count as one observation in standard errors.
    description : str
    target : str
        What the test rows stand for, such as "at new locations".
    """

    splits: list[tuple[Integers, Integers]]
    units: Integers
    description: str
    target: str

    @property
    def n_scored(self) -> int:
        """The number of test rows in all."""
        return sum(test.size for _, test in self.splits)

    def first(self, n_scored: int) -> Self:
        """Only as many splits as it takes to test `n_scored` rows."""
        sizes = np.cumsum([test.size for _, test in self.splits])
        count = int(sizes.searchsorted(n_scored)) + 1
        if count >= len(self.splits):
            return self
        return replace(
            self, splits=self.splits[:count], description=f"{count} of {self.description}"
        )

    def capped(self, n_scored: int, rng: np.random.Generator) -> Self:
        """Every split, but about `n_scored` test rows at most."""
        share = n_scored / self.n_scored
        if share >= 1:
            return self
        splits = [
            (train, np.sort(rng.choice(test, math.ceil(share * test.size), replace=False)))
            for train, test in self.splits
        ]
        return replace(self, splits=splits)


def _renumber(values: Integers) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _rank_within(keys: Integers, rng: np.random.Generator) -> Integers:
    """Number the rows of each key 0, 1, ... in random order."""
    order = np.argsort(keys + rng.random(keys.size) / 2)
    ranks = np.empty_like(keys)
    ranks[order] = np.arange(keys.size) - keys[order].searchsorted(keys[order])
    return ranks


def _deal(
    sample: Sample, units: Integers, count: int, rng: np.random.Generator
) -> list[tuple[Integers, Integers]]:
    """Deal whole units round the folds, class by class and largest first.

    Even a class of two units is then in every training set.
    """
    sizes = np.bincount(units)
    labels = sample.labels[first_rows(units, sizes.size)]
    shuffled = rng.permutation(sizes.size)
    keys = labels * (sizes.max() + 1) - sizes
    folds = np.empty_like(sizes)
    folds[shuffled[np.argsort(keys[shuffled], kind="stable")]] = np.arange(sizes.size) % count
    of_row = folds[units]
    return [
        (np.flatnonzero(of_row != fold), np.flatnonzero(of_row == fold))
        for fold in range(min(count, sizes.size))
    ]


def has_revisits(sample: Sample) -> bool:
    """Whether rows repeat a location for some reason other than rounding."""
    return sample.locations.has_repeats and sample.locations.grid_step is None


def stratified_folds(sample: Sample, count: int, rng: np.random.Generator) -> Folds:
    """Random folds that keep together each group or, without groups, the copies of a location.

    On a recording grid new rows will fall on the old nodes, so rows are dealt one by one.
    """
    locations = sample.locations
    units, detail, target = np.arange(len(sample)), "", "on new rows"
    if sample.groups is not None:
        units, target = _renumber(sample.groups), "in new groups"
        detail = ", each group in one fold"
    elif has_revisits(sample) and locations.count > 1:
        units, target = locations.index, "at new locations"
        detail = ", with the copies of a location in one fold"
    elif locations.grid_step is not None:
        detail = ", row by row because the directions lie on a recording grid"
        if locations.copies > 1:
            alike = _renumber(locations.index * len(sample.classes) + sample.labels)
            units = _renumber(alike * len(sample) + _rank_within(alike, rng) // locations.copies)
    splits = _deal(sample, units, count, rng)
    return Folds(splits, units, f"{len(splits)} stratified folds{detail}", target)


def spatial_folds(sample: Sample, count: int, blocks: int, rng: np.random.Generator) -> Folds:
    """Folds of whole blocks: the regions nearest to each of `blocks` of the data's locations."""
    distinct = first_rows(sample.locations.index, sample.locations.count)
    centres = sample.points[rng.choice(distinct, min(blocks, distinct.size), replace=False)]
    nearest = nearest_rows(centres, sample.points, axial=sample.axial)[:, 0]
    if sample.groups is not None:
        nearest = nearest[first_rows(sample.groups, sample.groups.max() + 1)[sample.groups]]
    units = _renumber(nearest)
    splits = _deal(sample, units, count, rng)
    description = f"{len(splits)} folds of {units.max() + 1} spatial blocks"
    return Folds(splits, units, description, "in new regions")


def forward_folds(times: Integers, count: int) -> Folds:
    """Cut time into ``count + 1`` periods, and predict each but the first from all earlier ones."""
    units = _renumber(times)
    sizes = np.bincount(units)
    periods = (sizes.cumsum() - sizes) * (count + 1) // times.size
    periods[-1] = max(periods[-1], sizes.size > 1)
    of_row = _renumber(periods)[units]
    splits = [
        (np.flatnonzero(of_row < period), np.flatnonzero(of_row == period))
        for period in range(1, of_row.max() + 1)
    ]
    return Folds(splits, units, f"{len(splits)} folds forward in time", "at later times")


def known_location_folds(sample: Sample, count: int, rng: np.random.Generator) -> Folds:
    """One split that tests repeats, up to a fold's worth, of locations that stay in training."""
    spare = np.flatnonzero(_rank_within(sample.locations.index, rng) > 0)
    test = np.sort(rng.permutation(spare)[: math.ceil(len(sample) / count)])
    splits = [(np.delete(np.arange(len(sample)), test), test)]
    description = "rows whose location stays in the training data"
    return Folds(splits, np.arange(len(sample)), description, "at known locations")
