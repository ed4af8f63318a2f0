"""A settled way to read several directions from each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from spherelearn.geometry.coordinates import AXIAL_COORDINATES
from spherelearn.geometry.directions import Directions
from spherelearn.runtime.arrays import Booleans, Floats
from spherelearn.tables.cells import Batch
from spherelearn.tables.columns import Selection
from spherelearn.tables.dates import Cycle
from spherelearn.tables.plan import Column, Plan
from spherelearn.tables.screens import Screen


@dataclass(frozen=True)
class JointPlan:
    """The `parts` give their columns in turn. It is read as a `Plan` is."""

    parts: tuple[Plan | Cycle, ...]
    missing: tuple[str, ...] = ()

    @property
    def selection(self) -> Selection:
        """All the columns that hold a direction."""
        return Selection((), tuple(name for part in self.parts for name in part.names))

    @property
    def columns(self) -> tuple[Column, ...]:
        """How each angle is read, other than those of dates."""
        return tuple(one for part in self.parts if isinstance(part, Plan) for one in part.columns)

    @property
    def spans(self) -> list[slice]:
        """Where each part lies among the `directions`."""
        return Directions(tuple(part.selection.coordinates for part in self.parts), (), ()).columns

    def directions(self, batch: Batch) -> Floats:
        """A row for each row of the batch, with NaN in any direction that it lacks."""
        return np.hstack([part.directions(batch) for part in self.parts])

    def screened(
        self, batch: Batch, X: Floats, usable: Booleans
    ) -> Iterator[tuple[Screen, Booleans]]:
        """`Plan.screened`, for each part in turn."""
        for part, span in zip(self.parts, self.spans, strict=True):
            for screen, caught in part.screened(batch, X[:, span], usable):
                usable = usable & ~caught
                yield screen, caught


AnyPlan: TypeAlias = Plan | JointPlan


def convention_of(plan: AnyPlan, axial: bool) -> dict[str, Any]:
    """An estimator's `coordinates`, `period` and `axial`: lists, if there are several directions.

    Among several, `axial` passes over places, sky positions and times, which are never axes.
    """
    if isinstance(plan, Plan):
        name = plan.selection.coordinates
        axial = axial or name in AXIAL_COORDINATES
        return {"coordinates": name, "period": plan.period, "axial": axial}
    each = [
        convention_of(part, axial and _may_be_an_axis(part))
        if isinstance(part, Plan)
        else {"coordinates": "angle", "period": part.period, "axial": False}
        for part in plan.parts
    ]
    return {key: [one[key] for one in each] for key in each[0]}


def _may_be_an_axis(plan: Plan) -> bool:
    is_time = plan.selection.roles == ("time",) or plan.period == 24
    return not is_time and plan.selection.coordinates not in ("latlon", "radec")


def direction_name(selection: Selection) -> str:
    """What a user calls a direction."""
    return ", ".join(dict.fromkeys(selection.names))


def column_names(plan: AnyPlan | Cycle, count: int) -> list[str]:
    """A different name for each of the `count` columns that a plan gives."""
    if isinstance(plan, JointPlan):
        pairs = zip(plan.parts, plan.spans, strict=True)
        return [name for part, span in pairs for name in column_names(part, span.stop - span.start)]
    names = list(dict.fromkeys(plan.selection.names))
    if len(names) == count:
        return names
    if count == 1:
        return [direction_name(plan.selection)]
    return [f"{names[0]} ({number + 1})" for number in range(count)]
