"""Dask collections as lists of row blocks, and models as tasks."""

import copy
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da

from spherelearn.models.base import DirectionalEstimator


def as_array(collection: Any, name: str) -> Any:
    """A Dask array whose blocks hold whole rows."""
    if not dask.is_dask_collection(collection):
        raise ValueError(f"{name} must be a Dask array, series or data frame.")
    array = collection if isinstance(collection, da.Array) else collection.to_dask_array()
    return array if array.ndim == 1 else array.rechunk({1: -1})


def row_blocks(collection: Any, name: str) -> list[Any]:
    """One delayed block of rows for each partition."""
    if hasattr(collection, "partitions") and not isinstance(collection, da.Array):
        return list(collection.to_delayed())
    return list(as_array(collection, name).to_delayed().ravel())


def as_task(model: DirectionalEstimator) -> Any:
    """One node in the graph, which each worker fetches once.

    Dask runs a task on every core already, so this copy of the model uses one thread.
    """
    single = copy.copy(model)
    if "n_jobs" in single.get_params():
        single.set_params(n_jobs=1)
    return dask.delayed(single, traverse=False)


def reduce_in_pairs(merge: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    """A tree of merges, none of which holds more than two parts in memory."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [dask.delayed(merge)(*pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0]
