"""Choosing the kappa of the kernel classifier by how well it classifies unseen rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.samples.holding_out import HeldOutSample
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import Columns
from spherelearn.selection.density_selection import select_for_density
from spherelearn.selection.held_out_scores import HeldOutScores, scorable
from spherelearn.selection.per_class import choose_per_class, rows_that_fit
from spherelearn.selection.search import minimise_on, plan_search
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.smoother import Smoother

CRITERIA = {"brier": "brier", "likelihood": "log_loss", "weighted": "brier"}


def _weight_by_density(
    smoother: Smoother, sample: HeldOutSample, scales: Scales, targets: Rows
) -> Rows:
    """With a fixed pilot for the density m, the Brier score estimates the integral of m^2 times
    the squared error of the probability: the weighted criterion of the first paper's section 5.
    """
    pilot, _ = select_for_density("likelihood", smoother, sample, scales)
    logs = smoother.sums.log_sums(targets.points, pilot, targets.groups)
    return replace(targets, weights=targets.weights * np.exp(np.maximum(logs - logs.max(), -200)))


def select_for_classifier(
    selector: str,
    smoother: Smoother,
    sample: HeldOutSample,
    scales: Scales,
    validation: Rows | None,
    fixed_priors: bool,
    per_class: bool,
) -> tuple[float | Floats, Columns | None]:
    """The chosen kappa or kappas, and the scores of each common kappa tried."""
    dimension, criterion = smoother.dimension, CRITERIA[selector]
    targets = sample.targets if validation is None else validation
    kept = scorable(smoother, targets)
    if not kept.any():  # With one location a class, the kernels should just reach each other.
        kappa = float(smoother.kernel.equivalent_kappa(dimension, 2 / scales.gaps.mean()))
        return np.full(smoother.n_classes, kappa) if per_class else kappa, None
    if not kept.all():
        targets = targets.take(np.flatnonzero(kept))
    if fixed_priors:  # Score on the mixture of classes that the priors describe.
        totals = np.bincount(targets.labels, targets.weights, smoother.n_classes)[targets.labels]
        shares = smoother.class_shares[targets.labels]
        targets = replace(targets, weights=targets.weights * shares / totals)
    if selector == "weighted":
        targets = _weight_by_density(smoother, sample, scales, targets)

    low, high = 8 / scales.extent, scales.sharpest(dimension)
    plan = plan_search(smoother, low, high, len(smoother.sources.points))
    scores_on = partial(HeldOutScores, smoother, fixed_priors=fixed_priors)
    is_log_loss = criterion == "log_loss"
    kappa, columns = minimise_on(
        targets, partial(scores_on, exact_log_loss=is_log_loss), criterion, plan
    )
    if not per_class:
        return kappa, columns
    tabulated = targets.at_most(rows_that_fit(smoother.n_classes, columns["kappa"]))
    scores = scores_on(tabulated, exact_log_loss=True)
    return choose_per_class(scores, criterion, kappa, columns["kappa"]), columns
