"""Settling a `Plan` from a table's names, the user's options and the values themselves."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import Angles, Notation
from spherelearn.tables.cells import Batch, CellError, Cells, as_text, listed, quoted
from spherelearn.tables.columns import KINDS, Request, Selection, choose_columns, find_column
from spherelearn.tables.memory import Memory
from spherelearn.tables.names import (
    PLAIN,
    TURNS,
    companions,
    counts_backwards,
    hemisphere_columns,
    is_quadrant,
    minute_columns,
    roles_of,
    unit_in,
)
from spherelearn.tables.plan import Column, Plan, compass_bearings, is_sentinel

_ROUND, _UP_OR_DOWN = (-360.0, 360.0), (-90.0, 90.0)
_ROLES = {
    "lat": ("latitude", Notation.LATITUDE, _UP_OR_DOWN),
    "lon": ("longitude", Notation.LONGITUDE, _ROUND),
    "ra": ("right ascension", Notation.RIGHT_ASCENSION, _ROUND),
    "dec": ("declination", Notation.BEARING, _ROUND),
    "inc": ("inclination", Notation.TILT, _UP_OR_DOWN),
    "trend": ("trend", Notation.BEARING, _ROUND),
    "plunge": ("plunge", Notation.TILT, _UP_OR_DOWN),
    "strike": ("strike", Notation.BEARING, _ROUND),
    "dip_direction": ("dip direction", Notation.BEARING, _ROUND),
    "dip": ("dip", Notation.TILT, (0.0, 90.0)),
    "angle": ("angle", Notation.BEARING, _ROUND),
    "time": ("time of day", Notation.CLOCK, (0.0, 360.0)),
}
_SKY_DECLINATION = ("declination", Notation.LATITUDE, _UP_OR_DOWN)
_MAY_BE_HOURS = ("ra", "angle", "time")
# Possible bearings, but codes for no value in a column that otherwise runs from 0 to 360.
_NEGATIVE_CODES = (-1.0, -9.0, -9.9, -99.0, -99.9, -99.99)
_LARGEST_RADIANS = 6.2832
_LARGEST_COMPONENT = 10.0


class Planner:
    """Chooses the columns when it is made; `settle` then looks at their values.

    `description` says in sentences what was decided.
    """

    def __init__(self, cells: Cells, request: Request, expected: Memory | None = None) -> None:
        self._cells, self._request, self._expected = cells, request, expected
        # Columns without names are all components, if the format or the model says vectors.
        is_open = not (request.coordinates or request.named or request.vector or any(cells.header))
        if is_open and not (
            request.remembered and set(request.remembered.names) <= set(cells.names)
        ):
            by_model = expected and expected.coordinates == "vectors"
            request = replace(request, coordinates="vectors" if by_model else cells.kind)
        self._selection, self._others = choose_columns(
            cells.names, request, cells.preferred, has_header=any(cells.header)
        )
        self._check_kind()
        self.description: list[str] = []

    @property
    def names(self) -> list[str]:
        """The columns that `settle` needs."""
        selection, names = self._selection, self._cells.names
        extra = [
            other
            for role, name in zip(selection.roles, selection.names, strict=False)
            for other in companions(name, role, names)
        ]
        if selection.coordinates == "planes":
            extra += filter(None, [self._quadrant(), self._strike()])
        return [*selection.names, *extra]

    @property
    def plain_names(self) -> list[str]:
        """Those of `names` that mean the same as numbers as they do as text."""
        names = self.names
        return names if names == list(self._selection.names) and not self._request.missing else []

    def settle(self, batch: Batch) -> tuple[Plan, Floats]:
        """The plan, and the directions of the batch on which it was settled."""
        if self._request.period and self._selection.coordinates != "angle":
            raise ValueError("--period applies only to a single angle. Use --unit.")
        if self._request.unit == "hours" and self._selection.roles[:1] not in [
            (role,) for role in _MAY_BE_HOURS
        ]:
            raise ValueError("--unit hours applies only to a right ascension or a single angle.")
        plan = self._draft(batch)
        parsed = plan.parse(batch)
        self._ask_for_unit(parsed)
        columns = tuple(map(self._refined, plan.selection.roles, plan.columns, parsed))
        if [column.missing for column in columns] != [column.missing for column in plan.columns]:
            parsed = replace(plan, columns=columns).parse(batch)
        plan = replace(plan, columns=columns)
        X = plan.assemble(parsed, batch)
        self._check_vectors(X)
        self.description.insert(0, self._describe(plan, parsed, X))
        if self._others:
            choices = "; ".join(other.as_options for other in self._others)
            self.description.append(f"Other directions in the table: {choices}.")
        return plan, X

    def _check_kind(self) -> None:
        if self._expected is None:
            return
        found, wanted = self._selection, self._expected.coordinates
        was_time = self._expected.period == 24
        is_as_told = self._request.named or found == self._expected.selection
        if found.coordinates != wanted:
            fitted, held = KINDS[wanted], KINDS[found.coordinates]
        elif found.roles == ("time",) and not was_time and not is_as_told:
            fitted, held = "an angle", "a time of day"
        elif was_time and found.roles == ("angle",) and self._expected.turns and not is_as_told:
            fitted, held = "a time of day (see --time)", "an angle"
        else:
            return
        raise ValueError(
            f"The model was fitted on {fitted}, but the table holds {held} "
            f"({listed(found.names[:3])})."
        )

    def _quadrant(self) -> str | None:
        if self._request.quadrant:
            return find_column(self._request.quadrant, self._cells.names)
        return next(filter(is_quadrant, self._cells.names), None)

    def _plain(self, role: str) -> list[str]:
        return [name for name in self._cells.names if (role, PLAIN) in roles_of(name)]

    def _strike(self) -> str | None:
        return next(iter(self._plain("strike")), None)

    def _heading(self, name: str) -> str:
        at, units = self._cells.names.index(name), self._cells.units
        return f"{name} {units[at]}" if at < len(units) else name

    def _declared_turn(self, role: str, name: str) -> float | None:
        """A full turn in the unit given by an option, the header, the format or the model."""
        request = self._request
        if request.period:
            return request.period
        for unit in (request.unit, unit_in(self._heading(name)), self._cells.unit):
            if unit is not None and (unit != "hours" or role in _MAY_BE_HOURS):
                return TURNS[unit]
        if self._expected is None:
            return 360.0 if request.unit else None  # Beside hours, a declination is in degrees.
        if self._expected.turns:
            return self._expected.turns[self._selection.names.index(name)]
        return self._expected.period if self._selection.coordinates == "angle" else 360.0

    def _draft(self, batch: Batch) -> Plan:
        quadrant = self._quadrant() if self._selection.coordinates == "planes" else None
        if quadrant and not self._request.quadrant and not _holds_compass_points(batch, quadrant):
            quadrant = None
        if quadrant and self._selection.roles == ("dip_direction", "dip"):
            # Letters under "dip direction" only say to which side of the strike a plane dips.
            if quadrant == self._selection.names[0] and (strike := self._strike()):
                self._selection = Selection(("strike", "dip"), (strike, self._selection.names[1]))
            else:
                quadrant = None
        selection = self._selection
        named = zip(selection.roles, selection.names, strict=False)
        columns = tuple(self._column(role, name, batch) for role, name in named)
        period = 360.0
        if selection.coordinates == "angle":
            if self._expected:
                period = self._expected.period
            elif self._request.period or columns[0].turn == 24:
                period = columns[0].turn
            elif selection.roles == ("time",):
                period = 24.0
        return Plan(selection, columns, quadrant, period, self._request.missing)

    def _column(self, role: str, name: str, batch: Batch) -> Column:
        on_the_sky = role == "dec" and self._selection.coordinates == "radec"
        meaning, notation, bounds = _SKY_DECLINATION if on_the_sky else _ROLES[role]
        turn = self._declared_turn(role, name) or (24.0 if role == "time" else 360.0)
        if role == "angle" and turn == 24:
            notation = Notation.CLOCK
        elif role == "angle" and turn not in TURNS.values():
            bounds = (-180.0, 720.0)  # Day 366 lies past a period of 365.25.
        elif role == "ra" and unit_in(self._heading(name)) == "degrees":
            notation = Notation.TILT
        missing = self._request.missing
        if self._expected and self._expected.missing:
            missing += self._expected.missing[self._selection.names.index(name)]
        parts = minute_columns(name, role, self._cells.names)
        if parts and _has_fractions(batch, name):
            parts = []
        sides = hemisphere_columns(name, role, self._cells.names)
        parts += [side for side in sides if _holds_compass_points(batch, side)][:1]
        return Column(name, meaning, notation, bounds, turn, 1.0, tuple(parts), missing)

    def _refined(self, role: str, column: Column, angles: Angles) -> Column:
        """Allow for what only the values can tell."""
        # With both `lon_w` and `lon_e`, they are the edges of a box.
        if counts_backwards(self._heading(column.name), role) and len(self._plain(role)) < 2:
            plain = angles.values[~angles.lettered & ~is_sentinel(angles.values)]
            # Negative numbers alone under "°W" already carry their sign.
            return replace(column, sign=-1.0) if (plain > 0).any() else column
        if column.notation is Notation.BEARING and column.turn == 360 and role != "dec":
            values = angles.values[np.abs(angles.values) <= 360]
            negatives = np.unique(values[values < 0]).tolist()
            if len(negatives) == 1 and negatives[0] in _NEGATIVE_CODES and values.max() > 180:
                code = f"{negatives[0]:g}"
                self.description.append(
                    f"{code} is the only negative number in {quoted(column.name)}, "
                    "so it was taken to mean no value."
                )
                return replace(column, missing=(*column.missing, code))
        return column

    def _ask_for_unit(self, parsed: list[Angles]) -> None:
        """Refuse numbers that make as much sense in radians or hours as in degrees."""
        roles, names = self._selection.roles, self._selection.names
        if not roles or self._declared_turn(roles[0], names[0]):
            return
        if parsed[0].marked.any() and roles[0] != "ra":  # Beside 05:30:00, 5.5 may still be hours.
            return

        def stays_within(limit: float, angles: Angles) -> bool:
            first = np.abs(angles.values[:1000][~angles.marked[:1000]])
            if ((first > limit) & (first < 90)).any():
                return False
            plain = angles.values[~(angles.marked | np.isnan(angles.values))]
            beyond = plain[np.abs(plain) > limit]
            is_coded = (np.abs(beyond[:100]) >= 90).all() and is_sentinel(beyond).all()
            return bool(is_coded) and len(plain) > len(beyond)

        units = []
        if roles[0] in _MAY_BE_HOURS and stays_within(24, parsed[0]):
            units.append("hours")
        is_known = self._declared_turn(roles[-1], names[-1]) or parsed[-1].marked.any()
        if not is_known and all(stays_within(_LARGEST_RADIANS, angles) for angles in parsed):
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

    def _check_vectors(self, X: Floats) -> None:
        request = self._request
        if self._selection.roles:
            return
        if X.shape[1] < 2 and len(X):
            raise ValueError("A vector needs two or more columns. For one angle, use --angle.")
        was_guessed = not (request.vector or request.coordinates or self._expected)
        if was_guessed and X.shape[1] <= 3 and (np.abs(X) > _LARGEST_COMPONENT).any():
            raise ValueError(
                f"The numbers in {listed(self._selection.names)} are large, and look like metres "
                "or degrees. If they are the components of vectors, say --coordinates vectors; "
                "if they are degrees, name them, as in --lat and --lon."
            )

    def _describe(self, plan: Plan, parsed: list[Angles], X: Floats) -> str:
        names = plan.selection.names
        if not plan.columns:
            span = (
                listed(names) if len(names) <= 3 else f"{quoted(names[0])} to {quoted(names[-1])}"
            )
            return f"Vectors of {X.shape[1]} components from {span}."
        parts = [_phrase(*pair) for pair in zip(plan.columns, parsed, strict=True)]
        if plan.selection.roles == ("strike", "dip"):
            parts.append(
                f"side of dip from {quoted(plan.quadrant)}"
                if plan.quadrant
                else "right-hand rule unless a letter follows the dip"
            )
        sentence = "; ".join(parts)
        return f"{sentence[0].upper()}{sentence[1:]}."


def _has_fractions(batch: Batch, name: str) -> bool:
    fractional = pc.match_substring_regex(as_text(batch.column(name)), r"[.,]0*[1-9]")
    return bool(fractional.true_count > fractional.false_count)


def _holds_compass_points(batch: Batch, name: str) -> bool:
    cells = batch.column(name).drop_null()
    for row in range(min(len(cells), 20)):
        try:
            if not np.isnan(compass_bearings(cells[row : row + 1])[0]):
                return True
        except CellError:
            continue
    return False


def _phrase(column: Column, angles: Angles) -> str:
    units = {turn: unit for unit, turn in TURNS.items()}
    unit = units.get(column.turn, f"period {column.turn:g}")
    if angles.marked.any() and (angles.marked | np.isnan(angles.values)).all():
        by_the_clock = column.notation in (Notation.RIGHT_ASCENSION, Notation.CLOCK)
        unit = "hours, unless marked as degrees" if by_the_clock else "degrees"
    if column.sign < 0:
        unit += " west" if column.notation is Notation.LONGITUDE else " south"
    return f"{column.meaning} from {listed([column.name, *column.companions])} ({unit})"
