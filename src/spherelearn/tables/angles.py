"""Angles as people write them.

A column has many cells but few *shapes*, the text that is left when every digit is written as 9.
The grammar runs once a shape, and says where the numbers lie in all the cells of that shape.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.tables.cells import INVISIBLE, CellError, as_text, is_numeric

MISSING_ADVICE = "Correct it, or give it to --missing if it stands for no value."


class Notation(Enum):
    """What a column's cells may hold besides plain numbers."""

    NUMBER = auto()
    TILT = auto()
    LATITUDE = auto()
    LONGITUDE = auto()
    RIGHT_ASCENSION = auto()
    BEARING = auto()
    CLOCK = auto()


@dataclass(frozen=True)
class Angles:
    """A parsed column, with NaN for no value.

    Cells that show their unit, such as ``12°30'`` or ``NE``, are `marked`, and are in degrees.
    The others hold the number as written.
    """

    values: Floats
    marked: Booleans
    lettered: Booleans


_NO_VALUE = re.compile(
    r"[-–—.?*/ ]*|#?n[./]?[ad]\.?|nan|<na>|nat|null|none|mm?|missing|unknown|calm|vrb|var(iable)?"
)
_POINTS = "n nne ne ene e ese se sse s ssw sw wsw w wnw nw nnw"
_COMPASS = {name: 22.5 * step for step, name in enumerate(_POINTS.split())}
_LONGEST_ANGLE = 64
_NUMERIC_START = re.compile(rf"[\s{INVISIBLE}]*(?:[NSEW] ?|(?:POINT ?)?[(\[] *)?[-+−–‐]?[.,]?\d")
_DECIMAL = r"(?:9+\.?9*|\.9+)"
_ANGLE = re.compile(
    rf"""\s*(?P<before>[NSEW])?\s*(?P<sign>[-+−–‐])?\s*
    (?P<whole>{_DECIMAL}(?:e[-+]?9+)?)(?![9.])
    \s*(?:(?P<degrees>[°º˚]|deg(?:rees?|s)?|d)|(?P<hours>h(?:ours?|rs?)?)|:(?=\s*9)|(?P<dash>-(?=9)))?
    (?:\s*(?P<minutes>{_DECIMAL})(?![9.])\s*(?:['′’´]|(?P<m>m)(?:in)?|:(?=\s*9)|(?(dash)-(?=9)|(?!)))?
        (?:\s*(?P<seconds>{_DECIMAL})\s*(?:["″”]|['′’´]{{2}}|sec|(?(m)(?P<s>s)|(?!)))?)?
    )?\s*(?P<after>[NSEW])?\s*""",
    re.VERBOSE | re.IGNORECASE,
)
_CLOCK = re.compile(
    r"""\s*(?:(?P<date>9{1,4}[-/.]9{1,2}[-/.]9{1,4}|9999:99:99|99?[-/\ ][a-z]{3}[-/\ ]9{2,4})
    (?:T|\s+))?
    (?P<whole>99?)(?::(?P<minutes>99)(?::(?P<seconds>99(?:\.9+)?))?)?
    \s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT|(?(date)[-+]99(?::?99)?|(?!)))?\s*""",
    re.VERBOSE | re.IGNORECASE,
)
_PARTS = ("whole", "minutes", "seconds")
_HEMISPHERES = {Notation.LATITUDE: "NS", Notation.LONGITUDE: "EW", Notation.BEARING: "EW"}
# A bearing such as S30W: where it starts from, and which way it turns.
_QUADRANTS = {"NE": (0.0, 1), "SE": (180.0, -1), "SW": (180.0, 1), "NW": (360.0, -1)}
_TO_SHAPE = bytes.maketrans(b"012345678,", b"999999999.")
# A double holds a whole number of this many digits exactly.
_EXACT_DIGITS = 15


@dataclass(frozen=True)
class _Shape:
    """A cell's value is ``offset + scale * (whole + minutes / 60 + seconds / 3600)``."""

    spans: tuple[tuple[int, int], ...] = ()
    offset: float = 0.0
    scale: float = 1.0
    largest: float = np.inf
    marked: bool = False
    lettered: bool = False
    twelve_hour: bool = False


def compass_bearing(text: str) -> float | None:
    """The degrees of a compass point such as ``NNE`` or ``south-west``; None for other text."""
    letters = re.sub(r"orth|outh|ast|est|[-\s]", "", text.lower())
    return _COMPASS.get(letters)


def is_no_value(text: str | None) -> bool:
    """Whether a cell is empty, or holds a usual word for no value."""
    return bool(_NO_VALUE.fullmatch((text or "").strip().lower()))


