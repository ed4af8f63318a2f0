"""The Poisson kernel distribution, in any dimension."""

import numpy as np

from spherelearn.distributions.ball import BallDistribution
from spherelearn.runtime.arrays import Floats


class PoissonKernel(BallDistribution):
    """A round cluster with very heavy tails: ``(1 - rho^2) / (A_d D^(d/2))``.

    ``D = 1 + rho^2 - 2 rho mean.y``, and ``A_d`` is the area of the sphere (Golzy and Markatou
    2020). On the circle it is the wrapped Cauchy. The likelihood is unbounded at any direction
    that holds over 1/d of the weight, so `fit` finds the maximum that is reached from the mean.

    Parameters
    ----------
    mean : array of shape (d,)
        The mean direction; it is normalised.
    rho : float
        The mean resultant length, from 0 (uniform) up to but not including 1.

    Examples
    --------
    >>> round(float(PoissonKernel([0, 0, 1], 0.7).logpdf([0, 0, 1])), 8)
    0.40754961
    """

    @staticmethod
    def _powers(dimension: int) -> tuple[float, float]:
        return 1, dimension / 2

    def _draw_angles(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """One end of a random chord through ``rho mean``, at odds inverse to their distances."""
        rho = self.rho
        squares = rng.standard_gamma([[0.5], [(self.dimension - 1) / 2]], (2, count))
        along, across = np.sqrt(squares / squares.sum(axis=0))
        depth = (1 - rho) * (1 + rho)
        far = rho * along + np.sqrt((rho * along) ** 2 + depth)
        near = depth / far
        travel = np.where(rng.random(count) * (near + far) < far, near, -far)
        return rho + travel * along, np.abs(travel) * across
