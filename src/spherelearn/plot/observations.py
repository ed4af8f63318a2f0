"""Layers that show the data and their means."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from spherelearn.geometry.coordinates import from_angles, several_refused, to_angles
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.classes import class_centres, nearby_pairs
from spherelearn.plot.style import INK, MARKERS, PALETTE, Order
from spherelearn.plot.views import Subject
from spherelearn.plot.views.base import CIRCLE, TURN
from spherelearn.plot.views.compass import RING, TRACKS, Compass
from spherelearn.plot.views.shadow import Shadow
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.checks import encode

# More rows than this are gathered into an image, whose size does not grow with their number.
_MOST_SYMBOLS = 5000
_SPECKS_ACROSS = 800
_SLOTS_ON_A_TRACK = 72
_MOST_TRACKS = 5
# Means lie where the rows are thickest, so they need a white edge to be seen.
_ABOVE_THE_DATA = {
    "zorder": Order.MEAN,
    "path_effects": [withStroke(linewidth=2.6, foreground="white")],
}


def points(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    coordinates: str = "unit",
    period: float = 360,
    axial: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows of `X`, with a colour and a symbol for each class in `y`.

    Over 5,000 rows become specks, stronger where there are more. On a compass each class has a
    track of dots, whose areas are in proportion to the rows within each 5 degrees.
    """
    subject = Subject.of_table(X, coordinates, period, axial)
    classes, labels = (None, None) if y is None else encode(y, len(subject.points))
    canvas = Canvas.on(ax, subject)
    draw_rows(canvas, subject, classes, labels)
    return canvas.ax


def draw_rows(
    canvas: Canvas,
    subject: Subject,
    classes: Any = None,
    labels: Integers | None = None,
    weights: Floats | None = None,
    scale: float = 1.0,
) -> None:
    """`points` for checked rows, in plain ink without `classes`. `scale` multiplies their area."""
    rows, positions = subject.points, canvas.view.project(subject.points)
    if classes is None or labels is None:
        labels, colours, markers = np.zeros(len(rows), np.int64), np.full((1, 3), 0.15), ["o"]
    else:
        many = len(classes) > len(PALETTE)
        centres = class_centres(positions, labels, len(classes)) if many else np.empty((0, 2))
        styles = canvas.styles(classes, lambda: nearby_pairs(centres))
        shaped = len(rows) <= _MOST_SYMBOLS and not isinstance(canvas.view, Compass)
        colours, markers = PALETTE[styles], [MARKERS[style * shaped] for style in styles]
        keys = [_key(m, color=colour) for m, colour in zip(markers, colours, strict=True)]
        for label in np.flatnonzero(np.bincount(labels, ~canvas.view.is_behind(rows)) == 0):
            keys[label].set_markerfacecolor("white")
        canvas.key_classes(classes, keys, over=True)
        if many and not canvas.has_names:
            order = np.argsort(-np.bincount(labels, minlength=len(classes)), kind="stable")
            canvas.write_names(classes[order], centres[order])
    if isinstance(canvas.view, Compass):
        _draw_tracks(canvas, subject, labels, weights, colours)
    elif len(rows) <= _MOST_SYMBOLS:
        _draw_symbols(
            canvas, positions, canvas.view.is_behind(rows), labels, colours, markers, scale
        )
    else:
        _draw_specks(canvas, positions, canvas.view.is_behind(rows), labels, colours)


def means(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    coordinates: str = "unit",
    period: float = 360,
    axial: bool = False,
    sample_weight: ArrayLike | None = None,
    ellipses: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Mark each class's mean with its 95% confidence cone or, if `ellipses`, Kent's ellipse.

    A class too diffuse to have a mean is left out, and one too small for a cone has only its mark.
    """
    from spherelearn.inference.description import summarise_groups  # Only this loads SciPy.

    subject = Subject.of_table(X, coordinates, period, axial)
    if subject.directions is not None:
        raise several_refused("A mean direction")
    groups = summarise_groups(
        subject.points,
        np.zeros(len(subject.points), int) if y is None else y,
        axial=subject.axial,
        sample_weight=sample_weight,
    )
    canvas = Canvas.on(ax, subject)
    draw_means(canvas, groups, subject.axial, named=y is not None, ellipses=ellipses)
    return canvas.ax


def draw_means(
    canvas: Canvas, groups: list[Any], axial: bool, named: bool = True, ellipses: bool = False
) -> None:
    """`means` for groups already summarised."""
    view, colours = canvas.view, np.full((1, 3), 0.15)
    if named:
        known = [np.zeros(view.dimension) if g.mean is None else g.mean for g in groups]
        names = [group.label for group in groups]
        colours = PALETTE[canvas.styles(names, lambda: nearby_pairs(view.project(np.array(known))))]
        canvas.key_classes(names, [_key("o", color=colour) for colour in colours], over=False)
    star: dict[str, Any] = {"markersize": 7.5, "markeredgewidth": 0.8, **_ABOVE_THE_DATA}
    keys: dict[str, Artist] = {}
    for group, colour in zip(groups, colours, strict=True):
        if group.mean is None:
            continue
        position = view.project(group.mean[None])[0]
        if isinstance(view, Compass):
            position *= (1 + RING) / 2
        face, edge = "white" if view.is_behind(group.mean[None])[0] else colour, 0.4 * colour
        keys["Mean"] = _key("*", color=INK, markersize=9)
        if group.cone is not None and not isinstance(view, Shadow):
            name = _draw_confidence(canvas, group, colour, axial, ellipses)
            keys[f"95% confidence {name}"] = Line2D([], [], color=INK, linewidth=1.2)
        canvas.ax.plot(*position, marker="*", markerfacecolor=face, markeredgecolor=edge, **star)
    if keys:
        canvas.key(keys)


def _draw_confidence(
    canvas: Canvas, group: Any, colour: Floats, axial: bool, ellipses: bool
) -> str:
    style: dict[str, Any] = {"color": 0.5 * colour, "linewidth": 1.2, **_ABOVE_THE_DATA}
    if isinstance(canvas.view, Compass):
        angles = to_angles(group.mean) + np.linspace(-group.cone, group.cone, 181)
        for turn in (0, 180) if axial else (0,):
            arc = canvas.view.project(from_angles(angles + turn)) * (1 + RING) / 2
            canvas.ax.plot(*arc.T, **style)
        return "arc"
    if ellipses and group.ellipse is not None:
        shape = group.ellipse
        canvas.draw_curves([_ellipse(shape.frame, shape.major, shape.minor)], **style)
        return "ellipse"
    across = np.linalg.svd(group.mean[None])[2][1:]
    cone = np.radians(group.cone)
    canvas.draw_curves([np.cos(cone) * group.mean + np.sin(cone) * CIRCLE @ across], **style)
    return "cone"


def _ellipse(frame: Floats, major: float, minor: float) -> Floats:
    """Kent's (1982) ellipse is one when seen from above its centre, along the mean."""
    x, y = np.sin(np.radians(major)) * np.cos(TURN), np.sin(np.radians(minor)) * np.sin(TURN)
    height = np.sqrt(np.maximum(1 - x * x - y * y, 0))
    return np.asarray(np.stack([x, y, height], axis=1) @ frame.T)


def _key(marker: str, color: Any, markersize: float = 5) -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, color=color, markersize=markersize)