def numbers_among(cells: pa.Array) -> Floats:
    """The cells that are plain numbers, and NaN for all others."""
    if not is_numeric(cells):
        text = pc.replace_substring(pc.utf8_trim_whitespace(as_text(cells)), ",", ".")
        is_number = pc.match_substring_regex(text, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        cells = pc.if_else(is_number, text, None)
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def starts_as_number(text: str) -> bool:
    """Whether a cell starts as a number or an angle does, and so is unlikely to be a heading."""
    return bool(_NUMERIC_START.match(text[:_LONGEST_ANGLE]))


def _spans(match: re.Match[str]) -> tuple[tuple[int, int], ...]:
    return tuple(match.span(part) for part in _PARTS if match[part])


def _clock_shape(match: re.Match[str]) -> _Shape:
    if not match["half"]:
        return _Shape(_spans(match), scale=15.0, largest=24.0, marked=True)
    offset = 180.0 if match["half"].lower() == "p" else 0.0
    return _Shape(_spans(match), offset, 15.0, largest=13 - 1e-9, marked=True, twelve_hour=True)


def _angle_shape(match: re.Match[str], notation: Notation) -> _Shape | None:
    spans, negative = _spans(match), match["sign"] not in (None, "+")
    letters = ((match["before"] or "") + (match["after"] or "")).upper()
    if not letters and notation is Notation.LATITUDE and (match["m"], match["s"]) == ("m", "S"):
        letters = "S"  # In 12d34m56S the capital is the hemisphere.
    parts = [match[part] for part in _PARTS if match[part]]
    fraction_too_early = any(part.strip("9") for part in parts[:-1])
    shows_unit = bool(match["degrees"] or match["hours"] or letters)
    if fraction_too_early or (match["dash"] and not letters):
        return None
    if notation is Notation.NUMBER and (shows_unit or len(parts) > 1):
        return None
    sign = -1.0 if negative else 1.0
    by_the_clock = notation in (Notation.RIGHT_ASCENSION, Notation.CLOCK)
    if match["hours"] or (by_the_clock and len(parts) > 1 and not match["degrees"]):
        fits = not letters and (by_the_clock or notation is Notation.BEARING)
        return _Shape(spans, scale=15 * sign, largest=24.0, marked=True) if fits else None
    if notation is Notation.BEARING and letters in _QUADRANTS and not match["sign"]:
        return _Shape(spans, *_QUADRANTS[letters], largest=90.0, marked=True)
    if letters:
        backwards = letters in "SW"
        if len(letters) > 1 or letters not in _HEMISPHERES.get(notation, ""):
            return None
        if backwards and match["sign"]:
            return None
        return _Shape(spans, scale=-1.0 if backwards else sign, marked=True, lettered=True)
    # Alone in a column of bearings, 13:30 may as well be a time of day.
    marked = shows_unit or (len(parts) > 1 and notation is not Notation.BEARING)
    return _Shape(spans, scale=sign, marked=marked)


def _read_shape(text: str, notation: Notation) -> _Shape | None:
    text = re.sub(f"[{INVISIBLE}]", " ", text)
    if is_no_value(text):
        return _Shape(offset=np.nan)
    if len(text.strip()) > _LONGEST_ANGLE or re.search(r"\S\s{8,}\S", text):
        return None
    if notation is Notation.BEARING and (bearing := compass_bearing(text)) is not None:
        return _Shape(offset=bearing, marked=True)
    if notation is Notation.CLOCK and text.strip("9 ") and (match := _CLOCK.fullmatch(text)):
        return _clock_shape(match)
    match = _ANGLE.fullmatch(text)
    return _angle_shape(match, notation) if match else None


def _shapes(text: pa.Array) -> pa.Array:
    validity, offsets, data = text.buffers()
    buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(_TO_SHAPE))]
    return pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)


def _number_at(written: str, span: tuple[int, int], text: pa.Array, rows: Integers) -> Floats:
    """The number in one `span` of characters of each of these rows, whose shape is `written`."""
    number, start = written[slice(*span)], len(written[: span[0]].encode())
    if len(number) > _EXACT_DIGITS or number.strip("9."):
        part = pc.utf8_slice_codeunits(text.take(rows), *span)
        return np.asarray(pc.replace_substring(part, ",", ".").cast(pa.float64()).to_numpy())
    offsets, data = text.buffers()[1:]
    starts = np.frombuffer(offsets, np.int32, len(text), 4 * text.offset).take(rows).astype(np.intp)
    codes, whole = np.frombuffer(data, np.uint8), np.zeros(len(rows))
    for at in (at for at, character in enumerate(number, start) if character == "9"):
        whole *= 10
        whole += codes[at:].take(starts) - ord("0")
    return whole / float(10 ** len(number.partition(".")[2]))


