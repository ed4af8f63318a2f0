"""The multiscale regressor's predictions and intervals, from its fitted parts."""

from dataclasses import dataclass, replace

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.smoothing.heights import Heights
from spherelearn.smoothing.kriging import Covariance, Kriged, Systems
from spherelearn.smoothing.neighbourhoods import LocatedValues, Neighbourhoods
from spherelearn.smoothing.spread import Revisits, Spread, signs_of_noise
from spherelearn.smoothing.value_index import ValueIndex

# Far from the data, an error holds this many times the values' variance.
_FAR_VARIANCE = 1.25
# What kriging and the scale of an interval may multiply an error in the height by.
_MAGNIFICATION = 4.0
# Within this share of a pooling cube's side from a row, the unpooled rows have a say.
_BESIDE = 0.5


def values_and_signs(
    near: Systems, covariance: Covariance | None, heights: Floats, ends: Floats
) -> Floats:
    """The standard values after any kriging, above their `signs_of_noise`."""
    kriged = None if covariance is None else Kriged(near, covariance, heights)
    values = np.clip(heights if kriged is None else kriged.values, *ends)
    return np.vstack([values, signs_of_noise(near, values, kriged)])


def _kriged(
    index: ValueIndex, covariance: Covariance, points: Floats, groups: Integers | None
) -> Floats:
    """The values if the heights were zero, above the shares of the heights that they take."""

    def among(places: LocatedValues, covariance: Covariance, rows: Integers | slice) -> Floats:
        result = np.zeros((2, len(targets := points[rows])))

        def fill(near: Neighbourhoods) -> None:
            kriged = Kriged(Systems(near, covariance.is_steered), covariance, result[0, near.rows])
            result[:, near.rows] = kriged.values, kriged.share_of_height

        places.map(fill, targets, None if groups is None else groups[rows], index.n_jobs)
        return result

    result = among(index.neighbours, covariance, slice(None))
    if index.pooling:  # Right beside a track, its own fixes show the detail that pooling blurs.
        gaps = index.smoother.sums.nearest(points, groups)
        closeness = 1 - gaps / (_BESIDE * index.pooling) ** 2
        if (close := np.flatnonzero(closeness > 0)).size:
            # The ranges were fitted between tracks, so they shrink in step with the neighbourhood.
            detail = among(index.located, replace(covariance, adaptation=1.0), close)
            result[:, close] += closeness[close] * (detail - result[:, close])
    return result


@dataclass(frozen=True)
class Regression:
    """Heights, refined by kriging if that helped, and then by the rows at the very location."""

    heights: Heights
    covariance: Covariance | None
    spread: Spread
    revisits: Revisits | None

    def _standard(self, index: ValueIndex, points: Floats, groups: Integers | None) -> Floats:
        """The standard values, before any revisits."""
        values, shares = np.zeros(len(points)), np.ones(len(points))
        if self.covariance is not None:
            values, shares = _kriged(index, self.covariance, points, groups)
        # Kriging is linear in the height. Done first, it tells how accurate the height must be.
        values += shares * self.heights.at(index, points, groups, shares)
        return np.asarray(np.clip(values, *index.ends))

    def values(self, index: ValueIndex, points: Floats, groups: Integers | None = None) -> Floats:
        """In the user's units. With `groups`, each point leaves out the rows of its group."""
        values = self._standard(index, points, groups)
        if self.revisits is not None:
            known, here = index.located.known(points, groups)
            values[known] = self.revisits.predict(values[known], here)[0]
        return np.asarray(np.clip(index.restore(values), *index.limits))

    def intervals(self, index: ValueIndex, points: Floats, level: float) -> Floats:
        """The values, lower bounds and upper bounds, as three rows."""
        heights = self.heights.at(index, points, None, np.full(len(points), _MAGNIFICATION))
        spread, (values, scales) = self.spread, np.empty((2, len(points)))

        def fill(near: Neighbourhoods) -> None:
            systems = Systems(near, self.covariance is not None and self.covariance.is_steered)
            found = values_and_signs(systems, self.covariance, heights[near.rows], index.ends)
            values[near.rows], scales[near.rows] = found[0], spread.coefficients @ found[1:]

        index.neighbours.map(fill, points, None, index.n_jobs)
        if index.pooling:
            values = self._standard(index, points, None)
        errors = spread.bounds(level) * scales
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
