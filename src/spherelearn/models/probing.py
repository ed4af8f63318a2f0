"""What pictures and exports ask of any fitted model: where it lives, and its answers on a grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spherelearn.geometry.coordinates import to_points
from spherelearn.models.base import DirectionalClassifier
from spherelearn.runtime.arrays import Floats, Integers

_SIMULATED_ROWS = 2000


@dataclass(frozen=True)
class Rows:
    """Unit rows that stand for a model: its training data or, if it keeps none, a simulation."""

    points: Floats
    labels: Integers
    weights: Floats
    simulated: bool


@dataclass(frozen=True)
class Decisions:
    """At each point: the likeliest class, its probability, and its log odds on the runner-up."""

    classes: Integers
    probability: Floats
    leads: Floats


def rows_of(model: Any) -> Rows:
    """The rows that show where a model's classes lie."""
    check_is_fitted(model)
    rng = np.random.default_rng(0)
    if hasattr(model, "points_"):
        if model.weights_.min() > 0:
            return Rows(model.points_, model.labels_, model.weights_, simulated=False)
        shares = np.maximum(model.weights_, 0.0)  # Proxy points are not observations.
        drawn = rng.choice(len(shares), 10 * _SIMULATED_ROWS, p=shares / shares.sum())
        return Rows(model.points_[drawn], model.labels_[drawn], np.ones(len(drawn)), simulated=True)
    present = np.flatnonzero(model.class_weights_)
    size = max(_SIMULATED_ROWS // len(present), 20)
    distributions = model.distributions_
    points = np.concatenate([distributions[label].sample(size, rng=rng) for label in present])
    labels = np.repeat(present, size)
    return Rows(points, labels, model.class_weights_[labels] / size, simulated=True)


def footprint(model: Any) -> Floats:
    """Unit rows that a picture or grid must cover. A density spreads beyond its own rows."""
    points = rows_of(model).points
    if isinstance(model, DirectionalClassifier):
        return points
    return np.vstack([points, draw_from(model, _SIMULATED_ROWS)])


def draw_from(density: Any, count: int) -> Floats:
    """Seeded unit rows from a fitted kernel density."""
    return to_points(density.sample(count, rng=0), density.coordinates, density.period)


def require_classifier(model: object) -> DirectionalClassifier:
    """Return `model` if it is a fitted classifier of this package."""
    if not isinstance(model, DirectionalClassifier):
        raise ValueError(f"This needs a classifier, but a {type(model).__name__} has no classes.")
    check_is_fitted(model)
    return model


def class_number(model: DirectionalClassifier, label: object) -> int:
    """The position in `classes_` of a class, given as itself or as text."""
    names = [str(name) for name in model.classes_]
    if str(label) not in names:
        shown = ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
        raise ValueError(f"There is no class {label}. The classes are {shown}.")
    return names.index(str(label))


def decide(model: DirectionalClassifier, points: Floats) -> Decisions:
    """Classify unit rows, never holding every class's probability at every point."""
    classes = np.empty(len(points), np.int64)
    first, second = np.empty((2, len(points)))
    for batch, table in model.proba_in_batches(points):
        rows, best = np.arange(len(table)), table.argmax(axis=1)
        classes[batch], first[batch] = best, table[rows, best]
        table[rows, best] = 0.0
        second[batch] = table[rows, table.argmax(axis=1)]
    return Decisions(classes, first, np.log(first / np.maximum(second, 1e-300)))


def probability_of(model: DirectionalClassifier, number: int, points: Floats) -> Floats:
    """One class's probability at unit rows."""
    values = np.empty(len(points))
    for batch, table in model.proba_in_batches(points):
        values[batch] = table[:, number]
    return values
