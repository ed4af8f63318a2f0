"""Asking for several directions in a row, and planning how to read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.cells import Batch, Cells, listed, quoted
from spherelearn.tables.columns import FORMS, UNIT_NAMED, Request, Selection, find_column, matching
from spherelearn.tables.dates import DAY, PERIODS, Cycle, read_days
from spherelearn.tables.joint_plan import JointPlan
from spherelearn.tables.memory import Memory
from spherelearn.tables.planning import Planner
from spherelearn.tables.unlike import Variants

# What `Planner` says of directions that it passed over, which here may well have been taken.
_ASIDE = "Other directions in the table"


@dataclass(frozen=True)
class SeveralRequest(Request):
    """A request for `each` direction, and the columns of `dates`, which give more.

    Its own fields are those of the first, by which a file's header is found.
    """

    each: tuple[Request, ...] = ()
    dates: tuple[str, ...] = ()


def _grouped(named: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """The columns of each direction: pairs, matched in order, then angles, then times."""
    left = {role: list(names) for role, names in named.items()}
    singles = [{role: name} for role in ("angle", "time") for name in left.pop(role, [])]
    pairs = []
    for form in FORMS:
        while all(left.get(role) for role in form):
            pairs.append({role: left[role].pop(0) for role in form})
    while any(left.values()):  # Their partners must be found by name.
        pairs.append({role: names.pop(0) for role, names in left.items() if names})
    every = [*pairs, *singles]
    return [one for at, one in enumerate(every) if one not in every[:at]]


def gather_request(
    named: Mapping[str, Sequence[str]],
    periods: Sequence[float],
    dates: Sequence[str],
    **fields: Any,
) -> Request:
    """A plain request if the options describe one direction, and otherwise a `SeveralRequest`.

    `named` has all the columns that were given for each role. `fields` are those of `Request`.
    """
    own: list[dict[str, Any]] = [{"named": one} for one in _grouped(named)]
    kind, has_pair = fields["coordinates"], bool(named.keys() - {"angle", "time"})
    if fields["vector"]:
        own.insert(0, {"vector": fields["vector"], "coordinates": kind})
    elif kind not in (None, "angle") and not has_pair:
        own.insert(0, {"coordinates": kind})
    if len(own) < 2 and not dates:
        if len(set(periods)) > 1:
            raise ValueError("--period takes one value for each --angle.")
        period = periods[0] if periods else None
        return Request(named=own[0].get("named", {}) if own else {}, period=period, **fields)
    angles = [one for one in own if "angle" in one.get("named", {})]
    if periods and len(periods) != len(angles):
        raise ValueError(
            f"Give one --period for each --angle, in the same order, or none: there are "
            f"{len(periods)} for {len(angles)}. Degrees have the period 360."
        )
    for one, period in zip(angles, periods, strict=False):
        one["period"] = period
    _share_out(own, fields["unit"], fields["crs"])
    shared: dict[str, Any] = fields | dict.fromkeys(["vector", "coordinates", "unit", "crs"])
    each = tuple(Request(**shared | one) for one in own)
    return SeveralRequest(**vars(each[0]) if each else shared, each=each, dates=tuple(dates))


def _share_out(own: list[dict[str, Any]], unit: str | None, crs: str | None) -> None:
    """A unit of time goes to the times, if there are any, and any other unit to the rest."""
    has_times = any("time" in one.get("named", {}) for one in own)
    is_for_times = has_times and unit in UNIT_NAMED and "time" in UNIT_NAMED[unit].roles
    for one in own:
        roles = one.get("named", {})
        if crs and (roles.keys() & {"lat", "lon"} or one.get("coordinates") == "latlon"):
            one["crs"] = crs
        elif unit and "period" not in one and ("time" in roles) == is_for_times:
            one["unit"] = unit
    for option, given in (("unit", unit), ("crs", crs)):
        if given and not any(option in one for one in own):
            raise ValueError(f"--{option} {given} applies to none of these directions.")


def _as_remembered(request: Request, memory: Memory, names: Sequence[str]) -> SeveralRequest:
    """With several directions, another column of the same kind is no safe stand-in."""
    wanted = [part.selection for part in memory.each]
    dates = tuple(dict.fromkeys(cycle.column for cycle in memory.cycles))
    if isinstance(request, SeveralRequest):
        if (len(request.each), len(request.dates)) == (len(wanted), len(dates)):
            return request
    elif not (request.named or request.vector or None in wanted):
        columns = [*(name for one in wanted if one for name in one.names), *dates]
        if absent := [name for name in columns if not matching(name, names)]:
            raise ValueError(
                f"The model needs the column(s) {listed(absent)}, but the table has only "
                f"{listed(names)}. If they are called something else, name every direction."
            )
        each = tuple(replace(request, remembered=one) for one in wanted)
        return SeveralRequest(**vars(request), each=each, dates=dates)
    raise ValueError(
        f"The model takes {len(wanted)} direction(s) and {len(dates)} date(s) from each row. "
        "Name all of them, in the order in which it was fitted."
    )


class JointPlanner:
    """A `Planner` for each direction, used as one."""

    def __init__(
        self, cells: Cells, request: SeveralRequest, expected: Memory | None, is_whole: bool
    ) -> None:
        memories = expected.each if expected else [None] * len(request.each)
        self.planners = [
            Planner(cells, replace(one, others=request.others), memory, is_whole)
            for one, memory in zip(request.each, memories, strict=True)
        ]
        self._dates = [find_column(name, cells.names) for name in request.dates]
        self._expected, self._missing = expected, request.missing
        self.description: list[str] = []
        taken = [name for one in self.planners for name in dict.fromkeys(one.selection.names)]
        for name in {name for name in taken if taken.count(name) > 1}:
            raise ValueError(f"The column {quoted(name)} is named for two directions.")
        self.selection = Selection((), (*taken, *self._dates))
        self.names = [*dict.fromkeys(n for one in self.planners for n in one.names), *self._dates]
        plain = (name for one in self.planners for name in one.plain_names)
        self.plain_names = tuple(name for name in plain if name not in self._dates)

    def check_choice(self, whole: Batch) -> None:
        """There is nothing to check, as every direction was asked for."""

    def settle(self, batch: Batch) -> tuple[JointPlan, Floats]:
        """The plan, and the directions of the batch on which it was settled."""
        settled = [planner.settle(batch) for planner in self.planners]
        for plan, X in settled:
            if not plan.selection.roles and X.shape[1] != 3:
                raise ValueError("Beside other directions, a vector must have three components.")
        for planner in self.planners:
            self.description += [text for text in planner.description if _ASIDE not in text]
        cycles = self._cycles(batch)
        for name in self._dates:
            own = ", ".join(cycle.cycle for cycle in cycles if cycle.column == name)
            self.description.append(f"From the date in {quoted(name)}: {own}.")
        X = np.hstack([*(X for _, X in settled), *(cycle.directions(batch) for cycle in cycles)])
        return JointPlan((*(plan for plan, _ in settled), *cycles), self._missing), X

    def _cycles(self, batch: Batch) -> list[Cycle]:
        if self._expected:
            known = self._expected.cycles
            now = dict(zip(dict.fromkeys(c.column for c in known), self._dates, strict=True))
            return [replace(cycle, column=now[cycle.column]) for cycle in known]
        cycles = []
        for name in self._dates:
            times = (read_days(batch, name) % 1).round(6)
            is_taken = any(name in planner.selection.names for planner in self.planners)
            has_times = len(np.unique(times[~np.isnan(times)])) > 1 and not is_taken
            cycles += [Cycle(name, cycle) for cycle in PERIODS if cycle != DAY or has_times]
        return cycles


def planner_for(
    cells: Cells, request: Request, expected: Memory | None = None, is_whole: bool = False
) -> Planner | JointPlanner:
    """The planner that the request, or a model's memory, calls for."""
    if expected and expected.is_several:
        request = _as_remembered(request, expected, cells.names)
    elif expected and isinstance(request, SeveralRequest):
        raise ValueError("The model was fitted on one direction, but the options name several.")
    if isinstance(request, SeveralRequest):
        return JointPlanner(cells, request, expected, is_whole)
    return Planner(cells, request, expected, is_whole)


def find_variants(planner: Planner | JointPlanner, cells: Cells, request: Request) -> Variants:
    """`Variants.find`, for whichever direction has any."""
    planners = planner.planners if isinstance(planner, JointPlanner) else [planner]
    found = (Variants.find(one.selection, cells.names, request) for one in planners)
    return next((variants for variants in found if variants.names), Variants())
