"""The rows on which models are evaluated."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spherelearn.models.base import DirectionalClassifier
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import encode
from spherelearn.samples.locations import Locations, find_locations

# Thinning keeps or drops the copies of a location together, up to this many.
_FEW_COPIES = 10


@dataclass(frozen=True)
class Sample:
    """Unit rows with positive weights, and class, group and time numbers.

    `priors` is None where the classes' shares stand for them.
    """

    points: Floats
    labels: Integers
    weights: Floats
    groups: Integers | None
    times: Integers | None
    classes: NDArray[Any]
    priors: Floats | None
    axial: bool

    @classmethod
    def read(
        cls,
        reader: DirectionalClassifier,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Check and convert the input exactly as the unfitted `reader` would."""
        points, labels, weights = reader._training_data(X, y, sample_weight)
        sample = cls(
            points,
            labels,
            weights,
            None if groups is None else encode(groups, len(points), "group")[1],
            None if times is None else _time_order(times, len(points)),
            reader.classes_,
            None if reader.priors is None else reader.priors_,
            reader.is_axial,
        )
        return sample if weights.all() else sample.take(np.flatnonzero(weights))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def locations(self) -> Locations:
        """Which rows are copies of one location."""
        return find_locations(self.points, self.axial)

    @cached_property
    def class_weights(self) -> Floats:
        """The total weight of each class, absent ones included."""
        return np.bincount(self.labels, self.weights, len(self.classes)).astype(np.float64)

    @cached_property
    def tilt(self) -> Floats:
        """The factor on each class's weights that brings its share to its prior."""
        if self.priors is None:
            return np.ones(len(self.classes))
        shares = self.class_weights / self.class_weights.sum()
        return np.asarray(self.priors / np.where(shares > 0, shares, np.inf))

    def take(self, rows: Integers) -> Self:
        """These rows alone; the classes keep their numbers."""
        return replace(
            self,
            points=self.points[rows],
            labels=self.labels[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )

    def thinned(self, count: int, rng: np.random.Generator) -> Self:
        """At most `count` rows at random, with repeats as common as before."""
        if len(self) <= count:
            return self
        index = self.locations.index
        few = np.bincount(index)[index] <= _FEW_COPIES
        lots = np.where(few, rng.random(self.locations.count)[index], rng.random(len(self)))
        return self.take(np.sort(np.argpartition(lots, count)[:count]))


def _time_order(times: ArrayLike, n_rows: int) -> Integers:
    """The rank of each row's time. Text is read first, as "10" would sort before "9"."""
    import pandas as pd

    distinct, codes = encode(times, n_rows, "time")
    if not isinstance(distinct[0], str):
        return codes
    values = pd.to_numeric(distinct, errors="coerce")
    if pd.isna(values).any():
        values = pd.to_datetime(distinct, format="ISO8601", utc=True, errors="coerce")
    if pd.isna(values).any():
        raise ValueError(
            f"The time {str(distinct[pd.isna(values)][0])!r} is not a number or a date written "
            "year first, such as 2020-03-31."
        )
    return np.asarray(pd.factorize(values, sort=True)[0][codes])
