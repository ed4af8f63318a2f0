"""The multiscale regressor's predictions and intervals, from its fitted parts."""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.smoothing.heights import Heights
from spherelearn.smoothing.kriging import Covariance, Kriged, Systems
from spherelearn.smoothing.neighbourhoods import Neighbourhoods
from spherelearn.smoothing.spread import SIGNS, Revisits, Spread, signs_of_noise
from spherelearn.smoothing.value_index import ValueIndex

# Far from the data, an error holds this many times the values' variance.
_FAR_VARIANCE = 1.25


def refine(
    index: ValueIndex,
    covariance: Covariance | None,
    heights: Floats,
    points: Floats,
    groups: Integers | None,
    with_signs: bool,
) -> tuple[Floats, Floats]:
    """The standard values after any kriging and, if asked for, their `signs_of_noise`."""
    values, signs = np.clip(heights, *index.ends), np.empty((SIGNS * with_signs, len(points)))

    def fill(near: Neighbourhoods) -> None:
        kriged = None
        if covariance is not None:
            kriged = Kriged(Systems(near), covariance, heights[near.rows])
            values[near.rows] = np.clip(kriged.values, *index.ends)
        if with_signs:
            signs[:, near.rows] = signs_of_noise(near, values[near.rows], kriged)

    if with_signs or covariance is not None:
        index.located.map(fill, points, groups, index.n_jobs)
    return values, signs


@dataclass(frozen=True)
class Regression:
    """Heights, refined by kriging if that helped, and then by the rows at the very location."""

    heights: Heights
    covariance: Covariance | None
    spread: Spread
    revisits: Revisits | None

    def values(self, index: ValueIndex, points: Floats, groups: Integers | None = None) -> Floats:
        """In the user's units. With `groups`, each point leaves out the rows of its group."""
        heights = self.heights.at(index, points, groups)
        values = refine(index, self.covariance, heights, points, groups, False)[0]
        if self.revisits is not None:
            known, here = index.located.known(points, groups)
            values[known] = self.revisits.predict(values[known], here)[0]
        return np.asarray(np.clip(index.restore(values), *index.limits))

    def intervals(self, index: ValueIndex, points: Floats, level: float) -> Floats:
        """The values, lower bounds and upper bounds, as three rows."""
        heights, spread = self.heights.at(index, points, None), self.spread
        values, signs = refine(index, self.covariance, heights, points, None, True)
        errors = spread.bounds(level) * (spread.coefficients @ signs)
        errors = self._widened(errors, values, index.smoother.sums.nearest(points), level)
        if self.revisits is not None:
            known, here = index.located.known(points, None)
            values[known], scales = self.revisits.predict(values[known], here)
            errors[:, known] = self.revisits.bounds(level) * scales
        result = index.restore(np.vstack([values, values + errors]))
        result[0] = np.clip(result[0], *index.limits)
        return np.asarray(
            np.clip(result, *np.where(spread.is_capped, index.limits, [-np.inf, np.inf]))
        )

    def _widened(self, errors: Floats, values: Floats, gaps: Floats, level: float) -> Floats:
        """Beyond the reach, the bounds open until they hold the values of the whole sample."""
        from scipy.special import ndtri

        doubt = 1 - self.spread.reach / np.maximum(gaps, self.spread.reach)
        half = ndtri((1 + level) / 2) * _FAR_VARIANCE**0.5
        lower, upper = np.minimum(errors[0], -half - values), np.maximum(errors[1], half - values)
        return np.asarray(errors + doubt * ([lower, upper] - errors))
