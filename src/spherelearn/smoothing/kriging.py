"""Kriging among a target's nearest locations, with its multiscale height as the prior mean.

The covariance at a chord d is a sum of ``v_l / (1 + d^2 / range_l^2)`` over a ladder of ranges,
which is positive definite in every dimension. A location's mean also has two nuggets: its own, and
noise that falls with its weight. Near the edge of the neighbourhood a third grows without limit, so
that the prediction is continuous where neighbours come and go.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.neighbourhoods import Neighbourhoods
from spherelearn.smoothing.steering import steered

# Neighbours fade over this share of the squared radius.
_RIM = 0.3
# Of the total variance. It keeps rounding from spoiling a matrix whose nuggets are tiny.
_JITTER = 1e-10


@dataclass(frozen=True)
class Covariance:
    """The fitted covariance. Only the ratios of its variances matter.

    Attributes
    ----------
    squared_ranges, variances : arrays of shape (terms,)
    nugget, noise : float
        The variance of a location's mean is ``nugget + noise / weight``.
    adaptation, squared_radius : float
        Squared chords are divided by ``(r^2 / squared_radius) ** adaptation`` in a neighbourhood of
        radius r, so that the ranges can shorten where the rows crowd.
    is_steered : bool
        Whether chords are measured between `steered` offsets.
    """

    squared_ranges: Floats
    variances: Floats
    nugget: float
    noise: float
    adaptation: float
    squared_radius: float
    is_steered: bool


class Systems:
    """What does not depend on the covariance in the equations of some neighbourhoods."""

    def __init__(self, near: Neighbourhoods, is_steered: bool) -> None:
        from spherelearn.smoothing.small_systems import add_squared_chords

        count, targets = near.depths.shape
        self.rows, self.tally, self.squared_radii = near.rows, near.tally, near.squared_radii
        self.depths = near.depths
        self.squared = np.zeros(((count + 1) * (count + 2) // 2, targets))
        add_squared_chords(steered(near) if is_steered else near.offsets, self.squared)
        inside = np.clip(near.depths / _RIM, 1e-30, 1.0)
        self.fading = (1 - inside) ** 2 * (1 / inside - 1)


class Kriged:
    """The solution for some neighbourhoods, from their targets' `heights`."""

    def __init__(self, systems: Systems, covariance: Covariance, heights: Floats) -> None:
        from spherelearn.smoothing.small_systems import TILE, solve

        self._systems, self._covariance = systems, covariance
        self._log_radii = np.log(systems.squared_radii / covariance.squared_radius)
        self._stretch = np.exp(-covariance.adaptation * self._log_radii)
        self._terms = np.column_stack([covariance.squared_ranges, covariance.variances])
        edge = systems.squared_radii * self._stretch
        self._lost = edge / (edge + covariance.squared_ranges[:, None])
        self._noises = covariance.noise / systems.tally.weights
        given = np.empty((2, *self._noises.shape))
        given[0] = (covariance.nugget + self._noises) * (1 + systems.fading)
        given[0] += systems.fading * (covariance.variances @ self._lost)
        given[0] += _JITTER * covariance.variances.sum()
        self._residuals = np.subtract(systems.tally.means, heights, out=given[1])
        self._solutions = np.empty_like(given)
        matrix = np.empty((len(systems.squared) + len(self._noises), TILE))
        solve(systems.squared, self._stretch, self._terms, given, matrix, self._solutions)
        self.values = heights + np.einsum("ij,ij->j", self._solutions[0], self._residuals)

    @cached_property
    def share_of_height(self) -> Floats:
        """The derivative of the values in the heights."""
        return np.asarray(1 - self._solutions[0].sum(axis=0))

    def variances(self) -> Floats:
        """Of the error in a new row's value under the covariance, in its arbitrary units."""
        covariance, count = self._covariance, len(self._noises)
        to_target = self._systems.squared[-count - 1 : -1] * self._stretch
        shared = sum(height * reach / (reach + to_target) for reach, height in self._terms)
        explained = np.einsum("ij,ij->j", self._solutions[0], shared)
        return np.asarray(np.maximum(covariance.variances.sum() - explained, 0) + covariance.nugget)

    def misfits(self) -> Floats:
        """How many times too small the covariance is for each neighbourhood's values."""
        total = np.maximum(np.einsum("ij,ij->j", self._solutions[1], self._residuals), 0.0)
        return np.asarray(total / np.maximum((1 / (1 + self._systems.fading)).sum(axis=0), 1.0))

    def slopes(self) -> Floats:
        """The values' derivatives in the logs of the variances and nuggets, and in `adaptation`."""
        from spherelearn.smoothing.small_systems import add_slopes

        covariance, fading, count = self._covariance, self._systems.fading, len(self.values)
        slopes = np.zeros((len(self._terms) + 1, count))
        squared = self._systems.squared
        add_slopes(squared, self._stretch, self._terms, self._solutions, np.empty(count), slopes)
        diagonal = -self._solutions[0] * self._solutions[1]
        plain, faded = diagonal.sum(axis=0), np.einsum("ij,ij->j", diagonal, fading)
        at_edge = covariance.variances[:, None] * self._lost * faded
        slopes[:-1] += at_edge + covariance.variances[:, None] * plain * (1 + _JITTER)
        stretch = slopes[-1] + (at_edge * (1 - self._lost)).sum(axis=0)
        nugget = covariance.nugget * (plain + faded)
        noise = np.einsum("ij,ij->j", diagonal * (1 + fading), self._noises)
        return np.vstack([slopes[:-1], nugget, noise, -stretch * self._log_radii])
