"""Purkayastha's distribution, in any dimension."""

import math
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import expit, exprel, xlogy

from spherelearn.distributions.base import NoSpreadError
from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.median import angles_from, median_direction
from spherelearn.distributions.newton import SearchedDistribution
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.distributions.round import RoundDistribution
from spherelearn.runtime.arrays import Floats

# Below this, ``1 / x - 1 / (exp(x) - 1)`` cancels, and its series is exact to rounding.
_SERIES_LIMIT = 0.01


def _log_integral(dimension: int, alpha: float) -> float:
    """Log of the integral of ``exp(-alpha t) sin(t)^(d - 2)`` from 0 to pi, by parts."""
    powers = np.arange(dimension - 2, 1, -2.0)
    steps = (np.log(powers * (powers - 1)) - 2 * np.log(np.hypot(alpha, powers))).sum()
    if dimension % 2:
        last = math.log1p(math.exp(-alpha * math.pi)) - 2 * math.log(math.hypot(alpha, 1))
        return float(steps + last)
    return float(steps + math.log(math.pi * exprel(-alpha * math.pi)))


def _mean_angle(dimension: int, alpha: float) -> float:
    """Minus the slope of `_log_integral`."""
    powers, x = np.arange(dimension - 2, 0, -2.0), alpha * math.pi
    if dimension % 2:
        last = expit(-x)
    elif x < _SERIES_LIMIT:
        last = 1 / 2 - x / 12 + x**3 / 720
    else:
        last = 1 / x + math.exp(-x) / math.expm1(-x)
    return float((2 * alpha / (alpha**2 + powers**2)).sum() + math.pi * last)


class Purkayastha(RoundDistribution, SearchedDistribution):
    """A round cluster with a sharp peak, proportional to ``exp(-alpha arccos(mean.y))``.

    It is the sphere's counterpart of the Laplace distribution (Purkayastha 1991): the
    maximum-likelihood `mean` is the median direction.

    Parameters
    ----------
    mean : array of shape (d,)
        The mean direction; it is normalised.
    alpha : float
        The concentration, 0 or more: the fall in log density over one radian.

    Examples
    --------
    >>> round(float(Purkayastha([0, 0, 1], 4).logpdf([0, 0, 1])), 8)
    0.99533279
    """

    parameter_names = ("mean", "alpha")

    def __init__(self, mean: ArrayLike, alpha: float) -> None:
        if not 0 <= alpha < math.inf:
            raise ValueError(f"alpha must be a finite number, 0 or more, not {alpha!r}.")
        super().__init__(mean)
        self.alpha = float(alpha)

    @cached_property
    def _log_peak(self) -> float:
        return -log_sphere_area(self.dimension - 1) - _log_integral(self.dimension, self.alpha)

    def log_density_at(self, points: Floats) -> Floats:
        return self._log_peak - self.alpha * angles_from(points, self.mean)

    def _draw_angles(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Devroye's (1984) envelope for a log-concave density: a flat top with two tails."""
        power = self.dimension - 2

        def log_height(angles: Floats | float) -> Floats:
            return np.asarray(xlogy(power, np.sin(angles)) - self.alpha * angles)

        mode = math.atan2(power, self.alpha)
        width = np.exp(_log_integral(self.dimension, self.alpha) - log_height(mode))
        accepted = np.empty(0)
        while accepted.size < count:
            offsets = rng.uniform(-2, 2, 4 * (count - accepted.size) + 16)
            drops = (np.abs(offsets) > 1) * rng.standard_exponential(offsets.size)
            angles = mode + width * (np.clip(offsets, -1, 1) + np.copysign(drops, offsets))
            inside = (angles > 0) & (angles < math.pi)
            deficits = log_height(mode) - drops[inside] - log_height(angles[inside])
            kept = deficits <= rng.standard_exponential(deficits.size)
            accepted = np.append(accepted, angles[inside][kept])
        return np.cos(accepted[:count]), np.sin(accepted[:count])

    @classmethod
    def _search(cls, points: Floats, shares: Floats, start: Self | None) -> Self:
        dimension = points.shape[1]
        mean = median_direction(points, shares, None if start is None else start.mean)
        angle = float(shares @ angles_from(points, mean))
        if angle**2 < NEGLIGIBLE_SPREAD:
            raise NoSpreadError("All rows are the same direction, so alpha would be infinite.")
        if angle >= _mean_angle(dimension, 0):
            return cls(mean, 0)
        alpha = brentq(lambda a: _mean_angle(dimension, a) - angle, 0, dimension / angle)
        return cls(mean, alpha)
