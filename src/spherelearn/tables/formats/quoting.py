"""Quotation marks in text tables, and the rule that a stray one never swallows another row.

Tab-separated text is often written with no quoting at all, as GBIF's is. There a quote is an
ordinary character, unless it encloses a whole cell.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.tables.angles import starts_as_number

_WHOLLY_QUOTED = r'^ *"((?:[^"]|"")*)" *$'


class Lines:
    """A block's lines. A row may look past the block's end, and leave unread what it saw."""

    def __init__(self, own: Iterator[str], rest: Iterator[str] | None = None) -> None:
        self._own, self._rest, self._seen = own, rest or iter(()), deque[str]()

    def __iter__(self) -> Iterator[str]:
        while line := self._seen.popleft() if self._seen else next(self._own, ""):
            yield line

    def ahead(self, distance: int) -> str:
        """The next line for 0, and so on; empty text at the end of the file."""
        while len(self._seen) <= distance:
            if not (line := next(self._own, "") or next(self._rest, "")):
                return ""
            self._seen.append(line)
        return self._seen[distance]

    def skip(self, count: int) -> None:
        """Take lines that were seen as read."""
        for _ in range(count):
            self._seen.popleft()


def unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the quotes of any cell that is wholly and properly quoted."""
    is_quoted = pc.match_substring_regex(cells, _WHOLLY_QUOTED)
    if not pc.any(is_quoted).as_py():
        return cells
    inner = pc.replace_substring(
        pc.replace_substring_regex(cells, _WHOLLY_QUOTED, r"\1"), '""', '"'
    )
    return pc.if_else(is_quoted, pc.if_else(pc.equal(inner, ""), None, inner), cells)


@dataclass(frozen=True)
class Splitter:
    """Splits rows that have one of these `widths`, with directions at these positions."""

    separator: str
    widths: tuple[int, ...] = ()
    directions: tuple[int, ...] = ()

    def plain_cells(self, line: str) -> list[str]:
        """The cells between all the separators, even those within quotes."""
        cells = line.rstrip("\r\n").split(self.separator)
        if '"' not in line:
            return cells
        found = ((cell, re.match(_WHOLLY_QUOTED, cell)) for cell in cells)
        return [inner[1].replace('""', '"') if inner else cell for cell, inner in found]

    def _is_a_row(self, line: str) -> bool:
        """Whether a line would be a whole row, if its quotes were ordinary characters."""
        cells = self.plain_cells(line)
        if self.separator == "\t" and len(cells) in self.widths:
            return True
        fits = bool(self.directions) and max(self.directions) < len(cells) <= max(self.widths)
        return fits and all(starts_as_number(cells[at]) for at in self.directions)

    def row(self, line: str, lines: Lines, number: int) -> tuple[list[str], int]:
        """The cells of the row that starts with `line`, and the number of lines that it takes."""
        if '"' not in line:
            return self.plain_cells(line), 1
        quoted, is_tabbed = self._quoted_row(line, lines), self.separator == "\t"
        if is_tabbed:
            plain = self.plain_cells(line)
            is_whole = len(plain) in self.widths
            if quoted is None or (quoted[1] == 1 and is_whole):
                return plain, 1
        elif quoted is None:
            raise ValueError(f"Line {number} opens a quotation mark that is not closed.")
        lines.skip(quoted[1] - 1)
        return quoted

    def _quoted_row(self, line: str, lines: Lines) -> tuple[list[str], int] | None:
        """The row by the rules of CSV; None if a quote is stray."""
        taken, is_a_row = [line], self._is_a_row(line)

        def text() -> Iterator[str]:
            yield line
            while True:
                taken.append(lines.ahead(len(taken) - 1))
                if not taken[-1] or (is_a_row and self._is_a_row(taken[-1])):
                    raise csv.Error
                yield taken[-1]

        padded = f'{self.separator} "' in line
        reader = partial(csv.reader, delimiter=self.separator, skipinitialspace=padded)
        try:
            cells = next(reader(text()))
            if len(taken) > 1 or self.separator == "\t":
                next(reader(taken, strict=True))
        except csv.Error:
            return None
        return cells, len(taken)
