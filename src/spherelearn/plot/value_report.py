"""One page on a table of values: their map, and how well they are predicted."""

import math
import os

import numpy as np

from spherelearn.evaluation.choice import Choice
from spherelearn.plot.canvas import Canvas
from spherelearn.plot.figures import CHART_SIZE, offscreen
from spherelearn.plot.holding import mapped_part
from spherelearn.plot.page import Html, bullets, figure, tag
from spherelearn.plot.report_figures import picture_dimension, width_figures
from spherelearn.plot.report_sections import (
    bands,
    comparison,
    contributions,
    note,
    section,
    write_page,
)
from spherelearn.plot.style import INK, PALETTE, tidy
from spherelearn.plot.values import value_map
from spherelearn.plot.views import Subject
from spherelearn.tables.reader import Table

_MOST_DOTS = 5000
_MAP_CAPTIONS = {
    2: (
        "What the model predicts.",
        "The ring's colour and the curve both show the prediction in each direction. The grey "
        "dots are the rows, further out for a larger value.",
    ),
    3: (
        "What the model predicts.",
        "Each direction has the colour of its prediction, and each dot that of a row's own value. "
        "Far from the dots, the colours are only extrapolation.",
    ),
    4: ("The rows.", "Rows that are close in this projection may be apart in other dimensions."),
}


def save_value_report(
    table: Table, choice: Choice, path: str | os.PathLike[str], command: str
) -> None:
    """Write a self-contained web page on `table`, the regressor fitted to it, and the `command`."""
    assert table.y is not None
    model, held = mapped_part(choice.model)
    name = table.label or "value"
    low, middle, high = np.quantile(table.y, [0, 0.5, 1])
    headline = (
        f"In {len(table.X):,} rows, {name} runs from {low:,.6g} to {high:,.6g}, "
        f"with a median of {middle:,.6g}."
    )
    canvas = Canvas.on(offscreen(), Subject.of_model(model), painted=True)
    charts = tag("div", *_held_out_figures(choice), *width_figures(choice.model), class_="charts")
    write_page(
        path,
        command,
        f"Predicting {name}",
        bullets([headline, _performance(choice)], class_="summary"),
        figure(
            value_map(model, name=name, ax=canvas.ax), *_MAP_CAPTIONS[picture_dimension(canvas)]
        ),
        note(held) if held else Html(),
        section("How the file was read", bullets(table.description)),
        section("How well does it predict?", comparison(choice)),
        contributions(choice),
        section("How far can it be trusted?", bands(table, choice), charts),
    )


def _performance(choice: Choice) -> str:
    if math.isnan(choice.error):
        return f"There are too few rows to measure the error of the {choice.name} model."
    written, known = choice.target.written, choice.error_at_known_locations
    sentence = (
        f"On rows that it has not seen, the {choice.name} model misses by {written(choice.error)} "
        f"(root mean square). Always guessing the mean misses by {written(choice.baseline_error)}."
    )
    if known is None:
        return sentence
    return (
        f"{sentence} Some directions repeat; at those already seen, it misses by {written(known)}."
    )


def _held_out_figures(choice: Choice) -> list[Html]:
    if choice.name not in choice.comparison.models:
        return []
    truth, predicted = choice.comparison.held_out(choice.name)
    every = math.ceil(len(truth) / _MOST_DOTS)
    ax = offscreen(CHART_SIZE)
    ax.scatter(predicted[::every], truth[::every], s=6, color=PALETTE[0], alpha=0.35, linewidths=0)
    ax.axline((truth.mean(),) * 2, slope=1, color=INK, linewidth=0.8)
    ax.locator_params(nbins=5)
    tidy(ax, "Predicted", "Observed")
    caption = "Each dot is a row that the model had not seen. Exact predictions lie on the line."
    return [figure(ax, "Predictions beside the truth.", caption)]
