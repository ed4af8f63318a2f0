"""Fit a model by name, or the best by cross-validation, and say how well it should do."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.evaluation.candidates import (
    MODELS,
    Candidate,
    candidates_for,
    describe_fallback,
)
from spherelearn.evaluation.comparison import KNOWN, Comparison
from spherelearn.evaluation.folds import stratified_folds
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import majority_rule
from spherelearn.geometry.coordinates import Coordinates
from spherelearn.models.base import DirectionalClassifier, Priors
from spherelearn.models.multiscale import MultiscaleClassifier
from spherelearn.runtime.arrays import Seed
from spherelearn.runtime.progress import track
from spherelearn.runtime.streams import own_stream

_Fit: TypeAlias = Callable[[Candidate], DirectionalClassifier]
_log = logging.getLogger("spherelearn")

_FOLDS = 5
_MOST_ROWS = 50_000
_MOST_ROWS_IN_HIGH_DIMENSIONS = 4000
# Further folds are skipped once this many rows have been held out.
_ENOUGH_SCORED = 2000


@dataclass(frozen=True)
class Choice:
    """What `fit_model` made.

    Attributes
    ----------
    model : classifier
        Fitted to all the rows.
    name, reason : str
    comparison : Comparison
        The cross-validation behind the figures; its `notes` say how it was done.
    error, majority_error : float
        Cross-validated error rates; `error` is NaN if the model cannot be fitted to the folds.
        Where rows repeat, they are the rates at new locations.
    error_at_known_locations : float or None
        None unless rows repeat.
    """

    model: DirectionalClassifier
    name: str
    reason: str
    comparison: Comparison
    error: float
    majority_error: float
    error_at_known_locations: float | None

    def to_dict(self) -> dict[str, Any]:
        """Everything but the fitted model, as plain values."""
        return {
            "model": self.name,
            "reason": self.reason,
            "error": self.error,
            "majority_error": self.majority_error,
            "error_at_known_locations": self.error_at_known_locations,
            "comparison": self.comparison.to_dict(),
        }


def fit_model(
    name: str,
    X: ArrayLike,
    y: ArrayLike,
    *,
    kappa: Any = None,
    priors: Priors = None,
    coordinates: Coordinates = "unit",
    period: float = 360,
    axial: bool = False,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    rng: Seed = 0,
) -> Choice:
    """Fit the model `name` to all the rows, and cross-validate it.

    `name` is "multiscale", "kernel", "kent", "fisher", "bingham", or "auto" for the one with the
    least cross-validated log-loss. Giving `kappa` implies "kernel". The other arguments are those
    of `compare`, of which this runs a shorter form: on at most 50,000 rows (4,000 in four or more
    dimensions), and only until 2,000 rows have been held out.
    """
    if name not in ("auto", *MODELS):
        raise ValueError(f"The model must be one of auto, {', '.join(MODELS)}, not {name!r}.")
    if kappa is not None and name not in ("auto", "kernel"):
        raise ValueError(f"Only the kernel model takes a kappa. Leave it out for {name}.")
    convention: dict[str, Any] = {
        "priors": priors,
        "coordinates": coordinates,
        "period": period,
        "axial": axial,
    }
    whole = Sample.read(MultiscaleClassifier(**convention), X, y, sample_weight, groups)
    comparison = _start_comparison(whole, own_stream("folds", rng))

    def fit(form: Candidate) -> DirectionalClassifier:
        return form.fit(X, y, sample_weight, groups, **convention)

    if name == "auto" and kappa is None:
        model = _fit_best(comparison, fit)
        name, reason = comparison.best, comparison.reason
    else:
        reason = "A kappa was given." if name == "auto" else "It was asked for."
        name = "kernel" if name == "auto" else name
        form, model = _fit_first_possible(name, candidates_for(name, kappa), fit)
        comparison.add(name, [form])
    if name in comparison.left_out:
        _log.warning("%s cannot be cross-validated. %s", name, comparison.left_out[name])
    for note in comparison.shortcuts:
        _log.info("%s", note)
    comparison.add_known_locations(name)
    known = comparison.measure(name, f"error_{KNOWN}")
    return Choice(
        model,
        name,
        reason,
        comparison,
        comparison.measure(name, "error"),
        comparison.measure("majority", "error"),
        None if math.isnan(known) else known,
    )


def _fit_best(comparison: Comparison, fit: _Fit) -> DirectionalClassifier:
    for name in track(MODELS, "Comparing models", len(MODELS)):
        comparison.add(name, candidates_for(name))
    while True:
        best = comparison.best
        try:
            return fit(comparison.models[best])
        except ValueError as failure:  # Over a rare class, say, that the comparison did not draw.
            comparison.leave_out(best, str(failure))


def _fit_first_possible(
    name: str, forms: list[Candidate], fit: _Fit
) -> tuple[Candidate, DirectionalClassifier]:
    usual, fallback = forms[0], forms[-1]
    try:
        return usual, fit(usual)
    except ValueError as failure:
        if fallback is usual:
            raise
        model = fit(fallback)
        _log.info("%s", describe_fallback(name, fallback, str(failure)))
        return fallback, model


def _start_comparison(whole: Sample, rng: np.random.Generator) -> Comparison:
    most = _MOST_ROWS if whole.points.shape[1] <= 3 else _MOST_ROWS_IN_HIGH_DIMENSIONS
    sample = whole.thinned(most, rng)
    folds = stratified_folds(sample, _FOLDS, rng)
    # Groups differ so much that one fold of them is no guide.
    if sample.groups is None:
        folds = folds.first(_ENOUGH_SCORED)
    comparison = Comparison(sample, folds, len(whole), rng)
    comparison.add("majority", [majority_rule])
    return comparison
