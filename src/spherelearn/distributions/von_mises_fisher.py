"""The von Mises-Fisher distribution, in any dimension."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.concentration import (
    NEGLIGIBLE_RESULTANT,
    NEGLIGIBLE_SPREAD,
    concentrations_for,
)
from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.geometry.coordinates import to_points
from spherelearn.runtime.arrays import Floats, Seed
from spherelearn.samples.checks import check_weights


def sample_versines(dimension: int, kappa: float, count: int, rng: np.random.Generator) -> Floats:
    """Draw ``1 - cos(angle from the mean)``.

    This is Wood's (1994) rejection sampler, rearranged so that nothing cancels at large kappa.
    """
    q = dimension - 1
    b = q / (2 * kappa + math.hypot(2 * kappa, q))
    at_mode = 2 * b / (1 + b)
    accepted = np.empty(0)
    while accepted.size < count:
        z = rng.beta(q / 2, q / 2, count - accepted.size)
        versines = 2 * b * z / (1 - z + b * z)
        log_ratio = kappa * (at_mode - versines) + q * np.log(
            (at_mode + versines * (1 - at_mode)) / (at_mode * (2 - at_mode))
        )
        accepted = np.append(accepted, versines[log_ratio >= -rng.exponential(size=z.size)])
    return accepted


def scatter_around(centres: Floats, versines: Floats, rng: np.random.Generator) -> Floats:
    """Move each centre in a uniformly random direction, by the angle with the given versine."""
    tangents = rng.standard_normal((versines.size, centres.shape[-1]))
    # Twice, because a draw nearly parallel to its centre leaves rounding error after one pass.
    for _ in range(2):
        tangents -= (tangents * centres).sum(axis=1, keepdims=True) * centres
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    sines = np.sqrt(versines * (2 - versines))
    return np.asarray((1 - versines)[:, None] * centres + sines[:, None] * tangents)


class VonMisesFisher:
    """The density ``C_d(kappa) exp(kappa mean.x)``, with respect to surface area.

    Parameters
    ----------
    mean : array of shape (d,)
        The mean direction; it is normalised. It has no effect when `kappa` is 0.
    kappa : float
        The concentration, 0 or more.

    Examples
    --------
    >>> round(float(VonMisesFisher([0, 0, 1], 2000).logpdf([0, 0, 1])), 6)
    5.763025
    """

    def __init__(self, mean: ArrayLike, kappa: float) -> None:
        if not 0 <= kappa < math.inf:
            raise ValueError(f"kappa must be a finite number, 0 or more, not {kappa!r}.")
        self.mean: Floats = to_points(np.asarray(mean)[None], "vectors")[0]
        self.kappa = float(kappa)

    def __repr__(self) -> str:
        return f"VonMisesFisher(mean={np.round(self.mean, 6)!r}, kappa={self.kappa:.6g})"

    def logpdf(self, X: ArrayLike) -> Floats:
        """Log density at unit rows of shape (n, d), or at one unit vector."""
        rows = np.asarray(X)
        points = to_points(np.atleast_2d(rows))
        if points.shape[1] != self.mean.size:
            raise ValueError(f"X has {points.shape[1]} columns, but the mean has {self.mean.size}.")
        offsets = points - self.mean
        squared = np.einsum("ij,ij->i", offsets, offsets).reshape(rows.shape[:-1])
        return np.asarray(log_peak_density(self.mean.size, self.kappa) - self.kappa / 2 * squared)[
            ()
        ]

    def pdf(self, X: ArrayLike) -> Floats:
        """Density at unit rows of shape (n, d), or at one unit vector."""
        return np.exp(self.logpdf(X))

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """Draw `n` unit rows."""
        generator = np.random.default_rng(rng)
        versines = sample_versines(self.mean.size, self.kappa, n, generator)
        return scatter_around(self.mean, versines, generator)

    @classmethod
    def fit(cls, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """The maximum-likelihood fit to unit rows.

        Rows that balance exactly have no mean direction: `kappa` is then 0, and `mean` arbitrary.
        """
        points = to_points(X)
        shares = check_weights(sample_weight, len(points))
        shares /= shares.sum()
        centre = shares @ points
        resultant = float(np.linalg.norm(centre))
        if resultant < NEGLIGIBLE_RESULTANT:
            return cls(points[0], 0.0)
        offsets = points - centre / resultant
        spread = float(shares @ np.einsum("ij,ij->i", offsets, offsets)) / 2
        if spread < NEGLIGIBLE_SPREAD:
            raise ValueError("All rows are the same direction, so kappa would be infinite.")
        return cls(
            centre,
            concentrations_for(points.shape[1], np.array([resultant]), np.array([spread]))[0],
        )
