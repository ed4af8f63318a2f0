"""Many files with the same columns, read a batch at a time. Hive's partitions are columns too."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Booleans, Floats
from spherelearn.tables.annotations import Labels, read_weights
from spherelearn.tables.cells import Batch, quoted
from spherelearn.tables.columns import Request, find_column
from spherelearn.tables.formats import open_cells
from spherelearn.tables.memory import memory_of
from spherelearn.tables.plan import Plan, has_direction
from spherelearn.tables.planning import Planner
from spherelearn.tables.predictors import (
    ALL,
    Kinds,
    find_predictors,
    locate_predictors,
    read_predictors,
    settle_predictors,
)
from spherelearn.tables.sources import files_below
from spherelearn.tables.unlike import Variants
from spherelearn.tables.values import read_values

if TYPE_CHECKING:
    import pandas as pd

# Not a.csv.bak, which would count the same rows twice.
_TABLE_NAME = re.compile(r".*\.(csv|tsv|parquet)(\.gz|\.zip)?", re.IGNORECASE)


def list_files(source: str | os.PathLike[str]) -> list[Path]:
    """A file; the CSV, TSV and Parquet files below a folder; or the files that match a pattern."""
    path = Path(source)
    if path.is_file():
        found = [path]
    elif path.is_dir():
        found = [file for file in files_below(path) if _TABLE_NAME.fullmatch(file.name)]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    # Workers may start in another folder.
    files = sorted(file.absolute() for file in found if file.is_file())
    if not files:
        raise ValueError(f"There are no CSV or Parquet files at {source}.")
    return files


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Say which of many files a mistake is in."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@dataclass(frozen=True)
class LabelledRows:
    """The usable rows of a batch, and how many others there were."""

    X: Floats
    y: NDArray[Any]
    weights: Floats | None
    left_out: int
    predictors: "pd.DataFrame | None" = None

    def take(self, rows: NDArray[Any]) -> "LabelledRows":
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        predictors = None if self.predictors is None else self.predictors.iloc[rows]
        return LabelledRows(self.X[rows], self.y[rows], weights, self.left_out, predictors)


def _described(planner: Planner, plan: Plan, request: Request) -> list[str]:
    conditions = [f"Only rows with {quoted(text)} are read." for text in request.where]
    screens = [
        f"Rows {screen.reason} are left out, unless you say --keep {screen.kind}."
        for screen in plan.screens
    ]
    return [*planner.description, *conditions, *screens]


@dataclass(frozen=True)
class Layout:
    """How the first file with rows was read. The others must hold the same kind of direction."""

    request: Request
    plan: Plan
    label: str
    weight: str | None
    description: list[str]
    target: Literal["label", "value"] = "label"
    kinds: Kinds = field(default_factory=dict)
    unused: Sequence[str] = ()

    @classmethod
    def settle(
        cls,
        files: list[Path],
        request: Request,
        label: str,
        weight: str | None,
        target: Literal["label", "value"] = "label",
        wanted: Sequence[str] = (),
    ) -> "Layout":
        """Choose the columns and their units. The column `label` holds the `target`."""
        reserved = [label, weight, *(name for name in wanted if name != ALL)]
        request = replace(request, others=tuple(filter(None, reserved)))
        for path in files:
            with blaming(path), open_cells(path, request) as cells:
                planner, name = Planner(cells, request), find_column(label, cells.names)
                if name in planner.selection.names:
                    raise ValueError(
                        f"The column {quoted(name)} cannot be both {target} and direction."
                    )
                own_weight = weight and find_column(weight, cells.names)
                needed, used = [name, *planner.selection.names], [own_weight, *planner.names]
                named, offered, unused = find_predictors(wanted, cells, needed, used)
                batches = cells.batches(list(dict.fromkeys([*planner.names, *named, *offered])))
                for batch in filter(lambda batch: len(batch.table), batches):
                    plan = planner.settle(batch)[0]
                    kinds, notes = settle_predictors(batch, named, offered) if wanted else ({}, [])
                    description = [*_described(planner, plan, request), *notes]
                    return cls(request, plan, name, own_weight, description, target, kinds, unused)
        rows = "that satisfy --where" if request.where else "below the header"
        raise ValueError(f"There are no rows {rows} in any of the files.")

    def batches(self, path: Path) -> Iterator[LabelledRows]:
        """The rows of one file."""
        memory = memory_of(self.plan, self.label)
        request = replace(self.request, remembered=memory.selection)
        with blaming(path), open_cells(path, request) as cells:
            if cells.groups:
                raise ValueError(
                    f"Rows that share a {quoted(cells.groups[0])} must be held out together, which "
                    "needs them all in one table. Fit to this file alone, without Dask."
                )
            planner, plan, is_settled = Planner(cells, request, memory), self.plan, False
            for name in Variants.find(planner.selection, cells.names, request).names:
                raise ValueError(
                    f"Rows that differ in {quoted(name)} must not be mixed. Choose its value "
                    f"with --where {name}=VALUE."
                )
            label = find_column(self.label, cells.names)
            weight = self.weight and find_column(self.weight, cells.names)
            others = locate_predictors(self.kinds, cells.names)
            wanted = list(dict.fromkeys([*planner.names, label, weight or label, *others]))
            for batch in cells.batches(wanted):
                plan, X = (plan, plan.directions(batch)) if is_settled else planner.settle(batch)
                is_settled = is_settled or bool(len(X))
                y, is_blank = self._targets(batch, label, plan)
                usable, weights = has_direction(X) & ~is_blank, None
                for _, caught in plan.screened(batch, X, usable):
                    usable = usable & ~caught
                if weight:
                    weights = read_weights(batch, weight, plan.selection.names[0])
                    usable &= ~np.isnan(weights)
                frame = read_predictors(batch, self.kinds, plan) if self.kinds else None
                rows = LabelledRows(X, y, weights, int((~usable).sum()), frame)
                yield rows if usable.all() else rows.take(usable)

    def _targets(self, batch: Batch, name: str, plan: Plan) -> tuple[NDArray[Any], Booleans]:
        """The labels or values, and which rows have none."""
        if self.target == "value":
            values = read_values(batch, name, plan)
            return values, np.isnan(values)
        labels = Labels.read(batch.column(name))
        return labels.names[labels.codes], labels.is_blank
