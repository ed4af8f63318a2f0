"""MagIC, the format of palaeomagnetism: several tables of text, each below a line with its name."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.tables import conventions
from spherelearn.tables.cells import Batch, Cells, as_text, quoted, with_columns
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.grids import choose_grid, grid_cells, others_note
from spherelearn.tables.names import named_like
from spherelearn.tables.sources import Source

TITLE = r"tab(?: delimited)? *\t(\w+)\s*"

_OF_MEASUREMENTS = re.compile(r"(?:\w+_)?(?:site|sample|specimen|result)s\b")


def _with_distinct_sites(cells: Cells, site: str) -> Cells:
    """Two locations may each have a site 1."""
    for location in named_like(conventions.MAGIC_LOCATION, cells.names)[:1]:
        pairs = cells.read([location, site]).table.drop_null()
        if len(pairs.group_by([location, site]).aggregate([])) == len(pairs[site].unique()):
            break

        def joined(batch: Batch, location: str = location) -> list[pa.Array]:
            place, name = (as_text(batch.column(name)) for name in (location, site))
            return [pc.binary_join_element_wise(place.fill_null(""), name, ": ")]

        groups, both = list(cells.groups), f"{location} and {site}"
        cells = with_columns(cells, [both], [location, site], joined)
        cells.groups = [both, *groups[1:]]
    return cells


def read_magic(source: Source, request: Request) -> Cells:
    """Open one table: that of sites, unless it has no directions or another is named."""
    tables: dict[str, list[list[str]]] = {}
    tops = {}
    with source.open_text() as text:
        for number, line in enumerate(text, 1):
            if title := re.fullmatch(TITLE, line):
                name = title[1] if title[1] not in tables else f"{title[1]} (line {number})"
                rows = tables[name] = []
                tops[name] = number + 1
            elif not line.startswith(">>>>"):
                rows.append(line.rstrip("\r\n").split("\t"))

    def rank(name: str) -> tuple[bool, bool]:
        """A table with magnetic directions comes before one that has only places."""
        header = {cell.strip() for row in tables[name][:1] for cell in row}
        has_directions = any(set(names) <= header for _, names in conventions.PREFERRED)
        return not (has_directions and _OF_MEASUREMENTS.match(name)), not name.endswith("sites")

    is_magnetic = request.coordinates in (None, "decinc")
    names = sorted(tables, key=lambda name: rank(name)[0 if is_magnetic else 1 :])
    name, grid, start = choose_grid(names, tables.__getitem__, request, source.part)
    cells = grid_cells(grid, start, f"MagIC table {quoted(name)}", "Line", tops[name])
    cells.unit = "degrees"
    cells.notes += others_note(name, names, source.part)
    if not _OF_MEASUREMENTS.match(name):
        return cells
    is_of_sites = "site" in name or "result" in name
    units = conventions.MAGIC_UNITS[: 1 if is_of_sites else None]
    cells.groups = [found for unit in units for found in named_like(unit, cells.names)[:1]]
    has_sites = named_like(units[0], cells.groups)
    return _with_distinct_sites(cells, cells.groups[0]) if has_sites else cells
