"""Choosing the multiscale rule's ladder from the data, and fitting it to held-out rows."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import single_threaded_blas, spans
from spherelearn.samples.holding_out import HeldOutSample
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import kappas_at
from spherelearn.selection.held_out_scores import Remaining, scorable
from spherelearn.selection.shape_fit import fit_shapes
from spherelearn.selection.shrinkage import Evidence, fit_alphas
from spherelearn.smoothing.multiscale import MultiscaleRule, sharpen
from spherelearn.smoothing.product_kernel import ProductKernel
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation import Block

Shape: TypeAlias = Literal["auto", "local", "round"]

_FEWEST_TARGETS, _MOST_TARGETS, _MOST_SUMS = 2048, 32_768, 2**23
# The choice of a subset moves the alphas far more than such errors in its sums do.
_TOLERANCE_FOR_A_SUBSET = 1e-3
_VALUES_FOR_THE_POWER = _VALUES_IN_CACHE = 2**16

# The penalty, in log alpha relative to one row (for the widest level, to its mean sum).
# Unless the data show otherwise, the widest level is trusted and the narrower ones are not.
_WIDEST_CENTRE, _CENTRE = -3.5, 3.5
_SPREAD, _SPREAD_OF_STEPS = 1.5, 3.0
_LOG_POWER_CENTRE, _LARGEST_LOG_POWER = 1.0, 5.0
_SMALLEST_ALPHA_IN_ROWS = 1e-3


@dataclass(frozen=True)
class MultiscaleFit:
    """The rule, each level's importance, and the alpha for exactly repeated locations, if any."""

    rule: MultiscaleRule
    importances: Floats
    location_alpha: float | None


def choose_ladder(smoother: Smoother, scales: Scales) -> Floats:
    """From the extent of the data down to the gaps between the closest 2% of its rows."""
    narrowest = scales.sharpest(smoother.dimension)
    # A sum falls off more steeply with kappa in more dimensions, which calls for closer rungs.
    step = 2 if smoother.dimension <= 3 else 1
    # Whole octaves give the same ladder to samples that differ a little.
    widest = np.rint(np.log2(2 / scales.extent))
    octaves = np.arange(widest, max(np.log2(narrowest), widest + 1) + step, step)
    return kappas_at(octaves)


def _effective_count(weights: Floats) -> float:
    return float(weights.sum() ** 2 / max((weights**2).sum(), 1e-300))


def _in_rows(weights: Floats, sample: HeldOutSample) -> Floats:
    """Some targets' weights, scaled to add up to the number of independent rows they are worth."""
    count = _effective_count(weights)
    if sample.grid_step is not None:  # A target stands for all the rows of its node.
        every = sample.targets.weights
        rows = sample.independent_rows * every.sum() / sample.sources.weights.sum()
        count *= rows / _effective_count(every)
    else:  # The fixes of a track are many targets, but few observations.
        count = min(count, sample.independent_rows)
    return np.asarray(weights * (count / max(weights.sum(), 1e-300)))


def _fit_power(values: Floats, labels: Integers, weights: Floats, shares: Floats) -> float:
    """From the held-out sums of the widest level, of shape (classes, rows)."""
    from scipy.optimize import minimize_scalar

    densities = np.maximum(values, 1e-200) / np.where(shares > 0, shares, np.inf)[:, None]
    log_densities = np.log(densities + 1e-300)
    log_densities -= log_densities.max(axis=0)
    own, own_cells = shares[labels], labels * len(labels) + np.arange(len(labels))

    def loss(log_power: float) -> float:
        scores = np.exp(np.maximum(np.exp(log_power) * log_densities, -200))
        probabilities = own * scores.take(own_cells) / np.einsum("c,cj->j", shares, scores)
        # A trace of the class shares keeps one stray row from deciding the matter.
        penalty = (log_power - _LOG_POWER_CENTRE) ** 2 / 2
        return float(penalty - (weights * np.log(probabilities + 1e-3 * own)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(0, _LARGEST_LOG_POWER)).x))


