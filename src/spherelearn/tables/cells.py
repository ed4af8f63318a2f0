"""A table's cells before they are given any meaning: what every file format is reduced to."""

import datetime
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Integers
from spherelearn.tables.limits import MAX_COLUMNS, check_limit

Types: TypeAlias = Mapping[str, pa.DataType]

_LONGEST_QUOTED = 40
_MOST_LISTED = 25


class CellError(ValueError):
    """A problem with one cell of a column. `Batch.blaming` adds where it is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"Row {row} {problem}.")
        self.row, self.problem = row, problem


@dataclass(frozen=True)
class Batch:
    """Consecutive rows. An empty cell is null. `places` are their line or row numbers."""

    table: pa.Table
    places: Integers
    place_name: str = "Row"

    def column(self, name: str) -> pa.Array:
        """One column, in one piece."""
        return self.table.column(name).combine_chunks()

    @contextmanager
    def blaming(self, name: str, advice: str = "") -> Iterator[None]:
        """Turn a `CellError` in the column `name` into a message that locates the cell."""
        try:
            yield
        except CellError as error:
            value = quoted(cell_text(self.table.column(name)[error.row].as_py()) or "")
            place = f"{self.place_name} {self.places[error.row]}, column {quoted(name)}"
            raise ValueError(f"{place}: {value} {error.problem}. {advice}".strip()) from None

    def without_blank_rows(self) -> "Batch":
        """In a table of coordinates alone, though, a blank row is a row with no direction."""
        columns = self.table.columns
        if len(columns) <= 2 or not all(column.null_count for column in columns):
            return self
        filled = np.logical_or.reduce([column.is_valid().to_numpy() for column in columns])
        return Batch(self.table.filter(filled), self.places[filled], self.place_name)


@dataclass
class Cells:
    """An open table.

    Attributes
    ----------
    header : the column names as written, which may be blank or repeated; empty text for none.
    batches : takes the names of the columns wanted, or None for all, and yields at least one batch.
    origin : the kind of file, as a phrase.
    units : the cells of a row of units below the header.
    preferred : the columns that hold the direction by the format's own convention.
    kind : the kind of coordinates, where the format suggests one.
    unit : the unit of angles, where the format fixes it.
    group : the column that says which rows repeat one observation, where the format has one.
    notes : remarks for the user. Reading the batches may add to them.
    features : the original features of a GeoJSON file.
    at_once : a quicker way to do what `read` does, which may decline by returning None.
    """

    header: Sequence[str]
    batches: Callable[[Sequence[str] | None], Iterator[Batch]]
    origin: str
    units: Sequence[str] = ()
    preferred: tuple[str, ...] = ()
    kind: str | None = None
    unit: str | None = None
    group: str | None = None
    notes: list[str] = field(default_factory=list)
    features: list[dict[str, Any]] | None = None
    at_once: Callable[[Sequence[str], Types], Batch | None] | None = None

    def __post_init__(self) -> None:
        self.names = column_names(self.header)

    def read(self, names: Sequence[str], types: Types | None = None) -> Batch:
        """All the rows of these columns. Text may come as the `types` suggested for it."""
        names = list(dict.fromkeys(names))
        if self.at_once and (whole := self.at_once(names, types or {})):
            return whole
        batches = list(self.batches(names))
        table = pa.concat_tables([batch.table for batch in batches])
        places = np.concatenate([batch.places for batch in batches])
        return Batch(table, places, batches[0].place_name)


def column_names(header: Sequence[str]) -> list[str]:
    """A distinct name for each column: ``column_3`` for a blank, ``lat (2)`` for a repeat."""
    check_limit(len(header), MAX_COLUMNS, "The table has {} columns")
    names: dict[str, None] = {}
    for number, written in enumerate(header, 1):
        name = written.strip() or f"column_{number}"
        while name in names:
            name = f"{name} ({number})"
        names[name] = None
    return list(names)


def cells_in_memory(header: Sequence[str], whole: Batch, origin: str, **details: Any) -> Cells:
    """A table that is already read."""
    table = whole.table.rename_columns(column_names(header))

    def batches(names: Sequence[str] | None) -> Iterator[Batch]:
        yield Batch(table if names is None else table.select(names), whole.places, whole.place_name)

    return Cells(header, batches, origin, **details)


def cell_text(value: object) -> str | None:
    """A value from a workbook or a JSON file as it would be typed; None for an empty cell."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        sign = "-" if value.days < 0 else ""
        return f"{sign}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value.hex() if isinstance(value, bytes) else str(value)


def column_of(values: Sequence[object]) -> pa.Array:
    """Python values as a column: of their own type if they share one, and otherwise text."""
    values = [None if value == "" else value for value in values]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        numbers: list[Any] = [value for value in values if value is not None]
        if all(abs(number) < 2**53 for number in numbers):
            whole = all(number == int(number) for number in numbers)
            return pa.array(values, pa.float64()).cast(pa.int64() if whole else pa.float64())
    elif types in ({bool}, {datetime.date}, {datetime.datetime}):
        return pa.array(values)
    return pa.array([cell_text(value) for value in values], pa.string())


def is_numeric(column: pa.Array) -> bool:
    """Whether the column holds numbers rather than text."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text, with NaN as an empty cell."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())


def plain_values(column: pa.Array) -> list[Any]:
    """Values that JSON can hold."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
    elif not (is_numeric(column) or pa.types.is_boolean(column.type)):
        column = as_text(column)
    return list(column.to_pylist())


def quoted(text: str) -> str:
    """A user's text, for a message."""
    return repr(text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED] + "...")


def listed(names: Sequence[str]) -> str:
    """A user's names, for a message."""
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + more
