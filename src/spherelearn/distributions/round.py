"""Distributions whose density depends only on the angle from their mean."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.base import Distribution
from spherelearn.geometry.coordinates import to_points
from spherelearn.runtime.arrays import Floats


def turn_at_random(
    centres: Floats, cosines: Floats, sines: Floats, rng: np.random.Generator
) -> Floats:
    """Move each centre in a uniformly random direction, by the given angle."""
    tangents = rng.standard_normal((cosines.size, centres.shape[-1]))
    # Twice, because a draw nearly parallel to its centre leaves rounding error after one pass.
    for _ in range(2):
        tangents -= np.einsum("...j,...j->...", tangents, centres)[:, None] * centres
        tangents /= np.sqrt(np.einsum("ij,ij->i", tangents, tangents))[:, None]
    return np.asarray(cosines[:, None] * centres + sines[:, None] * tangents)


def squared_chords(points: Floats, centre: Floats) -> Floats:
    """``2 - 2 cos(angle)`` from a unit vector to each row, with full relative precision."""
    offsets = points - centre
    return np.asarray(np.einsum("ij,ij->i", offsets, offsets))


class RoundDistribution(Distribution):
    """A density that no turn about `mean` changes."""

    def __init__(self, mean: ArrayLike) -> None:
        self._mean: Floats = to_points(np.asarray(mean)[None], "vectors")[0]

    @property
    def mean(self) -> Floats:
        """The unit vector about which the density is symmetric."""
        return self._mean

    @abstractmethod
    def _draw_angles(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The cosines and sines of random angles from the mean."""

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        return turn_at_random(self.mean, *self._draw_angles(count, rng), rng)
