"""Checks on what accompanies the rows of a sample: weights, labels and groups."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spherelearn.runtime.arrays import Floats, Integers

_LARGEST_COUNT_IN_RATIO = 100_000
_EXACT_INTEGERS = 2.0**53
_FEW_WEIGHTS = 64


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """One finite, non-negative weight a row, in a new array. Only their ratios matter."""
    if n_rows == 0:
        raise ValueError("X has no rows.")
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"Row {row} has weight {weights[row]:g}; weights must be 0 or more.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be positive.")
    with np.errstate(over="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError("The weights add up to more than a number can hold. Scale them down.")
    return weights


def as_counts(weights: Floats) -> Floats | None:
    """The smallest whole numbers in the ratios of the weights, if there are any of modest size."""
    largest = weights.max()
    if weights.min() == largest:
        return np.ones(len(weights))
    few = weights[:_FEW_WEIGHTS]
    if len(few) < len(weights) and as_counts(few) is None:
        return None
    if largest < _EXACT_INTEGERS and (weights == np.rint(weights)).all():
        return np.asarray(weights / np.gcd.reduce(weights.astype(np.int64)))
    shares, largest_count = weights / largest, 1
    while largest_count <= _LARGEST_COUNT_IN_RATIO:
        counts = shares * largest_count
        misses = np.abs(counts - np.rint(counts)) > 1e-13 * counts
        if not misses.any():
            return np.asarray(np.rint(counts))
        ratio = Fraction(counts[misses.argmax()]).limit_denominator(_LARGEST_COUNT_IN_RATIO)
        largest_count *= max(ratio.denominator, 2)
    return None


def encode(values: ArrayLike, n_rows: int, name: str = "label") -> tuple[NDArray[Any], Integers]:
    """The sorted distinct values, and the position of each row's value among them."""
    import pandas as pd

    column = np.asarray(values)
    if column.shape != (n_rows,):
        raise ValueError(f"Expected one {name} for each of {n_rows} rows, got {column.shape}.")
    if not column.dtype.isnative:  # FITS files are big-endian, which pandas refuses.
        column = column.astype(column.dtype.newbyteorder())
    # Hashing is many times faster than the sort that np.unique would do on text.
    codes, distinct = pd.factorize(column, sort=True)
    if codes.min(initial=0) < 0:
        raise ValueError(f"Row {int(codes.argmin())} has no {name} (it is NaN or None).")
    return np.asarray(distinct, dtype=column.dtype), codes.astype(np.int64, copy=False)


def unite_classes(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """The sorted classes of two batches."""
    if not (first.size and second.size):
        return np.unique(first if first.size else second)
    if isinstance(first[0], str) != isinstance(second[0], str):
        raise ValueError("The labels are text in one batch and numbers in another. Use one kind.")
    return np.union1d(first, second)


def total_by(index: Integers, amounts: Floats, count: int = 0) -> Floats:
    """The sum of the amounts with each index, for at least `count` indices."""
    return np.bincount(index, amounts, count).astype(np.float64, copy=False)


def rows_of_each_class(labels: Integers, n_classes: int) -> list[Integers]:
    """The rows with each class number, in their own order."""
    # Small integers sort in linear time.
    by_class = np.argsort(labels.astype(np.min_scalar_type(n_classes)), kind="stable")
    return np.split(by_class, np.bincount(labels, minlength=n_classes).cumsum()[:-1])
