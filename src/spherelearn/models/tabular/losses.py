"""What the table models minimise. Scores have the shape (n, outputs)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Floats


@dataclass(frozen=True)
class Loss:
    """Squared error or, given `n_classes`, log-loss. Two classes have one score, the log odds."""

    n_classes: int = 0

    @property
    def outputs(self) -> int:
        """The number of scores in a row."""
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def objective(self) -> dict[str, Any]:
        """The same loss, as LightGBM's settings."""
        if self.n_classes > 2:
            return {"objective": "multiclass", "num_class": self.n_classes}
        return {"objective": "binary" if self.n_classes else "l2"}

    def scores_of(self, logs: Floats) -> Floats:
        """The scores that give these logs of class probabilities."""
        return logs if self.n_classes > 2 else np.diff(logs)

    def log_probabilities(self, scores: Floats, shift: Floats | float = 0.0) -> Floats:
        """Shape (n, classes), after `shift` is added to the logs."""
        logs = np.asfortranarray(scores if self.n_classes > 2 else scores * [0, 1]) + shift
        logs -= logs.max(axis=1, keepdims=True)
        return np.asarray(logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)))

    def with_slopes(self, scores: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and its derivatives. An outcome is a value, or a class number."""
        if not self.n_classes:
            errors = scores - outcomes[:, None]
            return errors[:, 0] ** 2, 2 * errors
        logs, own = self.log_probabilities(scores), (np.arange(len(scores)), outcomes.astype(int))
        slopes = np.exp(logs)
        slopes[own] -= 1
        return -logs[own], slopes[:, -self.outputs :]

    def each(self, scores: Floats, outcomes: Floats) -> Floats:
        """Each row's loss."""
        return self.with_slopes(scores, outcomes)[0]
