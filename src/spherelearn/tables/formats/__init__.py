"""Opening a table in any format, which is told from its content rather than its name.

A format is one module, with a function from a `Source` and a `Request` to `Cells`, and one row in
the tables below.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from spherelearn.tables.cells import Cells, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.formats import (
    arrays,
    astro,
    darwin_core,
    geojson,
    gis,
    magic,
    parquet,
    vizier,
    workbook,
)
from spherelearn.tables.formats.delimited import read_delimited
from spherelearn.tables.formats.hive import read_folder, with_partitions
from spherelearn.tables.formats.markup import checked_root
from spherelearn.tables.sources import Source, plain_file
from spherelearn.tables.where import narrowed

Reader: TypeAlias = Callable[[Source, Request], Cells]

_OPENING_CHARACTERS = 2**14
_BY_MEMBER: dict[str, Reader] = {
    r"\[Content_Types\]\.xml|mimetype": workbook.read_workbook,
    r"meta\.xml": darwin_core.read_darwin_core,
    r".*\.npy": arrays.read_arrays,
}
_BY_SIGNATURE: dict[bytes, Reader] = {
    b"PAR1": parquet.read_parquet,
    b"\x93NUMPY": arrays.read_array,
    b"\xd0\xcf\x11\xe0": workbook.read_workbook,
    b"SQLite format 3\0": gis.read_geopackage,
    b"\0\0\x27\x0a": gis.read_shapefile,
    b"SIMPLE  =": astro.read_fits,
}
_BY_ROOT: dict[str, Reader] = {
    "kml": gis.read_kml,
    "gpx": gis.read_gpx,
    "VOTABLE": astro.read_votable,
}


def _read_xml(source: Source, request: Request) -> Cells:
    root = checked_root(source)
    if root not in _BY_ROOT:
        raise ValueError(
            f"The file is XML of the kind {quoted(root)}. Only KML, GPX and VOTable are read."
        )
    return _BY_ROOT[root](source, request)


_BY_OPENING: dict[str, Reader] = {
    r"\s*\{": geojson.read_geojson,
    r"\s*<(?:\?xml|!|kml\b|gpx\b|VOTABLE\b|html\b|OGR)": _read_xml,
    rf"{magic.TITLE}[\r\n]": magic.read_magic,
    r"# %ECSV": astro.read_ecsv,
    astro.IPAC_OPENING: astro.read_ipac,
    r"(?s:.*)\nByte-by-byte Description of file": astro.read_mrt,
    r"(?:#.*\n|[ \r]*\n)*#Table\s": vizier.read_vizier,
}


def _reader_of(source: Source) -> Reader:
    for pattern, reader in _BY_MEMBER.items():
        if any(re.fullmatch(pattern, name) for name in source.members):
            return reader
    for signature, reader in _BY_SIGNATURE.items():
        if source.signature.startswith(signature):
            return reader
    with source.path.open(encoding=source.encoding) as text:
        opening = text.read(_OPENING_CHARACTERS)
    if source.members or opening.count("\0", 0, 1024) > len(opening[:1024]) / 4:
        raise ValueError("The file is not a table in a known format. Save it as CSV in UTF-8.")
    found = (reader for pattern, reader in _BY_OPENING.items() if re.match(pattern, opening))
    return next(found, read_delimited)


@contextmanager
def open_cells(name: str | os.PathLike[str], request: Request) -> Iterator[Cells]:
    """Open a file, a folder of Parquet files, or standard input for ``-``.

    Its batches can be read inside the block. They hold only the rows that satisfy --where.
    """
    path = Path(name)
    if str(name) != "-" and path.is_dir():
        with ExitStack() as cleanup:
            yield narrowed(read_folder(Source(path, cleanup), request), request.where)
        return
    with plain_file(name, request.sheet) as source:
        try:
            cells = _reader_of(source)(source, request)
            yield narrowed(with_partitions(cells, path), request.where)
        except UnicodeError:
            raise ValueError(f"{name} mixes text encodings. Save it again as UTF-8.") from None
