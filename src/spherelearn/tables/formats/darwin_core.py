"""Darwin Core archives: the core table that meta.xml names."""

import re
from xml.etree import ElementTree

from spherelearn.tables.cells import Cells, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.delimited import read_delimited, read_described
from spherelearn.tables.formats.markup import checked_root
from spherelearn.tables.limits import MAX_COLUMNS, check_limit
from spherelearn.tables.sources import Source


def _terms(core: ElementTree.Element) -> list[str]:
    """The name of each column: the end of its term's address."""
    names = {
        int(field.attrib["index"]): re.split("[/#]", field.get("term", "id"))[-1]
        for field in (*core.findall("{*}id"), *core.findall("{*}field"))
        if field.get("index", "").isdecimal()
    }
    width = max(names, default=-1) + 1
    check_limit(width, MAX_COLUMNS, "The table has {} columns")
    return [names.get(at, "") for at in range(width)]


def read_darwin_core(source: Source, request: Request) -> Cells:
    """Open the core table. --sheet names any other."""
    description = source.extract("meta.xml")
    checked_root(description)
    core = ElementTree.parse(description.path).find("{*}core")
    member = "" if core is None else core.findtext("{*}files/{*}location", "").strip()
    if core is None or member not in source.members:
        raise ValueError(
            f"The archive lacks the core table {quoted(member)} that its meta.xml names. "
            "Choose a file with --sheet."
        )
    table, terms = source.extract(member), _terms(core)
    if core.get("ignoreHeaderLines", "0") == "0" and terms:
        separator = core.get("fieldsTerminatedBy", ",").replace("\\t", "\t")
        cells = read_described(table, separator[:1] or ",", terms)
    else:
        cells = read_delimited(table, request)
    cells.origin = f"{quoted(member)} of a Darwin Core archive"
    return cells
