"""Fitting to, and predicting for, a folder of tables. Each file is one task."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import dask
import pandas as pd

from spherelearn.dask.partitions import as_task, merge, merged, with_rows
from spherelearn.dask.survey import Portion, Survey, Surveyor
from spherelearn.io.atomic import atomic_folder
from spherelearn.io.predictions import predict_file
from spherelearn.models.base import DirectionalEstimator
from spherelearn.runtime.arrays import Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.tables.columns import Request
from spherelearn.tables.folders import LabelledRows, Layout, blaming

# Merging takes time in proportion to the summary, so batches are gathered into larger ones.
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True, kw_only=True)
class WidePortion(Portion):
    """A portion that carries the other columns of its rows along."""

    predictors: pd.DataFrame

    def take(self, rows: Integers) -> "WidePortion":
        return WidePortion(**vars(super().take(rows)), predictors=self.predictors.iloc[rows])

    def merge(self, other: Any) -> "WidePortion":
        predictors = pd.concat([self.predictors, other.predictors], ignore_index=True)
        return WidePortion(**vars(super().merge(other)), predictors=predictors)


def _portion(rows: LabelledRows, layout: Layout) -> Portion | None:
    portion = Portion.read(rows.X, rows.y, rows.weights, layout.target == "value")
    if portion is None or rows.predictors is None:
        return portion
    return WidePortion(**vars(portion), predictors=rows.predictors)


def portions(layout: Layout, path: Path) -> Iterator[tuple[Portion | None, int]]:
    """The usable rows of a file, some at a time, each with the number that were left out."""
    waiting, values, left_out = [], 0, 0
    for rows in layout.batches(path):
        waiting.append(_portion(rows, layout))
        values, left_out = values + rows.X.size, left_out + rows.left_out
        if values >= _VALUES_AT_ONCE:
            yield reduce(merge, waiting), left_out
            waiting, values, left_out = [], 0, 0
    yield reduce(merge, waiting, None), left_out


def _survey_file(surveyor: Surveyor, layout: Layout, path: Path, number: int) -> tuple[Any, int]:
    rng, survey, left_out = own_stream("survey", number), None, 0
    for portion, unusable in portions(layout, path):
        survey, left_out = (
            merge(survey, portion and surveyor.survey(portion, rng)),
            left_out + unusable,
        )
    return survey, left_out


def survey_files(surveyor: Surveyor, layout: Layout, files: list[Path]) -> tuple[Survey, int]:
    """A sample of the rows of all the files, and the number of rows that are not usable."""
    shared = [dask.delayed(each, traverse=False) for each in (surveyor, layout)]
    draw = dask.delayed(_survey_file, nout=2)
    surveys, left_out = zip(*(draw(*shared, path, k) for k, path in enumerate(files)), strict=True)
    survey, total = dask.compute(merged(list(surveys)), dask.delayed(sum)(left_out))
    return with_rows(survey), total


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