def _evaluate(
    shape: _Shape, written: str, text: pa.Array, rows: Integers
) -> tuple[Floats, Booleans]:
    """The values of the rows of one shape, and which have a part out of range."""
    total, wrong = np.zeros(len(rows)), np.zeros(len(rows), dtype=bool)
    for place, span in enumerate(shape.spans):
        part = _number_at(written, span, text, rows)
        total += part / 60**place
        if place:  # Rounding leaves 60.0 seconds in real catalogues.
            wrong |= part >= 60 if place == 1 else part > 60
    wrong |= total > shape.largest
    return shape.offset + shape.scale * (total % 12 if shape.twelve_hour else total), wrong


def unpacked(angles: Angles, pairs: int, degrees_in_unit: float) -> Angles:
    """Read numbers that end in `pairs` of digits for minutes and seconds, as 1345 or 4730.25 do."""
    rows = ~angles.marked | angles.lettered
    rest, total = np.abs(np.where(rows, angles.values, 0)), np.zeros(len(rows))
    for _ in range(pairs):
        rest, part = np.divmod(rest, 100)
        if (part >= 60).any():
            raise CellError(int((part >= 60).argmax()), "has 60 or more minutes or seconds")
        total = (total + part) / 60
    values = np.copysign((rest + total) * degrees_in_unit, angles.values)
    return Angles(np.where(rows, values, angles.values), np.ones_like(rows), angles.lettered)


def _parse_text(text: pa.Array, notation: Notation) -> Angles:
    text = pc.utf8_trim_whitespace(text.fill_null(""))
    encoded = _shapes(text).dictionary_encode()
    # Small integers sort in linear time.
    codes = encoded.indices.to_numpy().astype(np.min_scalar_type(len(encoded.dictionary)))
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    angles = Angles(np.empty(len(text)), np.empty(len(text), bool), np.empty(len(text), bool))
    for code, written in enumerate(encoded.dictionary):
        rows = order[ends[code - 1] if code else 0 : ends[code]]
        shape = _read_shape(written.as_py(), notation)
        if shape is None:
            raise CellError(int(rows[0]), f"cannot be read as {_EXPECTED[notation]}")
        angles.values[rows], wrong = _evaluate(shape, written.as_py(), text, rows)
        if wrong.any():
            problem = "has hours, degrees, minutes or seconds out of range"
            raise CellError(int(rows[wrong.argmax()]), problem)
        angles.marked[rows], angles.lettered[rows] = shape.marked, shape.lettered
    return angles


_EXPECTED = {
    Notation.NUMBER: "a number",
    Notation.TILT: "an angle",
    Notation.LATITUDE: "an angle north or south, such as -12.5 or 12°30'S",
    Notation.LONGITUDE: "an angle east or west, such as -12.5 or 12°30'W",
    Notation.RIGHT_ASCENSION: "a right ascension, such as 82.5 or 05:30:00",
    Notation.BEARING: "a bearing, such as 22.5, NNE or N22E",
    Notation.CLOCK: "a time of day, such as 13:45",
}


def _plain_numbers(column: pa.Array) -> Floats | None:
    try:
        # Arrow takes as long to fail as to succeed, so try a few cells first.
        column[:100].cast(pa.float64(), safe=False)
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def parse_angles(column: pa.Array, notation: Notation, missing: Collection[str] = ()) -> Angles:
    """Parse a column of text or numbers, or raise `CellError` for a cell that cannot be read.

    `missing` lists codes for no value, besides the usual words. A number among them matches
    however it is written.
    """
    if not is_numeric(column):
        column = as_text(column)
        if missing:
            coded = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(missing, column.type))
            column = pc.if_else(coded, None, column)
    values = _plain_numbers(column)
    if values is None:
        angles = _parse_text(column, notation)
    else:
        angles = Angles(values, np.zeros(len(values), bool), np.zeros(len(values), bool))
    if np.isinf(angles.values).any():
        raise CellError(int(np.isinf(angles.values).argmax()), "is infinite")
    if numbers := [float(code) for code in missing if re.fullmatch(r"[-+]?\d+\.?\d*", code)]:
        coded = np.isin(angles.values, numbers) & ~angles.marked
        return Angles(np.where(coded, np.nan, angles.values), angles.marked, angles.lettered)
    return angles
