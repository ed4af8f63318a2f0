"""Which rows of one sample lie nearest to those of another."""

import numpy as np
from scipy.spatial import KDTree

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans

_LARGEST_TREE_DIMENSION = 8
_TARGETS_AT_ONCE = 2**16
_COSINES_AT_ONCE = 2**22


def nearest_rows(sources: Floats, targets: Floats, count: int = 1, axial: bool = False) -> Integers:
    """The `count` sources nearest each target, nearest first; shape (targets, count)."""
    tree, size = None, max(1, _COSINES_AT_ONCE // len(sources))
    if sources.shape[1] <= _LARGEST_TREE_DIMENSION:
        ends = np.vstack([sources, -sources]) if axial else sources
        tree, size = KDTree(ends, balanced_tree=False), _TARGETS_AT_ONCE
    found, parts = np.empty((len(targets), count), np.int64), spans(len(targets), size)
    for part in track(parts, "Finding neighbours", len(parts)):
        if tree is None:
            cosines = targets[part] @ sources.T
            found[part] = _largest(np.abs(cosines) if axial else cosines, count)
        else:
            found[part] = tree.query(targets[part], count)[1].reshape(-1, count) % len(sources)
    return found


def _largest(values: Floats, count: int) -> Integers:
    if count == 1:
        return np.asarray(values.argmax(axis=1, keepdims=True))
    columns = values.argpartition(-count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(values, columns, axis=1), axis=1)
    return np.take_along_axis(columns, order, axis=1)
