"""Files of several tables: workbooks, and the MagIC format of palaeomagnetism."""

import re
import zipfile
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from spherelearn.tables.cells import (
    Batch,
    Cells,
    cell_text,
    cells_in_memory,
    column_of,
    listed,
    quoted,
)
from spherelearn.tables.columns import Request
from spherelearn.tables.header import Start, find_start, is_units_row
from spherelearn.tables.limits import MAX_ROWS_ABOVE_HEADER, MAX_SHEET_CELLS, check_limit
from spherelearn.tables.names import squashed
from spherelearn.tables.sources import open_text, unpacking

Grid: TypeAlias = Sequence[Sequence[object]]

MAGIC_TITLE = re.compile(r"tab(?: delimited)? *\t(\w+)\s*")
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
_MAGIC_KEYS = {"sites": "site", "samples": "sample", "specimens": "specimen"}


def _texts(row: Sequence[object]) -> list[str]:
    return [cell_text(value) or "" for value in row]


def _start(grid: Grid, request: Request) -> Start | None:
    return find_start(lambda at: _texts(grid[at]), min(len(grid), MAX_ROWS_ABOVE_HEADER), request)


def _choose(
    names: Sequence[str], load: Callable[[str], Grid], request: Request
) -> tuple[str, Grid, Start]:
    """The sheet asked for, or else the first that names direction columns."""
    if (wanted := request.sheet) is not None:
        found = [name for name in names if name == wanted]
        found = found or [name for name in names if squashed(name) == squashed(wanted)]
        found = found or [name for at, name in enumerate(names, 1) if str(at) == wanted]
        if not found:
            raise ValueError(f"There is no sheet {quoted(wanted)}. The file has {listed(names)}.")
        names = found[:1]
    first_filled = None
    for name in names:
        grid = load(name)
        if (start := _start(grid, request)) is not None:
            if start.directions:
                return name, grid, start
            first_filled = first_filled or (name, grid, start)
    if first_filled is None:
        raise ValueError(f"There are no rows in {listed(names) or 'the file'}.")
    return first_filled


def _cells(grid: Grid, start: Start, origin: str, place_name: str, top: int = 1) -> Cells:
    """The table in a grid whose first row has the number `top`."""
    header, units, first = list[str](), list[str](), start.row
    if start.is_header:
        header, first = _texts(grid[first]), first + 1
        while first < len(grid) and is_units_row(_texts(grid[first]), start.directions):
            units, first = units or _texts(grid[first]), first + 1
    places = [at for at in range(first, len(grid)) if any(cell != "" for cell in grid[at])]
    columns = list(zip_longest(header, *(grid[at] for at in places), fillvalue=""))
    filled = [at for at, column in enumerate(columns) if any(cell != "" for cell in column)]
    # Blank columns within the table stay, or those after them would be numbered wrongly.
    used = range(filled[0], filled[-1] + 1) if filled else range(0)
    table = pa.table([column_of(columns[at][1:]) for at in used], list(map(str, used)))
    return cells_in_memory(
        [str(columns[at][0]) for at in used],
        Batch(table, top + np.array(places, dtype=np.int64), place_name),
        origin,
        units=[units[at] if at < len(units) else "" for at in used],
    )


def _mention_others(cells: Cells, chosen: str, names: Sequence[str], request: Request) -> None:
    if request.sheet is None and len(names) > 1:
        others = listed([name for name in names if name != chosen])
        cells.notes.append(f"Not read: {others}. Choose one with --sheet.")


def _check_sheet_sizes(path: Path) -> None:
    """One stray cell in a far corner would make the whole rectangle be allocated."""
    with unpacking(), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            if corner:
                width = sum((code - 64) * 26**at for at, code in enumerate(corner[1][::-1]))
                check_limit(width * int(corner[2]), MAX_SHEET_CELLS, "A sheet spans {} cells")


def read_workbook(path: Path, request: Request) -> Cells:
    """Open one sheet of an xlsx, xls, xlsb or ods file."""
    import python_calamine as calamine

    if zipfile.is_zipfile(path):
        _check_sheet_sizes(path)
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)

        def load(name: str) -> Grid:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            return sheet.to_python(skip_empty_area=False)

        name, grid, start = _choose(book.sheet_names, load, request)
    except calamine.CalamineError as error:
        raise ValueError(f"The workbook is damaged or protected: {error}.") from None
    cells = _cells(grid, start, f"sheet {quoted(name)} of a workbook", "Row")
    _mention_others(cells, name, book.sheet_names, request)
    return cells


def read_magic(path: Path, request: Request) -> Cells:
    """Open one table of a MagIC file: `sites`, unless it has no directions or another is named."""
    tables: dict[str, list[list[str]]] = {}
    tops = {}
    with open_text(path) as text:
        for number, line in enumerate(text, 1):
            if title := MAGIC_TITLE.fullmatch(line):
                name = title[1] if title[1] not in tables else f"{title[1]} (line {number})"
                rows = tables[name] = []
                tops[name] = number + 1
            elif not line.startswith(">>>>"):
                rows.append(line.rstrip("\r\n").split("\t"))
    names = sorted(tables, key=lambda name: name != "sites")
    name, grid, start = _choose(names, tables.__getitem__, request)
    cells = _cells(grid, start, f"MagIC table {quoted(name)}", "Line", tops[name])
    cells.preferred, cells.unit = ("dir_dec", "dir_inc"), "degrees"
    cells.group = _MAGIC_KEYS[name] if _MAGIC_KEYS.get(name) in cells.names else None
    _mention_others(cells, name, names, request)
    if "dir_tilt_correction" in cells.names:
        frames = cells.read(["dir_tilt_correction"]).column("dir_tilt_correction")
        if len({frame.removesuffix(".0") for frame in frames.drop_null().to_pylist()}) > 1:
            cells.notes.append(
                "Warning: 'dir_tilt_correction' varies, so the rows mix frames of reference. "
                "Keep the rows of one frame."
            )
    return cells
