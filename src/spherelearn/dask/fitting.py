"""Fitting over partitions: each is sampled or summarised where it lies, and the results merge."""

import copy
import logging
from typing import Any, TypeVar

import dask
import numpy as np
from sklearn.base import clone, is_classifier

from spherelearn.dask.cluster import budget, check_cluster
from spherelearn.dask.partitions import aligned_blocks, merged, with_rows
from spherelearn.dask.survey import Portion, Survey
from spherelearn.geometry.coordinates import to_points
from spherelearn.models.base import DirectionalEstimator
from spherelearn.models.summarising import FitsSummaries
from spherelearn.runtime.streams import own_stream
from spherelearn.smoothing.summary import rows_within

Model = TypeVar("Model", bound=DirectionalEstimator)


def needs_sample(model: DirectionalEstimator) -> bool:
    """Whether a model's quality depends on the size of the sample that its `fit` is given."""
    return not isinstance(model, FitsSummaries) or model.needs_sample


def summarise(model: DirectionalEstimator, portion: Portion | None, memory: float) -> Any:
    """What `model` needs to know of some rows; None if they carry no weight."""
    if portion is None or not portion.weights.any():
        return None
    rows = portion.as_rows(model.coordinates, model.period)
    return model.summarise(rows, portion.classes, memory)


def report_sampling(model: DirectionalEstimator, survey: Survey, memory: float) -> None:
    """Say how many rows stand for all of them in a model that could not have every one."""
    if survey.is_complete or not needs_sample(model):
        return
    kept = "keeps at most" if isinstance(model, FitsSummaries) else "is fitted to a random"
    logging.getLogger("spherelearn").info(
        f"Within {memory / 1e6:,.4g} MB, the model {kept} {len(survey.lots):,} of the "
        f"{survey.count:,} rows."
    )


def _survey_block(model: DirectionalEstimator, block: Any, number: int, memory: float) -> Any:
    if (portion := Portion.read(*block)) is None:
        return None
    # Rows that are not drawn are checked too.
    dimension = to_points(portion.X, model.coordinates, model.period).shape[1]
    return Survey.of(portion, int(rows_within(memory, dimension)), own_stream("survey", number))


def _summarise_block(model: DirectionalEstimator, block: Any, memory: float) -> Any:
    return summarise(model, Portion.read(*block), memory)


def _fit_blocks(model: DirectionalEstimator, blocks: list[Any], memory: float) -> None:
    settings = dask.delayed(clone(model), traverse=False)
    if needs_sample(model):
        draw = dask.delayed(_survey_block)
        parts = [draw(settings, block, number, memory) for number, block in enumerate(blocks)]
        survey = with_rows(merged(parts).compute())
        sample = survey.sample
        model.fit(sample.X, sample.y if is_classifier(model) else None, sample.weights)
        report_sampling(model, survey, memory)
        if survey.is_complete or not isinstance(model, FitsSummaries):
            return
        del survey, sample
    parts = [dask.delayed(_summarise_block)(settings, block, memory) for block in blocks]
    model.fit_summary(with_rows(merged(parts).compute()))


def fit(
    model: Model,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    memory: float | None = None,
) -> Model:
    """Fit a model to Dask collections, on the current scheduler.

    The Kent, Fisher and Bingham models, and kernel models with a fixed kappa, are fitted to exact
    summaries of the partitions. Any other model is fitted as it would be in memory, if all the rows
    fit in `memory`. If not, it is fitted to a random sample of that size, and a kernel model then
    exchanges the sample for as many rows that are spread more evenly.

    Parameters
    ----------
    model : estimator
        It is changed in place, unless the fit fails.
    X : Dask array or data frame
    y : Dask array or series, optional
        The classes, for a classifier.
    sample_weight : Dask array or series, optional
    memory : float, optional
        The bytes of rows to keep, at ``8 * (d + 2)`` for a row of d components. The default is a
        sixteenth of the memory of this machine or of a worker's thread, whichever is less.

    Returns
    -------
    estimator
        The fitted `model`.

    Examples
    --------
    >>> import dask.array as da
    >>> from spherelearn import KernelDensity
    >>> fit(KernelDensity(50), da.eye(3, chunks=1)).points_.shape
    (3, 3)
    """
    if not isinstance(model, DirectionalEstimator):
        raise ValueError(f"Expected a spherelearn estimator, not {type(model).__name__}.")
    if is_classifier(model) and y is None:
        raise ValueError(f"{type(model).__name__} needs the labels y.")
    blocks = aligned_blocks(X, y if is_classifier(model) else None, sample_weight)
    check_cluster()
    fitted: Any = copy.copy(model)
    for name in ("feature_names_in_", "reading_"):
        fitted.__dict__.pop(name, None)
    _fit_blocks(fitted, blocks, budget(memory))
    columns = list(getattr(X, "columns", []))
    if columns and all(isinstance(name, str) for name in columns):
        fitted.feature_names_in_ = np.array(columns, dtype=object)
    model.__dict__ = fitted.__dict__
    return model
