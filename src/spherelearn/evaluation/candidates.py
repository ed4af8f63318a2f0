"""The models that can be compared and chosen, by name."""

from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.screening import likeliest_family
from spherelearn.evaluation.targets import LABEL, VALUE, Target
from spherelearn.models.base import Priors
from spherelearn.models.catalogue import CATALOGUE, FAMILIES, MODELS, Entry, public_class
from spherelearn.models.parametric import ParametricClassifier
from spherelearn.models.several_directions import SeveralDirections
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.independence import Independent

__all__ = [
    "MODELS",
    "TABLE",
    "Candidate",
    "candidates_for",
    "describe_fallback",
    "models_for_auto",
    "models_of",
    "why_unsuited",
]

_FEW_CLASSES, _ROWS_A_CLASS = 3, 150
_MOST_AXIAL_DIMENSIONS = 128
TABLE = "table"
# The row of the catalogue that each name stands for when a value is predicted.
_FOR_VALUES = {"multiscale": "regressor", TABLE: "table regressor"}


@dataclass(frozen=True)
class Candidate:
    """An estimator with its settings. Calling it fits it and predicts, for `cross_validate`."""

    estimator: type[Any]
    settings: dict[str, Any] = field(default_factory=dict)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        independent: Independent = "auto",
        priors: Priors = None,
        **keywords: Any,
    ) -> Any:
        """A new estimator, made with `keywords` as well as the settings, and fitted.

        `groups`, `independent` and `priors` reach only the estimators that take them.
        """
        keywords |= _taken_by(self.estimator, independent=independent, priors=priors)
        model = self.estimator(**self.settings, **keywords)
        model.fit(X, y, sample_weight, **_taken_by(model.fit, groups=groups))
        return model

    @property
    def takes_columns(self) -> bool:
        """Whether it learns from other columns too."""
        return "direction_columns" in signature(self.estimator).parameters

    def view(self, sample: Sample) -> tuple[Any, dict[str, Any]]:
        """The rows as this estimator takes them, and the settings that describe them."""
        if self.takes_columns and sample.frame:
            return sample.frame.cells, sample.frame.settings
        return sample.as_table()

    def __call__(self, training: Sample, test: Sample) -> Floats:
        present = np.flatnonzero(training.class_weights)
        # A parametric model counts observations only for its intervals, which a fold never needs.
        counts_rows = issubclass(self.estimator, ParametricClassifier)
        table, convention = self.view(training)
        model = self.fit(
            table,
            training.y,
            training.weights,
            None if counts_rows else training.groups,
            "rows" if counts_rows else training.independent,
            priors=None if training.priors is None else training.priors[present],
            **convention,
        )
        is_value = training.target is VALUE
        if self.takes_columns:
            answers = (model.predict if is_value else model.predict_proba)(self.view(test)[0])
        else:
            answers = (model.values_at if is_value else model.proba_at)(test.points)
        if is_value:
            return np.asarray(answers)
        probabilities = np.zeros((len(test), len(training.classes)))
        probabilities[:, present] = answers
        return probabilities


def _taken_by(function: Any, **keywords: Any) -> dict[str, Any]:
    parameters = signature(function).parameters
    return {name: value for name, value in keywords.items() if name in parameters}


def models_of(target: Target, has_predictors: bool = False) -> tuple[str, ...]:
    """The names of the models that predict a target."""
    return (TABLE,) * has_predictors + (MODELS if target is LABEL else ("multiscale",))


def _entry(name: str, target: Target) -> Entry:
    return CATALOGUE[_FOR_VALUES[name] if target is VALUE else name]


def candidates_for(name: str, kappa: Any = None, target: Target = LABEL) -> list[Candidate]:
    """The model of this name, followed by another form to try if it cannot be fitted."""
    entry = _entry(name, target)
    estimator = public_class(entry.estimator)
    settings = _taken_by(estimator, family=name, **({} if kappa is None else {"kappa": kappa}))
    forms = [settings, {**settings, **entry.fallback}] if entry.fallback else [settings]
    return [Candidate(estimator, form) for form in forms]


def why_unsuited(name: str, sample: Sample) -> str | None:
    """The reason not to try a model on this kind of data, if there is one. Baselines suit all."""
    if name not in CATALOGUE:
        return None
    entry = _entry(name, sample.target)
    is_single = not issubclass(public_class(entry.estimator), SeveralDirections)
    if is_single and name != TABLE and sample.directions is not None:
        return "it takes one direction in a row."
    return entry.why_unsuited(sample.points.shape[1], sample.axial)


def models_for_auto(sample: Sample) -> list[str]:
    """The models that suit this sample and could win on it."""
    if sample.target is VALUE:
        return list(models_of(VALUE))
    suited = [name for name in MODELS if not why_unsuited(name, sample)]
    always, hopeful = (
        [name for name in suited if CATALOGUE[name].auto == when]
        for when in ("always", "if promising")
    )
    # The other families are fitted class by class, which for many small classes outlasts the rest.
    if np.count_nonzero(sample.class_weights) > max(_FEW_CLASSES, len(sample) / _ROWS_A_CLASS):
        return always
    # So does a family for axes, which needs the eigenvectors of a d x d matrix.
    if sample.axial and sample.points.shape[1] > _MOST_AXIAL_DIMENSIONS:
        return always
    best = likeliest_family(sample, [name for name in always + hopeful if name in FAMILIES])
    return [*always, best] if best in hopeful else always


def describe_fallback(name: str, candidate: Candidate, failure: str) -> str:
    """Say that a model's usual form gave way to `candidate`."""
    settings = ", ".join(f'{key}="{value}"' for key, value in candidate.settings.items())
    return f"{name} uses {settings}, as its usual form cannot be fitted. ({failure})"
