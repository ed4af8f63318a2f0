"""Intervals for the kernel classifiers' probabilities."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from spherelearn.models.base import ProbabilityInterval
from spherelearn.models.smoothing_classifier import SmoothingClassifier
from spherelearn.models.stored_rows import StoredRows
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.holding_out import hold_out
from spherelearn.samples.rows import Rows
from spherelearn.selection.classifier_selection import select_for_classifier
from spherelearn.smoothing.bounds import MOST_DIMENSIONS, probability_bounds
from spherelearn.smoothing.counting import observation_counts
from spherelearn.smoothing.multiscale import MultiscaleRule
from spherelearn.smoothing.multiscale_noise import multiscale_noise
from spherelearn.smoothing.smoother import Smoother
from spherelearn.smoothing.squares import Squares

# Where the gaps between rows were not measured, a point is far at this many kernel widths.
_FAR_IN_WIDTHS = 4.0


@dataclass(frozen=True)
class _Pilot:
    """The von Mises-Fisher kappa that predicts a sample best, with what its bounds need."""

    kappa: float
    squares: Squares
    far_gap: float | None


# A table is predicted in batches, which should not each choose the pilot again.
_PILOTS: WeakKeyDictionary[StoredRows, tuple[object, _Pilot]] = WeakKeyDictionary()


def _require_few_dimensions(model: SmoothingClassifier) -> None:
    model._require_one_direction("An interval")
    if model.dimension_ > MOST_DIMENSIONS:
        raise ValueError(
            f"{type(model).__name__} gives intervals in up to {MOST_DIMENSIONS} dimensions, and "
            f"these data have {model.dimension_}. With so many, no rows lie close enough to a "
            "query to show how biased its probability is, and an interval would often miss the "
            "truth. Use FisherDiscriminant for intervals, or judge these probabilities on "
            "held-out rows with compare."
        )


def _squares(model: SmoothingClassifier) -> Squares:
    smoother = model._smoother()
    if model.counts_ is not None and smoother.noise is None:
        return _counted(smoother, model.counts_)
    # A summary knows only how heavy the observations of each class are on average.
    heaviness = smoother.class_shares / model.class_sizes_
    return Squares.of(smoother, heaviness[smoother.sources.labels])


def _counted(smoother: Smoother, counts: Floats) -> Squares:
    return Squares.of(smoother, smoother.sources.weights / counts)


def _choose_pilot(model: SmoothingClassifier, kappas: Floats) -> _Pilot:
    """A kappa that was given may be far too wide or too narrow, so the rows choose their own."""
    stored, scores = model.rows_, model.selection_curve()
    if stored.summary is not None or (scores is not None and model.counts_ is not None):
        best = kappas.max() if scores is None else scores["kappa"][scores["brier"].argmin()]
        best /= model._smoother().kernel.equivalent_kappa(model.dimension_, 1.0)
        return _Pilot(float(best), _squares(model), stored.far_gap)
    rows = Rows(stored.points, stored.labels, stored.weights, None)
    sample = hold_out(rows, model.is_axial, independent=model.independent)
    settings = replace(model._sum_settings(), kernel="vmf")
    merged, held = StoredRows.held_out(sample, stored.class_factors, settings)
    kappa, _ = select_for_classifier(
        *("brier", held.smoother, held.sample, held.scales, None),
        fixed_priors=model.priors is not None,
        per_class=False,
    )
    if model.counts_ is not None:  # The user's groups say what an observation is.
        return _Pilot(float(kappa), _squares(model), merged.far_gap)
    return _Pilot(float(kappa), _counted(held.smoother, observation_counts(sample)), merged.far_gap)


def _pilot(model: SmoothingClassifier, kappas: Floats) -> _Pilot:
    settings = model._sum_settings(), model.independent
    known = _PILOTS.get(model.rows_)
    if known is None or known[0] != settings:
        known = _PILOTS[model.rows_] = settings, _choose_pilot(model, kappas)
    return known[1]


def _log_noise(
    model: SmoothingClassifier, kappas: Floats, squares: Squares, points: Floats, log_joint: Floats
) -> Floats:
    """Logs of each ``p_j var(f_j) / f_j``, which Result 2 takes as ``p_j v_0 / n_j``."""
    smoother = model._smoother()
    log_roughness = smoother.kernel.log_roughness(model.dimension_, kappas)
    if model.dimension_ > 3 and smoother.kernel.name == "vmf":
        # Densities in many dimensions vary within a kernel, so v_0 f is taken from the sample.
        squared = smoother.class_log_sums(points, 2 * kappas)
        squared += 2 * smoother.kernel.log_constant(model.dimension_, kappas)
        log_roughness = squared - np.where(np.isfinite(log_joint), log_joint, 0.0)
    prior_over_size = squares.totals / np.where(model.priors_ > 0, model.priors_, 1.0)
    with np.errstate(divide="ignore"):
        return np.asarray(log_roughness + np.log(prior_over_size / (1 + model.is_axial)))


def _one_width_error(log_noise: Floats, log_joint: Floats, probability: Floats) -> Floats:
    """Result 2, extended to any number of classes by the same linearisation."""
    log_mixture = np.maximum(np.logaddexp.reduce(log_joint, axis=1, keepdims=True), -1e300)
    noise = np.exp(np.minimum(log_noise - log_mixture, 200))
    # A trace of every class keeps the mean over the other classes defined where one dominates.
    shares = probability + 1e-9
    weighted = shares * noise
    others = (weighted.sum(axis=1, keepdims=True) - weighted) / (
        shares.sum(axis=1, keepdims=True) - shares
    )
    per_trial = (1 - probability) * noise + probability * np.maximum(others, 0.0)
    return _standard_error(probability, per_trial)


def _standard_error(probability: Floats, per_trial: Floats) -> Floats:
    # No estimate inside [0, 1] varies more than a single trial does.
    return np.asarray(np.sqrt(probability * (1 - probability) * np.minimum(per_trial, 1.0)))


def one_width_interval(
    model: SmoothingClassifier, kappas: Floats, points: Floats, log_joint: Floats, level: float
) -> ProbabilityInterval:
    """The standard error of Result 2, and bounds that allow for bias. Nothing is random."""
    _require_few_dimensions(model)
    pilot, probability = _pilot(model, kappas), model.proba_at(points)
    log_noise = _log_noise(model, kappas, pilot.squares, points, log_joint)
    pilot_kappas = np.full(len(points), pilot.kappa)
    reach = pilot.far_gap or _FAR_IN_WIDTHS**2 / max(pilot.kappa, 1.0)
    return ProbabilityInterval(
        probability,
        _one_width_error(log_noise, log_joint, probability),
        *probability_bounds(
            pilot.squares, points, probability, pilot_kappas, model.priors_, reach, level
        ),
    )


def multiscale_interval(
    model: SmoothingClassifier, rule: MultiscaleRule, points: Floats, level: float
) -> ProbabilityInterval:
    """The linearised rule's standard error, and bounds that allow for bias. Nothing is random."""
    _require_few_dimensions(model)
    squares, probability = _squares(model), model.proba_at(points)
    noise = multiscale_noise(rule, squares, points, model.priors is not None)
    reach = rule.reach or model.rows_.far_gap or math.inf
    return ProbabilityInterval(
        probability,
        _standard_error(probability, probability * (1 - probability) * noise.log_odds_error**2),
        *probability_bounds(
            squares, points, probability, noise.kappas, model.priors_, reach, level
        ),
    )
