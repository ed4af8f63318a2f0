"""Fitting the multiscale regressor's heights and covariance to the held-out squared error."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import map_in_threads, single_threaded_blas
from spherelearn.samples.measurements import HeldOutValues, Measurements
from spherelearn.selection.multiscale_fit import choose_ladder
from spherelearn.selection.penalised import Loss, Minimum, Penalty, squared_error
from spherelearn.selection.shrinkage import Evidence
from spherelearn.selection.spread_fit import fit_revisits, fit_spread, in_rows
from spherelearn.smoothing.heights import Heights, totals_and_sums, with_gain
from spherelearn.smoothing.kriging import Covariance, Kriged, Systems
from spherelearn.smoothing.neighbourhoods import NEIGHBOURS
from spherelearn.smoothing.regression import Regression, values_and_signs
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.spread import SIGNS
from spherelearn.smoothing.value_index import ValueIndex
from spherelearn.summation import Block

_MOST_TARGETS = 16_384
# Beyond the sphere, every target is compared with every row.
_MOST_PAIRS, _FEWEST_TARGETS = 4 * 10**8, 4096
_SMALLEST_ALPHA_IN_ROWS = 1e-3
# The penalty on the heights, in log alpha relative to one row (for the widest level, to its mean
# sum). Unless the data show otherwise, the widest level is trusted and the narrower ones are not.
_WIDEST_CENTRE, _CENTRE, _SPREAD, _SPREAD_OF_STEPS = -2.0, 3.0, 2.0, 2.0
_SPREAD_OF_GAIN = 1.5
# The penalty on the covariance, in logs. Its centre is a rough field, with as much noise as signal.
_SPREAD_OF_VARIANCES, _SPREAD_OF_ADAPTATION = 4.0, 0.2
# Each squared range is this many times the next.
_RANGE_STEP = 16.0
# A held-out squared error, as a share of the variance.
_NEARLY_EXACT = 0.02
# The narrowest levels are dropped while their mean squared effect is this share of the error.
_NEGLIGIBLE_EFFECT = 2e-4
# The diagonal of a cube whose rows are pooled, as a share of the median gap between observations.
_POOLING = {"tracks": 0.7, "near-copies": 0.1}
# With fewer locations than this to an observation, pooling would only cost time.
_LEAST_BUNCHING = 1.25


def choose_pooling(sample: HeldOutValues, scales: Scales) -> float:
    """The side of the cubes. Without them, one track or bunch could fill a whole neighbourhood."""
    found = sample.independence
    if found.stretches or (found.kind == "groups" and sample.found_kind != "tracks"):
        return 0.0  # The gaps are then those of the holding out, and not of the data.
    if not max(NEIGHBOURS, _LEAST_BUNCHING * found.observations) < sample.n_locations:
        return 0.0
    side = float(np.sqrt(np.median(scales.gaps) / sample.sources.points.shape[1]))
    return _POOLING.get(sample.found_kind, 0.0) * side


def _ladder(index: ValueIndex, scales: Scales) -> Floats:
    """The classifier's span, with fewer rungs on the circle and sphere, which loses nothing."""
    kappas = choose_ladder(index.smoother, scales)
    if index.smoother.dimension > 3:
        return kappas
    octaves = np.arange(0, max(np.log2(kappas[-1] / kappas[0]), 3) + 1, 3)
    return np.asarray(kappas[0] * 2.0**octaves)


