"""Parquet, which is read a batch at a time, and the points of GeoParquet."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.runtime.progress import track
from spherelearn.tables.cells import Batch, Cells, Geography, column_names, with_columns
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.places import (
    NOT_POINTS,
    crs_of,
    degree_columns,
    holds_points,
    place_columns,
    point_coordinates,
)
from spherelearn.tables.projection import crs_note, parse_crs
from spherelearn.tables.sources import Source, unpacking

_BATCH_CELLS = 2**20
_BUFFER_BYTES = 2**20


def rows_in_a_batch(width: int) -> int:
    """How many rows of this many values are read at once."""
    return _BATCH_CELLS // max(width, 4) + 1


def _values_in_a_row(metadata: Any) -> int:
    """More than the number of columns, if one holds lists."""
    if not metadata.num_rows:
        return 0
    group = metadata.row_group(0)
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return int(values // max(group.num_rows, 1))


def _with_places(cells: Cells, metadata: bytes, request: Request) -> Cells:
    try:
        geo = json.loads(metadata)
        name, about = geo["primary_column"], geo["columns"][geo["primary_column"]]
        crs, are_points = request.crs or crs_of(about), holds_points(about)
        cells.names.index(name)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ValueError("The file's GeoParquet metadata is damaged.") from None
    if request.crs:
        about["crs"] = parse_crs(request.crs).to_json_dict()
        metadata = json.dumps(geo).encode()
    cells = replace(cells, origin="GeoParquet", geography=Geography(parquet=metadata))
    if not are_points:
        return replace(cells, unread_position=NOT_POINTS)

    def columns(batch: Batch) -> list[pa.Array]:
        return degree_columns(*point_coordinates(batch.column(name)), crs)

    places = place_columns(cells.names)
    cells = with_columns(cells, places.names, [name], columns)
    return replace(cells, preferred=places.choice, notes=crs_note(crs))


def read_parquet(source: Source, request: Request) -> Cells:
    """Open a Parquet file."""
    import pyarrow.parquet as pq

    path = source.path
    with unpacking():
        schema = pq.read_schema(path)
    names = column_names(schema.names)
    in_file = dict(zip(names, schema.names, strict=True))

    def batches(wanted: Sequence[str] | None) -> Iterator[Batch]:
        # Without a buffer size a whole row group is held, and one group may be the whole file.
        with unpacking(), pq.ParquetFile(path, pre_buffer=False, buffer_size=_BUFFER_BYTES) as file:
            size, done = rows_in_a_batch(_values_in_a_row(file.metadata)), 0
            columns = None if wanted is None else [in_file[name] for name in wanted]
            expected = file.metadata.num_rows // size + 1
            for rows in track(file.iter_batches(size, columns=columns), "Reading", expected):
                table = pa.table(rows.columns, list(wanted or names))
                yield Batch(table, done + 1 + np.arange(len(table)))
                done += len(table)
        if not done:
            empty = schema.empty_table().rename_columns(names).select(wanted or names)
            yield Batch(empty, np.empty(0, np.int64))

    cells, metadata = Cells(schema.names, batches, "Parquet"), (schema.metadata or {}).get(b"geo")
    return _with_places(cells, metadata, request) if metadata else cells
