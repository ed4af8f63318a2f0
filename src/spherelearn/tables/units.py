"""The unit of a column of angles: as declared, as remembered, or else as the user is asked."""

import math

import numpy as np
import pyarrow.compute as pc

from spherelearn.tables.angles import Angles, numbers_among
from spherelearn.tables.cells import Cells, as_text, listed
from spherelearn.tables.columns import UNIT_NAMED, Request, Selection
from spherelearn.tables.conventions import MAY_BE_HOURS, PLAIN_UNITS, Unit
from spherelearn.tables.memory import Memory
from spherelearn.tables.names import unit_in
from spherelearn.tables.plan import is_sentinel

USUAL_TURNS = {unit.turn for unit in PLAIN_UNITS}

_LARGEST_RADIANS = 6.2832
_MINUTES_IN_A_DAY = 1440
# So many counts of minutes would not all end in 00 to 59 by chance.
_TELLING_VALUES = 20
_NMEA_DEGREE_DIGITS = {"lat": "2", "lon": "1,3"}


def heading(cells: Cells, name: str) -> str:
    """A column's name, followed by its cell in the row of units."""
    at = cells.names.index(name)
    return f"{name} {cells.units[at]}" if at < len(cells.units) else name


def _packed_time(cells: Cells, name: str) -> Unit | None:
    """Times such as 0530 and 1345, if the first rows leave no doubt."""
    text = pc.utf8_trim_whitespace(as_text(cells.sample.column(name)))
    numbers = numbers_among(text)
    numbers = np.unique(numbers[~np.isnan(numbers) & ~is_sentinel(numbers)])
    if not len(numbers) or (numbers % 1).any() or numbers[0] < 0 or (numbers % 100 >= 60).any():
        return None
    if pc.match_substring_regex(text, r"^0\d{5}$").true_count:
        return UNIT_NAMED["hhmmss"]
    is_padded = pc.match_substring_regex(text, r"^0\d{3}$").true_count
    are_many = np.count_nonzero(numbers > 100) >= _TELLING_VALUES
    is_clock = is_padded or are_many or numbers[-1] > _MINUTES_IN_A_DAY
    return UNIT_NAMED["hhmm"] if is_clock and numbers[-1] <= 2400 else None


def _is_nmea(cells: Cells, selection: Selection) -> bool:
    """Whether the first places are written as 4730.00 and 00815.00."""
    if selection.roles != ("lat", "lon"):
        return False
    for role, name in zip(selection.roles, selection.names, strict=True):
        form = rf"^\s*\d{{{_NMEA_DEGREE_DIGITS[role]}}}[0-5]\d\.\d+\s*$"
        found = pc.match_substring_regex(as_text(cells.sample.column(name)), form)
        if found.true_count <= found.false_count:
            return False
    return True


def _remembered(at: int, selection: Selection, expected: Memory) -> Unit:
    usual = Unit("", expected.period if selection.coordinates == "angle" else 360.0, "")
    if len(expected.turns) != len(selection.roles):
        return usual
    unit = Unit("", expected.turns[at], "", packed=expected.packed[at])
    is_peculiar = unit.packed or unit.turn not in (*USUAL_TURNS, expected.period)
    return usual if is_peculiar and selection != expected.selection else unit


def declared_unit(
    at: int,
    selection: Selection,
    cells: Cells,
    request: Request,
    expected: Memory | None,
    has_sides: bool,
) -> Unit | None:
    """The unit of one angle, from an option, the header, the format, its digits or the model."""
    role, name = selection.roles[at], selection.names[at]
    if request.period:
        return Unit("", request.period, "")
    given = UNIT_NAMED.get(request.unit or "")
    if given and (not given.roles or role in given.roles):
        return given
    if cells.geography and selection.choice == cells.preferred:
        return UNIT_NAMED["degrees"]
    if turn := cells.turns.get(name):
        usual = (unit for unit in UNIT_NAMED.values() if not unit.packed)
        return next((unit for unit in usual if math.isclose(unit.turn, turn)), Unit("", turn, ""))
    found = unit_in(heading(cells, name), role) or UNIT_NAMED.get(cells.unit or "")
    if role == "time" and found in (None, UNIT_NAMED["hours"]):
        found = _packed_time(cells, name) or found
    elif has_sides and not found and _is_nmea(cells, selection):
        found = UNIT_NAMED["ddmm"]
    if found or expected is None:
        # Beside hours, a declination is in degrees.
        return found or (given and UNIT_NAMED["degrees"])
    return _remembered(at, selection, expected)


def check_unit(selection: Selection, request: Request) -> None:
    """Refuse an option that does not suit the kind of direction."""
    if request.period and selection.coordinates != "angle":
        raise ValueError("--period applies only to a single angle. Use --unit.")
    roles = UNIT_NAMED[request.unit].roles if request.unit else ()
    if roles and not set(selection.roles[:1]) & set(roles):
        suited = "a right ascension or a single angle" if "ra" in roles else "a time of day"
        raise ValueError(f"--unit {request.unit} applies only to {suited}.")
    if request.crs and selection.roles != ("lat", "lon"):
        raise ValueError("--crs applies only to places. Name them with --lon X --lat Y.")


def _stays_within(limit: float, angles: Angles) -> bool:
    first = np.abs(angles.values[:1000][~angles.marked[:1000]])
    if ((first > limit) & (first < 90)).any():
        return False
    plain = angles.values[~(angles.marked | np.isnan(angles.values))]
    beyond = plain[np.abs(plain) > limit]
    is_coded = (np.abs(beyond[:100]) >= 90).all() and is_sentinel(beyond).all()
    return bool(is_coded) and len(plain) > len(beyond)


def ask_for_unit(selection: Selection, declared: list[Unit | None], parsed: list[Angles]) -> None:
    """Refuse numbers that make as much sense in radians or hours as in degrees."""
    roles, names = selection.roles, list(dict.fromkeys(selection.names))
    if not roles or declared[0]:
        return
    if parsed[0].marked.any() and roles[0] != "ra":  # Beside 05:30:00, 5.5 may still be hours.
        return
    units = []
    if roles[0] in MAY_BE_HOURS and _stays_within(24, parsed[0]):
        units.append("hours")
    is_known = declared[-1] or parsed[-1].marked.any()
    if not is_known and all(_stays_within(_LARGEST_RADIANS, angles) for angles in parsed):
        units.append("radians")
    if roles == ("time",):
        if "radians" in units:
            raise ValueError(
                f"The numbers in {listed(names)} are so small that they may not be hours. "
                "Say --unit hours, --unit radians, or --period 1 for fractions of a day."
            )
    elif units:
        options = ", ".join(f"--unit {unit}" for unit in units)
        raise ValueError(
            f"The numbers in {listed(names if 'radians' in units else names[:1])} are so "
            f"small that they may be {' or '.join(units)}. Say {options} or --unit degrees."
        )
