"""The error of a kernel model that was fitted to every row, found by leaving each out in turn.

A kernel model improves with more rows, so folds of a sample would describe a worse model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spherelearn.evaluation.distance_bands import DistanceBand, distance_bands
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import Scores, most_scored, score_answers, score_values
from spherelearn.evaluation.targets import VALUE
from spherelearn.models.base import DirectionalEstimator
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.holding_out import hold_out_as_found
from spherelearn.samples.locations import find_locations
from spherelearn.samples.measurements import Measurements
from spherelearn.samples.rows import Rows
from spherelearn.summation import KernelSums

_MOST_SCORED, _MOST_SCORED_IN_HIGH_DIMENSIONS = 20_000, 5000


@dataclass(frozen=True)
class OwnError:
    """Scores of `rows` held-out rows. `loss` is the criterion by which models are ranked."""

    error: float
    baseline_error: float
    loss: float
    rows: int
    bands: list[DistanceBand]


def _scored(targets: Rows, whole: Sample) -> Rows:
    most = _MOST_SCORED if whole.points.shape[1] <= 3 else _MOST_SCORED_IN_HIGH_DIMENSIONS
    if whole.target is VALUE:
        return _with_values(targets, whole).at_most(most)
    targets = replace(targets, weights=targets.weights * whole.tilt[targets.labels])
    return targets.at_most(min(most, most_scored(whole)))


def _with_values(rows: Rows, whole: Sample) -> Measurements:
    return Measurements.of(rows, whole.classes[rows.labels])


def _leaving_out(model: Any, sources: Rows, targets: Rows, whole: Sample) -> Scores | None:
    if isinstance(targets, Measurements):
        values = model.values_leaving_out(_with_values(sources, whole), targets)
        return None if values is None else score_values(values, targets, targets.values)
    probabilities = model.proba_leaving_out(sources, targets)
    if probabilities is None:
        return None
    # A class loses a little weight with each of its rows, which would decide every near tie against
    # it. Noise as large as that of the class shares swamps this, and hardly moves other answers.
    spread = whole.independence.observations**-0.5
    probabilities *= own_stream("near ties").lognormal(0, spread, probabilities.shape)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return score_answers(probabilities, targets, np.ones(len(probabilities), bool))


def baseline_error(whole: Sample, truth: Any, weights: Floats) -> float:
    """The error of the majority rule, or that of the mean on some rows' true values."""
    if whole.target is VALUE:
        squares = (truth - np.average(whole.y, weights=whole.weights)) ** 2
        return VALUE.error_from(float(np.average(squares, weights=weights)))
    shares = whole.class_weights * whole.tilt
    return float(1 - shares.max() / shares.sum())


def own_error(model: DirectionalEstimator, whole: Sample) -> OwnError | None:
    """For a model fitted to `whole`; None if it cannot leave rows out without a refit."""
    if not model.kernel_widths() or not whole.tilt[whole.class_weights > 0].all():
        return None
    held = hold_out_as_found(whole, whole.observations)
    sources, targets = held.sources, _scored(held.targets, whole)
    scores = _leaving_out(model, sources, targets, whole) if held.can_leave_out else None
    if scores is None:
        return None
    sums = KernelSums(sources.points, groups=sources.groups, axial=whole.axial, tol=0)
    degrees = np.degrees(2 * np.arcsin(np.sqrt(sums.nearest(targets.points, targets.groups)) / 2))
    bands = distance_bands(degrees, scores.misses, targets.weights, whole.target)
    error, loss = scores.measures["error"], scores.measures[whole.target.criterion]
    return OwnError(
        error, baseline_error(whole, scores.truth, scores.weights), loss, len(degrees), bands
    )


def own_error_at_known_locations(model: DirectionalEstimator, whole: Sample) -> float | None:
    """The same when one row leaves, and the others at its location stay."""
    by_row = replace(whole.observations, kind="rows", copies=1.0)
    held = hold_out_as_found(whole.ungrouped(), by_row)
    places = find_locations(held.sources.points, whole.axial).index
    has_others = np.bincount(places)[places[: len(held.targets.points)]] > 1
    targets = _scored(held.targets.take(np.flatnonzero(has_others)), whole)
    scores = _leaving_out(model, held.sources, targets, whole)
    return None if scores is None else scores.measures["error"]
