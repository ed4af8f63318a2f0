"""Components of vectors: a number in each of several columns, or a list in one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import MISSING_ADVICE, Notation, parse_angles
from spherelearn.tables.cells import Batch, CellError, as_text, is_numeric

_SENTINELS = (-999.0, -9999.0, -99999.0, -999.9, -9999.9, -999.99)
_BRACKETS = "[](){}"


def _as_lists(cells: pa.Array, is_alone: bool) -> pa.Array | None:
    """A column of lists, which may be written as ``[0.6, 0.8]``; None for single numbers."""
    if hasattr(cells, "value_lengths"):
        return cells
    if is_numeric(cells):
        return None
    text = pc.utf8_trim_whitespace(as_text(cells))
    looks = r"^[\[({]|\d[\s,;]+[-+.\d].*[\s,;]" if is_alone else r"^[\[({]"
    if not pc.match_substring_regex(text, looks).true_count:
        return None
    inner = pc.utf8_trim(text, _BRACKETS + " \t\r\n")
    inner = pc.if_else(pc.match_substring_regex(inner, r"\d"), inner, None)
    return pc.split_pattern_regex(inner, r"\s*[,;]\s*|\s+")


def _components(batch: Batch, name: str, missing: tuple[str, ...], is_alone: bool) -> Floats:
    cells = batch.column(name)
    with batch.blaming(name, MISSING_ADVICE):
        lists = _as_lists(cells, is_alone)
        if lists is None:
            return parse_angles(cells, Notation.NUMBER, missing).values[None]
    with batch.blaming(name):
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        width = lengths.max(initial=0)
        if (uneven := (lengths > 0) & (lengths < width)).any():
            raise CellError(int(uneven.argmax()), f"has fewer than {width} components")
        try:
            flat = lists.flatten().cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            words = pc.match_substring_regex(as_text(lists.flatten()), r"^[-+]?[\d.]*\d[-+eE\d.]*$")
            row = np.flatnonzero(lengths)[max(pc.index(words, False).as_py(), 0) // width]
            raise CellError(int(row), "is not a list of numbers") from None
    rows = np.full((width, len(cells)), np.nan)
    rows[:, lengths > 0] = flat.reshape(-1, max(width, 1)).T
    return rows


def read_vectors(batch: Batch, names: tuple[str, ...], missing: tuple[str, ...]) -> Floats:
    """A row for each row of the batch; NaN where a component is a code such as -999."""
    columns, X = batch.table.select(names).columns, None
    if not missing and all(pa.types.is_floating(column.type) for column in columns):
        X = np.array([column.to_numpy() for column in columns], np.float64).T
    if X is None or np.isinf(X).any():
        parts = [_components(batch, name, missing, len(names) == 1) for name in names]
        X = np.concatenate(parts).T
    X[np.isin(X, _SENTINELS).any(axis=1)] = np.nan
    return X
