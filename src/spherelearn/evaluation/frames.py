"""Directions and other columns side by side, as the table models take them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from spherelearn.runtime.arrays import Integers


@dataclass(frozen=True)
class Frame:
    """The `cells` of some rows, and the `settings` that tell a model where the directions are."""

    cells: pd.DataFrame
    settings: dict[str, Any]

    @classmethod
    def of(cls, X: Any, predictors: Any, convention: dict[str, Any]) -> Self:
        """Columns that have no names are numbered."""
        directions, others = _named(X, "direction "), _named(predictors, "column ")
        if len(others) != len(directions):
            raise ValueError(f"X has {len(directions)} rows, but predictors has {len(others)}.")
        cells = pd.concat([directions, others], axis=1)
        for name in cells.columns[cells.columns.duplicated()]:
            raise ValueError(f"X and predictors have two columns called {name!r}.")
        return cls(cells, {**convention, "direction_columns": list(directions.columns)})

    def take(self, rows: Integers) -> Self:
        """Some of the rows."""
        return replace(self, cells=self.cells.iloc[rows])


def _named(table: Any, prefix: str) -> pd.DataFrame:
    frame = pd.DataFrame(table if hasattr(table, "iloc") else np.asarray(table))
    names = [name if isinstance(name, str) else f"{prefix}{name}" for name in frame.columns]
    return frame.set_axis(names, axis=1).reset_index(drop=True)
