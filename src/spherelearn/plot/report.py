"""One page on a labelled table: its groups, whether they differ, and how well they are parted."""

import logging
import math
import os
from typing import Any

from matplotlib.axes import Axes

from spherelearn.evaluation.choice import Choice
from spherelearn.inference.distribution_test import distribution_test
from spherelearn.inference.mean_test import MeanTest, mean_test
from spherelearn.inference.reversal_test import reversal_test
from spherelearn.inference.verdict import explain, format_pvalue, quote_pvalue
from spherelearn.plot import page
from spherelearn.plot.holding import mapped_part
from spherelearn.plot.page import Html, bullets, join, tag
from spherelearn.plot.report_figures import (
    diagnostic_figures,
    model_figure,
    model_map,
)
from spherelearn.plot.report_groups import describe_groups
from spherelearn.plot.report_sections import (
    bands,
    comparison,
    contributions,
    note,
    number,
    rate,
    section,
    write_page,
)
from spherelearn.samples.independence import Independent
from spherelearn.tables.reader import Table
from spherelearn.tables.replicates import prepare_for_tests

_MOST_PAIRS = 15
_NEARLY_OPPOSITE = 150


def save_report(
    table: Table,
    choice: Choice,
    path: str | os.PathLike[str],
    command: str,
    independent: Independent = "auto",
) -> Axes:
    """Write a self-contained web page on `table`, the model chosen for it, and the `command`.

    Returns the page's map, which is the slowest part to draw.
    """
    model, held = mapped_part(choice.model)
    canvas = model_map(table, model)
    if table.groups is not None:
        independent = "rows"  # Each site is one observation.
    verdict, tests = _tests(table, independent)
    headline = f"{len(table.X):,} rows fall into {len(model.classes_):,} groups."
    write_page(
        path,
        command,
        f"Directions by {table.label or 'class'}",
        bullets([headline, verdict, _performance(table, choice)], class_="summary"),
        model_figure(canvas, model.classes_),
        note(held) if held else Html(),
        section("How the file was read", bullets(table.description)),
        section("The groups", describe_groups(table, independent)[1]),
        section("Do the groups differ?", tag("p", verdict), tests),
        section("Which model predicts best?", comparison(choice)),
        contributions(choice),
        section(
            "How far can it be trusted?", bands(table, choice), diagnostic_figures(table, choice)
        ),
    )
    return canvas.ax


def _performance(table: Table, choice: Choice) -> str:
    if math.isnan(choice.error):
        return f"There are too few rows to measure how often the {choice.name} model is wrong."
    error, majority = rate(choice.error), rate(choice.baseline_error)
    sources = (
        f"the direction{'s' * table.is_several} alone"
        if table.predictors is None
        else "all the columns given"
    )
    start = f"From {sources}, the {choice.name} model names the wrong group"
    if not choice.has_priors:
        share = (
            "rows"
            if choice.independent_.rows > len(table.X) or table.weights is None
            else "the weight of rows"
        )
        sentence = (
            f"{start} for {error} of {share} that it has not seen. "
            f"Always guessing the commonest group is wrong for {majority}."
        )
    else:
        sentence = (
            f"{start} {error} of the time, in an average over the groups that is weighted by "
            f"their priors. Always guessing the group with the largest prior gives {majority}."
        )
    if choice.error_at_known_locations is None:
        return sentence
    known = rate(choice.error_at_known_locations)
    return f"{sentence} Some directions repeat; at those already seen, the model errs for {known}."


def _tests(table: Table, independent: Independent) -> tuple[str, Html]:
    """The finding in a sentence or two, and the evidence."""
    if table.is_several:
        why = "The tests take one direction in a row. Run spherelearn test on each in turn."
        return "Whether the groups differ was not tested.", note(why)
    if table.weights is not None:
        why = "The tests need rows of equal weight, and these are weighted."
        return "Whether the groups differ was not tested.", note(why)
    try:
        table, notes = prepare_for_tests(table)
        sample: dict[str, Any] = {"X": table.X, "y": table.y, **table.convention}
        sample |= {"independent": independent, "polarity": "keep"}
        overall, means = distribution_test(**sample), mean_test(**sample)
    except ValueError as refusal:
        logging.getLogger("spherelearn").info("The groups were not tested: %s", refusal)
        return "Whether the groups differ could not be tested.", note(str(refusal))
    of_means = "not tested" if means.pvalue is None else format_pvalue(means.pvalue)
    results = [
        ["Same mean direction? (Welch's test)", of_means],
        ["Same in every way? (permutation test)", format_pvalue(overall.pvalue)],
    ]
    evidence = [
        page.table(["Question", "p-value"], results),
        note(
            *notes,
            "A p-value is the chance of so large a difference if the groups were really alike; "
            "under 0.05 is usually taken as evidence that they are not. The permutation test "
            f"cannot go below {1 / (overall.n_permutations + 1):g}.",
            str(means.independent_) if means.independent_.is_news else None,
            means.reason and f"{means.reason} The command spherelearn test has other methods.",
            overall.note,
        ),
        _pairs(means),
        _reversal(table, means, independent),
    ]
    return explain(means, overall), join(evidence)


def _pairs(means: MeanTest) -> Html:
    if len(means.pairwise) < 2:
        return Html()
    closest = means.pairwise.nsmallest(_MOST_PAIRS, "angle")
    rows = [
        [
            f"{pair.first} and {pair.second}",
            number(pair.angle, unit="°"),
            "–" if math.isnan(pair.adjusted_pvalue) else format_pvalue(pair.adjusted_pvalue),
        ]
        for pair in closest.itertuples()
    ]
    cut = f"These are the closest of {len(means.pairwise):,} pairs."
    return join(
        [
            page.table(["Pair", "Between means", "p-value"], rows),
            note(
                cut if len(rows) < len(means.pairwise) else None,
                "The p-values allow for the number of pairs tested (Holm's method).",
            ),
        ]
    )


def _reversal(table: Table, means: MeanTest, independent: Independent) -> Html:
    """That opposite polarities differ is no news: the question is whether they are antipodal."""
    polarities = table.coordinates == "decinc" and not table.axial and len(means.pairwise) == 1
    if not polarities or means.pvalue is None or (means.angle or 0) < _NEARLY_OPPOSITE:
        return Html()
    result = reversal_test(table.X, table.y, coordinates="decinc", independent=independent)
    outcome = f"passed, with grade {result.grade}" if result.passed else "failed"
    return tag(
        "p",
        f"The two means are {result.angle:.1f}° from exactly opposite, and chance could account "
        f"for up to {result.critical_angle:.1f}° ({quote_pvalue(result.pvalue)}). The reversal "
        f"test is {'indeterminate' if result.grade == 'indeterminate' else outcome}.",
    )
