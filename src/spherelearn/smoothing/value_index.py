"""Measurements, standardised and indexed for kernel sums and for finding neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.measurements import Measurements
from spherelearn.samples.rows import Rows
from spherelearn.smoothing.kernels import get_kernel
from spherelearn.smoothing.neighbourhoods import LocatedValues, pooled
from spherelearn.smoothing.smoother import Smoother, weight_remaining


@dataclass(eq=False)
class ValueIndex:
    """Standard values have a weighted mean of zero and a variance of one.

    Rows within a cube whose side is `pooling` count as one neighbour. Zero pools none.
    """

    measured: Measurements
    axial: bool
    tol: float
    n_jobs: int | None
    pooling: float = 0.0

    def __post_init__(self) -> None:
        values, shares = self.measured.values, self.measured.weights / self.measured.weights.sum()
        self.limits = np.array([values.min(), values.max()])
        low, span = self.limits[0], float(np.ptp(self.limits))
        # Fractions of the range can be squared, however large or small the values are.
        self._fractions = (values - low) / (span or 1.0)
        mean = float(shares @ self._fractions)
        self.centre = float(low + span * mean)
        self.unit = span * float(shares @ (self._fractions - mean) ** 2) ** 0.5
        self.rows = replace(self.measured, weights=shares, values=self.standardise(values))
        self.ends = self.standardise(self.limits)

    def standardise(self, values: Floats) -> Floats:
        """From the user's units."""
        return (values - self.centre) / (self.unit or 1.0)

    def restore(self, standard: Floats) -> Floats:
        """To the user's units."""
        return np.asarray(self.centre + self.unit * standard)

    @cached_property
    def smoother(self) -> Smoother:
        """Two classes, for the two `ends`, share each row's weight so as to average its value."""
        rows, fractions = self.rows, self._fractions
        weights = (rows.weights * [1 - fractions, fractions]).ravel()
        kept = np.flatnonzero(weights)
        labels, each = np.divmod(kept, len(fractions))
        groups = None if rows.groups is None else rows.groups[each]
        both = Rows(rows.points[each], labels, weights[kept], groups)
        return Smoother(both, 2, get_kernel("vmf"), self.axial, self.tol, self.n_jobs)

    @cached_property
    def located(self) -> LocatedValues:
        """The standard values, merged by location."""
        return LocatedValues(self.rows, self.axial)

    @cached_property
    def neighbours(self) -> LocatedValues:
        """The standard values, merged as kriging and the intervals see them."""
        if not self.pooling:
            return self.located
        return LocatedValues(pooled(self.rows, self.axial, self.pooling), self.axial)

    def means_without(self, groups: Integers) -> Floats:
        """The mean standard value outside each of `groups`."""
        weighted = replace(self.rows, weights=self.rows.weights * self.rows.values)
        remaining = np.maximum(weight_remaining(self.rows, groups), 1e-300)
        return weight_remaining(weighted, groups) / remaining
