"""The part of a model that a picture can show, with all else held at stated values."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from spherelearn.models.tabular.base import TableModel
from spherelearn.plot.style import INK, SMALL, literal
from spherelearn.tables.cells import listed, numbered_rows, quoted
from spherelearn.tables.columns import matching
from spherelearn.tables.dates import read_days
from spherelearn.tables.memory import predictor_kinds
from spherelearn.tables.predictors import ColumnKind


def _parsed(name: str, text: str, kind: ColumnKind) -> Any:
    if kind == "text":
        return text
    try:
        if kind == "date":
            return float(read_days(numbered_rows(pa.table({name: [text]})), name)[0])
        return float(text)
    except ValueError:
        raise ValueError(f"{quoted(name)} must be held at a {kind}, not {quoted(text)}.") from None


def _written(value: Any, kind: ColumnKind) -> str:
    if kind == "date" and np.isfinite(value):
        return str(np.datetime64(int(value // 1), "D"))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def caption(ax: Axes, sentence: str) -> None:
    """Write on a picture what was held fixed."""
    text = textwrap.fill(sentence, 80, max_lines=3, placeholder=" ...")
    ax.set_title(text, fontsize=SMALL, color=INK, pad=12, **literal(text))


def mapped_part(model: Any, given: Mapping[str, str] | None = None) -> tuple[Any, str]:
    """A model that can be drawn, and a sentence on what it holds fixed, if anything.

    `given` has values, as typed, for some of the other columns. The rest are held at their medians
    or commonest categories.
    """
    kinds = predictor_kinds(model) if isinstance(model, TableModel) else {}
    values = {}
    for wanted, text in (given or {}).items():
        if len(found := matching(wanted, list(kinds))) != 1:
            known = f"It has {listed(list(kinds))}." if kinds else "It has one direction alone."
            raise ValueError(f"The model has no {quoted(wanted)} to hold. {known}")
        values[found[0]] = _parsed(found[0], text, kinds[found[0]])
    if not kinds:
        return model.as_mapped(), ""
    part = model.holding(values)
    held = {name: _written(value, kinds[name]) for name, value in part.held_values_.items()}
    return part, f"Drawn at {', '.join(f'{name} = {text}' for name, text in held.items())}."
