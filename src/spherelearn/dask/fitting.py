"""Fitting over partitions: each is summarised where it lies, and the summaries are merged."""

from typing import Any, TypeAlias, TypeVar

import dask
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier

from spherelearn.dask.partitions import aligned_blocks, reduce_in_pairs
from spherelearn.geometry.coordinates import to_points
from spherelearn.models.base import MAX_CLASSES, DirectionalEstimator
from spherelearn.models.summarising import FitsSummaries
from spherelearn.samples.checks import check_weights, encode
from spherelearn.samples.rows import Rows
from spherelearn.smoothing.summary import DEFAULT_MEMORY

Model = TypeVar("Model", bound=DirectionalEstimator)
# A kernel model's summary, a parametric model's classes and statistics, or None for no rows.
Part: TypeAlias = Any


def summarise(
    model: DirectionalEstimator,
    X: ArrayLike,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    memory: float,
) -> Part:
    """What `model` needs to know of one batch."""
    table = np.asarray(X, dtype=np.float64)
    if not len(table) or (sample_weight is not None and not np.any(sample_weight)):
        return None
    points = to_points(table, model.coordinates, model.period)
    weights = check_weights(sample_weight, len(points))
    classes, labels = encode(np.zeros(len(points), np.int64) if y is None else y, len(points))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    return model.summarise(Rows(points, labels, weights, None), classes, memory)


def merge(first: Part, second: Part) -> Part:
    """The summary of two batches."""
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)


def fit_parts(model: Model, parts: list[Any]) -> Model:
    """Compute and merge delayed summaries, and fit `model` to the result."""
    whole = reduce_in_pairs(merge, parts).compute()
    if whole is None:
        raise ValueError("There are no rows to fit to.")
    model.__dict__.pop("feature_names_in_", None)
    model.__dict__.pop("reading_", None)
    model.fit_summary(whole)
    return model


def fit(
    model: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    memory: float = DEFAULT_MEMORY,
) -> Model:
    """Fit `model` to Dask collections in one pass, on the current scheduler, and return it.

    The Kent, Fisher and Bingham models come out as they would in memory. A kernel model keeps a
    summary of at most `memory` bytes; see its `density_floor_`.
    """
    if not issubclass(type(model), FitsSummaries):
        raise ValueError(f"Expected a spherelearn estimator, not {type(model).__name__}.")
    if is_classifier(model) and y is None:
        raise ValueError(f"{type(model).__name__} needs the labels y.")
    batches = aligned_blocks(X, y if is_classifier(model) else None, sample_weight)
    settings = dask.delayed(clone(model), traverse=False)
    fit_parts(model, [dask.delayed(summarise)(settings, *batch, memory) for batch in batches])
    columns = list(getattr(X, "columns", []))
    if columns and all(isinstance(name, str) for name in columns):
        model.feature_names_in_ = np.array(columns, dtype=object)
    return model
