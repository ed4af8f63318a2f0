"""Both angles of a direction in one cell, as in ``N30E 45SE`` or ``POINT (14.25 46.5)``."""

import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.tables.cells import CellError, Cells, as_text
from spherelearn.tables.columns import Selection
from spherelearn.tables.names import both_roles, named_like

_ISO_6709 = (
    r"^([+-]\d\d)(\d\d(?:\.\d+)?)?(\d\d(?:\.\d+)?)?([+-]\d\d\d)(\d\d(?:\.\d+)?)?(\d\d(?:\.\d+)?)?"
)
_ALTITUDE = r"(?:[+-][\d.]+)?(?:CRS[^/]*)?/?$"
# Forms that show which half is the latitude, each rewritten as "latitude;longitude".
_PLACES = (
    (r"(?i)^(?:SRID=4326;)?POINT\s*Z?M?\s*\(\s*(\S+)\s+([^\s)]+)[^)]*\)$", r"\2;\1"),
    (_ISO_6709 + _ALTITUDE, r"\1 \2 \3;\4 \5 \6"),
    (r"^([+-]\d\d\.\d+)([+-]\d\d\d\.\d+)" + _ALTITUDE, r"\1;\2"),
    (r"^(\d[^NSEW]*[NS])[\s,;/]*(\d[^NSEW]*[EW])$", r"\1;\2"),
    (r"^(\d[^NSEW]*[EW])[\s,;/]*(\d[^NSEW]*[NS])$", r"\2;\1"),
    (r"^([NS]\s*\d[^NSEW]*?)[\s,;/]*([EW]\s*\d[^NSEW]*)$", r"\1;\2"),
)
# Where any other cell parts into two, most certain first.
_HALVES = (
    r"^(?P<first>[^;/]+)[;/](?P<second>[^;/]+)$",
    r"^(?P<first>[^,]*[^,\s]),(?P<second>[^,]+)$",
    r"^(?P<first>[NS]\s*[\d.]+°?\s*[EW])\s*(?P<second>\d.*)$",
    r"^(?P<first>\d[^+-]*)\s(?P<second>[+-]\d.*)$",
    r"^(?P<first>\S*[^\s,]),?\s+(?P<second>\S*\d\S*(?:\s[NSEW]{1,3})?)$",
)


def _trimmed(cells: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(as_text(cells))
    return pc.replace_substring_regex(text, r"^[(\[]\s*(.*?)\s*[)\]]$", r"\1")


def _split(text: pa.Array, patterns: tuple[str, ...]) -> list[pa.Array]:
    found = [pc.extract_regex(text, pattern).flatten() for pattern in patterns]
    return [pc.coalesce(*half) for half in zip(*found, strict=True)]


def _places(text: pa.Array) -> list[pa.Array]:
    rewritten = [
        pc.if_else(
            pc.match_substring_regex(text, form), pc.replace_substring_regex(text, form, tidy), None
        )
        for form, tidy in _PLACES
    ]
    return _split(pc.coalesce(*rewritten), _HALVES[:1])


def halves(cells: pa.Array, name: str, roles: tuple[str, ...]) -> list[pa.Array]:
    """The text of each role. They are in the order of `roles`, unless the name reverses it."""
    text = _trimmed(cells)
    found = _split(text, _HALVES)
    if named_like(both_roles(*roles[::-1]), [name]):
        found.reverse()
    if roles == ("lat", "lon"):
        found = [pc.coalesce(*both) for both in zip(_places(text), found, strict=True)]
    whole = pc.and_(found[0].is_null(), pc.match_substring_regex(text, r"\d"))
    if whole.true_count:
        raise CellError(pc.index(whole, True).as_py(), "cannot be read as two angles")
    return found


def _is_usual(found: pa.Array, text: pa.Array) -> bool:
    are_numbers = pc.match_substring_regex(found, r"^[^[:alpha:]]*[NSEW]?[^[:alpha:]]*\d")
    return bool(2 * are_numbers.true_count > pc.match_substring_regex(text, r"\d").true_count)


def holds_pairs(name: str, cells: Cells) -> bool:
    """Whether the first cells of a column each hold two numbers."""
    text = _trimmed(cells.sample.column(name))
    return _is_usual(_places(text)[0], text) or all(
        _is_usual(half, text) for half in _split(text, _HALVES)
    )


def is_order_known(found: Selection, cells: Cells) -> bool:
    """Whether a column holds pairs, and its name or its cells say which half is which."""
    name, roles = found.names[0], found.roles
    if named_like(f"{both_roles(*roles)}|{both_roles(*roles[::-1])}", [name]):
        return holds_pairs(name, cells)
    text = _trimmed(cells.sample.column(name))
    return _is_usual(_places(text)[0], text)
