"""A table's cells before they are given any meaning: what every file format is reduced to."""

import datetime
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.tables.limits import MAX_COLUMNS, check_limit

Types: TypeAlias = Mapping[str, pa.DataType]
# The roles and the names of the columns of one direction.
Choice: TypeAlias = tuple[tuple[str, ...], tuple[str, ...]]

# Byte-order marks, spaces of no width, soft hyphens and marks of writing direction.
INVISIBLE = "\ufeff\u200b\u2060\u00ad\u200e\u200f\u202a-\u202e"

_SAMPLE_ROWS = 500
_LONGEST_QUOTED = 40
_MOST_LISTED = 25


class CellError(ValueError):
    """A problem with one cell of a column. `Batch.blaming` adds where it is."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"Row {row} {problem}.")
        self.row, self.problem = row, problem


@dataclass(frozen=True)
class Batch:
    """Rows in order. An empty cell is null. `places` are their line or row numbers.

    If --where has passed over some rows, `positions` are those of the rest among all, from 0.
    """

    table: pa.Table
    places: Integers
    place_name: str = "Row"
    positions: Integers | None = None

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
            if value == quoted(name):
                raise ValueError(f"{place}: the header is repeated. Remove that row.") from None
            raise ValueError(f"{place}: {value} {error.problem}. {advice}".strip()) from None

    def without_blank_rows(self) -> "Batch":
        """In a table of coordinates alone, though, a blank row is a row with no direction."""
        columns = self.table.columns
        if len(columns) <= 2 or not all(column.null_count for column in columns):
            return self
        filled = np.logical_or.reduce([column.is_valid().to_numpy() for column in columns])
        return Batch(self.table.filter(filled), self.places[filled], self.place_name)


@dataclass(frozen=True)
class Geography:
    """What a copy of a file of places must carry over.

    `features` and `members`, such as ``crs``, are GeoJSON's, and `degrees` name the columns of
    their latitudes and longitudes. `parquet` is GeoParquet's metadata.
    """

    features: list[dict[str, Any]] | None = None
    members: Mapping[str, Any] = field(default_factory=dict)
    degrees: tuple[str, ...] = ()
    parquet: bytes | None = None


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
    turns : a full turn in the unit of each column that the format declares to be an angle.
    groups : columns that may say which rows repeat one observation, the most telling first.
    notes : remarks for the user. Reading the batches may add to them.
    implied : columns that the reader adds, and that a copy of the table leaves out.
    geography : what a file of places declares.
    unread_position : why the format's own positions cannot be used, if they cannot.
    peek : a quicker way to get the first rows.
    at_once : a quicker way to do what `read` does, which may decline by returning None.
    """

    header: Sequence[str]
    batches: Callable[[Sequence[str] | None], Iterator[Batch]]
    origin: str
    units: Sequence[str] = ()
    preferred: Choice | None = None
    kind: str | None = None
    unit: str | None = None
    turns: Mapping[str, float] = field(default_factory=dict)
    groups: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    implied: Sequence[str] = ()
    geography: Geography | None = None
    unread_position: str | None = None
    peek: Callable[[], Batch] | None = None
    at_once: Callable[[Sequence[str], Types], Batch | None] | None = None

    def __post_init__(self) -> None:
        self.names = column_names(self.header)

    @cached_property
    def sample(self) -> Batch:
        """The first rows, with every column."""
        first = self.peek() if self.peek else next(self.batches(None))
        return Batch(first.table[:_SAMPLE_ROWS], first.places[:_SAMPLE_ROWS], first.place_name)

    def read(self, names: Sequence[str], types: Types | None = None) -> Batch:
        """All the rows of these columns. Text may come as the `types` suggested for it."""
        names = list(dict.fromkeys(names))
        if self.at_once and (whole := self.at_once(names, types or {})):
            return whole
        batches = list(self.batches(names))
        tables = [batch.table for batch in batches]
        for at, name in enumerate(names):  # In a folder, one file's 7 may be another's 7.5.
            if len({table.field(at).type for table in tables}) > 1:
                texts = (as_text(batch.column(name)) for batch in batches)
                tables = [
                    t.set_column(at, name, text) for t, text in zip(tables, texts, strict=True)
                ]
        table = pa.concat_tables(tables, promote_options="default")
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


def with_columns(
    cells: Cells,
    added: Sequence[str],
    needs: Sequence[str],
    make: Callable[[Batch], list[pa.Array]],
) -> Cells:
    """A table with implied columns, which `make` derives from a batch of those that it `needs`."""
    header = [*cells.header, *added]
    added = column_names(header)[len(cells.header) :]

    def batches(names: Sequence[str] | None) -> Iterator[Batch]:
        own = [name for name in (*(names or cells.names), *needs) if name not in added]
        for batch in cells.batches(list(dict.fromkeys(own)) or cells.names[:1]):
            table = pa.table([*batch.table.columns, *make(batch)], batch.table.column_names + added)
            yield replace(batch, table=table.select(names or [*cells.names, *added]))

    implied = [*cells.implied, *added]
    return replace(cells, header=header, batches=batches, implied=implied, peek=None, at_once=None)


def numbered_rows(table: pa.Table, place_name: str = "Row") -> Batch:
    """A whole table, with its rows counted from 1."""
    return Batch(table, 1 + np.arange(len(table)), place_name)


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
    elif types in (
        {bool},
        {datetime.date},
        {datetime.datetime},
        {datetime.time},
        {datetime.timedelta},
    ):
        return pa.array(values)
    return pa.array([cell_text(value) for value in values], pa.string())


def is_numeric(column: pa.Array) -> bool:
    """Whether the column holds numbers rather than text."""
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def as_text(column: pa.Array) -> pa.Array:
    """Any column as text, with NaN as an empty cell."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_duration(column.type):  # Arrow would give a count of unnamed units.
        column = column.cast(pa.duration("us"), safe=False)
        return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_time(column.type):
        return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$", "")
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array([cell_text(value) for value in column.to_pylist()], pa.string())


def by_value(cells: pa.Array, read: Callable[[str], float | None], problem: str = "") -> Floats:
    """Apply `read` once to each distinct cell. A cell for which it gives None has the `problem`."""
    encoded = pc.utf8_trim_whitespace(as_text(cells).fill_null("")).dictionary_encode()
    codes, values = encoded.indices.to_numpy(), []
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        values.append(read(text))
        if values[-1] is None:
            raise CellError(int((codes == code).argmax()), problem)
    return np.asarray(np.array(values, dtype=np.float64)[codes])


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
