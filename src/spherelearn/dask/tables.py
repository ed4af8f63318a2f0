"""Fitting a model of other columns to a random sample of the rows of many partitions."""

import logging
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spherelearn.dask.partitions import merged, with_rows
from spherelearn.models.tabular.columns import as_frame
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.streams import own_stream

# Rows are drawn in runs, so that tracks and neighbouring copies can still be recognised.
_RUN, _FEWEST_RUNS = 64, 200


@dataclass(frozen=True)
class _TableSample:
    """The rows, out of `count`, that drew the smallest `lots`. They stay in order."""

    X: Any
    y: NDArray[Any]
    weights: Floats
    lots: Floats
    count: int
    most: int

    def thinned(self) -> "_TableSample":
        kept = np.sort(self.lots.argsort(kind="stable")[: self.most])
        columns = self.y[kept], self.weights[kept], self.lots[kept]
        return _TableSample(self.X.iloc[kept], *columns, self.count, self.most)

    def merge(self, other: "_TableSample") -> "_TableSample":
        y, weights, lots = (
            np.append(getattr(self, name), getattr(other, name))
            for name in ("y", "weights", "lots")
        )
        X, count = pd.concat([self.X, other.X], ignore_index=True), self.count + other.count
        return _TableSample(X, y, weights, lots, count, self.most).thinned()


def _sample_block(block: Any, number: int, memory: float) -> _TableSample | None:
    X, y, weights = block
    if not (count := len(X)):
        return None
    frame = as_frame(X)
    most = max(int(memory / (8 * (frame.shape[1] + 2))), 1)
    run = int(np.clip(most // _FEWEST_RUNS, 1, _RUN))
    lots = own_stream("table sample", number).random(count // run + 1)[np.arange(count) // run]
    weights = np.ones(count) if weights is None else np.asarray(weights, np.float64)
    return _TableSample(frame, np.asarray(y), weights, lots, count, most).thinned()


def fit_to_table_sample(model: Any, blocks: list[Any], memory: float) -> None:
    """Fit to as many rows as `memory` holds at 8 bytes a cell, and say how many and how well."""
    draw = dask.delayed(_sample_block)
    parts = [draw(block, number, memory) for number, block in enumerate(blocks)]
    sample = with_rows(merged(parts).compute())
    model.fit(sample.X, sample.y, sample.weights)
    if len(sample.y) < sample.count:
        error = "" if model.held_out_ is None else f" Its error is {model.held_out_.error:.3g}."
        logging.getLogger("spherelearn").info(
            f"Within {memory / 1e6:,.4g} MB, the model is fitted to a random {len(sample.y):,} of "
            f"the {sample.count:,} rows.{error}"
        )
