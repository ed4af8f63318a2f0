"""One page on a labelled table: its groups, whether they differ, and how well they are parted."""

import logging
import math
import os
from contextlib import suppress
from typing import Any

from matplotlib.axes import Axes

from spherelearn import __version__
from spherelearn.evaluation.choice import Choice
from spherelearn.geometry.coordinates import from_points
from spherelearn.inference.distribution_test import distribution_test
from spherelearn.inference.mean_test import MeanTest, mean_test
from spherelearn.inference.reversal_test import reversal_test
from spherelearn.inference.summary import GroupSummary, summarise_groups
from spherelearn.inference.verdict import explain, format_pvalue, quote_pvalue
from spherelearn.io.atomic import atomic_path
from spherelearn.plot import page
from spherelearn.plot.page import Html, bullets, join, tag
from spherelearn.plot.report_figures import (
    diagnostic_figures,
    group_figure,
    model_figure,
    model_map,
)
from spherelearn.tables.reader import Table
from spherelearn.tables.replicates import average_replicates

_COMPONENTS = {
    "latlon": "lat, lon",
    "radec": "ra, dec",
    "decinc": "dec, inc",
    "planes": "dip direction, dip",
    "lines": "trend, plunge",
    "angle": "angle",
}
_MODELS = {
    "multiscale": "weighs nearby rows at several widths at once, so suits regions of any shape",
    "kernel": "lets nearby rows vote, with one width everywhere",
    "kent": "takes each class as one oval cluster",
    "fisher": "takes each class as one round cluster",
    "bingham": "takes each class as one cluster or girdle of axes",
    "majority": "always guesses the commonest class, and is the mark to beat",
}
_MOST_GROUPS, _MOST_PAIRS = 30, 15
_NEARLY_OPPOSITE = 150


def save_report(table: Table, choice: Choice, path: str | os.PathLike[str], command: str) -> Axes:
    """Write a self-contained web page on `table`, the model chosen for it, and the `command`.

    Returns the page's map, which is the slowest part to draw.
    """
    canvas = model_map(table, choice.model)
    verdict, tests = _tests(table)
    headline = f"{len(table.X):,} rows fall into {len(choice.model.classes_):,} groups."
    text = page.document(
        f"Directions by {table.label or 'class'}",
        bullets([headline, verdict, _performance(choice)], class_="summary"),
        model_figure(canvas, choice.model.classes_),
        _section("How the file was read", bullets(table.description)),
        _section("The groups", _groups(table)),
        _section("Do the groups differ?", tag("p", verdict), tests),
        _section("Which model predicts best?", _comparison(choice)),
        _section("How far can it be trusted?", diagnostic_figures(table, choice)),
        _section(
            "To reproduce this page",
            tag("pre", tag("code", command)),
            _note(f"Made by spherelearn {__version__}. Random choices have fixed seeds."),
        ),
    )
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
    return canvas.ax


def _section(title: str, *body: Html) -> Html:
    return tag("section", tag("h2", title), *body)


def _note(*sentences: str | None) -> Html:
    return tag("p", " ".join(filter(None, sentences)), class_="note")


def _number(value: float | None, form: str = ".3g", unit: str = "") -> str:
    return "–" if value is None or math.isnan(value) else format(value, form) + unit


def _rate(value: float) -> str:
    return _number(value, ".2%" if 0 < value < 0.01 else ".1%")


def _performance(choice: Choice) -> str:
    if math.isnan(choice.error):
        return f"There are too few rows to measure how often the {choice.name} model is wrong."
    sentence = (
        f"From the direction alone, the {choice.name} model names the wrong group for "
        f"{_rate(choice.error)} of rows that it has not seen. Always guessing the commonest "
        f"group is wrong for {_rate(choice.majority_error)}."
    )
    if choice.error_at_known_locations is None:
        return sentence
    known = _rate(choice.error_at_known_locations)
    return f"{sentence} Some directions repeat; at those already seen, the model errs for {known}."


def _groups(table: Table) -> Html:
    notes: list[str] = []
    if table.weights is None:
        with suppress(ValueError):  # The section on the tests gives the reason.
            table, notes = average_replicates(table)
    assert table.y is not None
    groups = summarise_groups(table.X, table.y, sample_weight=table.weights, **table.convention)
    shown = sorted(groups, key=lambda group: -group.n)[:_MOST_GROUPS]
    finest = min((group.cone for group in shown if group.cone), default=1)
    decimals = max(1, -math.floor(math.log10(finest))) + (table.period < 100)
    names = _COMPONENTS.get(table.coordinates, "vector" if table.X.shape[1] <= 3 else None)

    def row(group: GroupSummary) -> list[Any]:
        mean = "none"
        if group.mean is not None and names:
            values = from_points(group.mean, table.coordinates, table.period)
            places = decimals + 2 * (names == "vector")
            mean = ", ".join(f"{value:z.{places}f}" for value in values).replace("-", "−")
        kappa = _number(group.kappa, ",.0f" if group.kappa >= 100 else ".3g").replace("inf", "∞")
        cone = _number(group.cone, unit="°")
        return [group.label, f"{group.n:,}", *([mean] if names else []), cone, kappa]

    header = [
        "Group",
        "Sites" if notes else "Rows",
        *([f"Mean ({names})"] if names else []),
        "95% cone",
        "Kappa",
    ]
    left_out = len(groups) - len(shown)
    return join(
        [
            page.table(header, map(row, shown)),
            _note(
                f"The {left_out:,} smallest groups are not listed." if left_out else None,
                "The cone is how far a group's true mean may lie from the one given, if its rows "
                "are independent and form one cluster. Kappa is larger for a tighter group.",
            ),
            group_figure(table, groups),
        ]
    )


