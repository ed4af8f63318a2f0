"""The error of a kernel model that was fitted to every row, found by leaving each out in turn.

A kernel model improves with more rows, so folds of a sample would describe a worse model.
"""

from dataclasses import dataclass, replace

import numpy as np

from spherelearn.evaluation.distance_bands import DistanceBand, distance_bands
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import most_scored, score_answers
from spherelearn.models.base import DirectionalClassifier
from spherelearn.samples.holding_out import hold_out_as_found
from spherelearn.samples.locations import find_locations
from spherelearn.samples.rows import Rows
from spherelearn.summation import KernelSums

_MOST_SCORED, _MOST_SCORED_IN_HIGH_DIMENSIONS = 20_000, 5000


@dataclass(frozen=True)
class OwnError:
    """Scores of `rows` held-out rows."""

    error: float
    log_loss: float
    rows: int
    bands: list[DistanceBand]


def _scored(targets: Rows, whole: Sample) -> Rows:
    most = _MOST_SCORED if whole.points.shape[1] <= 3 else _MOST_SCORED_IN_HIGH_DIMENSIONS
    targets = replace(targets, weights=targets.weights * whole.tilt[targets.labels])
    return targets.at_most(min(most, most_scored(len(whole.classes))))


def own_error(model: DirectionalClassifier, whole: Sample) -> OwnError | None:
    """For a model fitted to `whole`; None if it cannot leave rows out without a refit."""
    if not model.kernel_widths() or not whole.tilt[whole.class_weights > 0].all():
        return None
    held = hold_out_as_found(whole, whole.observations)
    sources, targets = held.sources, _scored(held.targets, whole)
    probabilities = model.proba_leaving_out(sources, targets) if held.can_leave_out else None
    if probabilities is None:
        return None
    scores = score_answers(probabilities, targets, np.ones(len(probabilities), bool))
    sums = KernelSums(sources.points, groups=sources.groups, axial=whole.axial, tol=0)
    degrees = np.degrees(2 * np.arcsin(np.sqrt(sums.nearest(targets.points, targets.groups)) / 2))
    bands = distance_bands(degrees, scores.wrong, targets.weights)
    return OwnError(scores.measures["error"], scores.measures["log_loss"], len(degrees), bands)


def own_error_at_known_locations(model: DirectionalClassifier, whole: Sample) -> float | None:
    """The same when one row leaves, and the others at its location stay."""
    by_row = replace(whole.observations, kind="rows", copies=1.0)
    held = hold_out_as_found(whole.ungrouped(), by_row)
    places = find_locations(held.sources.points, whole.axial).index
    has_others = np.bincount(places)[places[: len(held.targets.points)]] > 1
    targets = _scored(held.targets.take(np.flatnonzero(has_others)), whole)
    probabilities = model.proba_leaving_out(held.sources, targets)
    if probabilities is None:
        return None
    return float(
        np.average(probabilities.argmax(axis=1) != targets.labels, weights=targets.weights)
    )
