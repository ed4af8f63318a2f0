"""The von Mises-Fisher constant ``C_d(kappa)``.

Scaled Bessel functions underflow at (d, kappa) = (768, 50) and are NaN at kappa = 2e9. So the
power series is used while ``h = hypot(d/2 - 1, kappa)`` is small, and Debye's expansion beyond.
"""

import math

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from spherelearn.runtime.arrays import Floats

_SERIES_LIMIT = 300.0
# Debye's terms are polynomials in (order / h)^2, divided by h, h^2, h^3 and h^4.
_DEBYE_TERMS = (
    Polynomial([3, -5]) / 24,
    Polynomial([81, -462, 385]) / 1152,
    Polynomial([30375, -369603, 765765, -425425]) / 414720,
    Polynomial([4465125, -94121676, 349922430, -446185740, 185910725]) / 39813120,
)


def log_sphere_area(dimension: int) -> float:
    """Log of the surface area of the unit sphere in `dimension`-space."""
    return math.log(2) + dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2)


def _series_terms(order: float, kappa: Floats) -> Floats:
    """Terms 1, 2, ... of the Bessel series whose term 0 is one; shape (len(kappa), terms)."""
    index = np.arange(1, 30 + int(kappa.max(initial=0)))
    return np.asarray(np.cumprod(kappa[:, None] ** 2 / (4 * index * (order + index)), axis=1))


def log_peak_density(dimension: int, kappa: ArrayLike) -> Floats:
    """``log C_d(kappa) + kappa``: the log density at the mode, with the shape of `kappa`."""
    kappas = np.asarray(kappa, dtype=np.float64)
    order = dimension / 2 - 1
    radius = np.hypot(order, kappas)
    small = radius < _SERIES_LIMIT
    result = np.empty(kappas.shape)
    if small.any():
        series = _series_terms(order, kappas[small]).sum(axis=1)
        result[small] = kappas[small] - log_sphere_area(dimension) - np.log1p(series)
    if not small.all():
        k, h = kappas[~small], radius[~small]
        correction = sum(
            term((order / h) ** 2) * (1 / h) ** power for power, term in enumerate(_DEBYE_TERMS, 1)
        )
        result[~small] = (
            order * np.log(order + h)
            - order**2 / (h + k)
            + (np.log(h) - (dimension - 1) * math.log(2 * math.pi)) / 2
            - np.log1p(correction)
        )
    return result[()]
