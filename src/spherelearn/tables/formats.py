"""Opening a table in any format, which is told from its content rather than its name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spherelearn.tables.binary import read_array, read_parquet
from spherelearn.tables.cells import Cells
from spherelearn.tables.columns import Request
from spherelearn.tables.delimited import read_delimited
from spherelearn.tables.geojson import read_geojson
from spherelearn.tables.sheets import MAGIC_TITLE, read_magic, read_workbook
from spherelearn.tables.sources import first_bytes, open_text, plain_file


def _read_file(path: Path, request: Request) -> Cells:
    signature = first_bytes(path)
    if signature.startswith(b"PAR1"):
        return read_parquet(path)
    if signature.startswith(b"\x93NUMPY"):
        return read_array(path)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(path, request)
    with open_text(path) as text:
        opening = text.read(1024)
    if opening.count("\0") > len(opening) / 4:
        raise ValueError("The file is not a table in a known format. Save it as CSV in UTF-8.")
    if opening.lstrip().startswith("{"):
        return read_geojson(path)
    if opening and MAGIC_TITLE.fullmatch(opening.splitlines()[0]):
        return read_magic(path, request)
    return read_delimited(path, text.encoding, request)


@contextmanager
def open_cells(source: str | os.PathLike[str], request: Request) -> Iterator[Cells]:
    """Open a file, or standard input for ``-``. Its batches can be read inside the block."""
    with plain_file(source, request.sheet) as path:
        try:
            yield _read_file(path, request)
        except UnicodeError:
            raise ValueError(f"{source} mixes text encodings. Save it again as UTF-8.") from None
