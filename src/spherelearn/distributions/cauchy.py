"""The spherical Cauchy distribution, in any dimension."""

import numpy as np

from spherelearn.distributions.ball import BallDistribution
from spherelearn.runtime.arrays import Floats


class SphericalCauchy(BallDistribution):
    """A round cluster with heavy tails: ``((1 - rho^2) / D)^(d - 1) / A_d``.

    ``D = 1 + rho^2 - 2 rho mean.y``, and ``A_d`` is the area of the sphere (Kato and McCullagh
    2020). On the circle it is the wrapped Cauchy. The likelihood has one maximum, unless half the
    weight lies in one direction.

    Parameters
    ----------
    mean : array of shape (d,)
        The mean direction; it is normalised.
    rho : float
        The concentration, from 0 (uniform) up to but not including 1.

    Examples
    --------
    >>> round(float(SphericalCauchy([0, 0, 1], 0.7).logpdf([0, 0, 1])), 8)
    0.93817786
    """

    @staticmethod
    def _powers(dimension: int) -> tuple[float, float]:
        return dimension - 1, dimension - 1

    def _draw_angles(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A Möbius map of uniform points, which scales the tangent of half their angle."""
        near, far = rng.standard_gamma((self.dimension - 1) / 2, (2, count))
        far *= ((1 - self.rho) / (1 + self.rho)) ** 2
        return (near - far) / (near + far), 2 * np.sqrt(near * far) / (near + far)
