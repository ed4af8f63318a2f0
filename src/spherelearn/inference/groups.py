"""Rows in groups, as the summaries and tests of means take them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.mean_directions import MeanDirections
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.runtime.arrays import Booleans, Floats, Integers

_MOST_MATRIX_ENTRIES = 30_000_000


@dataclass(frozen=True)
class Groups:
    """Unit rows with group numbers.

    Axes on the circle become vectors when their angles are doubled. So `axial` is true only for
    axes on the sphere and above, and `folds` (1 or 2) is what the angles were multiplied by.
    """

    points: Floats
    labels: Integers
    names: list[Any]
    axial: bool = False
    folds: int = 1
    weights: Floats | None = None
    matrices: bool = True

    @classmethod
    def of(
        cls, points: Floats, labels: Integers, names: list[Any], axial: bool, **fields: Any
    ) -> Self:
        """Groups of unit rows, with the angles of axes on the circle doubled."""
        doubled = axial and points.shape[1] == 2
        if doubled:
            points = (points.view(np.complex128) ** 2).view(np.float64)
        return cls(points, labels, names, axial and not doubled, 2 if doubled else 1, **fields)

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.labels, minlength=len(self.names))

    @cached_property
    def statistics(self) -> ClassStatistics:
        matrices = self.matrices or self.axial
        if matrices:
            self._check_room_for_matrices()
        return ClassStatistics.of(
            self.points,
            self.labels,
            len(self.names),
            self.weights,
            matrices=matrices,
            axial=self.axial,
        )

    @cached_property
    def has_spread(self) -> Booleans:
        return self.statistics.spreads >= NEGLIGIBLE_SPREAD

    @cached_property
    def directions(self) -> MeanDirections:
        if self.axial:
            return MeanDirections.of_axes(self.statistics, self.points, self.labels, self.weights)
        return MeanDirections.of_vectors(self.statistics)

    def _check_room_for_matrices(self) -> None:
        if len(self.names) * self.dimension**2 > _MOST_MATRIX_ENTRIES:
            raise ValueError(
                f"{len(self.names):,} covariance matrices in {self.dimension:,} dimensions are too "
                'large. Take fewer groups at a time or, for vectors, use method="permutation".'
            )

    def only(self, chosen: Integers) -> Self:
        """The rows of some groups, given in increasing order. Weights are dropped."""
        rows = np.isin(self.labels, chosen)
        return replace(
            self,
            points=self.points[rows],
            labels=np.searchsorted(chosen, self.labels[rows]),
            names=[self.names[group] for group in chosen],
            weights=None,
        )

    def unfolded(self, mean: Floats) -> Floats:
        """A mean of `points` as a direction in the user's own space."""
        if self.folds == 1:
            return mean
        angle = np.arctan2(mean[1], mean[0]) % (2 * np.pi) / 2
        return np.array([np.cos(angle), np.sin(angle)])