class _HeldOutHeights:
    """The targets' sums at every level. The parameters are the log alphas, then the log gain."""

    def __init__(self, index: ValueIndex, targets: Measurements, kappas: Floats, row: float):
        assert targets.groups is not None
        self.kappas, self.weights, self._row = kappas, targets.weights, row
        self._means, self._floor = (
            index.means_without(targets.groups),
            _SMALLEST_ALPHA_IN_ROWS * row,
        )

        def sum_levels(block: Block) -> Floats:
            ladder = block.ladder(kappas)
            levels = [ladder(level, self._floor) for level in range(len(kappas))]
            return np.transpose([totals_and_sums(sums, index.ends) for sums in levels])

        engine = index.smoother.sums
        blocks = engine.blocks(targets.points, targets.groups)
        both = engine.collect(sum_levels, blocks, 2, len(kappas))
        self._totals, self._sums = both.transpose(1, 2, 0).copy()

    def penalty(self, dimension: int) -> Penalty:
        levels, typical = len(self.kappas), np.maximum(self._totals.mean(axis=1), 1e-100)
        # In many dimensions no neighbour is close, and a useful level's sums are far below a row.
        unit = np.minimum(typical if dimension > 3 else np.ones(levels), self._row)
        centre = np.append(np.log(typical[0]) + _WIDEST_CENTRE, np.log(unit[1:]) + _CENTRE)
        steps = np.diff(np.eye(levels)[1:], axis=0)
        pull = np.append(1.0, np.full(levels - 1, 1 / (levels - 1)))
        alphas = Penalty(centre, steps.T @ steps / _SPREAD_OF_STEPS**2 + np.diag(pull) / _SPREAD**2)
        # A wide kernel flattens a trend more, the more dimensions it is spread over.
        return alphas.joined(Penalty(np.log([dimension / 2]), np.eye(1) / _SPREAD_OF_GAIN**2))

    def _evidence(self, parameters: Floats) -> Evidence:
        sums = self._sums.copy()
        sums[0] = with_gain(sums[0], self._totals[0], self._means, np.exp(parameters[-1]))
        return Evidence(sums, self._totals, self._means, self.weights)

    def at(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The heights, and their derivatives in the parameters."""
        evidence, alphas = self._evidence(parameters), np.exp(parameters[:-1])
        heights, passed = evidence.probabilities(alphas), evidence.gates(alphas)[1]
        by_gain = passed[0] * (evidence.own[0] - self._totals[0] * self._means) / alphas[0]
        return heights[-1], np.vstack([passed * (heights[:-1] - heights[1:]), by_gain])

    def fitted(self, parameters: Floats, error: float) -> tuple[Heights, Floats, Floats]:
        """The rule, less levels that would only slow it; its importances; and its heights."""
        evidence, alphas = self._evidence(parameters), np.exp(parameters[:-1])
        heights = evidence.probabilities(alphas)[1:]
        effects = np.average((heights - heights[-1]) ** 2, axis=1, weights=self.weights)
        levels = int(np.argmax(effects <= _NEGLIGIBLE_EFFECT * error)) + 1
        kept = replace(evidence, own=evidence.own[:levels], totals=evidence.totals[:levels])
        rule = Heights(self.kappas[:levels], alphas[:levels], float(np.exp(parameters[-1])))
        return rule, kept.importances(rule.alphas), heights[levels - 1]


class _HeldOutKriging:
    """The parameters are the logs of the variances and of the two nuggets, then the adaptation."""

    def __init__(
        self, index: ValueIndex, targets: Measurements, scales: Scales, row: float, is_steered: bool
    ):
        systems = partial(Systems, is_steered=is_steered)
        self._systems = index.neighbours.map(systems, targets.points, targets.groups, index.n_jobs)
        self._n_jobs, self._row, self._is_steered = index.n_jobs, row, is_steered
        radii = np.concatenate([part.squared_radii for part in self._systems])
        self._radius = float(np.exp(np.average(np.log(radii))))
        shortest = min(float(np.quantile(scales.gaps, 0.1)), self._radius / _RANGE_STEP)
        longest = min(_RANGE_STEP * float(np.quantile(radii, 0.9)), 4 * scales.extent)
        count = max(int(np.ceil(np.log(longest / shortest) / np.log(_RANGE_STEP))), 2) + 1
        self._ranges = longest / _RANGE_STEP ** np.arange(count)

    def penalty(self) -> Penalty:
        centre = np.append(np.log(self._ranges / self._radius) / 2, [-1.5, -1.0, 0.0])
        spreads = np.append(np.full(len(centre) - 1, _SPREAD_OF_VARIANCES), _SPREAD_OF_ADAPTATION)
        return Penalty(centre, np.diag(spreads**-2))

    def covariance(self, parameters: Floats) -> Covariance:
        *variances, nugget, noise = np.exp(parameters[:-1]).tolist()
        shape = float(np.clip(parameters[-1], -1, 1)), self._radius, self._is_steered
        return Covariance(self._ranges, np.array(variances), nugget, noise * self._row, *shape)

    def at(self, parameters: Floats, heights: Floats, by_heights: Floats) -> tuple[Floats, Floats]:
        """The values, and their derivatives in the heights' parameters and then in these."""
        covariance, first = self.covariance(parameters), len(by_heights)
        values, slopes = np.empty(len(heights)), np.empty((first + len(parameters), len(heights)))

        def fill(part: Systems) -> None:
            kriged = Kriged(part, covariance, heights[part.rows])
            values[part.rows], slopes[first:, part.rows] = kriged.values, kriged.slopes()
            slopes[:first, part.rows] = by_heights[:, part.rows] * kriged.share_of_height

        map_in_threads(fill, self._systems, self._n_jobs, "Fitting the covariance")
        return values, slopes

    def outcome(self, covariance: Covariance | None, heights: Floats, ends: Floats) -> Floats:
        """`values_and_signs` for all the targets."""
        result = np.empty((1 + SIGNS, len(heights)))
        for part in self._systems:
            result[:, part.rows] = values_and_signs(part, covariance, heights[part.rows], ends)
        return result


def _descend(
    ladder: _HeldOutHeights, kriging: _HeldOutKriging | None, targets: Measurements
) -> Minimum:
    """The parameters of the heights, and then those of any kriging."""
    penalty = ladder.penalty(targets.points.shape[1])
    count = len(penalty.centre)

    def loss(parameters: Floats) -> Loss:
        values, slopes = ladder.at(parameters[:count])
        if kriging is not None:
            values, slopes = kriging.at(parameters[count:], values, slopes)
        return squared_error(targets.values - values, slopes, targets.weights)

    if kriging is not None:
        penalty = penalty.joined(kriging.penalty())
    return penalty.minimise(loss, float(targets.weights.sum()))


def _mean_square(best: Minimum, targets: Measurements) -> float:
    return float(np.exp(2 * best.loss / targets.weights.sum()))


def _best_kriging(
    ladder: _HeldOutHeights, prepare: Callable[[bool], _HeldOutKriging], targets: Measurements
) -> tuple[_HeldOutKriging, Minimum]:
    """Steered on the sphere, unless the values are so smooth and exact that this does harm."""
    on_sphere = targets.points.shape[1] == 3
    kriging = prepare(on_sphere)
    best = _descend(ladder, kriging, targets)
    if on_sphere and _mean_square(best, targets) < _NEARLY_EXACT:
        plain = _descend(ladder, unsteered := prepare(False), targets)
        if plain.loss < best.loss:
            return unsteered, plain
    return kriging, best


def fit_regression(
    index: ValueIndex, sample: HeldOutValues, scales: Scales
) -> tuple[Regression, Floats]:
    """The fitted rule, and the share of the heights that each of its levels supplies."""
    most = _MOST_TARGETS
    if index.smoother.sums.is_dense:
        most = min(max(_MOST_PAIRS // len(sample.counts), _FEWEST_TARGETS), most)
    few, row = sample.targets.at_most(most), 1 / float(sample.counts.sum())
    assert isinstance(few, Measurements)
    targets = replace(few, weights=in_rows(few, sample), values=index.standardise(few.values))
    ladder = _HeldOutHeights(index, targets, _ladder(index, scales), row)
    prepare = partial(_HeldOutKriging, index, targets, scales, row)
    with single_threaded_blas():
        best, covariance = _descend(ladder, None, targets), None
        count, (kriging, joint) = len(best.parameters), _best_kriging(ladder, prepare, targets)
        if joint.loss + joint.freedom < best.loss + best.freedom:  # Akaike's criterion.
            best, covariance = joint, kriging.covariance(joint.parameters[count:])
        rule, importances, heights = ladder.fitted(
            best.parameters[:count], _mean_square(best, targets)
        )
        outcome = kriging.outcome(covariance, heights, index.ends)
        spread = fit_spread(sample, scales, targets, outcome[0], outcome[1:], best.freedom)
    revisits = fit_revisits(index, sample, Regression(rule, covariance, spread, None))
    return Regression(rule, covariance, spread, revisits), importances
