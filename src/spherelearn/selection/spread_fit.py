"""Fitting prediction intervals to the errors of held-out rows."""

from dataclasses import replace

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.samples.checks import total_by
from spherelearn.samples.locations import find_locations
from spherelearn.samples.measurements import HeldOutValues, Measurements
from spherelearn.samples.rows import Rows
from spherelearn.samples.thresholds import FEWEST
from spherelearn.selection.penalised import Loss, Penalty
from spherelearn.smoothing.neighbourhoods import Tally
from spherelearn.smoothing.regression import Regression
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.spread import Revisits, Scores, Spread
from spherelearn.smoothing.value_index import ValueIndex

_KNOTS, _MOST_REVISITS = 201, 32_768
_SPREAD_OF_COEFFICIENTS = 1.5
_SMALLEST_SCALE = 1e-12
_ALPHAS_IN_ROWS = 2.0 ** np.arange(-10, 12, 0.5)
_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE, _MOST_CUTS = 25, 0.25, 200


def _effective_count(weights: Floats) -> float:
    return float(1 / ((weights / weights.sum()) ** 2).sum())


def _capped(weights: Floats) -> Floats:
    """The heaviest are cut down until enough rows have a say to show a tail of the errors."""
    wanted = min(_FEWEST_EFFECTIVE, _LEAST_EFFECTIVE_SHARE * len(weights))
    for _ in range(_MOST_CUTS):
        if _effective_count(weights) >= wanted:
            break
        weights = np.minimum(weights, 0.8 * weights.max())
    return weights


def in_rows(targets: Rows, sample: HeldOutValues) -> Floats:
    """Some targets' weights, scaled to add up to the number of independent rows they are worth."""
    is_merged = sample.independence.kind == "rows" and sample.counts.max() > 1
    if sample.independence.kind != "grid" and not is_merged:  # Those weights count true rows.
        targets = replace(targets, weights=_capped(targets.weights))
    assert targets.groups is not None
    # The errors within a group are neither independent nor all the same.
    by_group = _effective_count(total_by(targets.groups, targets.weights))
    count = (_effective_count(targets.weights) * by_group) ** 0.5
    if sample.independence.kind in ("rows", "grid"):  # A target stands for all its equal rows.
        count = max(count, _effective_count(sample.targets.weights))
        count = min(count * sample.counts.sum() / len(sample.targets.weights), sample.counts.sum())
        count *= len(targets.weights) / len(sample.targets.weights)
    return np.asarray(targets.weights / targets.weights.sum() * count)


def _scores(scores: Floats, weights: Floats, freedom: float) -> Scores:
    """A new score is below the i-th of n with probability i / (n + 1). Weights are in rows."""
    from scipy.special import ndtri

    order, count = scores.argsort(), float(weights.sum())
    ranks = np.maximum.accumulate(weights[order].cumsum() - weights[order] / 2 + 0.5)
    deviates = ndtri(ranks / (count + 1))
    knots = np.linspace(deviates[0], deviates[-1], _KNOTS)
    # The rule was fitted to these very errors, so new ones will be a little larger.
    optimism = ((count + freedom) / max(count - freedom, count / 4)) ** 0.5
    return Scores(knots, optimism * np.interp(knots, deviates, scores[order]))


def _caps(sample: HeldOutValues) -> Floats:
    """Whether the least value, and the greatest, recur among more observations than chance has."""
    values, groups = sample.sources.values, sample.sources.groups
    assert groups is not None
    ends = [np.flatnonzero(values == end) for end in (values.min(), values.max())]
    counts = [len(np.unique(groups[rows])) for rows in ends]
    if sample.independence.kind in ("rows", "grid"):
        counts = [int(sample.counts[rows].sum()) for rows in ends]
    return (np.array(counts) >= FEWEST / 2).astype(np.float64)


def fit_spread(
    sample: HeldOutValues,
    scales: Scales,
    targets: Measurements,
    values: Floats,
    signs: Floats,
    freedom: float,
) -> Spread:
    """From the held-out `values` of a rule that had so many degrees of `freedom`."""
    errors, weights = targets.values - values, targets.weights
    sizes, rows = np.abs(errors) + _SMALLEST_SCALE, float(weights.sum())
    typical = signs @ weights
    units = float(sizes @ weights) / np.where(typical > _SMALLEST_SCALE, typical, np.inf)

    def laplace(logs: Floats) -> Loss:
        """The likelihood of absolute errors, which outliers sway less than that of squares."""
        parts = (units * np.exp(logs))[:, None] * signs
        scale = parts.sum(axis=0)
        parts /= scale
        value = float(weights @ (np.log(scale) + sizes / scale))
        return Loss(value, parts @ (weights * (1 - sizes / scale)), (parts * weights) @ parts.T)

    centre = np.append(-0.7, np.full(len(signs) - 1, -2.0))
    penalty = Penalty(centre, np.eye(len(signs)) / _SPREAD_OF_COEFFICIENTS**2)
    best = penalty.minimise(laplace, rows)
    coefficients = units * np.exp(best.parameters)
    scores = _scores(errors / (coefficients @ signs), weights, freedom + best.freedom - 1)
    reach = scales.far_gap(targets.points.shape[1])
    return Spread(scores.deviates, scores.quantiles, coefficients, reach, _caps(sample))


def fit_revisits(index: ValueIndex, sample: HeldOutValues, rule: Regression) -> Revisits | None:
    """None unless locations hold differing values, which left together while `rule` was fitted."""
    sources = index.rows
    assert sources.groups is not None
    locations = find_locations(sources.points, index.axial)
    if not locations.has_repeats:
        return None
    places = locations.index
    first = locations.first[places]
    varies = total_by(places, 1.0 * (sources.values != sources.values[first]))[places] > 0
    is_whole = total_by(places, 1.0 * (sources.groups != sources.groups[first]))[places] == 0
    chosen = np.flatnonzero(varies & is_whole)
    if len(chosen) < max(FEWEST, np.count_nonzero(varies) / 2):
        return None
    chosen = chosen[:: len(chosen) // _MOST_REVISITS + 1]
    targets, counts = sources.take(chosen), sample.counts[chosen]
    powers = sources.values ** np.arange(3)[:, None] * sources.weights
    totals = np.array([total_by(places, term) for term in powers])[:, places[chosen]]
    others = Tally.of(totals - powers[:, chosen] / counts)
    elsewhere = index.standardise(rule.values(index, targets.points, targets.groups))
    weights = targets.weights / targets.weights.sum() * counts.sum()

    def errors(revisits: Revisits) -> tuple[Floats, Floats]:
        values, scales = revisits.predict(elsewhere, others)
        return targets.values - values, scales + _SMALLEST_SCALE

    row = 1 / float(sample.counts.sum())
    squares = (targets.values - others.means) ** 2 / (1 + row / others.weights)
    variance = float(np.average(squares, weights=weights))
    tried = [Revisits(np.empty(0), np.empty(0), row, alpha, variance) for alpha in _ALPHAS_IN_ROWS]
    best = min(tried, key=lambda revisits: float(weights @ errors(revisits)[0] ** 2))
    return replace(best, **vars(_scores(np.divide(*errors(best)), weights, 1.0)))
