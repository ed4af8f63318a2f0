"""What pictures and exports ask of any fitted model: where it lives, and its answers on a grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from spherelearn.models.base import (
    DirectionalClassifier,
    DirectionalDensity,
    DirectionalEstimator,
    ExampleRows,
)
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream

_SIMULATED_ROWS = 2000


@dataclass(frozen=True)
class Decisions:
    """At each point: the likeliest class, its probability, and its log odds on the runner-up."""

    classes: Integers
    probability: Floats
    leads: Floats


def rows_of(model: DirectionalEstimator) -> ExampleRows:
    """The rows that show where a fitted model's classes lie."""
    check_is_fitted(model)
    return model.example_rows(_SIMULATED_ROWS, own_stream("examples"))


def footprint(model: Any) -> Floats:
    """Unit rows that a picture or grid must cover. A density spreads beyond its own rows."""
    points = rows_of(model).points
    if not isinstance(model, DirectionalDensity):
        return points
    return np.vstack([points, draw_from(model, _SIMULATED_ROWS)])


def draw_from(density: Any, count: int) -> Floats:
    """Seeded unit rows from a fitted density."""
    return np.asarray(density.draw_points(count, own_stream("draws")))


def require_classifier(model: object) -> DirectionalClassifier:
    """The fitted classifier that maps of `model` show."""
    if isinstance(model, DirectionalEstimator):
        model = model.as_mapped()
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
