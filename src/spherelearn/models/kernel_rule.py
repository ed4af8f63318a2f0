"""What the two kernel classifiers share."""

from statistics import NormalDist

import numpy as np

from spherelearn.models.base import DirectionalClassifier, ProbabilityInterval, require_shape
from spherelearn.models.kernel_base import KernelEstimator
from spherelearn.runtime.arrays import Floats


class KernelRule(KernelEstimator, DirectionalClassifier):
    """A classifier whose sums carry the priors, so that `tol` applies to its probabilities."""

    def _class_factors(self) -> Floats:
        return np.asarray(self.priors_ / np.where(self.class_weights_ > 0, self.class_weights_, 1))

    def check_state(self) -> None:
        for name in ("priors_", "class_weights_"):
            values = getattr(self, name)
            require_shape(name, values, len(self.classes_))
            if values.min() < 0 or not values.any():
                raise ValueError(f"{name} are out of range.")
        if abs(self.priors_.sum() - 1) > 1e-9:
            raise ValueError("priors_ do not add up to one.")
        super().check_state()
        if not 0 < np.abs(self.weights_ * self._class_factors()[self.labels_]).sum() < 1e6:
            raise ValueError("weights_ do not match class_weights_.")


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
