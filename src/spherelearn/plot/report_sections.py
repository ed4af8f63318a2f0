"""What the reports on labels and on values share."""

import math
import os

from spherelearn import __version__
from spherelearn.evaluation.choice import Choice
from spherelearn.io.atomic import atomic_path
from spherelearn.models.catalogue import CATALOGUE
from spherelearn.plot import page
from spherelearn.plot.page import Html, bullets, join, tag
from spherelearn.tables.reader import Table

_NOT_IN_THE_CATALOGUE = {
    "majority": "always guesses the commonest class, and is the mark to beat",
    "mean": "always guesses the mean value, and is the mark to beat",
}
_HOW_TO_READ = {
    "label": "Log-loss judges the probabilities, and punishes confident mistakes most.",
    "value": "The root mean square error punishes large misses most; the absolute error does not.",
}


def section(title: str, *body: Html) -> Html:
    """A heading, and what goes under it."""
    return tag("section", tag("h2", title), *body)


def note(*sentences: str | None) -> Html:
    """Small print."""
    return tag("p", " ".join(filter(None, sentences)), class_="note")


def number(value: float | None, form: str = ".3g", unit: str = "") -> str:
    """A number, or a dash for none."""
    return "–" if value is None or math.isnan(value) else format(value, form) + unit


def rate(value: float) -> str:
    """A percentage."""
    return number(value, ".2%" if 0 < value < 0.01 else ".1%")


def _error(choice: Choice, value: float, like: float | None = None) -> str:
    if choice.target.name == "label" or math.isnan(value):
        return rate(value)
    return choice.target.written(value, like)


def _error_heading(choice: Choice) -> str:
    return "Wrong" if choice.target.name == "label" else choice.target.error_phrase.capitalize()


def bands(table: Table, choice: Choice) -> Html:
    """The error by distance to the data."""
    if len(choice.error_by_distance) < 2:
        return Html()
    rows = [
        [band.span(table.coordinates, table.period), f"{band.rows:,}", _error(choice, band.error)]
        for band in choice.error_by_distance
    ]
    return join(
        [
            tag("p", "The model's error depends on how far a row is from the data."),
            page.table(["Nearest training row", "Rows held out", _error_heading(choice)], rows),
            note(choice.method),
        ]
    )


def comparison(choice: Choice) -> Html:
    """The scores of each model that was tried."""
    results, has_classes = choice.comparison.table, choice.target.name == "label"

    def cell(name: str, column: str) -> str:
        pair = results.loc[name, [column, f"{column}_se"]].tolist()
        return " ± ".join(
            number(each, ".4f") if column == "log_loss" else _error(choice, each, pair[0])
            for each in pair
        )

    def description(name: str) -> str:
        return _NOT_IN_THE_CATALOGUE.get(name) or CATALOGUE[name].description

    column, heading = (
        ("log_loss", "Log-loss") if has_classes else ("absolute_error", "Absolute error")
    )
    rows = [
        [
            tag("b", name, " (chosen)") if name == choice.name else name,
            cell(name, "error"),
            cell(name, column),
        ]
        for name in results.index
    ]
    return join(
        [
            tag(
                "p",
                "Each model was fitted to some rows and scored on others (cross-validation). "
                f"{_HOW_TO_READ[choice.target.name]} Lower is better in both columns, and ± is "
                "one standard error.",
            ),
            page.table(["Model", _error_heading(choice), heading], rows),
            bullets(join([tag("b", name), f" {description(name)}."]) for name in results.index),
            bullets([choice.reason, *choice.comparison.notes], class_="note"),
        ]
    )


def contributions(choice: Choice) -> Html:
    """How much each direction and column matters. Nothing without other columns."""
    if not choice.contributions:
        return Html()
    shares = sorted(choice.contributions.items(), key=lambda pair: -pair[1])
    heading = f"Share of {choice.target.loss_phrase} removed"
    return section(
        "Which columns matter?",
        page.table(["Direction or column", heading], ([name, f"{s:.1%}"] for name, s in shares)),
        note(
            "Columns that say the same thing share the credit. These figures describe the model, "
            "not causes."
        ),
    )


def write_page(path: str | os.PathLike[str], command: str, title: str, *body: Html) -> None:
    """Write the page, ending with the `command` that makes it."""
    ending = section(
        "To reproduce this page",
        tag("pre", tag("code", command)),
        note(f"Made by spherelearn {__version__}. Random choices have fixed seeds."),
    )
    with atomic_path(path) as temporary:
        text = page.document(title, *body, ending)
        temporary.write_text(text, encoding="utf-8", errors="replace")
