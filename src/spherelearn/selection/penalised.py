"""Minimising a held-out loss plus a Gaussian penalty, by damped Gauss-Newton steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats

_MOST_STEPS, _LONGEST_STEP, _FARTHEST = 30, 2.0, 25.0
# A step that promises less than this, in nats and as a share of the rows, is not taken.
_NEGLIGIBLE_GAIN, _NEGLIGIBLE_GAIN_A_ROW = 0.02, 2e-4
_LEAST_SQUARE = 1e-12


class Loss(NamedTuple):
    """A negative log-likelihood, with its gradient and a positive Hessian."""

    value: float
    gradient: Floats
    hessian: Floats


def squared_error(errors: Floats, slopes: Floats, weights: Floats) -> Loss:
    """For normal errors of unknown variance, given the predictions' slopes and weights in rows."""
    count = float(weights.sum())
    variance = float(weights @ errors**2) / count + _LEAST_SQUARE
    weighted = slopes * (weights / variance)
    return Loss(count / 2 * float(np.log(variance)), -weighted @ errors, weighted @ slopes.T)


@dataclass(frozen=True)
class Minimum:
    """Where the descent ended, the loss there, and how many parameters the data decided."""

    parameters: Floats
    loss: float
    freedom: float


@dataclass(frozen=True)
class Penalty:
    """The negative log of a Gaussian density."""

    centre: Floats
    precision: Floats

    def joined(self, other: "Penalty") -> "Penalty":
        """For these parameters and then the other's."""
        from scipy.linalg import block_diag

        centre = np.append(self.centre, other.centre)
        return Penalty(centre, block_diag(self.precision, other.precision))

    def _added(self, loss: Loss, parameters: Floats) -> Loss:
        pull = self.precision @ (parameters - self.centre)
        value = loss.value + float(pull @ (parameters - self.centre)) / 2
        return Loss(value, loss.gradient + pull, loss.hessian + self.precision)

    def minimise(self, loss_at: Callable[[Floats], Loss], rows: float) -> Minimum:
        """Descend from the centre, for a loss over so many `rows`."""
        parameters, loss, damping = self.centre, loss_at(self.centre), 1e-3
        for _ in range(_MOST_STEPS):
            here = self._added(loss, parameters)
            curvatures, axes = np.linalg.eigh(here.hessian)
            while True:
                step = -axes @ (here.gradient @ axes / (np.abs(curvatures) + damping))
                if not np.abs(step).max() > _LONGEST_STEP:
                    break
                damping *= 2
            if -step @ here.gradient / 2 < _NEGLIGIBLE_GAIN + _NEGLIGIBLE_GAIN_A_ROW * rows:
                break
            trial = np.clip(parameters + step, self.centre - _FARTHEST, self.centre + _FARTHEST)
            trial_loss = loss_at(trial)
            if self._added(trial_loss, trial).value < here.value:
                parameters, loss, damping = trial, trial_loss, damping / 8
            else:
                damping = max(4 * damping, float(step @ here.hessian @ step / (step @ step)))
        root = np.linalg.cholesky(np.linalg.inv(self.precision))
        evidence = np.maximum(np.linalg.eigvalsh(root.T @ loss.hessian @ root), 0.0)
        return Minimum(parameters, loss.value, float((evidence / (1 + evidence)).sum()))
