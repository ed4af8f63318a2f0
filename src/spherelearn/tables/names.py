"""What a column's name says: its role in a direction, its unit and its sign."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

PLAIN = "|"
TURNS = {"degrees": 360.0, "radians": 2 * math.pi, "grads": 400.0, "hours": 24.0}

_ALIASES = {
    "lat": ("latitude", "latitud", "latitudine", "lat", "breitengrad", "breite"),
    "lon": ("longitude", "longitud", "longitudine", "long", "lon", "lng", "langengrad", "lange"),
    "ra": ("rightascension", "ra"),
    "dec": ("declination", "decl", "dec"),
    "inc": ("inclination", "incl", "inc"),
    "trend": ("trend", "azimuth", "bearing"),
    "plunge": ("plunge",),
    "strike": ("strikerhr", "strike"),
    "dip": ("dipangle", "dip"),
    "dip_direction": ("dipdirection", "dipdir", "dipazimuth", "dipaz"),
}
# Too short to be told from chance inside a longer name.
_WHOLE_NAMES = {"de": "dec", "d": "dec", "i": "inc", "x": "x", "y": "y", "z": "z"}
_REMARK = (
    r"(?:decimal|degrees?|degs?|dec|dd|dms|hms|radians?|rad|grads?|gon|hours?|hrs?|[jb]?2000|icrs"
    r"|wgs84|true|north|south|east|west|in|[nsewhd]){0,4}"
)
_TRAILING_REMARK = re.compile(_REMARK + "$")
_NO_DIRECTION = re.compile(r"err|sigma|uncert|std|precision|accura|verbatim|^pm|^[es]ra|rease")
_BEARING = re.compile(
    r"(?:.*(?:bearing|azimuth|heading|direction|angle|winddir)|(?:w|wave|current|mean)?dir"
    rf"|wd|drct|mwd|theta|θ|aspect|course|cog){_REMARK}"
)
_TIME = re.compile(r"(?:local|clock)?(?:time|hour)(?:ofday|utc|local)?|tod")
_QUADRANT = re.compile(r"(?:dip)?(?:quad(?:rant)?|card(?:inal)?|octant)|dip(?:side|dir(?:ection)?)")
_NUMBERED = re.compile(r"(\D*)(\d{1,6})")
_UNITS = {
    "radians": r"radians?|rad",
    "grads": r"grads|gradians?|gons?",
    "hours": r"hours?|hrs?|h|hms|h m s|hh mm(?: ss)?(?: s+)?",
    "degrees": r"(?:ra|de|dec|lat|lon)?deg(?:rees?|s)?[nsewt]?|dd|dms|d m s|dd mm(?: ss)?(?: s+)?",
}
_ENDS_IN_DEGREES = re.compile(r"(?:deg(?:rees?)?|d)$")
_HEMISPHERES = {"lat": "ns", "lon": "ew"}
_LONGEST_NAME = 100
_SHORTEST_RUN, _SHORTEST_BARE_RUN = 4, 8


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[°º]", lambda m: " deg " if m[0] else " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def squashed(name: str) -> str:
    """A name without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


@lru_cache(maxsize=4096)
def stem(name: str) -> str:
    """`squashed`, less any remark in brackets."""
    return squashed(re.sub(r"\(.*?\)|\[.*?\]|[°º]", "", name[:_LONGEST_NAME]))


def roles_of(name: str) -> set[tuple[str, str]]:
    """Each (role, qualifier) that the name may stand for.

    ``vgp_lat`` is ("lat", "vgp|"). Loose matches do no harm, since a pair of columns must share
    its qualifier. The qualifier of a plain name is `PLAIN`.
    """
    text = stem(name)
    if _NO_DIRECTION.search(text) or name.startswith("e_"):
        return set()
    found = {
        (role, PLAIN)
        for short, role in _WHOLE_NAMES.items()
        if text == short or (short == "de" and re.fullmatch("de" + _REMARK, text))
    }
    for role, aliases in _ALIASES.items():
        for alias in aliases:
            before, matched, after = text.partition(alias)
            if matched:
                before = before.removeprefix("decimal")
                found.add((role, f"{before}|{_TRAILING_REMARK.sub('', after, count=1)}"))
    return found


def is_bearing(name: str) -> bool:
    """Whether the name is that of a single angle."""
    return bool(_BEARING.fullmatch(stem(name)))


def is_time(name: str) -> bool:
    """Whether the name is that of a time of day."""
    return bool(_TIME.fullmatch(stem(name)))


def is_quadrant(name: str) -> bool:
    """Whether the name may be that of the side to which a plane dips."""
    return bool(_QUADRANT.fullmatch(stem(name)))


def numbered_runs(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Runs of columns such as e0 to e383, each in the order of its numbers."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in names:
        if match := _NUMBERED.fullmatch(name):
            families[squashed(match[1])][int(match[2])] = name
    return [
        tuple(members[number] for number in sorted(members))
        for prefix, members in families.items()
        if prefix != "column"
        and len(members) >= (_SHORTEST_RUN if prefix else _SHORTEST_BARE_RUN)
        and min(members) <= 1
        and max(members) - min(members) == len(members) - 1
    ]


def unit_in(text: str) -> str | None:
    """The unit that a name such as ``Lat (deg)``, or a cell in a row of units, declares."""
    words = _words(text[:_LONGEST_NAME])
    found = [unit for unit, form in _UNITS.items() if re.search(rf"\b(?:{form})\b", words)]
    return found[0] if len(found) == 1 else None


def counts_backwards(text: str, role: str) -> bool:
    """Whether a name such as ``Longitude (°W)`` says that its numbers run west or south."""
    words = set(_words(text).split())
    if role == "lon":
        return bool(words & {"w", "west", "degw"}) and not words & {"e", "east"}
    if role == "lat":
        return bool(words & {"s", "south"}) and not words & {"n", "north", "m", "mm"}
    return False


def _named_after(name: str, names: Sequence[str], *patterns: str) -> list[str]:
    """The names that match, where ``{}`` stands for `name` less any ending that says degrees."""
    base = _ENDS_IN_DEGREES.sub("", squashed(name))
    return [
        other
        for pattern in patterns
        for other in names
        if re.fullmatch(pattern.format(base), squashed(other))
    ]


def minute_columns(name: str, role: str, names: Sequence[str]) -> list[str]:
    """The columns whose names suggest the minutes and seconds of ``lat_deg`` or ``lon_deg``."""
    # Beside a plain `lat`, `lat_min` is a minimum.
    if role not in _HEMISPHERES or not _ENDS_IN_DEGREES.search(squashed(name)):
        return []
    minutes = _named_after(name, names, "{}(?:m|mins?|minutes?)")
    return minutes and minutes + _named_after(name, names, "{}(?:s|secs?|seconds?)")


def hemisphere_columns(name: str, role: str, names: Sequence[str]) -> list[str]:
    """The columns whose names suggest the N or S of a latitude, or the E or W of a longitude."""
    if role not in _HEMISPHERES:
        return []
    letters = _HEMISPHERES[role]
    endings = f"hem|hemi|hemisphere|ref|dir|direction|{letters}"
    return _named_after(name, names, f"{{}}(?:{endings})", letters)


def companions(name: str, role: str, names: Sequence[str]) -> list[str]:
    """Every column that may hold a part of a latitude or longitude."""
    return minute_columns(name, role, names) + hemisphere_columns(name, role, names)
