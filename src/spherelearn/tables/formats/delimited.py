"""Text tables: cells between separators, or aligned with spaces.

The text is read in blocks. Arrow parses a block that has one whole row on each line. Any other
goes to the `csv` module, which is slower but can say on which line something is wrong.
"""

import csv
import io
import mmap
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans
from spherelearn.tables.angles import starts_as_number
from spherelearn.tables.candidates import first_candidate
from spherelearn.tables.cells import Batch, Cells, Types, column_names
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.header import find_start, is_units_row
from spherelearn.tables.formats.quoting import Lines, Splitter, unquoted
from spherelearn.tables.limits import (
    MAX_CELL_CHARACTERS,
    MAX_LINE_CHARACTERS,
    MAX_OPENING_COMMENTS,
    MAX_ROWS_ABOVE_HEADER,
    check_limit,
)
from spherelearn.tables.sources import Source

BLOCK_CHARACTERS = 4 * 2**20
# Arrow declines a row that spans three such blocks, so it never passes a cell beyond the limit.
_ARROW_BYTES = 2**18

# In order of preference: a comma beside a semicolon is a decimal mark.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
_SPACES = " "
_COMMENT = re.compile(r"\s*(?:#+|%+|//)\s*")
_QUOTED_OR_BRACKETED = re.compile(r'(?<![^\s,;|])"[^"]*"|\([^()]*\)|\[[^\[\]]*\]')
_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+(?:\s[(\[][^()\[\]]*[)\]])?)')
_SPECIAL_WHEN_ALIGNED = (*'"#%([\t', "//")
_SAMPLE_ROWS = 20
_SNIFFED_CHARACTERS = 2_000
_PEEKED_CHARACTERS = 2**15


def _sniff(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # The sniffer takes the marks of minutes and seconds for quotes.
    bare = re.sub("['\"]", "", _QUOTED_OR_BRACKETED.sub("", line[:_SNIFFED_CHARACTERS]))
    try:
        return sniffer.sniff(bare.strip(" \r\n"), "".join(_SEPARATORS)).delimiter
    except csv.Error:
        return _SPACES


def _split(line: str, separator: str, width: int | None = None) -> list[str]:
    """One line's cells. Aligned cells may hold single spaces, if that gives `width` of them."""
    if separator == "\t":
        return Splitter(separator).plain_cells(line)
    if separator != _SPACES:
        rows = csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True)
        return next(rows, [])
    words = [in_quotes or bare for in_quotes, bare in _WORD.findall(line)]
    if width is None or len(words) == width:
        return words
    phrases = re.split(r"\s{2,}", line.strip())
    return phrases if len(phrases) == width else words


def _single_spaced(data: bytes) -> bytes:
    """Leave one space between words, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    codes = codes[(codes != ord(" ")) | (np.roll(codes, -1) > ord(" "))]
    return bytes(codes).replace(b"\n ", b"\n").replace(b"\r ", b"\r")[1:-1]


def _without_marker(line: str, separator: str) -> str:
    """A header may be written as a comment; but a column may also be called #."""
    marker = _COMMENT.match(line)
    is_name = separator != _SPACES and line.lstrip("#% ").startswith(separator)
    return line[marker.end() :] if marker and not is_name else line


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            check_limit(len(line), MAX_LINE_CHARACTERS, "A line has {} characters or more")
        yield line


def _end_of_rows(data: bytes | mmap.mmap) -> int:
    """The length without the line endings that close the data."""
    end = len(data)
    while end and data[end - 1] in b"\r\n":
        end -= 1
    return end


def _count_breaks(data: bytes | mmap.mmap, start: int, end: int) -> int:
    codes = np.frombuffer(data, np.uint8)[start:end]
    try:
        parts = spans(len(codes), 2**18)
        return sum(int(np.count_nonzero(codes[part] == ord("\n"))) for part in parts)
    finally:
        codes = np.empty(0, np.uint8)  # Even after Ctrl-C, no view may keep the map from closing.


