"""Constants and moment matching for densities ``exp(-p1 t1(x) - p2 t2(x))`` on the sphere.

The Kent and Bingham families both have this form, with statistics t and parameters p that are
never negative. So no sum here cancels, whatever the concentration, unlike the Bessel series.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import spans

# From parameters (k, 2) to t1, t2 and the area at each node of a grid, each (k, nodes, nodes).
Grid: TypeAlias = Callable[[Floats], tuple[Floats, Floats, Floats]]

# Grids end where the density has fallen by this many factors of e.
CUTOFF = 40.0
# The integrands are even, so half of a 64-point Gauss-Legendre rule covers [0, 1].
NODES, NODE_WEIGHTS = (values[32:] for values in np.polynomial.legendre.leggauss(64))

_DENSITIES_IN_CACHE = 16
_MOST_NEWTON_STEPS = 200
# Newton's method squares the error, so a step this short (in standard deviations) is the last.
_LAST_STEP = 1e-6


def reach(rate: Floats) -> Floats:
    """The x, at most 1, where ``exp(-rate x^2)`` becomes negligible."""
    return np.sqrt(CUTOFF / np.maximum(rate, CUTOFF))


def integrate(grid: Grid, parameters: Floats) -> Floats:
    """Integrals of the products of (1, t1, t2) under the unnormalised density; (k, 3, 3)."""
    integrals = np.empty((len(parameters), 3, 3))
    for span in spans(len(parameters), _DENSITIES_IN_CACHE):
        first, second, areas = grid(parameters[span])
        p1, p2 = parameters[span].T[..., None, None]
        terms = np.stack([np.ones_like(first), first, second], axis=1).reshape(len(first), 3, -1)
        masses = (areas * np.exp(-p1 * first - p2 * second)).reshape(len(first), 1, -1)
        integrals[span] = (terms * masses) @ terms.mT
    return integrals


def log_peaks(grid: Grid, parameters: Floats) -> Floats:
    """The log density where both statistics are zero; shape (k,)."""
    return -np.log(integrate(grid, parameters)[:, 0, 0])


def match_moments(grid: Grid, targets: Floats, start: Floats) -> Floats:
    """The maximum-likelihood parameters for sample means `targets` of (t1, t2); shape (k, 2).

    The log-likelihood is concave, so damped Newton steps within p >= 0 find its maximum.
    """
    parameters = start.copy()
    active = np.arange(len(targets))
    for _ in range(_MOST_NEWTON_STEPS):
        if not active.size:
            break
        scales = targets[active]
        integrals = integrate(grid, parameters[active])
        means = integrals[:, 0, 1:] / integrals[:, :1, 0] / scales
        products = integrals[:, 1:, 1:] / integrals[:, :1, :1] / scales[:, None] / scales[..., None]
        covariance = products - means[:, None] * means[..., None]
        scaled = parameters[active] * scales
        step = _bounded_step(scaled, means - 1, covariance)
        size = np.sqrt(np.abs(np.einsum("ki,kij,kj->k", step, covariance, step)))
        damping = np.where(size > 0.25, 1 + 1.5 * size, 1)
        parameters[active] = (scaled + step / damping[:, None]) / scales
        active = active[size > _LAST_STEP]
    return parameters


def _bounded_step(position: Floats, gradient: Floats, curvature: Floats) -> Floats:
    """The step to the top of the quadratic model within the quadrant ``position + step >= 0``."""
    diagonal, cross = curvature.diagonal(axis1=1, axis2=2), curvature[:, :1, 1]
    determinant = diagonal[:, :1] * diagonal[:, 1:] - cross**2
    free = (diagonal[:, ::-1] * gradient - cross * gradient[:, ::-1]) / determinant
    inside = (position + free >= 0).all(axis=1, keepdims=True)
    if inside.all():
        return np.asarray(free)
    # Each parameter's best step once the other has been sent to zero.
    alone = np.maximum((gradient + cross * position[:, ::-1]) / diagonal, -position)
    # The first stays at zero if the slope there points out of the quadrant.
    slope = gradient[:, :1] + diagonal[:, :1] * position[:, :1] - cross * alone[:, 1:]
    on_edge = np.where((slope <= 0) == [True, False], -position, alone)
    return np.where(inside, free, on_edge)