def _tests(table: Table) -> tuple[str, Html]:
    """The finding in a sentence or two, and the evidence."""
    if table.weights is not None:
        why = "The tests need rows of equal weight, and these are weighted."
        return "Whether the groups differ was not tested.", _note(why)
    try:
        table, notes = average_replicates(table)
        sample: dict[str, Any] = {"X": table.X, "y": table.y, **table.convention}
        overall, means = distribution_test(**sample), mean_test(**sample)
    except ValueError as refusal:
        logging.getLogger("spherelearn").info("The groups were not tested: %s", refusal)
        return "Whether the groups differ could not be tested.", _note(str(refusal))
    of_means = "not tested" if means.pvalue is None else format_pvalue(means.pvalue)
    results = [
        ["Same mean direction? (Welch's test)", of_means],
        ["Same in every way? (permutation test)", format_pvalue(overall.pvalue)],
    ]
    evidence = [
        page.table(["Question", "p-value"], results),
        _note(
            *notes,
            "A p-value is the chance of so large a difference if the groups were really alike; "
            "under 0.05 is usually taken as evidence that they are not. The permutation test "
            f"cannot go below {1 / (overall.n_permutations + 1):g}. Both tests take the rows as "
            "independent, so overstate the evidence if rows come in runs or clumps.",
            means.reason and f"{means.reason} The command spherelearn test has other methods.",
            overall.note,
        ),
        _pairs(means),
        _reversal(table, means),
    ]
    return explain(means, overall), join(evidence)


def _pairs(means: MeanTest) -> Html:
    if len(means.pairwise) < 2:
        return Html()
    closest = means.pairwise.nsmallest(_MOST_PAIRS, "angle")
    rows = [
        [
            f"{pair.first} and {pair.second}",
            _number(pair.angle, unit="°"),
            "–" if math.isnan(pair.adjusted_pvalue) else format_pvalue(pair.adjusted_pvalue),
        ]
        for pair in closest.itertuples()
    ]
    cut = f"These are the closest of {len(means.pairwise):,} pairs."
    return join(
        [
            page.table(["Pair", "Between means", "p-value"], rows),
            _note(
                cut if len(rows) < len(means.pairwise) else None,
                "The p-values allow for the number of pairs tested (Holm's method).",
            ),
        ]
    )


def _reversal(table: Table, means: MeanTest) -> Html:
    """That opposite polarities differ is no news: the question is whether they are antipodal."""
    polarities = table.coordinates == "decinc" and not table.axial and len(means.pairwise) == 1
    if not polarities or means.pvalue is None or (means.angle or 0) < _NEARLY_OPPOSITE:
        return Html()
    result = reversal_test(table.X, table.y, coordinates="decinc")
    outcome = f"passed, with grade {result.grade}" if result.passed else "failed"
    return tag(
        "p",
        f"The two means are {result.angle:.1f}° from exactly opposite, and chance could account "
        f"for up to {result.critical_angle:.1f}° ({quote_pvalue(result.pvalue)}). The reversal "
        f"test is {'indeterminate' if result.grade == 'indeterminate' else outcome}.",
    )


def _comparison(choice: Choice) -> Html:
    results = choice.comparison.table
    rows = [
        [
            tag("b", name, " (chosen)") if name == choice.name else name,
            f"{_rate(scores['error'])} ± {_rate(scores['error_se'])}",
            f"{_number(scores['log_loss'], '.4f')} ± {_number(scores['log_loss_se'], '.4f')}",
        ]
        for name, scores in results.iterrows()
    ]
    return join(
        [
            tag(
                "p",
                "Each model was fitted to some rows and scored on others (cross-validation). "
                "Log-loss judges the probabilities, and punishes confident mistakes most. Lower is "
                "better in both columns, and ± is one standard error.",
            ),
            page.table(["Model", "Wrong", "Log-loss"], rows),
            bullets(join([tag("b", name), f" {_MODELS[name]}."]) for name in results.index),
            bullets([choice.reason, *choice.comparison.notes], class_="note"),
        ]
    )
