"""VizieR's text, in which each of several tables follows a line that starts with #Table."""

import re
from dataclasses import replace

from spherelearn.tables.candidates import first_candidate
from spherelearn.tables.cells import Cells, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.delimited import read_delimited
from spherelearn.tables.formats.grids import others_note, wanted_parts
from spherelearn.tables.sources import Source

_TITLE = re.compile(r"#Table\s+([^:\s]*)")


def _one_table(source: Source, request: Request, start: int) -> Cells:
    """The table after the line `start`, in a copy whose lines keep their numbers."""
    copy = replace(source, path=source.scratch("table"))
    with source.open_text() as text, copy.path.open("w", encoding="utf-8", newline="") as file:
        for number, line in enumerate(text):
            if number > start and _TITLE.match(line):
                break
            file.write("\n" if number <= start or line.startswith("#") else line)
    return read_delimited(copy, request)


def read_vizier(source: Source, request: Request) -> Cells:
    """Open the table that is named, or else the first that has directions."""
    starts: dict[str, int] = {}
    with source.open_text() as text:
        title = None
        for number, line in enumerate(text):
            if found := _TITLE.match(line):
                title = found[1] if found[1] not in starts else f"{found[1]} ({number + 1})", number
            elif title and line.strip() and not line.startswith("#"):
                starts.setdefault(*title)
    tables = {}
    for name in wanted_parts(list(starts), source.part):
        tables[name] = _one_table(source, request, starts[name])
        if first_candidate(tables[name].names, Request()):
            break
    else:
        if not tables:
            raise ValueError("The file's tables have no rows.")
        name = next(iter(tables))
    cells = tables[name]
    cells.origin = f"VizieR table {quoted(name)}"
    cells.notes += others_note(name, list(starts), source.part)
    return cells
