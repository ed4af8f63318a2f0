"""The constant of the Kent density, and its shape parameters from moments.

With the versine ``u = 1 - x3``, the exponent of Kent and Mardia's equation (1) is

    kappa x3 + beta (x1^2 - x2^2) = kappa - (kappa - 2 beta) u - beta (u^2 + 2 x2^2).

A *shape* is the pair ``(kappa - 2 beta, beta)``, and its *moments* are the means of ``u`` and
``u^2 + 2 x2^2``. The limit ``0 <= 2 beta <= kappa`` says that neither parameter is negative.
"""

import numpy as np

from spherelearn.distributions.quadrature import (
    CUTOFF,
    NODE_WEIGHTS,
    NODES,
    log_peaks,
    match_moments,
    reach,
)
from spherelearn.runtime.arrays import Floats


def _grid(shapes: Floats) -> tuple[Floats, Floats, Floats]:
    """Nodes on a quarter of the equal-area disc ``a^2 + b^2 = u / 2``, with a on the major axis."""
    slack, beta = shapes.T[..., None, None]
    widest = np.arcsin(reach(slack + np.sqrt(slack**2 + 4 * CUTOFF * beta)))
    # a = sin(angle) removes the square root at the rim of the disc.
    angles = widest * NODES[:, None]
    a, rim = np.sin(angles), np.cos(angles)
    extent = np.minimum(rim, reach(2 * slack + 4 * beta))
    b_squared = extent**2 * NODES**2
    versines = 2 * (a**2 + b_squared)
    areas = (16 * widest * NODE_WEIGHTS[:, None] * rim * extent) * NODE_WEIGHTS
    return versines, versines**2 + 4 * b_squared * (2 - versines), areas


def kent_log_peaks(shapes: Floats) -> Floats:
    """``kappa - log c(kappa, beta)``, the log density at the mode, for shapes (k, 2)."""
    return log_peaks(_grid, shapes)


def shapes_for(moments: Floats, start: Floats | None = None) -> Floats:
    """The most likely shapes for these (k, 2) moments, which they match unless on the limit."""
    if start is None:
        # Kent's (1982) values for large kappa.
        versine, narrow = moments.T
        slack = 2 / np.maximum(4 * versine - narrow, versine)
        start = np.stack([slack, np.maximum(2 / narrow - slack, 0) / 4], axis=-1)
    return match_moments(_grid, moments, start)
