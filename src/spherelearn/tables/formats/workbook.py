"""Workbooks: xlsx, xls, xlsb and ods."""

import re
import zipfile
from pathlib import Path

from spherelearn.tables.cells import Cells, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.grids import Grid, choose_grid, grid_cells, others_note
from spherelearn.tables.limits import MAX_SHEET_CELLS, check_limit
from spherelearn.tables.sources import Source, unpacking

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')


def _check_sheet_sizes(path: Path) -> None:
    """One stray cell in a far corner would make the whole rectangle be allocated."""
    with unpacking(), zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            if corner:
                width = sum((code - 64) * 26**at for at, code in enumerate(corner[1][::-1]))
                check_limit(width * int(corner[2]), MAX_SHEET_CELLS, "A sheet spans {} cells")


def read_workbook(source: Source, request: Request) -> Cells:
    """Open one sheet of an xlsx, xls, xlsb or ods file."""
    import python_calamine as calamine

    if source.members:
        _check_sheet_sizes(source.path)
    try:
        with source.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)

        def load(name: str) -> Grid:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            return sheet.to_python(skip_empty_area=False)

        name, grid, start = choose_grid(book.sheet_names, load, request, source.part)
    except calamine.CalamineError as error:
        raise ValueError(f"The workbook is damaged or protected: {error}.") from None
    cells = grid_cells(grid, start, f"sheet {quoted(name)} of a workbook", "Row")
    cells.notes += others_note(name, book.sheet_names, source.part)
    return cells
