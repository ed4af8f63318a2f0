"""Densities ``(1 - rho^2)^a / (A_d |y - rho mean|^(2b))``, set by a point inside the unit ball.

The Möbius maps of the ball carry each such density to nearly the same form, so Newton's method
takes every step from the centre, where tight and wide fits look alike (Kato and McCullagh 2020).
"""

import math
from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.base import NoSpreadError
from spherelearn.distributions.newton import (
    Outlook,
    SearchedDistribution,
    descend,
    newton_step,
    search_space,
)
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.distributions.round import RoundDistribution, squared_chords
from spherelearn.runtime.arrays import Floats

# Nearer to the surface than this, a point's depth is mostly rounding error.
_LEAST_DEPTH = 1e-14
# A fit that has narrowed by this factor may be collapsing onto one row.
_SUSPECT_NARROWING = 1e-3
_COLLAPSE = "Too much of the weight lies in one direction, so rho would be 1."


class BallDistribution(RoundDistribution, SearchedDistribution):
    """A heavy-tailed round density, with `rho` from 0 (uniform) up to 1 (a point)."""

    parameter_names = ("mean", "rho")

    def __init__(self, mean: ArrayLike, rho: float) -> None:
        if not 0 <= rho < 1:
            raise ValueError(f"rho must be 0 or more, and less than 1, not {rho!r}.")
        super().__init__(mean)
        self.rho = float(rho)

    @staticmethod
    @abstractmethod
    def _powers(dimension: int) -> tuple[float, float]:
        """The exponents a and b."""

    def log_density_at(self, points: Floats) -> Floats:
        (a, b), rho = self._powers(self.dimension), self.rho
        constant = a * math.log((1 - rho) * (1 + rho)) - log_sphere_area(self.dimension)
        return constant - b * np.log((1 - rho) ** 2 + rho * squared_chords(points, self.mean))

    @classmethod
    def _search(cls, points: Floats, shares: Floats, start: Self | None) -> Self:
        a, b = cls._powers(points.shape[1])
        columns = np.ascontiguousarray(points.T)
        first = _first_guess(points, shares) if start is None else start.rho * start.mean

        def survey(centre: Floats, *previous: Floats) -> Outlook:
            depth = 1 - centre @ centre
            if depth < _LEAST_DEPTH:
                raise NoSpreadError(_COLLAPSE)
            # The images of the rows under the map that takes `centre` to the origin.
            images = columns - centre[:, None]
            distances = np.einsum("ij,ij->j", images, images)
            images *= depth / distances
            images -= centre[:, None]
            slopes = -2 * b * (images @ shares) - 2 * (b - a) * centre
            space = search_space(slopes, centre, *previous)
            seen, inner = space.T @ images, centre @ space
            curvature = 4 * (b - a) * np.outer(inner, inner) - 4 * b * (seen * shares) @ seen.T
            curvature += (4 * a + 2 * (b - a) * depth) * np.eye(len(inner))
            step = space @ newton_step(slopes @ space, curvature, 1.0)
            loss = b * (shares @ np.log(distances)) - a * math.log(depth)
            return Outlook(float(loss), step, -float(slopes @ step) / 2)

        centre = descend(survey, _move, first)
        rho = float(np.linalg.norm(centre))
        if 1 - rho < _SUSPECT_NARROWING * (1 - np.linalg.norm(first)):
            chords = squared_chords(points, centre / rho)
            if shares[chords == chords.min()].sum() >= a / (2 * b) - 1e-9:
                raise NoSpreadError(_COLLAPSE)
        return cls(centre if rho > 0 else points[0], rho)


def _first_guess(points: Floats, shares: Floats) -> Floats:
    """A centre about as deep as the rows' root mean square distance from their mean."""
    mean = shares @ points
    spread = math.sqrt(shares @ squared_chords(points, mean))
    return np.asarray(mean / (1 + spread))


def _move(centre: Floats, step: Floats) -> Floats:
    """Möbius addition of a step that was worked out at the origin."""
    size = float(np.linalg.norm(step))
    x = step * (math.tanh(size) / size) if size else step
    common, squared = 1 + 2 * centre @ x, centre @ centre
    return np.asarray(((common + x @ x) * centre + (1 - squared) * x) / (common + squared * x @ x))
