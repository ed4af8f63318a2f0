"""What a model remembers of the table that it was fitted on, so as to read the next one alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spherelearn.geometry.directions import Directions
from spherelearn.tables.columns import FORMS, Selection
from spherelearn.tables.dates import PERIODS, Cycle
from spherelearn.tables.joint_plan import AnyPlan, JointPlan, direction_name
from spherelearn.tables.plan import Plan
from spherelearn.tables.predictors import Kinds

if TYPE_CHECKING:
    from spherelearn.models.base import DirectionalEstimator

_DAMAGED = "The model's record of its table is damaged. Fit it again."


@dataclass(frozen=True)
class Memory:
    """What a model expects of a table. The tuples go with the selection's columns."""

    coordinates: str
    period: float
    selection: Selection | None = None
    turns: tuple[float, ...] = ()
    missing: tuple[tuple[str, ...], ...] = ()
    label: str | None = None
    packed: tuple[int, ...] = ()
    signs: tuple[float, ...] = ()
    crs: str | None = None
    each: tuple["Memory", ...] = ()
    cycles: tuple[Cycle, ...] = ()

    @property
    def is_several(self) -> bool:
        """Whether the directions are those of `each`, followed by the `cycles` of dates."""
        return bool(self.each or self.cycles)

    @property
    def direction_names(self) -> list[str]:
        """What a user calls each of several directions."""
        selections = [*(one.selection for one in self.each), *(c.selection for c in self.cycles)]
        return [
            direction_name(selection) if selection else f"direction {number}"
            for number, selection in enumerate(selections, 1)
        ]


def _as_reading(plan: AnyPlan, label: str | None) -> dict[str, Any]:
    if isinstance(plan, JointPlan):
        return {
            "each": [_as_reading(part, None) for part in plan.parts if isinstance(part, Plan)],
            "cycles": [[part.column, part.cycle] for part in plan.parts if isinstance(part, Cycle)],
            "label": label,
        }
    return {
        "roles": list(plan.selection.roles),
        "columns": list(plan.selection.names),
        "turns": [column.turn for column in plan.columns],
        "missing": [list(column.missing) for column in plan.columns],
        "label": label,
        "packed": [column.packed for column in plan.columns],
        "signs": [column.sign for column in plan.columns],
        "crs": plan.crs,
    }


def remember(
    model: "DirectionalEstimator", plan: AnyPlan, label: str | None, kinds: Kinds | None = None
) -> None:
    """Give a fitted model the attribute `reading_`, which is saved with it."""
    model.reading_ = _as_reading(plan, label)
    if dates := [name for name, kind in (kinds or {}).items() if kind == "date"]:
        model.reading_["dates"] = dates


def predictor_kinds(model: Any) -> Kinds:
    """How to read each of a model's other columns. The model itself sees dates as numbers."""
    if not model.n_other_columns:
        return {}
    dates = getattr(model, "reading_", {}).get("dates", ())
    return {
        name: "date" if name in dates else "number" if isinstance(typical, float) else "text"
        for name, typical in model.typical_values_.items()
    }


def memory_of(plan: Plan, label: str | None) -> Memory:
    """What a model fitted on a table that was read by `plan` would expect of the next."""
    return _from_reading(_as_reading(plan, label), plan.selection.coordinates, plan.period)


def _from_reading(reading: dict[str, Any], coordinates: str, period: float) -> Memory:
    selection = Selection(tuple(reading["roles"]), tuple(map(str, reading["columns"])))
    turns = tuple(map(float, reading["turns"]))
    missing = tuple(tuple(map(str, codes)) for codes in reading["missing"])
    count = len(selection.roles)
    # A model of format 1 has none of these three.
    packed = tuple(map(int, reading.get("packed", [0] * count)))
    signs = tuple(map(float, reading.get("signs", [1] * count)))
    crs = None if reading.get("crs") is None else str(reading["crs"])
    sizes = {*map(len, (turns, missing, packed, signs)), len(selection.names) if count else 0}
    are_sound = all(0 < turn < 1e300 for turn in turns) and set(packed) <= {0, 1, 2}
    if sizes != {count} or not selection.names or not are_sound:
        raise ValueError(_DAMAGED)
    if selection.coordinates != coordinates:  # It has since been fitted on something else.
        return Memory(coordinates, period)
    label = None if reading["label"] is None else str(reading["label"])
    return Memory(coordinates, period, selection, turns, missing, label, packed, signs, crs)


def table_coordinates(model: "DirectionalEstimator") -> str:
    """The model's convention, except that a table's vectors need not have unit length."""
    return "vectors" if model.coordinates == "unit" else model.coordinates


def target_name(model: "DirectionalEstimator") -> str:
    """What to call the number that a regressor predicts."""
    return recall(model).label or "value"


def _from_names(names: Sequence[str], coordinates: str, period: float) -> Memory:
    roles = next((form for form, kind in FORMS.items() if kind == coordinates), ())
    return Memory(coordinates, period, Selection(roles, tuple(names)) if names else None)


def _several(directions: Directions, reading: dict[str, Any] | None, names: list[str]) -> Memory:
    kinds = ["vectors" if kind == "unit" else kind for kind in directions.coordinates]
    if reading is None:
        own = [names[span] for span in directions.columns]
        return Memory("", 0, each=tuple(map(_from_names, own, kinds, directions.period)))
    each = tuple(map(_from_reading, reading.get("each", ()), kinds, directions.period))
    cycles = tuple(Cycle(str(column), cycle) for column, cycle in reading.get("cycles", ()))
    if [PERIODS.get(cycle.cycle) for cycle in cycles] != list(directions.period[len(each) :]):
        raise ValueError(_DAMAGED)
    return Memory("", 0, label=reading["label"] and str(reading["label"]), each=each, cycles=cycles)


def recall(model: "DirectionalEstimator") -> Memory:
    """A model fitted in Python remembers only its convention, and the names in a data frame."""
    reading, names = getattr(model, "reading_", None), list[str]()
    if hasattr(model, "feature_names_in_"):
        own: Any = getattr(model, "direction_columns_", model.feature_names_in_)
        names = list(map(str, own))
    if model.directions is not None:
        return _several(model.directions, reading, names)
    if reading is None:
        return _from_names(names, table_coordinates(model), model.period)
    return _from_reading(reading, table_coordinates(model), model.period)
