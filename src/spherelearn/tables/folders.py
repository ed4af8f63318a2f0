"""Many files with the same columns, read a batch at a time."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.annotations import Labels, read_weights
from spherelearn.tables.cells import quoted
from spherelearn.tables.columns import Request, find_column
from spherelearn.tables.formats import open_cells
from spherelearn.tables.memory import memory_of
from spherelearn.tables.plan import Plan, has_direction
from spherelearn.tables.planning import Planner

# Not a.csv.bak, which would count the same rows twice.
_TABLE_NAME = re.compile(r".*\.(csv|tsv|parquet)(\.gz|\.zip)?", re.IGNORECASE)


def list_files(source: str | os.PathLike[str]) -> list[Path]:
    """A file; the CSV, TSV and Parquet files below a folder; or the files that match a pattern."""
    path = Path(source)
    if path.is_file():
        found = [path]
    elif path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if _TABLE_NAME.fullmatch(file.name)
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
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
    """The usable rows of a batch, and how many lacked a direction, label or weight."""

    X: Floats
    y: NDArray[Any]
    weights: Floats | None
    left_out: int

    def take(self, rows: NDArray[Any]) -> "LabelledRows":
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return LabelledRows(self.X[rows], self.y[rows], weights, self.left_out)


@dataclass(frozen=True)
class Layout:
    """How the first file with rows was read. The others must hold the same kind of direction."""

    request: Request
    plan: Plan
    label: str
    weight: str | None
    description: list[str]

    @classmethod
    def settle(
        cls, files: list[Path], request: Request, label: str, weight: str | None
    ) -> "Layout":
        """Choose the columns and their units."""
        request = replace(request, others=tuple(filter(None, [label, weight])))
        for path in files:
            with blaming(path), open_cells(path, request) as cells:
                planner, name = Planner(cells, request), find_column(label, cells.names)
                if name in planner.names:
                    raise ValueError(
                        f"The column {quoted(name)} cannot be both label and direction."
                    )
                batch = next(cells.batches(planner.names))
                if len(batch.table):
                    plan = planner.settle(batch)[0]
                    weight = weight and find_column(weight, cells.names)
                    return cls(request, plan, name, weight, planner.description)
        raise ValueError("There are no rows below the header in any of the files.")

    def batches(self, path: Path) -> Iterator[LabelledRows]:
        """The rows of one file."""
        memory = memory_of(self.plan, self.label)
        request = replace(self.request, remembered=memory.selection)
        with blaming(path), open_cells(path, request) as cells:
            if cells.group:
                raise ValueError(
                    f"Rows that share a {quoted(cells.group)} must be held out together, which "
                    "needs them all in one table. Fit to this file alone, without Dask."
                )
            planner, plan = Planner(cells, request, memory), None
            label = find_column(self.label, cells.names)
            weight = self.weight and find_column(self.weight, cells.names)
            wanted = list(dict.fromkeys([*planner.names, label, weight or label]))
            for batch in cells.batches(wanted):
                plan, X = planner.settle(batch) if plan is None else (plan, plan.directions(batch))
                labels, weights = Labels.read(batch.column(label)), None
                usable = has_direction(X) & ~labels.is_blank
                if weight:
                    weights = read_weights(batch, weight, plan.selection.names[0])
                    usable &= ~np.isnan(weights)
                rows = LabelledRows(X, labels.names[labels.codes], weights, int((~usable).sum()))
                yield rows if usable.all() else rows.take(usable)