class _HeldOutSums:
    """Each target's sums for its own class and for all classes, each of shape (levels, targets).

    For the widest level, which awaits its power, every class's sum is kept.
    """

    def __init__(
        self,
        smoother: Smoother,
        targets: Rows,
        kappas: Floats,
        floor: float,
        remaining: Remaining,
    ) -> None:
        sums, groups = smoother.sums, targets.groups
        assert groups is not None
        self._labels, self._shares = targets.labels, smoother.class_shares
        self._own, self._totals = np.empty((2, len(kappas), len(groups)))
        self.widest = np.empty((smoother.n_classes, len(groups)))

        is_subset = len(smoother.sources.points) > 2 * _most_targets(smoother)
        slack = smoother.slack_for(_TOLERANCE_FOR_A_SUBSET) if is_subset else 1.0

        def fill(block: Block) -> None:
            ladder, count = block.ladder(kappas), len(block.rows)
            own_cells = targets.labels[block.rows] * count + np.arange(count)
            log_scale, values = ladder(0, floor)
            # The power would magnify the loss of the row from its own class.
            remaining.restore(values, groups[block.rows])
            values *= np.exp(log_scale)
            self.widest[:, block.rows] = values
            for level in range(1, len(kappas)):
                log_scale, values = ladder(level, floor, np.full(count, slack))
                scale = np.exp(log_scale)
                self._own[level, block.rows] = values.take(own_cells) * scale
                self._totals[level, block.rows] = values.sum(axis=0) * scale

        sums.map(fill, sums.blocks(targets.points, groups))

    def at_power(self, power: float) -> tuple[Floats, Floats]:
        """The own sums and the totals."""
        for part in spans(len(self._labels), _VALUES_IN_CACHE // len(self._shares) + 1):
            values = sharpen(self.widest[:, part], self._shares, power)
            self._own[0, part] = values[self._labels[part], np.arange(values.shape[1])]
            self._totals[0, part] = values.sum(axis=0)
        return self._own, self._totals


def _most_targets(smoother: Smoother) -> int:
    """A dozen alphas are settled by far fewer held-out rows than a large sample has."""
    return int(np.clip(_MOST_SUMS // smoother.n_classes, _FEWEST_TARGETS, _MOST_TARGETS))


def _penalty(totals: Floats, row_weight: float, smoother: Smoother) -> tuple[Floats, Floats]:
    """The centre and precision of the Gaussian penalty on the log alphas."""
    levels = len(totals)
    typical = (
        np.maximum(totals.mean(axis=1), 1e-100) if totals.size else np.full(levels, row_weight)
    )
    # In many dimensions no neighbour is close, and even a useful level's sums are far below a row.
    # A product of a few directions has many components, but close neighbours.
    is_sparse = smoother.dimension > 3 and not isinstance(smoother.kernel, ProductKernel)
    centre = np.log(np.minimum(typical if is_sparse else np.ones(levels), row_weight)) + _CENTRE
    centre[0] = np.log(typical[0]) + _WIDEST_CENTRE
    steps = np.diff(np.eye(levels)[1:], axis=0)
    pull = np.append(1.0, np.full(levels - 1, 1 / (levels - 1)))
    return centre, steps.T @ steps / _SPREAD_OF_STEPS**2 + np.diag(pull) / _SPREAD**2


def _fit_location_alpha(
    smoother: Smoother, sample: HeldOutSample, rule: MultiscaleRule, remaining: Remaining
) -> float | None:
    """For a last level that sees only the same location, from rows whose location has others."""
    sources = smoother.sources
    assert sources.groups is not None
    has_others = np.bincount(sources.groups, sample.counts)[sources.groups] > 1
    rows = np.flatnonzero(has_others & scorable(smoother, sources))
    if not rows.size:
        return None
    rows = rows[:: len(rows) // _most_targets(smoother) + 1]
    targets, counts = sources.take(rows), sample.counts[rows]
    one_row = targets.weights / counts
    own_here = targets.weights - one_row
    all_here = np.bincount(sources.groups, sources.weights)[targets.groups] - one_row
    held_out = _HeldOutSums(smoother, targets, rule.kappas, float(rule.alphas.min()), remaining)
    own, totals = held_out.at_power(rule.power)
    # Each end of an axis has half of its weight.
    near = 0.5 if smoother.axial else 1.0
    heights = (near + (1 - near) * np.exp(-2 * rule.kappas))[:, None]
    start = smoother.class_shares[targets.labels]
    ladder = Evidence(own + heights * own_here, totals + heights * all_here, start, counts)
    last = replace(
        ladder,
        own=near * own_here[None],
        totals=near * all_here[None],
        start=ladder.probabilities(rule.alphas)[-1],
    )
    centre = np.log([one_row.mean()]) + _CENTRE
    return float(fit_alphas(last, centre, np.eye(1) / _SPREAD**2)[0])


def fit_multiscale(
    smoother: Smoother, sample: HeldOutSample, scales: Scales, shape: Shape
) -> MultiscaleFit:
    """Fit the power, the alphas, the level for repeated locations, and then the local shapes."""
    kappas, shares = choose_ladder(smoother, scales), smoother.class_shares
    targets = sample.targets.take(np.flatnonzero(scorable(smoother, sample.targets)))
    targets, row_weight = targets.at_most(_most_targets(smoother)), 1 / sample.independent_rows
    floor, remaining = _SMALLEST_ALPHA_IN_ROWS * row_weight, Remaining(smoother)
    held_out = _HeldOutSums(smoother, targets, kappas, floor, remaining)

    few, weights = targets.subset(max(_VALUES_FOR_THE_POWER // smoother.n_classes, 1000))
    widest = held_out.widest.take(few, axis=1)
    power = _fit_power(widest, targets.labels[few], _in_rows(weights, sample), shares)
    own, totals = held_out.at_power(power)
    evidence = Evidence(own, totals, shares[targets.labels], _in_rows(targets.weights, sample))
    with single_threaded_blas() if len(targets.points) > 1000 else nullcontext():
        alphas = fit_alphas(evidence, *_penalty(totals, row_weight, smoother))
    levels = evidence.levels_needed(alphas)
    kappas, alphas = kappas[:levels], alphas[:levels]
    evidence = replace(evidence, own=own[:levels], totals=totals[:levels])
    # In many dimensions all gaps are alike, and say little of whether a point is among the data.
    reach = scales.far_gap(smoother.dimension) if smoother.dimension <= 3 else None
    rule = MultiscaleRule(kappas, alphas, power, reach)

    location_alpha = None
    if sample.is_revisited:
        location_alpha = _fit_location_alpha(smoother, sample, rule, remaining)
    if shape != "round" and smoother.dimension <= 3:
        in_rows = replace(targets, weights=evidence.weights)
        shapes = fit_shapes(smoother, rule, in_rows, evidence.probabilities(alphas)[-1])
        if shapes.is_better or shape == "local":
            rule = replace(rule, shapes=shapes.coefficients)
    return MultiscaleFit(rule, evidence.importances(rule.alphas), location_alpha)
