"""The rows of a text table, below its header.

The text is read in blocks. Arrow parses a block that has one whole row on each line. Any other
is read line by line, which is slower but can say on which line something is wrong.
"""

import io
import mmap
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans
from spherelearn.tables.angles import starts_as_number
from spherelearn.tables.candidates import first_candidate
from spherelearn.tables.cells import Batch, Cells, Types, column_names
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.quoting import Lines, Splitter, unquoted
from spherelearn.tables.formats.text_lines import (
    COMMENT,
    SPACES,
    limited_lines,
    split_line,
)
from spherelearn.tables.limits import (
    MAX_CELL_CHARACTERS,
    check_limit,
)

BLOCK_CHARACTERS = 4 * 2**20
# Arrow declines a row that spans three such blocks, so it never passes a cell beyond the limit.
_ARROW_BYTES = 2**18

_SPECIAL_WHEN_ALIGNED = (*'"#%([\t', "//")
_TRIED_BYTES = 2_000
_PEEKED_CHARACTERS = 2**15


def _single_spaced(data: bytes) -> bytes:
    """Leave one space between words, and none at either end of a line."""
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    codes = codes[(codes != ord(" ")) | (np.roll(codes, -1) > ord(" "))]
    return bytes(codes).replace(b"\n ", b"\n").replace(b"\r ", b"\r")[1:-1]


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
class Body:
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
        """The open table."""
        quick: dict[str, Any] = {"at_once": self.at_once, "peek": self.peek}
        return Cells(header, self.batches, origin, units, notes=self.notes, **quick)

    def batches(self, names: Sequence[str] | None) -> Iterator[Batch]:
        """The columns `names`, or all, a block at a time."""
        expected = self.path.stat().st_size // BLOCK_CHARACTERS + 1
        for batch in track(self._blocks(BLOCK_CHARACTERS), "Reading", expected):
            yield Batch(batch.table.select(names or self.names), batch.places, "Line")

    def peek(self) -> Batch:
        """The first few rows."""
        with closing(self._blocks(_PEEKED_CHARACTERS)) as blocks:
            return replace(next(blocks), place_name="Line")

    def _blocks(self, characters: int) -> Generator[Batch, None, None]:
        with self.path.open(encoding=self.encoding, newline="") as text:
            lines, line = limited_lines(text), self.first_line
            for _ in islice(lines, line - 1):
                pass
            blocks = iter(lambda: text.read(characters) + next(lines, ""), "")
            for block in chain([next(blocks, "")], blocks):
                batch, line = self._regular(block, line) or self._irregular(block, line, lines)
                yield batch.without_blank_rows()

    def at_once(self, names: Sequence[str], types: Types) -> Batch | None:
        """A tidy UTF-8 file in one call to Arrow, which converts to `types` if it can."""
        if self.separator == SPACES or not self.encoding.lower().startswith("utf-8"):
            return None
        with self.path.open(encoding="utf_8", newline="") as text:
            offset = sum(
                len(line.encode()) for line in islice(limited_lines(text), self.first_line - 1)
            )
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            # Arrow fails only at the end, so the first rows show whether to try for numbers.
            opening = data[offset : data.find(b"\n", offset + _TRIED_BYTES) + 1 or None]
            table = None
            if self._parse(opening, 0, names, types) is not None:
                table = self._parse(data, offset, names, types)
            if table is None:
                table = self._parse(data, offset, names, {})
        if table is None or all(column.null_count for column in table.columns):
            return None  # Some rows may be blank.
        return Batch(table, np.arange(self.first_line, self.first_line + len(table)), "Line")

    def _regular(self, block: str, line: int) -> tuple[Batch, int] | None:
        if self.separator != SPACES:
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
        width, aligned = len(self.names), self.separator == SPACES
        if not written.strip(" \r\n\x1a"):
            return [], 1
        # An identifier may start with #, so a line of the full width is data.
        if COMMENT.match(written) and (aligned or len(split_line(written, self.separator)) < width):
            return [], 1
        if aligned:
            cells, taken = split_line(written, SPACES, width), 1
        else:
            cells, taken = splitter.row(written, lines, line)
        if len(cells) == width:
            return cells, taken
        if aligned or "".join(cells[width:]).strip():
            if COMMENT.match(written) or not written.strip():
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
        if self.separator == SPACES:
            if len(cells) < len(self.names):
                return "Spaces cannot show which cell is empty, so fill any gap with NA."
            return "Cells are separated by spaces, so put quotes around any that holds one."
        if self.separator == "," and all(re.fullmatch(r"\s*[-+]?\d+", cell) for cell in cells[-4:]):
            return "If its commas are decimal marks too, save the table with semicolons or points."
        if line == self.first_line:
            return "The header may lack a name. If a cell holds the separator, put it in quotes."
        return "Put quotes around any cell that holds the separator."
