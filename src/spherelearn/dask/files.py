"""Fitting to, and predicting for, a folder of tables. Each file is one task."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import dask
import numpy as np

from spherelearn.dask.fitting import Model, Part, fit_parts, merge, summarise
from spherelearn.dask.partitions import as_task, reduce_in_pairs
from spherelearn.io.atomic import atomic_folder
from spherelearn.io.predictions import predict_file
from spherelearn.models.base import DirectionalEstimator
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.streams import own_stream
from spherelearn.tables.columns import Request
from spherelearn.tables.folders import LabelledRows, Layout, blaming

_SAMPLE_ROWS = 50_000
_SAMPLE_VALUES = 2**22
# Merging takes time in proportion to the summary, so batches are gathered into larger ones.
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Survey:
    """A random sample of the rows: those that drew the smallest `lots`. `count` is of all rows."""

    rows: LabelledRows
    lots: Floats
    count: int

    def merge(self, other: "Survey") -> "Survey":
        """The sample of both."""
        rows, lots = _joined([self.rows, other.rows]), np.append(self.lots, other.lots)
        return Survey(rows, lots, self.count + other.count).thinned()

    def thinned(self) -> "Survey":
        """No more rows than a comparison of models can use."""
        size = min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(self.rows.X.shape[1], 1))
        if len(self.lots) <= size:
            return self
        kept = np.sort(np.argpartition(self.lots, size)[:size])
        return Survey(self.rows.take(kept), self.lots[kept], self.count)


def _joined(batches: list[LabelledRows]) -> LabelledRows:
    full = [batch for batch in batches if len(batch.X)] or batches[:1]
    weights = [batch.weights for batch in full if batch.weights is not None]
    return LabelledRows(
        np.concatenate([batch.X for batch in full]),
        np.concatenate([batch.y for batch in full]),
        np.concatenate(weights) if weights else None,
        sum(batch.left_out for batch in batches),
    )


def _survey_file(layout: Layout, path: Path, number: int) -> Survey:
    rng = own_stream("survey", number)
    surveys = (Survey(rows, rng.random(len(rows.X)), len(rows.X)) for rows in layout.batches(path))
    return reduce(Survey.merge, (survey.thinned() for survey in surveys))


def survey_files(layout: Layout, files: list[Path]) -> Survey:
    """Count the rows of all the files, and draw a sample."""
    shared = dask.delayed(layout, traverse=False)
    parts = [dask.delayed(_survey_file)(shared, path, number) for number, path in enumerate(files)]
    survey: Survey = reduce_in_pairs(Survey.merge, parts).compute()
    return survey


def _summarise_file(model: DirectionalEstimator, layout: Layout, path: Path, memory: float) -> Part:
    def with_batches(part: Part, batches: list[LabelledRows]) -> Part:
        rows = _joined(batches)
        return merge(part, summarise(model, rows.X, rows.y, rows.weights, memory))

    part, waiting = None, []
    for batch in layout.batches(path):
        waiting.append(batch)
        if sum(rows.X.size for rows in waiting) >= _VALUES_AT_ONCE:
            part, waiting = with_batches(part, waiting), []
    return with_batches(part, waiting) if waiting else part


def fit_files(model: Model, layout: Layout, files: list[Path], memory: float) -> Model:
    """Fit an unfitted model to all the rows."""
    shared = as_task(model), dask.delayed(layout, traverse=False)
    return fit_parts(
        model, [dask.delayed(_summarise_file)(*shared, path, memory) for path in files]
    )


def _predict_one(model: Any, source: Path, output: Path, *options: Any) -> Counter[str]:
    with blaming(source):
        return predict_file(model, source, output, *options)


def _output_name(name: Path) -> Path:
    """A compressed file comes out plain, and a format other than CSV, TSV or Parquet as CSV."""
    plain = name.with_suffix("") if name.suffix.lower() in (".gz", ".zip") else name
    return plain if plain.suffix.lower() in (".csv", ".tsv", ".parquet") else Path(f"{plain}.csv")


def _output_names(files: list[Path]) -> list[Path]:
    """The inputs' own paths below the folder that they share."""
    root = Path(os.path.commonpath([file.parent for file in files]))
    names = [_output_name(file.relative_to(root)) for file in files]
    if len(set(names)) < len(names):
        raise ValueError("Two input files differ only by compression. Remove one of them.")
    return names


def predict_files(
    model: DirectionalEstimator,
    files: list[Path],
    output: Path,
    request: Request,
    level: float | None,
) -> Counter[str]:
    """Write a new folder with one file of predictions for each input, whole or not at all."""
    names, shared = _output_names(files), as_task(model)
    with atomic_folder(output) as folder:
        # No task may make a folder: one that outlived a failure would bring it back.
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tasks = [
            dask.delayed(_predict_one)(shared, file, folder / name, request, level)
            for file, name in zip(files, names, strict=True)
        ]
        return sum(dask.compute(*tasks), Counter())
