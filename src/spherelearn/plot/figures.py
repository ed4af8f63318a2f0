"""Making figures and writing them."""

import os
from pathlib import Path
from typing import IO, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spherelearn.io.atomic import atomic_path

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
# Inches. A map fills the width of a journal page, and a chart half of it.
MAP_SIZE = (7.2, 5.0)
CHART_SIZE = (4.2, 3.2)
DPI = 200


def given_or_new(ax: Axes | None, size: tuple[float, float] = CHART_SIZE) -> Axes:
    """`ax`, or new axes that pyplot can show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="compressed").add_subplot()


def offscreen(size: tuple[float, float] = MAP_SIZE) -> Axes:
    """New axes that are only for saving. They need no display and leave nothing open."""
    return Figure(figsize=size, layout="compressed").add_subplot()


def render(ax: Axes, target: Path | IO[bytes], kind: str, dpi: float = DPI) -> None:
    """Write the figure that holds `ax`, trimmed of empty margins."""
    figure: Any = ax.figure
    figure.figure.savefig(target, format=kind, dpi=dpi, bbox_inches="tight", pad_inches=0.06)


def save(ax: Axes, path: str | os.PathLike[str], dpi: float = DPI) -> None:
    """Write the figure that holds `ax` as PNG, SVG or PDF; whole, or not at all."""
    suffix = Path(path).suffix.lower()
    if suffix not in PICTURE_SUFFIXES:
        raise ValueError(f"A picture is written as .png, .svg or .pdf, not as {Path(path).name}.")
    with atomic_path(path) as temporary:
        render(ax, temporary, suffix[1:], dpi)