@dataclass
class _Body:
    """The rows below the header. `fields` counts empty cells after trailing separators too."""

    path: Path
    encoding: str
    separator: str
    first_line: int
    names: list[str]
    fields: int
    directions: tuple[int, ...] = ()
    notes: list[str] = field(default_factory=list)

    def cells(self, header: Sequence[str], origin: str, units: Sequence[str] = ()) -> Cells:
        quick: dict[str, Any] = {"at_once": self.at_once, "peek": self.peek}
        return Cells(header, self.batches, origin, units, notes=self.notes, **quick)

    def batches(self, names: Sequence[str] | None) -> Iterator[Batch]:
        expected = self.path.stat().st_size // BLOCK_CHARACTERS + 1
        for batch in track(self._blocks(BLOCK_CHARACTERS), "Reading", expected):
            yield Batch(batch.table.select(names or self.names), batch.places, "Line")

    def peek(self) -> Batch:
        with closing(self._blocks(_PEEKED_CHARACTERS)) as blocks:
            return replace(next(blocks), place_name="Line")

    def _blocks(self, characters: int) -> Generator[Batch, None, None]:
        with self.path.open(encoding=self.encoding, newline="") as text:
            lines, line = _lines(text), self.first_line
            for _ in islice(lines, line - 1):
                pass
            blocks = iter(lambda: text.read(characters) + next(lines, ""), "")
            for block in chain([next(blocks, "")], blocks):
                batch, line = self._regular(block, line) or self._irregular(block, line, lines)
                yield batch.without_blank_rows()

    def at_once(self, names: Sequence[str], types: Types) -> Batch | None:
        """A tidy UTF-8 file in one call to Arrow, which converts to `types` if it can."""
        if self.separator == _SPACES or not self.encoding.lower().startswith("utf-8"):
            return None
        with self.path.open(encoding="utf_8", newline="") as text:
            offset = sum(len(line.encode()) for line in islice(_lines(text), self.first_line - 1))
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            # Arrow fails only at the end, so the first rows show whether to try for numbers.
            opening = data[offset : data.find(b"\n", offset + _SNIFFED_CHARACTERS) + 1 or None]
            table = None
            if self._parse(opening, 0, names, types) is not None:
                table = self._parse(data, offset, names, types)
            if table is None:
                table = self._parse(data, offset, names, {})
        if table is None or all(column.null_count for column in table.columns):
            return None  # Some rows may be blank.
        return Batch(table, np.arange(self.first_line, self.first_line + len(table)), "Line")

    def _regular(self, block: str, line: int) -> tuple[Batch, int] | None:
        if self.separator != _SPACES:
            data = block.encode()
        elif any(special in block for special in _SPECIAL_WHEN_ALIGNED):
            return None
        else:
            data = _single_spaced(block.encode())
        table = self._parse(data, 0, self.names, {})
        if table is None:
            return None
        following = line + len(table) - 1 + data[_end_of_rows(data) :].count(b"\n")
        return Batch(table, line + np.arange(len(table))), following

    def _in_arrow_memory(self, data: bytes | mmap.mmap) -> pa.Buffer:
        """Arrow's threads may let go of a buffer as Python exits, and abort if Python owns it."""
        if isinstance(data, mmap.mmap):
            return pa.memory_map(bytes(self.path.absolute())).read_buffer()
        copy = pa.BufferOutputStream()
        copy.write(data)
        return copy.getvalue()

    def _parse(
        self, data: bytes | mmap.mmap, start: int, names: Sequence[str], types: Types
    ) -> pa.Table | None:
        """The columns `names`, or None unless each line from `start` is one whole row."""
        end = _end_of_rows(data)
        has_quotes = data.find(b'"', start) >= 0
        # Between tabs, a quote is an ordinary character unless it encloses a whole cell.
        are_literal = has_quotes and self.separator == "\t"
        if (
            has_quotes
            and (
                data.find(f'{self.separator} "'.encode(), start) >= 0
                # The last row may go on in the next block.
                or data[max(data.rfind(b"\n", start, end), start) : end].count(b'"') % 2
            )
        ):
            return None
        # No name in a header starts with a space.
        extras = [f" {number}" for number in range(len(self.names), self.fields)]
        types = {**dict.fromkeys([*names, *extras], pa.string()), **({} if are_literal else types)}
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(self._in_arrow_memory(data)[start:]),
                arrow_csv.ReadOptions(column_names=[*self.names, *extras], block_size=_ARROW_BYTES),
                arrow_csv.ParseOptions(
                    delimiter=self.separator, quote_char=not are_literal and '"'
                ),
                arrow_csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if are_literal:
            table = pa.table([unquoted(column) for column in table.columns], table.column_names)
        breaks = _count_breaks(data, start, end)
        if len(table) != breaks + 1 or any(table[name].null_count < len(table) for name in extras):
            return None
        return table.select(names)

    def _irregular(self, block: str, line: int, rest: Iterator[str]) -> tuple[Batch, int]:
        lines = Lines(io.StringIO(block, newline=""), rest)
        splitter = Splitter(self.separator, (len(self.names), self.fields), self.directions)
        rows, places = [], []
        for written in lines:
            cells, taken = self._row(written, lines, splitter, line)
            if taken > 1 or len(written) > MAX_CELL_CHARACTERS:
                longest = max(map(len, cells), default=0)
                check_limit(longest, MAX_CELL_CHARACTERS, "A cell has {} characters")
            if cells:
                rows.append(cells)
                places.append(line)
            line += taken
        columns = list(islice(zip_longest(*rows), len(self.names)))
        columns += [(None,) * len(rows)] * (len(self.names) - len(columns))
        arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
        return Batch(pa.table(arrays, self.names), np.array(places, dtype=np.int64)), line

    def _row(
        self, written: str, lines: Lines, splitter: Splitter, line: int
    ) -> tuple[list[str], int]:
        """One row's cells, or none for a blank line or a comment, and the lines that it took."""
        width, aligned = len(self.names), self.separator == _SPACES
        if not written.strip(" \r\n\x1a"):
            return [], 1
        # An identifier may start with #, so a line of the full width is data.
        if _COMMENT.match(written) and (aligned or len(_split(written, self.separator)) < width):
            return [], 1
        if aligned:
            cells, taken = _split(written, _SPACES, width), 1
        else:
            cells, taken = splitter.row(written, lines, line)
        if len(cells) == width:
            return cells, taken
        if aligned or "".join(cells[width:]).strip():
            if _COMMENT.match(written) or not written.strip():
                return [], taken
            raise ValueError(
                f"Line {line} has {len(cells)} cells, but the table has {width} columns. "
                + self._likely_cause(cells, line)
            )
        if len(cells) < width and not self.notes:
            self.notes.append(
                f"Line {line} is the first with fewer than {width} cells. The last cells of "
                "such lines were taken as empty."
            )
        return cells, taken

    def _likely_cause(self, cells: list[str], line: int) -> str:
        if not any(map(starts_as_number, cells)) and first_candidate(
            column_names(cells), Request()
        ):
            return "It seems to be the header of another table. Put each table in its own file."
        if self.separator == _SPACES:
            if len(cells) < len(self.names):
                return "Spaces cannot show which cell is empty, so fill any gap with NA."
            return "Cells are separated by spaces, so put quotes around any that holds one."
        if self.separator == "," and all(re.fullmatch(r"\s*[-+]?\d+", cell) for cell in cells[-4:]):
            return "If its commas are decimal marks too, save the table with semicolons or points."
        if line == self.first_line:
            return "The header may lack a name. If a cell holds the separator, put it in quotes."
        return "Put quotes around any cell that holds the separator."


