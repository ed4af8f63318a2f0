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
from spherelearn.distributions.bingham import flat_directions
from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.distributions.quadrature import CUTOFF
from spherelearn.distributions.round import RoundDistribution
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.runtime.arrays import Floats

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(80)
_MOST_NEWTON_STEPS = 60
# Newton's method squares the error, so a step this short (in log-odds) is the last.
_LAST_STEP = 1e-7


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


def watson_parameters(
    eigenvalues: Floats, frames: Floats, girdles: bool = True
) -> tuple[Floats, Floats]:
    """The maximum-likelihood axes (k, d) and kappas (k,), from what `principal_axes` gives.

    Each is the likelier of the best cluster and the best girdle. Rows that lie exactly in a plane,
    as fewer than d rows always do, have no best girdle and get the cluster.
    """
    dimension = eigenvalues.shape[1]
    axes, spreads = frames[..., -1].copy(), eigenvalues[:, :-1].sum(axis=1)
    kappas = watson_concentrations(dimension, eigenvalues[:, -1], spreads)
    rivals = np.flatnonzero(~flat_directions(eigenvalues)[:, -1])
    # On the circle a girdle is a cluster about the other axis.
    if girdles and dimension > 2 and rivals.size:
        thinnest = eigenvalues[rivals, -2]
        negative = watson_concentrations(dimension, thinnest, 1 - thinnest)
        as_girdle = watson_log_peaks(dimension, negative) + negative * thinnest
        as_cluster = watson_log_peaks(dimension, kappas[rivals]) - (kappas * spreads)[rivals]
        better = as_girdle > as_cluster
        winners = rivals[better]
        axes[winners], kappas[winners] = frames[winners, :, -2], negative[better]
    return axes, kappas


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
        cosines = points @ self.mean
        if self.kappa < 0:
            return np.asarray(self._log_peak + self.kappa * cosines**2)
        tangents = points - cosines[:, None] * self.mean
        return np.asarray(self._log_peak - self.kappa * np.einsum("ij,ij->i", tangents, tangents))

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
        statistics = ClassStatistics.of_sample(points, shares, axial=True)
        eigenvalues, frames = statistics.principal_axes()
        if eigenvalues[0, :-1].sum() < NEGLIGIBLE_SPREAD:
            raise NoSpreadError("All rows are the same axis, so kappa would be infinite.")
        # Two axes always share a plane, and so may embeddings, without being meant as a girdle.
        is_flat = points.shape[1] == 3 and flat_directions(eigenvalues).any()
        if is_flat and len(np.unique(np.abs(points[shares > 0] @ frames[0, :, -1]).round(9))) > 2:
            raise NoSpreadError(
                "The axes lie exactly in one plane, so kappa would be infinite. "
                "Fit their angles within the plane."
            )
        axes, kappas = watson_parameters(eigenvalues, frames)
        return cls(axes[0], kappas[0])
