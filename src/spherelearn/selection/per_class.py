"""One kappa for each class, chosen together.

Each class's held-out log densities are tabulated once on a ladder. The search then needs no further
sums: it moves one class at a time over the ladder, and polishes by interpolating between rungs.
"""

import numpy as np
from scipy.special import expit, log_softmax, logsumexp

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.selection.curve import kappas_at
from spherelearn.selection.held_out_scores import HeldOutScores
from spherelearn.smoothing.smoother import ladder_of_log_sums

_TABLE_SIZE = 2**24
_FEWEST_ROWS = 2000
_STEP = 0.5
_MARGIN = 4
_SWEEPS = 6
_MOST_CLASSES_TO_RESTART = 4
# Stands for the log of zero, which would turn differences into NaN.
_ABSENT = -1e30
_CUBIC = np.linalg.inv(np.vander(np.arange(4.0), increasing=True))


class _Table:
    """Log scores of shape (classes, rungs, rows), and the criterion for any choice of rungs."""

    def __init__(self, scores: HeldOutScores, kappas: Floats, criterion: str) -> None:
        smoother, targets = scores.smoother, scores.targets
        self.labels, self.shares, self.criterion = targets.labels, scores.shares, criterion
        self.rows = np.arange(len(self.labels))
        self.logs = np.full((smoother.n_classes, len(kappas), len(self.rows)), _ABSENT)
        constants = smoother.kernel.log_constant(smoother.dimension, kappas)
        factors, classes = scores.class_factors(self.rows), smoother.class_sums
        for label, sums in track(classes.items(), "Tabulating classes", len(classes)):
            blocks = sums.blocks(targets.points, targets.groups)
            logs = ladder_of_log_sums(sums, blocks, kappas).T + constants[:, None]
            if factors is not None:
                logs += np.log(np.maximum(factors[label], 1.0))
            self.logs[label] = np.maximum(logs, _ABSENT)

    def losses_of_moving(self, label: int, rungs: Integers) -> Floats:
        """The criterion with one class at each rung in turn."""
        others = self.logs[np.arange(len(rungs)), rungs]
        others[label] = -np.inf
        log_total = logsumexp(others, axis=0)
        log_odds, is_own = self.logs[label] - log_total, self.labels == label
        others -= log_total
        own_among_others = others[self.labels, self.rows]
        if self.criterion == "log_loss":
            losses = np.logaddexp(0, np.where(is_own, -log_odds, log_odds))
            losses -= np.where(is_own, 0.0, own_among_others)
        else:
            inside, outside = expit(log_odds), expit(-log_odds)
            own = np.where(is_own, inside, outside * np.exp(own_among_others))
            losses = 1 - 2 * own + inside**2 + outside**2 * np.exp(2 * others).sum(axis=0)
        return np.asarray(losses @ self.shares)

    def descend(self, start: int) -> Integers:
        rungs = np.full(len(self.logs), start)
        for _ in range(_SWEEPS):
            before = rungs.copy()
            for label in range(len(rungs)):
                losses = self.losses_of_moving(label, rungs)
                if losses.min() < losses[rungs[label]] - 1e-9:
                    rungs[label] = losses.argmin()
            if (rungs == before).all():
                break
        return rungs

    def loss_and_gradient(self, positions: Floats) -> tuple[float, Floats]:
        """At fractional rungs, by cubic interpolation."""
        first = np.clip(positions.astype(np.int64) - 1, 0, self.logs.shape[1] - 4)
        window = self.logs[np.arange(len(first))[:, None], first[:, None] + np.arange(4)]
        powers = np.vander(positions - first, 4, increasing=True)
        slopes = np.einsum("ck,ckj->cj", (powers[:, :3] * [1, 2, 3]) @ _CUBIC[1:], window)
        logs = log_softmax(np.einsum("ck,ckj->cj", powers @ _CUBIC, window), axis=0)
        slopes[window[:, 0] == _ABSENT] = 0.0
        probabilities = np.exp(logs)
        residuals = probabilities.copy()
        residuals[self.labels, self.rows] -= 1
        losses = -logs[self.labels, self.rows]
        if self.criterion == "brier":
            losses = (residuals**2).sum(axis=0)
            residuals = 2 * probabilities * (residuals - (residuals * probabilities).sum(axis=0))
        return float(losses @ self.shares), (residuals * slopes) @ self.shares


def rows_that_fit(n_classes: int, tried: Floats) -> int:
    """How many held-out rows the table has room for."""
    rungs = (np.log2(tried[-1] / tried[0]) + 2 * _MARGIN) / _STEP
    return max(int(_TABLE_SIZE / (n_classes * rungs)), _FEWEST_ROWS)


def choose_per_class(scores: HeldOutScores, criterion: str, common: float, tried: Floats) -> Floats:
    """Start from the best `common` kappa, and search beyond the range of those `tried` for it."""
    from scipy.optimize import minimize

    below = int(np.ceil((np.log2(common / tried[0]) + _MARGIN) / _STEP))
    above = int(np.ceil((np.log2(tried[-1] / common) + _MARGIN) / _STEP))
    kappas = common * kappas_at(np.arange(-below, above + 1) * _STEP)
    table, n_classes = _Table(scores, kappas, criterion), scores.smoother.n_classes
    starts = [below, *(range(2, len(kappas), 6) if n_classes <= _MOST_CLASSES_TO_RESTART else ())]
    candidates = [
        np.array(rungs, float) for rungs in dict.fromkeys(tuple(table.descend(s)) for s in starts)
    ]
    if scores.smoother.kernel.name == "vmf":
        bounds, options = [(0, len(kappas) - 1)] * n_classes, {"gtol": 1e-8, "maxiter": 60}
        candidates += [
            minimize(table.loss_and_gradient, rungs, jac=True, bounds=bounds, options=options).x
            for rungs in candidates
        ]
        losses = [table.loss_and_gradient(positions)[0] for positions in candidates]
    else:
        losses = [table.losses_of_moving(0, r.astype(np.int64))[int(r[0])] for r in candidates]
    best = candidates[int(np.argmax(np.array(losses) <= min(losses) + 1e-9))]
    return np.asarray(common * np.exp2((best - below) * _STEP))
