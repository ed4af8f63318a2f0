"""The widths of a fitted model's kernels, as data and in words."""

from typing import Any


def widths_of(model: Any) -> list[dict[str, Any]]:
    """Each kernel's width, with the class or the share of the answer that it belongs to."""
    from spherelearn.geometry.widths import Width

    def entry(kappa: float, **about: Any) -> dict[str, Any]:
        width = Width.from_kappa(kappa)
        km = {"km": width.km} if model.coordinates == "latlon" else {}
        return {**about, "kappa": float(kappa), "degrees": width.degrees, **km}

    if hasattr(model, "kappas_"):
        levels = zip(model.kappas_, model.importances_, strict=False)
        return [entry(kappa, importance=float(share)) for kappa, share in levels]
    if not hasattr(model, "width_"):
        return []
    if isinstance(model.width_, list):
        classes = zip(model.kappa_, model.classes_, strict=True)
        return [entry(kappa, label=name) for kappa, name in classes]
    return [entry(model.kappa_)]


def _rounded(value: float, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):.12g}"


def width_line(width: dict[str, Any]) -> str:
    """One entry of `widths_of` in words."""
    line = f"{_rounded(width['degrees'])} degrees"
    if "km" in width:
        line += f", {_rounded(width['km'])} km"
    line += f" (kappa {_rounded(width['kappa'], 4)})"
    if "importance" in width:
        return f"{line}: {width['importance']:.0%} of the answer"
    return f"{line}: {width['label']}" if "label" in width else line
