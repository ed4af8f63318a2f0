"""Intervals for the kernel classifiers' probabilities."""

from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from spherelearn.models.base import ProbabilityInterval
from spherelearn.runtime.arrays import Floats, Seed
from spherelearn.runtime.progress import track
from spherelearn.runtime.streams import own_stream

if TYPE_CHECKING:
    from spherelearn.models.kernel_classifier import KernelClassifier
    from spherelearn.models.multiscale import MultiscaleClassifier

_RESAMPLES = 50


def wilson_interval(probability: Floats, per_trial: Floats, level: float) -> ProbabilityInterval:
    """Wilson's interval, for an estimate whose variance is ``p (1 - p) per_trial``.

    Unlike p plus or minus so many standard errors, it stays inside [0, 1] and keeps its width
    where p is 0 or 1.
    """
    variance = probability * (1 - probability)
    spread = NormalDist().inv_cdf((1 + level) / 2) ** 2 * per_trial
    centre = (probability + spread / 2) / (1 + spread)
    half_width = np.sqrt(spread * variance + spread**2 / 4) / (1 + spread)
    return ProbabilityInterval(
        probability,
        # No estimate inside [0, 1] varies more than a single trial does.
        np.sqrt(variance * np.minimum(per_trial, 1.0)),
        np.clip(centre - half_width, 0.0, probability),
        np.clip(centre + half_width, probability, 1.0),
    )


def _log_noise(model: "KernelClassifier", points: Floats, log_joint: Floats) -> Floats:
    """Logs of each ``p_j var(f_j) / f_j``, which Result 2 takes as ``p_j v_0 / n_j``."""
    smoother, kappas = model._smoother(), model._kappas
    log_roughness = smoother.kernel.log_roughness(model.dimension_, kappas)
    if model.dimension_ > 3 and smoother.kernel.name == "vmf":
        # Densities in many dimensions vary within a kernel, so v_0 f is taken from the sample.
        squares = smoother.class_log_sums(points, 2 * kappas)
        squares += 2 * smoother.kernel.log_constant(model.dimension_, kappas)
        log_roughness = squares - np.where(np.isfinite(log_joint), log_joint, 0.0)
    with np.errstate(divide="ignore"):
        halved = 0.5 if model.is_axial else 1.0
        return np.asarray(log_roughness + np.log(halved * model.priors_ / model.class_sizes_))


def one_width_interval(
    model: "KernelClassifier", points: Floats, level: float, rng: Seed
) -> ProbabilityInterval:
    """Result 2, extended to any number of classes by the same linearisation."""
    log_joint, probability = model._log_joint(points), model.proba_at(points)
    log_mixture = np.maximum(np.logaddexp.reduce(log_joint, axis=1, keepdims=True), -1e300)
    noise = np.exp(np.minimum(_log_noise(model, points, log_joint) - log_mixture, 200))
    # A trace of every class keeps the mean over the other classes defined where one dominates.
    shares = probability + 1e-9
    weighted = shares * noise
    others = (weighted.sum(axis=1, keepdims=True) - weighted) / (
        shares.sum(axis=1, keepdims=True) - shares
    )
    per_trial = (1 - probability) * noise + probability * np.maximum(others, 0.0)
    return wilson_interval(probability, per_trial, level)


def multiscale_interval(
    model: "MultiscaleClassifier", points: Floats, level: float, rng: Seed
) -> ProbabilityInterval:
    """By the Bayesian bootstrap of the rows, with the ladder and its alphas held fixed."""
    generator, smoother = own_stream("intervals", rng), model._smoother()
    probability = model.proba_at(points)
    variance = np.zeros_like(probability)
    for _ in track(range(_RESAMPLES), "Resampling", _RESAMPLES):
        weights = smoother.sources.weights * generator.gamma(model.counts_) / model.counts_
        resampled = smoother.reweighted(weights / weights.sum())
        priors = resampled.class_shares if model.priors is None else model.priors_
        variance += (model._rule().probabilities(resampled, points, priors) - probability) ** 2
    one_trial = np.maximum(probability * (1 - probability), 1e-12)
    return wilson_interval(probability, variance / _RESAMPLES / one_trial, level)
