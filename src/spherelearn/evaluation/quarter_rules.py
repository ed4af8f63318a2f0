"""The rules that forecast one quarter's signs from samples of earlier quarters."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from spherelearn.evaluation.scoring import SMALLEST_PROBABILITY
from spherelearn.geometry.nearest import nearest_rows
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.summation import Block, KernelSums

# The weight of a month relative to the next, and kappa as a multiple of kappa_cvc.
DECAYS = np.array([0.5, 0.1, 0.3, 0.7, 0.9])
KAPPA_FACTORS = np.array([1.0, 0.25])
QUARTERS_REMEMBERED = 3

# Kappa is searched over powers of two. Starting near the paper's averages only saves steps.
_POWERS = range(-4, 25)
_FIRST_POWER_CVC, _FIRST_POWER_CVF = 7, 4


class Draw(NamedTuple):
    """A sample from one quarter: places, labels (1 from the threshold up) and months (0 to 2)."""

    points: Floats
    labels: Integers
    months: Integers

    def error(self, predicted: Integers | int) -> float:
        """The share of labels that differ from `predicted`."""
        return float(np.mean(self.labels != predicted))


def _shares(sums: KernelSums, blocks: list[Block], kappa: float, n_classes: int = 2) -> Floats:
    """Equation (7) with a common kappa; shape (targets, classes)."""
    values = sums.collect(
        lambda block: block.ladder(np.array([kappa]))(0).values.T, blocks, n_classes
    )
    return np.asarray(values / (values @ np.ones(n_classes))[:, None])


def _climb(score: Callable[[int], float], power: int) -> float:
    """The kappa at a peak of `score`, a function of its power of two, refined by a parabola."""
    score = cache(score)
    for step in (1, -1):
        while power + step in _POWERS and score(power + step) > score(power):
            power += step
    if power in (_POWERS[0], _POWERS[-1]):
        return 2.0**power
    below, above = score(power) - score(power - 1), score(power) - score(power + 1)
    return float(2 ** (power + (below - above) / (2 * (below + above) or 1.0)))


def _likeliest_kappa(sums: KernelSums, scored: Draw, groups: Integers | None, start: int) -> float:
    blocks, rows = sums.blocks(scored.points, groups), np.arange(len(scored.labels))

    def log_likelihood(power: int) -> float:
        own = _shares(sums, blocks, 2.0**power)[rows, scored.labels]
        return float(np.log(np.maximum(own, SMALLEST_PROBABILITY)).sum())

    return _climb(log_likelihood, start)


def paper_rules(previous: Draw, current: Draw, future: Draw) -> dict[str, float]:
    """The errors of the paper's four rules on `future`, and its two kappas.

    As in the paper one row is left out at a time, so a cell drawn in two months informs itself.
    """
    rows = np.arange(len(current.labels))
    now = KernelSums(current.points, current.labels, groups=rows, n_classes=2, n_jobs=1)
    before = KernelSums(previous.points, previous.labels, n_classes=2, n_jobs=1)
    kappas = {
        "cvc": _likeliest_kappa(now, current, rows, _FIRST_POWER_CVC),
        "cvf": _likeliest_kappa(before, current, None, _FIRST_POWER_CVF),
    }
    blocks = now.blocks(future.points)
    return {
        "majority": future.error(int(current.labels.mean() >= 0.5)),
        **{
            name: future.error(_shares(now, blocks, k).argmax(axis=1)) for name, k in kappas.items()
        },
        "nearest": future.error(current.labels[nearest_rows(current.points, future.points)[:, 0]]),
        **{f"kappa_{name}": kappa for name, kappa in kappas.items()},
    }


def multiscale_error(current: Draw, future: Draw) -> float:
    """The error on `future` of a `MultiscaleClassifier` fitted to `current`."""
    from spherelearn.models.multiscale import MultiscaleClassifier

    if np.ptp(current.labels) == 0:
        return future.error(int(current.labels[0]))
    model = MultiscaleClassifier(n_jobs=1).fit(current.points, current.labels)
    return future.error(model.predict(future.points))


def decaying_errors(history: Sequence[Draw], future: Draw, kappa: float) -> Floats:
    """The error on `future` for each kappa factor and decay. `history` starts with the latest."""
    points = np.vstack([draw.points for draw in history])
    ages = np.concatenate([3 * back + 2 - draw.months for back, draw in enumerate(history)])
    labels, months = 2 * ages + np.concatenate([draw.labels for draw in history]), 3 * len(history)
    # With a class for each month and label, one sum serves every decay.
    sums = KernelSums(points, labels, n_classes=2 * months, n_jobs=1)
    blocks, weights = sums.blocks(future.points), DECAYS[:, None] ** np.arange(months)
    errors = []
    for factor in KAPPA_FACTORS:
        shares = _shares(sums, blocks, kappa * factor, 2 * months)
        leads = weights @ (shares[:, 1::2] - shares[:, ::2]).T
        errors.append(((leads >= 0) != future.labels).mean(axis=1))
    return np.concatenate(errors)


def follow_the_leader(errors: Floats) -> Floats:
    """From (quarters, settings), each quarter's error under the best setting of earlier ones."""
    earlier = np.vstack([np.zeros_like(errors[:1]), errors[:-1].cumsum(axis=0)])
    return np.asarray(errors[np.arange(len(errors)), earlier.argmin(axis=1)])
