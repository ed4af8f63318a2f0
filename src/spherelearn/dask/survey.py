"""The rows of one partition, and a random sample of the rows of many."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spherelearn.geometry.coordinates import to_points
from spherelearn.models.base import MAX_CLASSES
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import check_weights, encode, unite_classes
from spherelearn.samples.rows import Rows


@dataclass(frozen=True)
class Portion:
    """Some rows in the user's own coordinates and order. Labels are positions in `classes`."""

    X: Floats
    classes: NDArray[Any]
    labels: Integers
    weights: Floats

    @classmethod
    def read(cls, X: ArrayLike, y: ArrayLike | None, weights: ArrayLike | None) -> "Portion | None":
        """None if no row carries any weight."""
        table = np.asarray(X, dtype=np.float64)
        if not len(table) or (weights is not None and not np.any(weights)):
            return None
        classes, labels = encode(np.zeros(len(table), np.int64) if y is None else y, len(table))
        return cls(table, _few_enough(classes), labels, check_weights(weights, len(table)))

    @property
    def y(self) -> NDArray[Any]:
        """The class of each row."""
        return self.classes[self.labels]

    def as_rows(self, coordinates: str, period: float) -> Rows:
        """As unit rows."""
        return Rows(to_points(self.X, coordinates, period), self.labels, self.weights, None)

    def take(self, rows: Integers) -> "Portion":
        """Some of the rows; the classes keep their numbers."""
        return Portion(self.X[rows], self.classes, self.labels[rows], self.weights[rows])

    def merge(self, other: "Portion") -> "Portion":
        """These rows, and then the other's."""
        classes = _few_enough(unite_classes(self.classes, other.classes))
        labels = [np.searchsorted(classes, part.classes)[part.labels] for part in (self, other)]
        X, weights = np.concatenate([self.X, other.X]), np.append(self.weights, other.weights)
        return Portion(X, classes, np.concatenate(labels), weights)


def _few_enough(classes: NDArray[Any]) -> NDArray[Any]:
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return classes


@dataclass(frozen=True)
class Survey:
    """A random sample: the `most` rows, out of `count`, that drew the smallest `lots`.

    The rows stay in order, so that tracks can still be found, and every class keeps one at least.
    """

    sample: Portion
    lots: Floats
    count: int
    most: int

    @classmethod
    def of(cls, portion: Portion, most: int, rng: np.random.Generator) -> "Survey":
        """The sample of one portion."""
        return cls(portion, rng.random(len(portion.X)), len(portion.X), most)._within_most()

    @property
    def is_complete(self) -> bool:
        """Whether the sample is all the rows."""
        return len(self.lots) == self.count

    def merge(self, other: "Survey") -> "Survey":
        """The sample of both."""
        sample, lots = self.sample.merge(other.sample), np.append(self.lots, other.lots)
        return Survey(sample, lots, self.count + other.count, self.most)._within_most()

    def _within_most(self) -> "Survey":
        labels, n_classes = self.sample.labels, len(self.sample.classes)
        size = max(self.most, n_classes)
        if len(labels) <= size:
            return self
        least = np.ones(n_classes)
        np.minimum.at(least, labels, self.lots)
        ranks = np.where(self.lots == least[labels], 0.0, self.lots)
        kept = np.flatnonzero(ranks < np.partition(ranks, size)[size])
        return replace(self, sample=self.sample.take(kept), lots=self.lots[kept])
