"""NumPy's files: one array in .npy, and several named ones in .npz."""

from collections.abc import Iterator, Mapping, Sequence
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans
from spherelearn.tables.cells import (
    Batch,
    Cells,
    Choice,
    cells_in_memory,
    column_names,
    column_of,
    listed,
    numbered_rows,
)
from spherelearn.tables.columns import Request, matching
from spherelearn.tables.formats.parquet import rows_in_a_batch
from spherelearn.tables.limits import MAX_COLUMNS, check_limit
from spherelearn.tables.sources import Source, unpacking

_DAMAGE = (ValueError, SyntaxError, TokenError, EOFError)


def _column(array: Any) -> pa.Array:
    """An array of any type, which may be masked. Each row of a matrix becomes a list."""
    if array.ndim > 1:
        width = int(np.prod(array.shape[1:]))
        flat = _column(array.reshape(-1))
        offsets = width * np.arange(len(array) + 1)
        return flat if width == 1 else pa.LargeListArray.from_arrays(offsets, flat)
    values, mask = np.asarray(np.ma.getdata(array)), np.ma.getmaskarray(array)
    if values.dtype.kind in "fiub":
        kind = np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("=")
        return pa.array(values.astype(kind, copy=False), mask=mask)
    cells = (
        cell.decode(errors="replace") if isinstance(cell, bytes) else cell
        for cell in values.tolist()
    )
    return column_of([None if gone else cell for cell, gone in zip(cells, mask, strict=True)])


def arrow_table(arrays: Mapping[str, Any]) -> pa.Table:
    """Equally long arrays as the columns of a table."""
    return pa.table([_column(array) for array in arrays.values()], list(arrays))


def read_array(source: Source, request: Request) -> Cells:
    """Open a .npy file, whose rows are vectors unless the user says otherwise."""
    try:
        array = np.load(source.path, mmap_mode="r", allow_pickle=False)
    except _DAMAGE as error:
        raise ValueError(f"The .npy file is damaged, or holds Python objects: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "fiu" or not array.size:
        raise ValueError(
            f"The .npy file must hold numbers, one row for each direction, but has shape "
            f"{array.shape} and type {array.dtype}."
        )
    count, width = len(array), array.size // len(array)
    check_limit(width, MAX_COLUMNS, "The array has {} columns")
    header = [""] * width
    names = column_names(header)

    def batches(wanted: Sequence[str] | None) -> Iterator[Batch]:
        parts = spans(count, rows_in_a_batch(len(names)))
        for rows in track(parts, "Reading", len(parts)):
            # The file is mapped only for a moment, since Windows cannot delete it meanwhile.
            mapped = np.load(source.path, mmap_mode="r").reshape(count, width)
            table = pa.table(list(np.array(mapped[rows].T, np.float64, order="C")), names)
            del mapped
            yield Batch(table.select(wanted or names), 1 + np.arange(rows.start, rows.stop))

    return Cells(header, batches, "a NumPy array", kind="vectors")


def _load_arrays(source: Source) -> tuple[dict[str, Any], list[str]]:
    """The arrays that have rows, and the names of those that hold Python objects."""
    arrays, unsafe = {}, []
    with unpacking(), np.load(source.path, allow_pickle=False) as archive:
        for name in archive.files:
            try:
                arrays[name] = archive[name]
            except _DAMAGE:
                unsafe.append(name)
    return {name: array for name, array in arrays.items() if np.ndim(array)}, unsafe


def read_arrays(source: Source, request: Request) -> Cells:
    """Open a .npz file. The arrays that are as long as its matrix are its columns."""
    arrays, unsafe = _load_arrays(source)
    if not arrays or any(matching(name, unsafe) for name in request.others):
        raise ValueError(
            f"The .npz file has no usable array {listed(unsafe)}: Python objects are never loaded. "
            "Save text with .astype(str)."
        )
    wanted = (source.part, request.vector, *request.others, *request.named.values())
    named = [found for name in wanted if name for found in matching(str(name), list(arrays))]
    main = named[0] if named else max(arrays, key=lambda name: arrays[name].size)
    columns = {name: array for name, array in arrays.items() if len(array) == len(arrays[main])}
    unread = [*unsafe, *(name for name in arrays if name not in columns)]
    notes = [f"Not read: {listed(unread)}, of other lengths or Python objects."] if unread else []
    matrices = [name for name, array in columns.items() if array.size > len(array)]
    matrices = [main] if main in matrices and named else matrices
    preferred: Choice | None = None
    if len(matrices) == 1 and request.coordinates in (None, "vectors"):
        preferred = (), (matrices[0],)
    elif len(matrices) == 1 and columns[matrices[0]].shape[1:] == (len(request.forms[0]),):
        roles = request.forms[0]
        columns |= dict(zip(roles, columns.pop(matrices[0]).T, strict=True))
        preferred = roles, roles
    elif matrices and not (request.vector or request.named or request.remembered):
        raise ValueError(f"The file has the matrices {listed(matrices)}. Choose one with --vector.")
    whole = numbered_rows(arrow_table(columns))
    return cells_in_memory(list(columns), whole, "NumPy arrays", preferred=preferred, notes=notes)
