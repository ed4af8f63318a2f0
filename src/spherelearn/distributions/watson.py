"""The Watson distribution of axes, in any dimension.

The density falls from its peak by ``|kappa| sin^2 a``, where a is the angle from the axis of a
cluster, or from the plane of a girdle. Its constant and moments are integrals over a in which
nothing cancels or overflows, as Kummer's function does when kappa or the dimension is large.
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.base import NoSpreadError
from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.distributions.quadrature import CUTOFF
from spherelearn.distributions.round import RoundDistribution
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.locations import find_locations

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(80)
_MOST_NEWTON_STEPS = 60
# Newton's method squares the error, so a step this short (in log-odds) is the last.
_LAST_STEP = 1e-7
# A girdle this much thinner than it is long is flat but for rounding.
_FLATTEST = 1e-13


class _Integrals(NamedTuple):
    log_peak: Floats
    along: Floats  # The mean of (axis.y)^2.
    across: Floats  # One minus that.
    variance: Floats  # Of either.


def _window(dimension: int, kappas: Floats) -> tuple[Floats, Floats]:
    """The range of ``sin^2 a`` outside which the mass is negligible."""
    rates, half = np.abs(kappas), dimension / 2 - 1
    # A cluster's mass is sin^2 a to the power `half`, times exp(-rate sin^2 a): a gamma density.
    reach = half + math.sqrt(2 * CUTOFF * half) + CUTOFF
    highest = np.where(
        kappas < 0, CUTOFF / np.maximum(rates + half, CUTOFF), reach / np.maximum(rates, reach)
    )
    if half == 0:
        return np.zeros_like(rates), highest
    slope = np.maximum(half - rates, 0)
    drop = 2 * CUTOFF / (slope + np.sqrt(slope**2 + 2 * CUTOFF * half))
    lowest = half / np.maximum(rates, half) * np.maximum(1 - drop, 0)
    return np.where(kappas < 0, 0.0, lowest), highest


def _integrate(dimension: int, kappas: Floats) -> _Integrals:
    first, last = np.arcsin(np.sqrt(_window(dimension, kappas)))[..., None]
    angles = first + (last - first) * (1 + _NODES) / 2
    falls, rests = np.sin(angles) ** 2, np.cos(angles) ** 2
    is_girdle = kappas[:, None] < 0
    along, across = np.where(is_girdle, [falls, rests], [rests, falls])
    logs = (dimension / 2 - 1) * np.log(across) - np.abs(kappas)[:, None] * falls
    top = logs.max(axis=1, keepdims=True)
    masses = np.exp(logs - top) * _NODE_WEIGHTS
    total = masses.sum(axis=1, keepdims=True)
    masses /= total
    log_integral = log_sphere_area(dimension - 1) + top + np.log(total * (last - first))
    variance = np.vecdot(masses, (falls - np.vecdot(masses, falls)[:, None]) ** 2)
    return _Integrals(
        -log_integral[:, 0], np.vecdot(masses, along), np.vecdot(masses, across), variance
    )


def watson_log_peaks(dimension: int, kappas: Floats) -> Floats:
    """The largest log density, on a cluster's axis or in a girdle's plane; kappas are (k,)."""
    return _integrate(dimension, kappas).log_peak


def watson_concentrations(dimension: int, along: Floats, across: Floats) -> Floats:
    """The maximum-likelihood kappas about given axes.

    `along` holds the means of ``(axis.y)^2``, and `across` one minus those. Both are positive.
    """
    a, c = 0.5, dimension / 2
    # Sra and Karp's (2013) bounds on the root, and their approximation between the two.
    scale = (along * (c - a) - across * a) / (along * across)
    low, high = np.sort([scale * (1 + across / (c - a)), scale * (1 + along / a)], axis=0)
    kappas = scale / 2 * (1 + np.sqrt(1 + 4 * (c + 1) * along * across / (a * (c - a))))
    for _ in range(_MOST_NEWTON_STEPS):
        found = _integrate(dimension, kappas)
        excess = np.log(found.along / along * across / found.across)
        low, high = np.where(excess < 0, kappas, low), np.where(excess > 0, kappas, high)
        kappas = kappas - excess * found.along * found.across / found.variance
        unfinished = np.abs(excess) > _LAST_STEP
        if not unfinished.any():
            break
        kappas = np.where(unfinished & ((kappas < low) | (kappas > high)), (low + high) / 2, kappas)
    return np.asarray(kappas)


def _concentration(dimension: int, along: ArrayLike, across: ArrayLike) -> float:
    return watson_concentrations(dimension, *np.reshape([along, across], (2, 1))).item()


def _extreme_axes(points: Floats, shares: Floats) -> tuple[Floats, Floats | None]:
    """The first and last eigenvectors of ``E[y y']``. Fewer than d rows determine no last one."""
    rows = points * np.sqrt(shares)[:, None]
    if len(rows) < points.shape[1]:
        first = np.linalg.eigh(rows @ rows.T).eigenvectors[:, -1] @ rows
        return first / np.linalg.norm(first), None
    axes = np.linalg.eigh(rows.T @ rows).eigenvectors
    return axes[:, -1], axes[:, 0]


def _squared_sines(points: Floats, axis: Floats) -> Floats:
    tangents = points.T - np.outer(axis, points @ axis)
    return np.asarray(np.einsum("ij,ij->j", tangents, tangents))


class Watson(RoundDistribution):
    """A cluster or girdle of axes: ``exp(kappa (mean.y)^2) / (A_d M(1/2, d/2, kappa))``.

    ``A_d`` is the area of the sphere and M is Kummer's function (Watson 1965). The density is the
    same at y and -y, and integrates to 1 over the whole sphere.

    Parameters
    ----------
    mean : array of shape (d,)
        The axis of a cluster, or the pole of a girdle; it is normalised.
    kappa : float
        The concentration: positive for a cluster, and negative for a girdle.

    Examples
    --------
    >>> round(float(Watson([0, 0, 1], 6).logpdf([0, 0, -1])), 8)
    -0.16148126
    >>> round(Watson.fit(Watson([0, 0, 1], -20).sample(50_000, rng=0)).kappa)
    -20
    """

    axial = True
    parameter_names = ("mean", "kappa")

    def __init__(self, mean: ArrayLike, kappa: float) -> None:
        if not math.isfinite(kappa):
            raise ValueError(f"kappa must be a finite number, not {kappa!r}.")
        super().__init__(mean)
        self.kappa = float(kappa)

    @cached_property
    def _log_peak(self) -> float:
        return float(watson_log_peaks(self.dimension, np.array([self.kappa]))[0])

    def log_density_at(self, points: Floats) -> Floats:
        falls = (points @ self.mean) ** 2 if self.kappa < 0 else _squared_sines(points, self.mean)
        return np.asarray(self._log_peak - abs(self.kappa) * falls)

    def _draw_angles(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Kent, Ganeiber and Mardia's (2018) envelope, which here needs two gamma variables."""
        d, rate = self.dimension, abs(self.kappa)
        free = d - 1 if self.kappa < 0 else 1  # The components along which the density is level.
        # The best envelope solves b^2 + (2 rate - d) b = 2 rate free.
        slope = 2 * rate - d
        root = math.hypot(slope, math.sqrt(8 * rate * free))
        b = (root - slope) / 2 if slope < 0 else 4 * rate * free / (root + slope)
        squares = np.empty((2, 0))
        while squares.shape[1] < count:
            size = 2 * (count - squares.shape[1]) + 16 * d
            pairs = rng.standard_gamma([[free / 2], [(d - free) / 2]], (2, size))
            pairs[1] /= 1 + 2 * rate / b
            pairs /= pairs.sum(axis=0)
            energy = rate * pairs[1]
            deficit = energy - (d - b) / 2 - d / 2 * np.log((b + 2 * energy) / d)
            squares = np.hstack([squares, pairs[:, deficit <= rng.standard_exponential(size)]])
        cosines, sines = np.sqrt(squares[:: -1 if self.kappa < 0 else 1, :count])
        return cosines * rng.choice([-1.0, 1.0], count), sines

    @classmethod
    def fit_at(cls, points: Floats, shares: Floats, start: Self | None = None) -> Self:
        """The likelier of the best cluster and the best girdle."""
        if not shares.all():
            points, shares = points[shares > 0], shares[shares > 0]
        dimension = points.shape[1]
        axis, pole = _extreme_axes(points, shares)
        across = shares @ _squared_sines(points, axis)
        if across < NEGLIGIBLE_SPREAD:
            raise NoSpreadError("All rows are the same axis, so kappa would be infinite.")
        cluster = cls(axis, _concentration(dimension, 1 - across, across))
        # On the circle a girdle is a cluster about the other axis.
        if pole is None or dimension == 2:
            return cluster
        along = shares @ (points @ pole) ** 2
        if along > _FLATTEST * across + NEGLIGIBLE_SPREAD:
            girdle = cls(pole, _concentration(dimension, along, 1 - along))
            gain = girdle._log_peak + girdle.kappa * along
            return girdle if gain > cluster._log_peak - cluster.kappa * across else cluster
        # Two axes always share a plane, and so may embeddings, without being meant as a girdle.
        if dimension == 3 and find_locations(points, axial=True).count > 2:
            raise NoSpreadError(
                "The axes lie exactly in one plane, so kappa would be infinite. "
                "Fit their angles within the plane."
            )
        return cluster
