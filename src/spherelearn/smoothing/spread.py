"""How far a new observation may lie from its prediction.

Its error is a scale times a score. The scale is a weighted sum of several signs of local noise, and
the scores' quantiles are those of the held-out rows, so no shape is assumed for them.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.kriging import Kriged, Systems
from spherelearn.smoothing.neighbourhoods import Tally

#: How many signs of noise there are.
SIGNS = 5
# Of the squared radius. Locations within it count alike, as at the target itself.
_CORE = 0.003
# A location's variance is shrunk to that of all locations as if by this many more rows.
_POOLED_ROWS = 6.0
# Beyond the held-out scores, tails are taken to be this much longer than normal ones.
_LONG_TAIL = 1.5


def signs_of_noise(near: Systems, values: Floats, kriged: Kriged | None) -> Floats:
    """Shape (SIGNS, targets). None of them has seen the value of a target that is held out.

    They are a constant, the scatter about the prediction of all the neighbours and of the nearest,
    and kriging's standard error before and after it is scaled to fit the neighbours.
    """
    squares = near.tally.variances + (near.tally.means - values) ** 2
    wide = near.tally.weights * near.depths
    signs = np.zeros((SIGNS, len(values)))
    signs[0] = 1.0
    for sign, weights in enumerate((wide, wide / (1 + _CORE - near.depths) ** 2), start=1):
        signs[sign] = (weights * squares).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
    if kriged is not None:
        signs[3] = kriged.variances()
        signs[4] = signs[3] * kriged.misfits()
    return np.sqrt(signs)


@dataclass(frozen=True)
class Scores:
    """The `quantiles` of errors over their scales, at the standard normal `deviates`."""

    deviates: Floats
    quantiles: Floats

    def bounds(self, level: float) -> Floats:
        """The two scores that leave equal tails, as a column. They lie either side of zero."""
        wanted = NormalDist().inv_cdf((1 - level) / 2) * np.array([1.0, -1.0])
        beyond = wanted - np.clip(wanted, self.deviates[0], self.deviates[-1])
        slope = np.abs(self.quantiles).max() / max(np.abs(self.deviates).max(), 0.1)
        scores = np.interp(wanted, self.deviates, self.quantiles) + _LONG_TAIL * slope * beyond
        return np.asarray(np.clip(scores, [-np.inf, 0], [0, np.inf])[:, None])


@dataclass(frozen=True)
class Spread(Scores):
    """The errors at new locations.

    Attributes
    ----------
    coefficients : array of shape (SIGNS,)
    reach : float
        The squared chord from the nearest row beyond which held-out rows have tested nothing.
    is_capped : array of shape (2,)
        1 if values pile up at the least, or at the greatest, so that no new one will pass it.
    """

    coefficients: Floats
    reach: float
    is_capped: Floats


@dataclass(frozen=True)
class Revisits(Scores):
    """The errors at a location that has been measured before, if locations recur.

    Attributes
    ----------
    row_weight : float
        One row's share of all the weight.
    alpha : float
        The number of a location's rows that count as much as the prediction from elsewhere.
    variance : float
        Among the values at one location.
    """

    row_weight: float
    alpha: float
    variance: float

    def predict(self, values: Floats, here: Tally) -> tuple[Floats, Floats]:
        """The values, drawn towards the means of their locations, and the scales of the errors."""
        rows = here.weights / self.row_weight
        scatter = rows * here.variances + _POOLED_ROWS * self.variance
        variances = scatter / (rows - 1 + _POOLED_ROWS) * (1 + 1 / (rows + self.alpha))
        return values + rows / (rows + self.alpha) * (here.means - values), np.sqrt(variances)
