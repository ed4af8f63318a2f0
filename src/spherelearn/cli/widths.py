"""The widths of a fitted model's kernels, as data and in words."""

from typing import Any

_HALF_A_TURN = 180
_UNITS = {24: "hours", 7: "days", 365: "days", 365.25: "days", 366: "days"}


def widths_of(model: Any) -> list[dict[str, Any]]:
    """Each kernel's width, with the class or the share of the answer that it belongs to."""
    from spherelearn.geometry.widths import Width

    if model.directions is not None:
        return _of_directions(model) if model.kernel_widths() else []
    entries = []
    for kernel in model.kernel_widths():
        width = Width.from_kappa(kernel.kappa)
        entry = {
            "label": kernel.label,
            "importance": kernel.importance,
            "kappa": float(kernel.kappa),
            "degrees": width.degrees,
            "km": width.km if model.coordinates == "latlon" else None,
        }
        entries.append({name: value for name, value in entry.items() if value is not None})
    return entries


def _of_directions(model: Any) -> list[dict[str, Any]]:
    """Several directions each have one width, which is infinite for any that is of no use."""
    from spherelearn.tables.memory import recall

    entries, directions = [], model.directions
    names, widths = recall(model).direction_names, model.direction_widths_
    for at, (name, width) in enumerate(zip(names, widths, strict=True)):
        entry = {"label": name, "kappa": float(width.kappa), "degrees": width.degrees}
        if directions.coordinates[at] == "latlon":
            entry["km"] = width.km
        elif directions.coordinates[at] == "angle" and directions.period[at] in _UNITS:
            entry[_UNITS[directions.period[at]]] = width.degrees * directions.period[at] / 360
        entries.append(entry)
    return entries


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):.12g}"


def width_line(width: dict[str, Any]) -> str:
    """One entry of `widths_of` in words."""
    degrees, is_flat = _rounded(width["degrees"]), width["degrees"] > _HALF_A_TURN
    line = "flat" if is_flat else f"{degrees} degree{'s' * (degrees != '1')}"
    for unit in ("km", "hours", "days"):
        if unit in width and not is_flat:
            line += f", {_rounded(width[unit])} {unit}"
    line += f" (kappa {_rounded(width['kappa'], 4)})"
    if "importance" in width:
        return f"{line}: {width['importance']:.0%} of the answer"
    return f"{line}: {width['label']}" if "label" in width else line
