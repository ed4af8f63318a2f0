"""Hive's partitions: folders such as ``year=2024/zone=a``, whose names are columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from spherelearn.tables.cells import Batch, Cells, listed, with_columns
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.parquet import read_parquet
from spherelearn.tables.sources import Source, files_below

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(cells: Cells, path: Path) -> Cells:
    """A file's table, with a column for each partition that the file lies in."""
    folders = takewhile(lambda name: "=" in name[1:], path.absolute().parent.parts[::-1])
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(list(folders)))
    values = {key: value for key, value in pairs if key not in cells.names}
    if not values or not any(cells.header):
        return cells

    def columns(batch: Batch) -> list[pa.Array]:
        texts = (None if value == _NO_VALUE else value for value in values.values())
        return [pa.repeat(pa.scalar(text, pa.string()), len(batch.table)) for text in texts]

    return with_columns(cells, list(values), (), columns)


def read_folder(folder: Source, request: Request) -> Cells:
    """Open the Parquet files below a folder as one table."""
    files = [
        file for file in files_below(folder.path) if file.suffix.lower() in (".parquet", ".pq")
    ]
    if not files:
        raise ValueError(f"{folder.path} is a folder with no Parquet files. Name a file.")

    def opened(file: Path) -> Cells:
        return with_partitions(read_parquet(replace(folder, path=file), request), file)

    first = opened(files[0])

    def batches(names: Sequence[str] | None) -> Iterator[Batch]:
        done = 0
        for file in files:
            cells, before = opened(file), done
            if absent := [name for name in names or first.names if name not in cells.names]:
                raise ValueError(f"{file} lacks {listed(absent)}, which {files[0]} has.")
            for batch in cells.batches(names or first.names):
                done += len(batch.table)
                yield Batch(batch.table, before + batch.places)

    origin = f"a folder of {len(files):,} Parquet files"
    return replace(first, batches=batches, origin=origin, implied=())
