"""The pictures of the report, with captions for a reader who is no statistician."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from spherelearn.evaluation.choice import Choice
from spherelearn.inference.description import Description
from spherelearn.models.probing import rows_of
from spherelearn.plot import diagnostics
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.figures import CHART_SIZE, offscreen
from spherelearn.plot.observations import draw_means, draw_rows
from spherelearn.plot.overviews import decision_map
from spherelearn.plot.page import Html, figure, tag
from spherelearn.plot.style import PALETTE
from spherelearn.plot.views import Subject
from spherelearn.plot.views.square import Square
from spherelearn.samples.checks import encode
from spherelearn.tables.reader import Table

_SMALL_MAP = (5.0, 3.6)
_MAP_CAPTIONS = {
    2: (
        "What the model predicts.",
        "The outer ring shows the likeliest group in each direction, paler where the model is "
        "less sure. The dots are the rows, and the curves show where each group is common.",
    ),
    3: (
        "What the model predicts.",
        "Each direction has the colour of its likeliest group, paler where the model is less "
        "sure. The dots are the rows; far from them, the colours are only extrapolation.",
    ),
    4: ("The rows.", "Groups that overlap in this projection may be apart in other dimensions."),
}


def _draw_table(canvas: Canvas, table: Table) -> None:
    assert table.y is not None
    classes, labels = encode(table.y, len(table.X))
    draw_rows(canvas, _subject(table), classes, labels, table.weights)


def _subject(table: Table) -> Subject:
    return Subject.of_table(table.X, **table.convention)


def model_map(table: Table, model: Any) -> Canvas:
    """The model's regions, where it has any to draw, under the table's own rows."""
    if table.is_several:
        canvas = Canvas.on(offscreen(), Subject.of_model(model), painted=True)
        decision_map(model, ax=canvas.ax)
        return canvas
    canvas = Canvas.on(offscreen(), _subject(table), painted=True)
    if model.dimension_ <= 3:
        decision_map(model, ax=canvas.ax)
    if model.dimension_ > 3 or rows_of(model).simulated:
        _draw_table(canvas, table)
    return canvas


def picture_dimension(canvas: Canvas) -> int:
    """2 for a compass, 3 for a coloured surface, and 4 for a mere projection of the rows."""
    return 3 if isinstance(canvas.view, Square) else min(canvas.view.dimension, 4)


def model_figure(canvas: Canvas, classes: Any) -> Html:
    """The result of `model_map`, explained."""
    title, caption = _MAP_CAPTIONS[picture_dimension(canvas)]
    if len(classes) > len(PALETTE):
        return figure(canvas.ax, title, caption, " With so many groups, colours repeat.")
    colours = PALETTE[canvas.styles(classes, lambda: np.empty((0, 2), np.int64))]
    key = (
        tag("span", tag("span", "● ", style=f"color: {to_hex(tuple(colour))}"), label)
        for label, colour in zip(classes, colours, strict=True)
    )
    return figure(canvas.ax, title, caption, tag("span", *key, class_="key"))


def group_figure(table: Table, groups: list[Description]) -> Html:
    """The means on a net, as is the custom for such data. Nothing for other kinds."""
    if table.coordinates not in ("decinc", "planes", "lines") or len(groups) > len(PALETTE):
        return Html()
    canvas = Canvas.on(offscreen(_SMALL_MAP), _subject(table))
    _draw_table(canvas, table)
    draw_means(canvas, groups, table.axial)
    poles = " Each plane is shown by its pole." if table.coordinates == "planes" else ""
    return figure(canvas.ax, "The rows and their means.", f"Rings are the 95% cones.{poles}")


def diagnostic_figures(table: Table, choice: Choice) -> Html:
    """Which mistakes the model makes, whether its probabilities are honest, and its widths."""
    model: Any = choice.model
    figures = []
    if choice.name in choice.comparison.table.index:
        held_out = choice.comparison.held_out(choice.name)
        weighted = table.weights is not None or model.priors is not None
        unweighted = " Each row counts once here, whatever its weight." if weighted else ""
        figures += [
            figure(
                diagnostics.confusion(*held_out, model.classes_, ax=offscreen(CHART_SIZE)),
                "Which groups are confused.",
                "Each line shows what the model called the unseen rows of one group. A dark "
                f"diagonal is good.{unweighted}",
            ),
            figure(
                diagnostics.calibration(*held_out, ax=offscreen(CHART_SIZE)),
                "Whether the probabilities are honest.",
                "When the model says 80%, it should be right 80% of the time. Dots below the line "
                f"mean too much confidence; long bars mean few rows.{unweighted}",
            ),
        ]
    return tag("div", *figures, *width_figures(model), class_="charts")


def width_figures(model: Any) -> list[Html]:
    """Which widths a kernel model uses. Nothing for other models, or for several directions."""
    figures: list[Html] = []
    if model.directions is not None:
        return figures
    if any(width.importance is not None for width in model.kernel_widths()):
        caption = "Long bars mark the distances over which neighbouring rows decide the answer."
        ax = diagnostics.scales(model, ax=offscreen(CHART_SIZE))
        figures.append(figure(ax, "Which widths matter.", caption))
    elif model.selection_curve() is not None:
        caption = "Too narrow a width follows noise and too wide blurs the groups. Lower is better."
        ax = diagnostics.cross_validation(model, ax=offscreen(CHART_SIZE))
        figures.append(figure(ax, "How the width was chosen.", caption))
    return figures
