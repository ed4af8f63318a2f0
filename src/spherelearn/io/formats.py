"""Opening a table in any format, which is told from its content rather than its name."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.io.cells import Batch, Cells, cells_in_memory, column_names, column_of
from spherelearn.io.columns import Request
from spherelearn.io.delimited import read_delimited
from spherelearn.io.limits import MAX_COLUMNS, check_limit
from spherelearn.io.sheets import MAGIC_TITLE, read_magic, read_workbook
from spherelearn.io.sources import first_bytes, open_text, plain_file, unpacking
from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans

_BATCH_CELLS = 2**20
_BUFFER_BYTES = 2**20


def _rows_in_a_batch(width: int) -> int:
    return _BATCH_CELLS // max(width, 4) + 1


def _values_in_a_row(metadata: Any) -> int:
    """More than the number of columns, if one holds lists."""
    if not metadata.num_rows:
        return 0
    group = metadata.row_group(0)
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return int(values // max(group.num_rows, 1))


def _read_parquet(path: Path) -> Cells:
    import pyarrow.parquet as pq

    schema = pq.read_schema(path)
    names = column_names(schema.names)
    in_file = dict(zip(names, schema.names, strict=True))

    def batches(wanted: Sequence[str] | None) -> Iterator[Batch]:
        # Without a buffer size a whole row group is held, and one group may be the whole file.
        with unpacking(), pq.ParquetFile(path, pre_buffer=False, buffer_size=_BUFFER_BYTES) as file:
            size, done = _rows_in_a_batch(_values_in_a_row(file.metadata)), 0
            columns = None if wanted is None else [in_file[name] for name in wanted]
            expected = file.metadata.num_rows // size + 1
            for rows in track(file.iter_batches(size, columns=columns), "Reading", expected):
                table = pa.table(rows.columns, list(wanted or names))
                yield Batch(table, done + 1 + np.arange(len(table)))
                done += len(table)
        if not done:
            empty = schema.empty_table().rename_columns(names).select(wanted or names)
            yield Batch(empty, np.empty(0, np.int64))

    return Cells(schema.names, batches, "Parquet")


def _read_array(path: Path) -> Cells:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, SyntaxError, TokenError, EOFError) as error:
        raise ValueError(f"The .npy file is damaged, or holds Python objects: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not array.size:
        raise ValueError(
            f"The .npy file must hold numbers, one row for each direction, but has shape "
            f"{array.shape} and type {array.dtype}."
        )
    array = array.reshape(len(array), -1)
    check_limit(array.shape[1], MAX_COLUMNS, "The array has {} columns")
    header = [""] * array.shape[1]
    names = column_names(header)

    def batches(wanted: Sequence[str] | None) -> Iterator[Batch]:
        parts = spans(len(array), _rows_in_a_batch(len(names)))
        for rows in track(parts, "Reading", len(parts)):
            table = pa.table(list(np.ascontiguousarray(array[rows].T, np.float64)), names)
            yield Batch(table.select(wanted or names), 1 + np.arange(rows.start, rows.stop))

    return Cells(header, batches, "a NumPy array", kind="vectors")


def _position(feature: Any, number: int) -> list[Any]:
    """Longitude and latitude, in the order that GeoJSON has them."""
    if not isinstance(feature, dict) or not isinstance(feature.get("properties") or {}, dict):
        raise ValueError(f"Feature {number} is not a GeoJSON feature.")
    match feature.get("geometry"):
        case None | {"type": "Point", "coordinates": []}:
            return [None, None]
        case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
            return [longitude, latitude]
        case {"type": "MultiPoint", "coordinates": [[longitude, latitude, *_]]}:
            return [longitude, latitude]
    raise ValueError(f"Feature {number} is not a point. Only points can be read from GeoJSON.")


def _read_geojson(path: Path) -> Cells:
    with open_text(path) as text:
        try:
            document = json.load(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"The file starts as JSON but is not valid: {error}.") from None
    features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise ValueError("The file is JSON, but not a GeoJSON collection of features.")
    positions = [_position(feature, number) for number, feature in enumerate(features, 1)]
    properties = [feature.get("properties") or {} for feature in features]
    keys = list(dict.fromkeys(key for row in properties for key in row))
    check_limit(len(keys), MAX_COLUMNS, "The features have {} properties")
    columns = {key: [row.get(key) for row in properties] for key in keys}
    if "id" not in columns and any("id" in feature for feature in features):
        columns = {"id": [feature.get("id") for feature in features]} | columns
    prefix = "geometry_" if columns.keys() & {"latitude", "longitude"} else ""
    columns[f"{prefix}latitude"] = [position[1] for position in positions]
    columns[f"{prefix}longitude"] = [position[0] for position in positions]
    table = pa.table([column_of(values) for values in columns.values()], list(columns))
    return cells_in_memory(
        list(columns),
        Batch(table, 1 + np.arange(len(table)), "Feature"),
        "GeoJSON points",
        preferred=(f"{prefix}latitude", f"{prefix}longitude"),
        unit="degrees",
        features=features,
    )


def _read_file(path: Path, request: Request) -> Cells:
    signature = first_bytes(path)
    if signature.startswith(b"PAR1"):
        with unpacking():
            return _read_parquet(path)
    if signature.startswith(b"\x93NUMPY"):
        return _read_array(path)
    if signature.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(path, request)
    with open_text(path) as text:
        opening = text.read(1024)
    if opening.count("\0") > len(opening) / 4:
        raise ValueError("The file is not a table in a known format. Save it as CSV in UTF-8.")
    if opening.lstrip().startswith("{"):
        return _read_geojson(path)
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
