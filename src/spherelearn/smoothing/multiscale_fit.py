"""Choosing the multiscale rule's ladder from the data, and fitting it to held-out rows."""

from dataclasses import dataclass, replace

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.curve import kappas_at
from spherelearn.smoothing.held_out_scores import Remaining, scorable
from spherelearn.smoothing.leaving_out import HeldOutSample, Targets
from spherelearn.smoothing.multiscale import MultiscaleRule, sharpen
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.shrinkage import Evidence, fit_alphas
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation import Block

# A dozen alphas are settled by far fewer held-out rows than a large sample has.
HELD_OUT_ROWS = 32_768
_VALUES_FOR_THE_POWER = 2**16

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


def choose_ladder(smoother: Smoother, sample: HeldOutSample, scales: Scales) -> Floats:
    """From the extent of the data down to the gaps between the closest 2% of its rows."""
    narrowest = scales.sharpest(smoother.dimension)
    # A sum falls off more steeply with kappa in more dimensions, which calls for closer rungs.
    step = 2 if smoother.dimension <= 3 else 1
    # Whole octaves give the same ladder to samples that differ a little.
    widest = np.rint(np.log2(2 / scales.extent))
    octaves = np.arange(widest, max(np.log2(narrowest), widest + 1) + step, step)
    excess = octaves[-1] - np.log2(sample.largest_kappa)
    if excess > 0:  # Move the ladder, so that its end is the narrowest width that can be resolved.
        octaves = (octaves - excess)[-max(int(len(octaves) - excess / step), 2) :]
    return kappas_at(octaves)


def _in_rows(targets: Targets, sample: HeldOutSample) -> Floats:
    """Weights that add up to the number of independent rows that the targets are worth."""
    shares = targets.weights / max(targets.weights.sum(), 1e-300)
    if sample.locations.grid_step is not None and len(shares) == len(sample.targets.weights):
        return np.asarray(
            shares
            * sample.independent_rows
            * sample.targets.weights.sum()
            / sample.sources.weights.sum()
        )
    return np.asarray(shares / max((shares**2).sum(), 1e-300))


def _fit_power(
    smoother: Smoother, targets: Targets, weights: Floats, kappa: Floats, remaining: Remaining
) -> float:
    from scipy.optimize import minimize_scalar

    assert targets.groups is not None
    sums, shares = smoother.sums, smoother.class_shares
    blocks = sums.blocks(targets.points, targets.groups)
    values = sums.collect(lambda block: block.ladder(kappa)(0).values.T, blocks, len(shares)).T
    values = np.maximum(values * remaining.factors(targets.groups), 1e-200, order="C")
    log_densities = np.log(values / np.where(shares > 0, shares, np.inf)[:, None] + 1e-300)
    log_densities -= log_densities.max(axis=0)
    own, rows = shares[targets.labels], np.arange(len(weights))

    def loss(log_power: float) -> float:
        scores = np.exp(np.maximum(np.exp(log_power) * log_densities, -200))
        probabilities = own * scores[targets.labels, rows] / np.einsum("c,cj->j", shares, scores)
        # A trace of the class shares keeps one stray row from deciding the matter.
        penalty = (log_power - _LOG_POWER_CENTRE) ** 2 / 2
        return float(penalty - (weights * np.log(probabilities + 1e-3 * own)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(0, _LARGEST_LOG_POWER)).x))


def _held_out_sums(
    smoother: Smoother,
    targets: Targets,
    kappas: Floats,
    power: float,
    floor: float,
    remaining: Remaining,
) -> tuple[Floats, Floats]:
    """The sums of each target's own class and of all classes, each of shape (levels, targets)."""
    sums, groups = smoother.sums, targets.groups
    assert groups is not None
    own, totals = np.empty((2, len(kappas), len(targets.points)))

    def fill(block: Block) -> None:
        ladder, count = block.ladder(kappas), len(block.rows)
        own_cells = targets.labels[block.rows] * count + np.arange(count)
        for level in range(len(kappas)):
            log_scale, values = ladder(level, floor)
            if level == 0:  # The power would magnify the loss of the row from its own class.
                values *= remaining.factors(groups[block.rows])
                values = sharpen(values, smoother.class_shares, power)
            scale = np.exp(log_scale)
            own[level, block.rows] = values.take(own_cells) * scale
            totals[level, block.rows] = values.sum(axis=0) * scale

    sums.map(fill, sums.blocks(targets.points, groups))
    return own, totals


def _penalty(totals: Floats, row_weight: float, dimension: int) -> tuple[Floats, Floats]:
    """The centre and precision of the Gaussian penalty on the log alphas."""
    levels = len(totals)
    typical = (
        np.maximum(totals.mean(axis=1), 1e-100) if totals.size else np.full(levels, row_weight)
    )
    # In many dimensions no neighbour is close, and even a useful level's sums are far below a row.
    centre = np.log(np.minimum(typical if dimension > 3 else np.ones(levels), row_weight)) + _CENTRE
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
    rows = rows[:: len(rows) // HELD_OUT_ROWS + 1]
    targets, counts = sources.take(rows), sample.counts[rows]
    one_row = targets.weights / counts
    own_here = targets.weights - one_row
    all_here = np.bincount(sources.groups, sources.weights)[targets.groups] - one_row
    own, totals = _held_out_sums(
        smoother, targets, rule.kappas, rule.power, float(rule.alphas.min()), remaining
    )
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


def fit_multiscale(smoother: Smoother, sample: HeldOutSample, scales: Scales) -> MultiscaleFit:
    """Fit the power, then the alphas, then the level for repeated locations."""
    kappas, remaining = choose_ladder(smoother, sample, scales), Remaining(smoother)
    targets = sample.targets.take(np.flatnonzero(scorable(smoother, sample.targets)))
    row_weight = 1 / sample.independent_rows

    few = targets.at_most(max(_VALUES_FOR_THE_POWER // smoother.n_classes, 1000))
    power = _fit_power(smoother, few, _in_rows(few, sample), kappas[:1], remaining)
    targets = targets.at_most(HELD_OUT_ROWS)
    floor = _SMALLEST_ALPHA_IN_ROWS * row_weight
    own, totals = _held_out_sums(smoother, targets, kappas, power, floor, remaining)
    start = smoother.class_shares[targets.labels]
    evidence = Evidence(own, totals, start, _in_rows(targets, sample))
    alphas = fit_alphas(evidence, *_penalty(totals, row_weight, smoother.dimension))
    levels = evidence.levels_needed(alphas)
    kappas, alphas = kappas[:levels], alphas[:levels]
    evidence = replace(evidence, own=own[:levels], totals=totals[:levels])
    # A level of a summary has no say where its sums are too faint to be accurate.
    rule = MultiscaleRule(kappas, np.maximum(alphas, [smoother.floor(k) for k in kappas]), power)

    location_alpha = None
    locations = sample.locations
    is_revisited = locations.has_repeats and locations.is_exact and locations.grid_step is None
    if sample.by_location and is_revisited and smoother.noise is None:
        location_alpha = _fit_location_alpha(smoother, sample, rule, remaining)
    return MultiscaleFit(rule, evidence.importances(rule.alphas), location_alpha)
