"""The sentence that tells the user how the directions were read."""

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import Angles, Notation
from spherelearn.tables.cells import listed, quoted
from spherelearn.tables.columns import FLOW, UNIT_NAMED
from spherelearn.tables.plan import Column, Plan


def describe_plan(plan: Plan, parsed: list[Angles], X: Floats) -> str:
    """Each angle with its columns and unit, or the components of the vectors."""
    names = plan.selection.names
    if not plan.columns:
        span = listed(names) if len(names) <= 3 else f"{quoted(names[0])} to {quoted(names[-1])}"
        return f"Vectors of {X.shape[1]} components from {span}."
    if plan.selection.roles == FLOW:
        return (
            f"Bearings towards which the flow goes, from its east and north components "
            f"{listed(names)}. A wind is usually named for where it comes from, 180 degrees away."
        )
    parts = [_phrase(*pair) for pair in zip(plan.columns, parsed, strict=True)]
    if plan.selection.roles == ("strike", "dip"):
        hand = "left" if plan.is_left_handed else "right"
        parts.append(
            f"side of dip from {quoted(plan.quadrant)}"
            if plan.quadrant
            else f"{hand}-hand rule unless a letter follows the dip"
        )
    sentence = "; ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}."


def _phrase(column: Column, angles: Angles) -> str:
    source = f"{column.meaning} from {listed([column.name, *column.parts.names])}"
    if column.notation is Notation.NUMBER:
        return source
    units = {(unit.turn, unit.packed): name for name, unit in UNIT_NAMED.items()}
    unit = units.get((column.turn, column.packed), f"period {column.turn:g}")
    if column.bounds[0] == -180:
        unit = f"period {column.turn:g}"
    elif unit in ("tens", "tenths"):
        unit += " of degrees"
    is_marked = angles.marked.any() and (angles.marked | np.isnan(angles.values)).all()
    if is_marked and not column.packed:
        by_the_clock = column.notation in (Notation.RIGHT_ASCENSION, Notation.CLOCK)
        unit = "hours, unless marked as degrees" if by_the_clock else "degrees"
    if column.sign < 0:
        unit += {Notation.LONGITUDE: " west", Notation.LATITUDE: " south"}.get(
            column.notation, " up"
        )
    return f"{source} ({unit})"
