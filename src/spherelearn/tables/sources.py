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
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

import chardet
import pyarrow as pa

from spherelearn.tables.cells import listed
from spherelearn.tables.limits import check_expansion

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_CHUNK_BYTES = 2**16
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
# A zip file with one of these members is a format in itself.
_WHOLE_ARCHIVES = {"[Content_Types].xml", "mimetype", "meta.xml"}
_NO_TABLES = (
    *SHAPEFILE_PARTS,
    *(".sbn", ".sbx", ".qix", ".qpj", ".qmd", ".shp.xml", ".version.txt", ".readme.html"),
    *(".png", ".jpg", ".jpeg", ".gif", ".pdf", "/"),
)


@dataclass(frozen=True)
class Source:
    """An uncompressed file that can be read more than once, until `cleanup` closes.

    `part` names the wanted sheet, layer or table, unless an archive's member has answered to it.
    """

    path: Path
    cleanup: ExitStack
    part: str | None = None

    def scratch(self, name: str) -> Path:
        """A path in a new temporary folder."""
        # Windows cannot delete a file that a library still has open.
        folder = tempfile.TemporaryDirectory(prefix="spherelearn-", ignore_cleanup_errors=True)
        return Path(self.cleanup.enter_context(folder), name)

    @cached_property
    def signature(self) -> bytes:
        """Enough of the file to tell a binary format."""
        with self.path.open("rb") as file:
            return file.read(16)

    @cached_property
    def members(self) -> list[str]:
        """The names in a zip file; none for any other."""
        if not self.signature.startswith(_ZIP):
            return []
        with unpacking(), zipfile.ZipFile(self.path) as archive:
            sizes = (item.file_size for item in archive.infolist())
            check_expansion(self.path.stat().st_size, sum(sizes))
            return archive.namelist()

    @cached_property
    def encoding(self) -> str:
        """The encoding of a text file."""
        return encoding_of(self.path)

    def open_text(self) -> TextIO:
        """The text, with its line endings as they are."""
        return self.path.open(encoding=self.encoding, newline="")

    def extract(self, member: str) -> "Source":
        """One file of a zip file, and beside a shapefile its other parts."""
        base, ending = os.path.splitext(member.lower())  # noqa: PTH122
        target = self.scratch("member.shp" if ending == ".shp" else "member")
        targets = {base + part: target.with_suffix(part) for part in SHAPEFILE_PARTS}
        with unpacking(), zipfile.ZipFile(self.path) as archive:
            _unpack(archive.open(member), self.path, target)
            for name in self.members:
                if ending == ".shp" and name.lower() in targets:
                    _unpack(archive.open(name), self.path, targets[name.lower()])
        is_named = self.part in (member, PurePosixPath(member).name)
        return replace(self, path=target, part=None if is_named else self.part)


def encoding_of(path: Path) -> str:
    """The encoding of a text file."""
    # A streamed file may not fit in memory, and stretches of ASCII suit every encoding.
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_CHUNK_BYTES), b"")
        sample = next(dropwhile(bytes.isascii, chunks), b"") + file.read(_CHUNK_BYTES)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError(
            "The file is not a table in a known format, nor text in UTF-8, UTF-16 or Windows-1252."
        )
    return encoding


def source_name(source: str | os.PathLike[str]) -> str:
    """What to call the source in a message."""
    return "standard input" if str(source) == "-" else Path(source).name


def files_below(folder: Path) -> list[Path]:
    """The files at any depth, less those that writers hide or keep for their own records."""
    return sorted(
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and file.is_file()
    )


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


def _unzipped(source: Source) -> Source:
    """The table in a zip file, or the file itself if it is a format of its own."""
    members = source.members
    wanted = [name for name in members if source.part in (name, PurePosixPath(name).name)]
    is_arrays = all(name.endswith(".npy") for name in members)
    if is_arrays or (_WHOLE_ARCHIVES & set(members) and not wanted):
        return source
    tables = [
        name
        for name in members
        if not name.lower().endswith(_NO_TABLES)
        and not PurePosixPath(name).name.lower().startswith((".", "readme", "license"))
    ]
    chosen = wanted or [name for name in tables if name == "doc.kml"] or tables
    if len(chosen) != 1:
        raise ValueError(f"The archive holds {listed(tables) or 'no'} files. Choose with --sheet.")
    return source.extract(chosen[0])


@contextmanager
def plain_file(name: str | os.PathLike[str], part: str | None) -> Iterator[Source]:
    """A file, a pipe or standard input, as a `Source`."""
    path, is_stdin = Path(name), str(name) == "-"
    if not is_stdin and not path.exists():
        raise ValueError(f"There is no file {path}.")
    with ExitStack() as cleanup:
        source = Source(path, cleanup, part)
        if is_stdin or not path.is_file():
            if is_stdin and sys.stdin.closed:
                raise ValueError("Standard input can be read only once. Save it as a file.")
            source = replace(source, path=source.scratch("piped"))
            stream = sys.stdin.buffer if is_stdin else path.open("rb")
            with stream, source.path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        if source.signature.startswith(_GZIP):
            with unpacking():
                plain = _unpack(gzip.GzipFile(source.path), source.path, source.scratch("plain"))
            source = replace(source, path=plain)
        yield _unzipped(source) if source.members else source
