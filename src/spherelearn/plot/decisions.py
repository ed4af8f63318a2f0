"""Layers that show a classifier's answers."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from spherelearn.geometry.grids import Borders, trace_borders
from spherelearn.models.base import DirectionalClassifier, ExampleRows
from spherelearn.models.probing import (
    class_number,
    decide,
    probability_of,
    require_classifier,
    rows_of,
)
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.classes import class_centres
from spherelearn.plot.raster import Pixels
from spherelearn.plot.style import INK, PALETTE, Order, shorten
from spherelearn.plot.views import Subject
from spherelearn.plot.views.compass import Compass
from spherelearn.runtime.arrays import Floats, Integers

_SHADES = 64
_PALEST, _DEEPEST = 0.08, 0.45
# From this many classes on, faded colours alone are too easily confused.
_CLASSES_TO_NAME = 5
_MOST_VECTOR_SEGMENTS = 30_000
_FAR_RESOLUTION = 300
# About one shade of a region, and two of the 256 colours of a probability map.
_REGION_TOLERANCE, _PROBABILITY_TOLERANCE = 0.015, 0.008


def regions(
    model: DirectionalClassifier,
    *,
    ax: Axes | None = None,
    outlined: bool = True,
    resolution: int | None = None,
) -> Axes:
    """Colour each direction by its likeliest class, paler where that class is less probable.

    `outlined` adds the decision boundaries. There are `resolution` pixels along the longer side.
    """
    model = require_classifier(model)
    canvas, rows = _canvas_and_rows(model, ax)
    draw_regions(canvas, model, rows, resolution, outlined)
    return canvas.ax


def draw_regions(
    canvas: Canvas,
    model: DirectionalClassifier,
    rows: ExampleRows,
    resolution: int | None,
    outlined: bool = True,
) -> None:
    """`regions`, given the rows that stand for the model."""
    pixels = canvas.pixels(resolution)
    classes, sureness, borders = _classify(canvas, pixels, model, rows)
    styles = canvas.styles(model.classes_, lambda: _distinct(classes.flat[borders.sides]))

    chance = 1 / len(styles)
    shades = _tint(PALETTE[:, None], np.linspace(0, 1, _SHADES)[:, None]).reshape(-1, 3)
    table = np.vstack([np.insert(shades, 3, 1, axis=1), np.zeros(4)])
    shade = np.rint((sureness - chance) * ((_SHADES - 1) / (1 - chance)))
    entries = np.where(pixels.inside, styles[classes] * _SHADES + shade, -1).astype(np.int64)
    canvas.paint(np.rint(255 * table).astype(np.uint8).take(entries, axis=0))

    swatches = [Patch(facecolor=_tint(colour, 1.0)) for colour in PALETTE[styles]]
    canvas.key_classes(model.classes_, swatches, over=False)
    greys = {p: _tint(np.full(3, 0.2), (p - chance) / (1 - chance)) for p in (1.0, 0.75, 0.5)}
    canvas.key({f"Probability {p:g}": Patch(facecolor=grey) for p, grey in greys.items()})
    if outlined:
        _draw_borders(canvas, borders, 0.5 if len(styles) <= len(PALETTE) else 0.25)
    if len(styles) >= _CLASSES_TO_NAME and not isinstance(canvas.view, Compass):
        _name_regions(canvas, model, rows, pixels, classes)


def boundaries(
    model: DirectionalClassifier, *, ax: Axes | None = None, resolution: int | None = None
) -> Axes:
    """Draw the lines along which the predicted class changes."""
    model = require_classifier(model)
    canvas, rows = _canvas_and_rows(model, ax)
    *_, borders = _classify(canvas, canvas.pixels(resolution), model, rows)
    _draw_borders(canvas, borders, 0.8)
    return canvas.ax


def probability(
    model: DirectionalClassifier,
    label: Any,
    *,
    ax: Axes | None = None,
    resolution: int | None = None,
) -> Axes:
    """Colour each direction by the probability of the class `label`."""
    model = require_classifier(model)
    number = class_number(model, label)
    canvas, rows = _canvas_and_rows(model, ax)
    _, values = canvas.survey(
        canvas.pixels(resolution),
        lambda points: (np.zeros(len(points)), probability_of(model, number, points)),
        _PROBABILITY_TOLERANCE,
        Subject.of_rows(model, rows),
    )
    image = canvas.paint(values, cmap="YlGnBu", vmin=0, vmax=1)
    canvas.colour_bar(image, f"Probability of {shorten(label)}")
    return canvas.ax


def extrapolation(model: Any, *, ax: Axes | None = None) -> Axes:
    """Hatch the directions that the model counts as far from all its training data."""
    canvas = Canvas.on(ax, Subject.of_model(model), painted=True)
    pixels = canvas.pixels(_FAR_RESOLUTION)
    far = model.is_far_at(pixels.points)
    if far.any():
        image = pixels.image(far.astype(float), np.nan)
        hatching = canvas.ax.contourf(
            pixels.x, pixels.y, image, [0.5, 2], colors="none", hatches=["////"], zorder=Order.VEIL
        )
        hatching.set(edgecolor="white", linewidth=0)
        key = Patch(facecolor="#aaaaaa", edgecolor="white", hatch="////", linewidth=0)
        canvas.key({"Far from the data": key})
    return canvas.ax


def _canvas_and_rows(model: DirectionalClassifier, ax: Axes | None) -> tuple[Canvas, ExampleRows]:
    rows = rows_of(model)
    return Canvas.on(ax, Subject.of_rows(model, rows), painted=True), rows


def _tint(colour: Floats, sureness: Any) -> Any:
    """Full colour is kept for the data, which must stand out against their own region."""
    return 1 - (1 - colour) * (_PALEST + (_DEEPEST - _PALEST) * sureness)


def _distinct(pairs: Any) -> Any:
    return np.unique(np.sort(pairs, axis=1), axis=0)


def _classify(
    canvas: Canvas, pixels: Pixels, model: DirectionalClassifier, rows: ExampleRows
) -> tuple[Integers, Floats, Borders]:
    """Images of the likeliest class (-1 outside the view) and its probability, and the borders."""

    def evaluate(points: Floats) -> tuple[Integers, Floats, Floats]:
        decisions = decide(model, points)
        return decisions.classes, decisions.probability, decisions.leads

    subject = Subject.of_rows(model, rows)
    zones, sureness, leads = canvas.survey(pixels, evaluate, _REGION_TOLERANCE, subject)
    classes = np.where(pixels.inside, zones, -1).astype(np.int64)
    return classes, sureness, trace_borders(pixels.x, pixels.y, classes, leads)


def _draw_borders(canvas: Canvas, borders: Borders, width: float) -> None:
    canvas.ax.plot(
        *np.insert(borders.segments, 2, np.nan, axis=1).reshape(-1, 2).T,
        color=INK,
        linewidth=width,
        solid_capstyle="round",
        snap=False,
        zorder=Order.BORDER,
        rasterized=len(borders.segments) > _MOST_VECTOR_SEGMENTS,
    )


def _name_regions(
    canvas: Canvas,
    model: DirectionalClassifier,
    rows: ExampleRows,
    pixels: Pixels,
    classes: Integers,
) -> None:
    """Name each class, largest first, amid those of its rows that lie in its own region."""
    positions = canvas.view.project(rows.points)
    own = classes[pixels.nearest(positions)] == rows.labels
    centres = class_centres(positions[own], rows.labels[own], len(model.classes_))
    order = np.argsort(-model.class_weights_, kind="stable")
    canvas.write_names(model.classes_[order], centres[order])
