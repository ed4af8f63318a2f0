"""Dask collections as lists of row blocks, and models as tasks."""

import copy
from typing import Any

import dask
import dask.array as da
import numpy as np

from spherelearn.models.base import DirectionalEstimator


def as_array(collection: Any, name: str) -> Any:
    """A Dask array whose blocks hold whole rows."""
    if not dask.is_dask_collection(collection):
        raise ValueError(f"{name} must be a Dask array, series or data frame.")
    array = collection if isinstance(collection, da.Array) else collection.to_dask_array()
    return array if array.ndim == 1 else array.rechunk({1: -1})


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "to_dask_array")


def aligned_blocks(X: Any, *columns: Any) -> list[tuple[Any, ...]]:
    """For each partition, the delayed rows of X and of each column, or None for a missing one."""
    given = {f" {place}": column for place, column in enumerate(columns) if column is not None}
    if _is_frame(X) and all(map(_is_frame, given.values())):
        # Apart, the optimiser may fuse the files behind each into different partitions.
        frame = X.to_frame() if X.ndim == 1 else X
        parts = frame.assign(**given).to_delayed()
        blocks = {name: [part[name] for part in parts] for name in given}
        rows = [part[list(frame.columns)] for part in parts]
    else:
        table, blocks = as_array(X, "X"), {}
        rows = list(table.to_delayed().ravel())
        for name, column in given.items():
            array = as_array(column, "Labels and weights")
            if not np.isnan([table.shape[0], array.shape[0]]).any():
                array = array.rechunk({0: table.chunks[0]})
            blocks[name] = list(array.to_delayed().ravel())
            if len(blocks[name]) != len(rows):
                raise ValueError("X, the labels and the weights must be partitioned alike.")
    absent = [None] * len(rows)
    return list(zip(rows, *(blocks.get(f" {k}", absent) for k in range(len(columns))), strict=True))


def as_task(model: DirectionalEstimator) -> Any:
    """One node in the graph, which each worker fetches once.

    Dask runs a task on every core already, so this copy of the model uses one thread.
    """
    single = copy.copy(model)
    single.n_jobs = 1
    return dask.delayed(single, traverse=False)


def merge(first: Any, second: Any) -> Any:
    """Two results that have a ``merge`` method as one. None stands for no rows."""
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)


def merged(parts: list[Any]) -> Any:
    """Delayed results as one, merged in order, by a tree of merges of two."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=False)
        parts = [dask.delayed(merge)(*pair) for pair in pairs] + parts[len(parts) // 2 * 2 :]
    return parts[0]


def with_rows(whole: Any) -> Any:
    """The merged result of all the partitions, which must not all have been empty."""
    if whole is None:
        raise ValueError("There are no rows to fit to.")
    return whole
