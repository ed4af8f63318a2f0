"""The von Mises-Fisher concentration from the mean resultant length, and back."""

from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Floats

# A resultant this short, or a squared spread this small, is rounding error.
NEGLIGIBLE_RESULTANT = 1e-14
NEGLIGIBLE_SPREAD = 1e-29

_FRACTION_TERMS = 60
# Up to this many, plain numbers are quicker than an array.
_FEW_VALUES = 24
_MOST_SECANT_STEPS = 30
# The error that a secant step leaves is far smaller than the step.
_LAST_STEP = 1e-10


def _perron_tail(dimension: int, kappa: Any) -> Any:
    tail = 0.0
    for term in range(_FRACTION_TERMS, 0, -1):
        tail = (dimension - 1 + 2 * term) * kappa / (dimension + term + 2 * kappa - tail)
    return tail


def resultants_and_spreads(dimension: int, kappas: Floats) -> tuple[Floats, Floats]:
    """``A_d(kappa)`` and ``1 - A_d(kappa)``, from Perron's continued fraction for Bessel ratios."""
    if kappas.size > _FEW_VALUES:
        tail = _perron_tail(dimension, kappas)
    else:
        tails = [_perron_tail(dimension, kappa) for kappa in kappas.ravel().tolist()]
        tail = np.array(tails).reshape(kappas.shape)
    rest = dimension - tail
    return kappas / (kappas + rest), rest / (kappas + rest)


def concentrations_for(dimension: int, resultants: Floats, spreads: Floats) -> Floats:
    """The maximum-likelihood kappas. `spreads` is ``1 - resultants``, and must be positive."""
    lengths = np.maximum(resultants, NEGLIGIBLE_RESULTANT)
    # log(A / (1 - A)) is nearly linear in log kappa, so secants from Banerjee's value are quick.
    kappas = lengths * (dimension - lengths**2) / (spreads * (1 + lengths))
    step = previous = np.zeros_like(kappas)
    for _ in range(_MOST_SECANT_STEPS):
        resultant, spread = resultants_and_spreads(dimension, kappas)
        excess = np.log(resultant / lengths * spreads / spread)
        slope = np.divide(excess - previous, step, out=np.ones_like(step), where=step != 0)
        step, previous = -excess / np.clip(slope, 0.5, 2), excess
        kappas = kappas * np.exp(step)
        if np.abs(step).max(initial=0) < _LAST_STEP:
            break
    return np.where(resultants < NEGLIGIBLE_RESULTANT, 0.0, kappas)
