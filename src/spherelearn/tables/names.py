"""What a column's name says, by the tables of `conventions`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from spherelearn.tables import conventions
from spherelearn.tables.conventions import ALIASES, REMARK, UNITS, Unit

PLAIN = "|"

_TRAILING_REMARK = re.compile(REMARK + "$")
_NUMBERED = re.compile(r"(\D*)(\d{1,6})")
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


def named_like(pattern: str, names: Iterable[str]) -> list[str]:
    """The names whose `stem` matches a pattern."""
    matches = re.compile(pattern).fullmatch
    return [name for name in names if matches(stem(name))]


def partners(
    patterns: Iterable[tuple[str, str]], firsts: Sequence[str], seconds: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Pairs of names that match a pair of patterns, with the same text in their groups."""
    for first_pattern, second_pattern in patterns:
        for first in named_like(first_pattern, firsts):
            shared = re.findall(f"^(?:{first_pattern})$", stem(first))
            has_groups = re.compile(first_pattern).groups
            for second in named_like(second_pattern, seconds):
                found = re.findall(f"^(?:{second_pattern})$", stem(second))
                if first != second and (found == shared or not has_groups):
                    yield first, second


@lru_cache(maxsize=4096)
def roles_of(name: str) -> frozenset[tuple[str, str]]:
    """Each (role, qualifier) that the name may stand for.

    ``vgp_lat`` is ("lat", "vgp|"). Loose matches do no harm, since a pair of columns must share
    its qualifier. The qualifier of a plain name is `PLAIN`.
    """
    text = stem(name)
    if re.search(conventions.NO_DIRECTION, text) or name.startswith("e_"):
        return frozenset()
    found = {
        (role, qualifier + PLAIN)
        for pattern, role, qualifier in conventions.WHOLE_NAMES
        if re.fullmatch(pattern, text)
    }
    for role, aliases in ALIASES.items():
        for alias in aliases:
            before, matched, after = text.partition(alias)
            if matched:
                before = before.removeprefix("decimal")
                found.add((role, f"{before}|{_TRAILING_REMARK.sub('', after, count=1)}"))
    return frozenset(found)


def plainly(role: str, names: Iterable[str]) -> list[str]:
    """The names that stand for a role with no qualifier."""
    return [name for name in names if (role, PLAIN) in roles_of(name)]


@lru_cache
def both_roles(first: str, second: str) -> str:
    """The pattern of a name such as ``strike/dip``."""
    return f"(?:{'|'.join(ALIASES[first])})(?:and)?(?:{'|'.join(ALIASES[second])}){REMARK}"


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


def unit_in(text: str, role: str = "angle") -> Unit | None:
    """The unit that a name such as ``Lat (deg)``, or a cell in a row of units, declares."""
    words = _words(text[:_LONGEST_NAME])
    for rank in UNITS:
        suited = [unit for unit in rank if not unit.roles or role in unit.roles]
        if found := [unit for unit in suited if re.search(rf"\b(?:{unit.words})\b", words)]:
            return found[0] if len(found) == 1 else None
    return None


def counts_backwards(text: str, role: str) -> bool:
    """Whether a name such as ``Longitude (°W)`` says that its numbers run west or south."""
    words = set(_words(text).split())
    if role == "lon":
        return bool(words & {"w", "west", "degw"}) and not words & {"e", "east"}
    if role == "lat":
        return bool(words & {"s", "south"}) and not words & {"n", "north", "m", "mm"}
    return False
