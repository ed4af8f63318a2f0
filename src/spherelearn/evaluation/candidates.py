"""The models that can be compared and chosen, by name."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.evaluation.sample import Sample
from spherelearn.models.base import DirectionalClassifier
from spherelearn.models.bingham import BinghamDiscriminant
from spherelearn.models.fisher import FisherDiscriminant
from spherelearn.models.kent import KentDiscriminant
from spherelearn.models.kernel_classifier import KernelClassifier
from spherelearn.models.multiscale import MultiscaleClassifier
from spherelearn.runtime.arrays import Floats

MODELS = ("multiscale", "kernel", "kent", "fisher", "bingham")


@dataclass(frozen=True)
class Candidate:
    """An estimator with its settings. Calling it applies it as a rule, for `cross_validate`."""

    estimator: type[DirectionalClassifier]
    settings: dict[str, Any] = field(default_factory=dict)
    takes_groups: bool = False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        **keywords: Any,
    ) -> DirectionalClassifier:
        """A new estimator, made with `keywords` as well as the settings, and fitted."""
        model = self.estimator(**self.settings, **keywords)
        model.fit(X, y, sample_weight, **({"groups": groups} if self.takes_groups else {}))
        return model

    def __call__(self, training: Sample, points: Floats) -> Floats:
        present = np.flatnonzero(training.class_weights)
        model = self.fit(
            training.points,
            training.classes[training.labels],
            training.weights,
            training.groups,
            priors=None if training.priors is None else training.priors[present],
            axial=training.axial,
        )
        probabilities = np.zeros((len(points), len(training.classes)))
        probabilities[:, present] = model.proba_at(points)
        return probabilities


def candidates_for(name: str, kappa: Any = None) -> list[Candidate]:
    """The model of this name, followed by another form to try if it cannot be fitted."""
    smoothing = {} if kappa is None else {"kappa": kappa}
    return {
        "multiscale": [Candidate(MultiscaleClassifier, takes_groups=True)],
        "kernel": [Candidate(KernelClassifier, smoothing, takes_groups=True)],
        "kent": [Candidate(KentDiscriminant), Candidate(KentDiscriminant, {"shape": "separate"})],
        "fisher": [
            Candidate(FisherDiscriminant),
            Candidate(FisherDiscriminant, {"concentration": "shared"}),
        ],
        "bingham": [Candidate(BinghamDiscriminant)],
    }[name]


def why_unsuited(name: str, sample: Sample) -> str | None:
    """The reason not to try a model on this kind of data, if there is one."""
    dimension = sample.points.shape[1]
    if name in ("kent", "fisher") and sample.axial:
        return "it is for directions, and these are axes."
    if name == "bingham" and not sample.axial:
        return "it is for axes, and these are directions."
    if (name == "kent" and dimension != 3) or (name == "bingham" and dimension > 3):
        return f"it is not defined for vectors of {dimension} components."
    return None


def describe_fallback(name: str, candidate: Candidate, failure: str) -> str:
    """Say that a model's usual form gave way to `candidate`."""
    settings = ", ".join(f'{key}="{value}"' for key, value in candidate.settings.items())
    return f"{name} uses {settings}, as its usual form cannot be fitted. ({failure})"