def _draw_symbols(
    canvas: Canvas,
    positions: Floats,
    behind: Any,
    labels: Integers,
    colours: Floats,
    markers: list[str],
    scale: float,
) -> None:
    area = scale * np.clip(500 / np.sqrt(len(positions)) - 4, 3, 20)
    shapes = np.array(markers)[labels]
    kinds, counts = np.unique(shapes, return_counts=True)
    for marker in kinds[np.argsort(-counts)]:  # Rare classes go on top.
        chosen = shapes == marker
        colour, is_open = colours[labels[chosen]], behind[chosen, None]
        canvas.ax.scatter(
            positions[chosen, 0],
            positions[chosen, 1],
            s=area,
            marker=marker,
            facecolors=np.where(is_open, 1.0, colour),
            edgecolors=np.where(is_open, colour, 0.6 * colour),
            linewidths=np.where(behind[chosen], 0.18, 0.08) * np.sqrt(area),
            zorder=Order.POINTS,
        )


def _draw_specks(
    canvas: Canvas, positions: Floats, behind: Any, labels: Integers, colours: Floats
) -> None:
    height, width = canvas.raster_shape(round(_SPECKS_ACROSS * min(canvas.view.aspect, 2) / 2))
    left, right, bottom, top = canvas.view.limits
    scaled = (positions - (left, bottom)) / (right - left, top - bottom)
    # A speck takes the class of a random one of its rows, so that no class hides another.
    order = own_stream("points").permutation(np.flatnonzero((abs(scaled - 0.5) <= 0.5).all(1)))
    column, row = np.minimum(scaled[order] * (width, height), (width - 1, height - 1)).T.astype(int)
    cells = row * width + column
    counts = np.bincount(cells, minlength=height * width)
    image = np.zeros((height * width, 4), np.uint8)
    shades = np.rint(255 * np.stack([0.7 * colours, 0.4 + 0.6 * colours])).astype(np.uint8)
    folded = canvas.view.why_no_fields is not None
    image[cells, :3] = shades[(behind[order] & folded).astype(int), labels[order]]
    filled = np.flatnonzero(counts)
    # The fuller the picture, the fainter a lone row, so that crowding still shows.
    faintest = max(1 - 2 * len(filled) / len(counts), 0.15)
    strength = np.log(counts[filled]) / np.log(max(counts.max(), 2))
    image[filled, 3] = np.rint(255 * (faintest + (1 - faintest) * strength))
    canvas.paint(image.reshape(height, width, 4), Order.POINTS)
    if folded and behind.any():
        canvas.key({"Dark: down": _key("s", color="0.2"), "Pale: up": _key("s", color="0.65")})


def _draw_tracks(
    canvas: Canvas, subject: Subject, labels: Integers, weights: Floats | None, colours: Floats
) -> None:
    slots = np.rint(to_angles(subject.points, _SLOTS_ON_A_TRACK)).astype(int) % _SLOTS_ON_A_TRACK
    cells = labels * _SLOTS_ON_A_TRACK + slots
    totals = np.bincount(cells, weights, len(colours) * _SLOTS_ON_A_TRACK).reshape(len(colours), -1)
    if subject.axial:
        totals = totals + np.roll(totals, _SLOTS_ON_A_TRACK // 2, axis=1)
    label, slot = np.nonzero(totals)
    radii = np.linspace(*TRACKS, max(min(len(colours), _MOST_TRACKS), 4))[label % _MOST_TRACKS]
    x, y = radii * canvas.view.project(from_angles(slot, _SLOTS_ON_A_TRACK)).T
    canvas.ax.scatter(
        x,
        y,
        s=42 * totals[label, slot] / totals.max(),
        c=colours[label],
        linewidths=0,
        zorder=Order.POINTS,
    )
    canvas.key({"Rows (by dot area)": _key("o", color=INK)})
