"""Whole pictures, made of several layers."""

import textwrap
from typing import Any

from matplotlib.axes import Axes

from spherelearn.models.base import DirectionalClassifier, DirectionalEstimator
from spherelearn.models.probing import require_classifier, rows_of
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.decisions import draw_regions
from spherelearn.plot.densities import contours, density
from spherelearn.plot.observations import draw_rows
from spherelearn.plot.style import INK, MEDIUM, SMALL, literal
from spherelearn.plot.views import Subject
from spherelearn.plot.views.compass import Compass
from spherelearn.plot.views.shadow import Shadow

# Among more rows than this, the dots would hide the density that they are there to explain.
_MOST_ROWS_ON_A_DENSITY = 500


def base_map(
    source: Any,
    view: str = "auto",
    *,
    centre: tuple[float, float] | None = None,
    coordinates: str = "unit",
    period: float = 360,
    axial: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw an empty map, net or compass for other layers to go on.

    Parameters
    ----------
    source
        A fitted model, or a table written in `coordinates`.
    view
        "world", "region", "globe", "north", "south", "net" (both hemispheres on one disc) or
        "nets" (side by side). "auto" follows the convention and the extent of the data.
    centre
        The middle of a map, in the data's coordinates. By default it is found from the data.
    """
    if isinstance(source, DirectionalEstimator):
        return Canvas.on(ax, Subject.of_model(source), view, centre, painted=True).ax
    return Canvas.on(ax, Subject.of_table(source, coordinates, period, axial), view, centre).ax


def decision_map(
    model: DirectionalClassifier,
    view: str = "auto",
    *,
    centre: tuple[float, float] | None = None,
    data: bool = True,
    resolution: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a classifier's regions and boundaries, with its training `data` if it keeps them.

    A compass also shows the class densities. Four or more dimensions have no regions to draw, so
    the picture is a projection of the data. See `base_map` for `view` and `centre`.
    """
    model = require_classifier(model)
    rows = rows_of(model)
    subject = Subject.of_rows(model, rows)
    canvas = Canvas.on(ax, subject, view, centre, painted=True)
    if isinstance(canvas.view, Shadow):
        draw_rows(canvas, subject, model.classes_, rows.labels)
        if rows.simulated:
            title = f"{canvas.ax.get_title()}\nPoints simulated from the model"
            canvas.ax.set_title(title, fontsize=MEDIUM)
        return canvas.ax
    draw_regions(canvas, model, rows, resolution)
    if isinstance(canvas.view, Compass):
        contours(model, ax=canvas.ax)
    if data and not rows.simulated:
        draw_rows(canvas, subject, model.classes_, rows.labels, rows.weights)
    return canvas.ax


def density_map(
    model: DirectionalEstimator,
    view: str = "auto",
    *,
    centre: tuple[float, float] | None = None,
    data: bool = True,
    resolution: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a density with the contours that hold 50% and 95% of it, and its `data` if few."""
    rows = rows_of(model)
    canvas = Canvas.on(ax, Subject.of_model(model), view, centre, painted=True)
    density(model, ax=canvas.ax, resolution=resolution)
    contours(model, ax=canvas.ax)
    are_few = len(rows.points) <= _MOST_ROWS_ON_A_DENSITY or model.dimension_ == 2
    if data and are_few and not rows.simulated:
        draw_rows(canvas, Subject.of_rows(model, rows), weights=rows.weights)
    return canvas.ax


def caption(ax: Axes, sentence: str) -> None:
    """Write above a picture what was held fixed."""
    text = textwrap.fill(sentence, 80, max_lines=3, placeholder=" ...")
    ax.set_title(text, fontsize=SMALL, color=INK, pad=12, **literal(text))
