"""Cross-validate one way of learning."""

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
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.samples.rows import Rows

# From training rows and unit rows to probabilities, with a column for every class.
Learner: TypeAlias = Callable[[Sample, Floats], Floats]

SMALLEST_PROBABILITY = 1e-15
_MOST_SCORED = 50_000
_MOST_PROBABILITIES = 2**22


@dataclass(frozen=True)
class Scores:
    """Held-out results. `measures` holds error, log-loss and Brier score, and their ``*_se``."""

    measures: dict[str, float]
    labels: Integers
    probabilities: Floats
    weights: Floats
    log_losses: Floats
    n_unseen: int

    @property
    def wrong(self) -> Booleans:
        """Whether each row's likeliest class is not its own."""
        return np.asarray(self.probabilities.argmax(axis=1) != self.labels)


def most_scored(n_classes: int) -> int:
    """Held-out probabilities are kept, so many classes mean fewer rows."""
    return min(_MOST_SCORED, _MOST_PROBABILITIES // n_classes)


def guess_majority(training: Sample, points: Floats) -> Floats:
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
def cross_validate(learner: Learner, sample: Sample, folds: Folds) -> Scores:
    """Score `learner` on each split's test rows, weighted so that the classes follow their priors.

    A row whose class is missing from its training set counts as an error. It is left out of the
    log-loss, to which it would add the same infinity for every learner.
    """
    answers, seen, seconds = [], [], []
    for train, test in track(folds.splits, "Folds", len(folds.splits)):
        training = sample.take(train)
        learnable = np.count_nonzero(training.class_weights) > 1
        start = time.perf_counter()
        answers.append((learner if learnable else guess_majority)(training, sample.points[test]))
        seconds.append(time.perf_counter() - start)
        seen.append(training.class_weights[sample.labels[test]] > 0)
    rows = folds.scored
    labels = sample.labels[rows]
    weights = sample.weights[rows] * sample.tilt[labels]
    held_out = Rows(sample.points[rows], labels, weights, folds.units[rows])
    scores = score_answers(np.vstack(answers), held_out, np.concatenate(seen))
    # The median leaves out the first fold's loading of compiled code.
    scores.measures["seconds"] = float(np.median(seconds))
    return scores


def score_answers(probabilities: Floats, held_out: Rows, is_seen: Booleans) -> Scores:
    """Score the probabilities of rows whose groups are independent of each other."""
    labels, weights, units = held_out.labels, held_out.weights, held_out.groups
    assert units is not None
    own, measures = probabilities[np.arange(labels.size), labels], {}
    log_losses = np.log(1 / np.clip(own, SMALLEST_PROBABILITY, 1)) * is_seen
    for name, losses, counted in [
        ("error", (probabilities.argmax(axis=1) != labels) * 1.0, weights),
        ("log_loss", log_losses, weights * is_seen),
        ("brier", np.einsum("ij,ij->i", probabilities, probabilities) - 2 * own + 1, weights),
    ]:
        measures[name], measures[f"{name}_se"] = _mean_and_error(losses, counted, units)
    return Scores(
        measures, labels, probabilities, weights, log_losses, int(np.count_nonzero(~is_seen))
    )