def _head(text: TextIO) -> list[str]:
    """The first lines. Of a long opening of comments, only the last are kept as written."""
    head, size, lines = list[str](), 0, _lines(text)
    for line in lines:
        head.append(line)
        if line.strip() and not _COMMENT.match(line):
            break
        if len(head) > MAX_ROWS_ABOVE_HEADER:
            head[-MAX_ROWS_ABOVE_HEADER - 1] = "\n"
            check_limit(len(head), MAX_OPENING_COMMENTS, "The file opens with {} lines of comments")
    for count, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER + _SAMPLE_ROWS)):
        head.append(line)
        size += len(line)
        if size > BLOCK_CHARACTERS and count > _SAMPLE_ROWS:
            break
    return head


def _fitted_to_rows(header: list[str], rows: list[list[str]]) -> list[str]:
    """Allow for R, which writes no name above its row numbers, and for trailing separators."""
    if rows and all(
        row[:1] == [str(number)] and len(row) == len(header) + 1 and row[-1].strip()
        for number, row in enumerate(rows, 1)
    ):
        return ["", *header]
    if header[-1].strip():
        return header
    used = max(at for row in (header, *rows) for at, cell in enumerate(row) if cell.strip())
    return header[: used + 1]


def read_described(source: Source, separator: str, header: list[str]) -> Cells:
    """Open a text table that has no header, but whose names and separator are known."""
    names = column_names(header)
    body = _Body(source.path, source.encoding, separator, 1, names, len(names))
    return body.cells(header, "text")


def read_delimited(source: Source, request: Request) -> Cells:
    """Open a text table."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    path, encoding = source.path, source.encoding
    with source.open_text() as text:
        head = _head(text)

    @cache
    def separator_of(number: int) -> str:
        return _sniff(head[number]) if head[number].strip("\r\n") else _SPACES

    @cache
    def cells_of(number: int) -> list[str]:
        separator = separator_of(number)
        return _split(_without_marker(head[number], separator), separator)

    start = find_start(cells_of, len(head), request, separator_of)
    if start is None:
        raise ValueError("The file is empty.")
    separator, first = separator_of(start.row), start.row
    origin = f"text separated by {_SEPARATORS.get(separator, 'spaces')}"
    header, units = cells_of(first), list[str]()
    if not start.is_header:
        names = column_names([""] * len(header))
        body = _Body(path, encoding, separator, first + 1, names, len(names))
        origin += f", no header, from line {first + 1}" if first else ", no header"
        return body.cells([""] * len(names), origin)

    written, taken = _without_marker(head[first], separator), 1
    if separator != _SPACES:
        header, taken = Splitter(separator).row(written, Lines(iter(head[first + 1 :])), first + 1)
    first += taken
    below = [at for at in range(first, len(head)) if head[at].strip()][:_SAMPLE_ROWS]
    while below:
        row = _split(_without_marker(head[below[0]], separator), separator)
        if not is_units_row(row, start.directions or range(len(header))):
            break
        units, first = units or row, below.pop(0) + 1
    rows = [_split(head[at], separator) for at in below if not _COMMENT.match(head[at])]
    if separator == _SPACES and rows:
        header = _split(written, separator, min(map(len, rows)))
    named, header = len(header), _fitted_to_rows(header, rows)
    directions = tuple(at + (len(header) > named) for at in start.directions)
    fields = max(len(header), len(rows[0]) if rows else 0)
    body = _Body(path, encoding, separator, first + 1, column_names(header), fields, directions)
    origin += f", header on line {start.row + 1}" if start.row else ""
    return body.cells(header, origin, units)
