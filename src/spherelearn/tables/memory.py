"""What a model remembers of the table that it was fitted on, so as to read the next one alike."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from spherelearn.tables.columns import FORMS, Selection
from spherelearn.tables.plan import Plan
from spherelearn.tables.predictors import Kinds

if TYPE_CHECKING:
    from spherelearn.models.base import DirectionalEstimator
    from spherelearn.models.tabular.base import TableModel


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


def _as_reading(plan: Plan, label: str | None) -> dict[str, Any]:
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
    model: "DirectionalEstimator", plan: Plan, label: str | None, kinds: Kinds | None = None
) -> None:
    """Give a fitted model the attribute `reading_`, which is saved with it."""
    model.reading_ = _as_reading(plan, label)
    if dates := [name for name, kind in (kinds or {}).items() if kind == "date"]:
        model.reading_["dates"] = dates


def predictor_kinds(model: "TableModel") -> Kinds:
    """How to read each of a model's other columns. The model itself sees dates as numbers."""
    dates = getattr(model, "reading_", {}).get("dates", ())
    return {
        name: "date" if name in dates else "text" if isinstance(typical, str) else "number"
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
        raise ValueError("The model's record of its table is damaged. Fit it again.")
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


def recall(model: "DirectionalEstimator") -> Memory:
    """A model fitted in Python remembers only its convention, and the names in a data frame."""
    coordinates = table_coordinates(model)
    if hasattr(model, "reading_"):
        return _from_reading(model.reading_, coordinates, model.period)
    if not hasattr(model, "feature_names_in_"):
        return Memory(coordinates, model.period)
    names = getattr(model, "direction_columns_", model.feature_names_in_)
    roles = next((form for form, kind in FORMS.items() if kind == coordinates), ())
    selection = Selection(roles, tuple(map(str, names)))
    return Memory(coordinates, model.period, selection)
