"""From what the user named to a plain file: standard input, archives and text encodings."""

import errno
import gzip
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from pathlib import Path
from typing import IO, TextIO

import chardet
import pyarrow as pa

from spherelearn.tables.cells import listed
from spherelearn.tables.limits import check_expansion

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_CHUNK_BYTES = 2**16
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}


def source_name(source: str | os.PathLike[str]) -> str:
    """What to call the source in a message."""
    return "standard input" if str(source) == "-" else Path(source).name


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    with path.open("rb") as file:
        return file.read(8)


@contextmanager
def unpacking() -> Iterator[None]:
    """Turn the many complaints of the libraries for binary formats into one."""
    try:
        yield
    except (*ZIP_ERRORS, pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise  # The fault is not in the file: a full disk, say.
        cause = " ".join(str(error).split()).rstrip(".")
        raise ValueError(f"The file is damaged, cut short or encrypted ({cause}).") from None


def _unpack(packed: IO[bytes] | gzip.GzipFile, archive: Path, target: Path) -> Path:
    size = archive.stat().st_size
    with packed, target.open("wb") as plain:
        while chunk := packed.read(_CHUNK_BYTES):
            plain.write(chunk)
            check_expansion(size, plain.tell())
    return target


def _unzip(path: Path, member: str | None, target: Path) -> Path:
    """The table in a zip file, or the file itself if it is a workbook."""
    with zipfile.ZipFile(path) as archive:
        check_expansion(path.stat().st_size, sum(item.file_size for item in archive.infolist()))
        if _WORKBOOK_MEMBERS & set(archive.namelist()):
            return path
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not Path(name).name.lower().startswith((".", "readme"))
        ]
        chosen = [name for name in names if member in (name, Path(name).name)] or names
        if len(chosen) != 1:
            raise ValueError(
                f"The archive holds {listed(names) or 'no'} files. Choose with --sheet."
            )
        return _unpack(archive.open(chosen[0]), path, target)


@contextmanager
def plain_file(source: str | os.PathLike[str], member: str | None) -> Iterator[Path]:
    """The source as an uncompressed file that can be read more than once."""
    path = Path(source)
    is_stdin = str(source) == "-"
    if not is_stdin and not path.exists():
        raise ValueError(f"There is no file {path}.")
    if not is_stdin and path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file.")
    if not is_stdin and path.is_file() and not first_bytes(path).startswith((b"\x1f\x8b", b"PK")):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="spherelearn-") as folder:
        if is_stdin or not path.is_file():
            if is_stdin and sys.stdin.closed:
                raise ValueError("Standard input can be read only once. Save it as a file.")
            stream = sys.stdin.buffer if is_stdin else path.open("rb")
            path = Path(folder, "piped")
            with stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        with unpacking():
            if first_bytes(path).startswith(b"\x1f\x8b"):
                path = _unpack(gzip.GzipFile(path), path, Path(folder, "gunzipped"))
            if first_bytes(path).startswith(b"PK\x03\x04"):
                path = _unzip(path, member, Path(folder, "unzipped"))
        yield path


def open_text(path: Path) -> TextIO:
    """Open a text file in its own encoding, with its line endings as they are."""
    # A streamed file may not fit in memory, and stretches of ASCII suit every encoding.
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
        sample = next(dropwhile(bytes.isascii, chunks), b"") + file.read(_CHUNK_BYTES)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(
            "The file is not a table in a known format, nor text in UTF-8, UTF-16 or Windows-1252."
        )
    return path.open(encoding=encoding, newline="")
