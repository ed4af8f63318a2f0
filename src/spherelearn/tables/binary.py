"""Binary tables that are read a batch at a time: Parquet and NumPy's .npy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans
from spherelearn.tables.cells import Batch, Cells, column_names
from spherelearn.tables.limits import MAX_COLUMNS, check_limit
from spherelearn.tables.sources import unpacking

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


def read_parquet(path: Path) -> Cells:
    """Open a Parquet file."""
    import pyarrow.parquet as pq

    with unpacking():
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


def read_array(path: Path) -> Cells:
    """Open a .npy file, whose rows are vectors unless the user says otherwise."""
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
