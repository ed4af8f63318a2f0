"""Cross-validate one rule."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from spherelearn.evaluation.folds import Folds
from spherelearn.evaluation.sample import Sample
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track

# From training rows and unit rows to probabilities, with a column for every class.
Rule: TypeAlias = Callable[[Sample, Floats], Floats]

SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Scores:
    """Held-out results. `measures` holds error, log-loss and Brier score, and their ``*_se``."""

    measures: dict[str, float]
    labels: Integers
    probabilities: Floats
    n_unseen: int


def majority_rule(training: Sample, points: Floats) -> Floats:
    """The priors, wherever the points are."""
    shares = training.class_weights * training.tilt
    return np.tile(shares / (shares.sum() or 1.0), (len(points), 1))


def _mean_and_error(losses: Floats, weights: Floats, units: Integers) -> tuple[float, float]:
    """A weighted mean, and its standard error when only whole units are independent."""
    if not weights.any():
        return math.nan, math.nan
    shares = weights / weights.sum()
    mean = float(shares @ losses)
    deviations = np.bincount(units, shares * (losses - mean))
    count = np.count_nonzero(np.bincount(units, shares))
    return mean, math.sqrt(deviations @ deviations * count / (count - 1)) if count > 1 else math.nan


@contextmanager
def _without_warnings() -> Iterator[None]:
    """A model's warnings about one fold would repeat, and are not about the user's whole sample."""
    logger, thread = logging.getLogger("spherelearn"), threading.get_ident()

    def passes(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING or record.thread != thread

    logger.addFilter(passes)
    try:
        yield
    finally:
        logger.removeFilter(passes)


@_without_warnings()
def cross_validate(rule: Rule, sample: Sample, folds: Folds) -> Scores:
    """Score `rule` on each split's test rows, weighted so that the classes follow their priors.

    A row whose class is missing from its training set counts as an error. It is left out of the
    log-loss, to which it would add the same infinity for every rule.
    """
    answers, seen, seconds = [], [], []
    for train, test in track(folds.splits, "Folds", len(folds.splits)):
        training = sample.take(train)
        learnable = np.count_nonzero(training.class_weights) > 1
        start = time.perf_counter()
        answers.append((rule if learnable else majority_rule)(training, sample.points[test]))
        seconds.append(time.perf_counter() - start)
        seen.append(training.class_weights[sample.labels[test]] > 0)
    rows = np.concatenate([test for _, test in folds.splits])
    probabilities, is_seen, labels = np.vstack(answers), np.concatenate(seen), sample.labels[rows]
    weights = sample.weights[rows] * sample.tilt[labels]
    own = probabilities[np.arange(rows.size), labels]
    measures = {}
    for name, losses, counted in [
        ("error", (probabilities.argmax(axis=1) != labels) * 1.0, weights),
        ("log_loss", np.log(1 / np.clip(own, SMALLEST_PROBABILITY, 1)), weights * is_seen),
        ("brier", np.einsum("ij,ij->i", probabilities, probabilities) - 2 * own + 1, weights),
    ]:
        measures[name], measures[f"{name}_se"] = _mean_and_error(losses, counted, folds.units[rows])
    # The median leaves out the first fold's loading of compiled code.
    measures["seconds"] = float(np.median(seconds))
    return Scores(measures, labels, probabilities, int(np.count_nonzero(~is_seen)))
