"""One page on a table with no labels: where its rows lie, and how they are spread."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from spherelearn.inference.description import Description
from spherelearn.inference.uniformity_test import uniformity_test
from spherelearn.inference.verdict import explain_uniformity
from spherelearn.plot.figures import offscreen
from spherelearn.plot.page import bullets, figure
from spherelearn.plot.report_groups import describe_groups
from spherelearn.plot.report_sections import note, section, write_page
from spherelearn.plot.samples import draw_sample
from spherelearn.samples.independence import Independent
from spherelearn.tables.reader import Table


def save_sample_report(
    table: Table, path: str | os.PathLike[str], command: str, independent: Independent = "auto"
) -> None:
    """Write a self-contained web page on the one sample in `table`, and the `command`."""
    if table.is_several:
        raise ValueError("A report on several directions needs --label or --value.")
    table = replace(table, y=np.full(len(table.X), "all"))
    groups, described = describe_groups(table, independent, pictured=False)
    ax = offscreen()
    draw_sample(table, groups, False, ax)
    findings = [f"There are {len(table.X):,} rows.", *_findings(table, groups[0], independent)]
    write_page(
        path,
        command,
        "One sample of directions",
        bullets(findings, class_="summary"),
        figure(ax, "The rows.", "A star marks their mean, if they have one."),
        section("How the file was read", bullets(table.description)),
        section("The mean and its precision", described),
        note("To look for sets among the rows, run spherelearn cluster."),
    )


def _findings(table: Table, sample: Description, independent: Independent) -> list[str]:
    options: dict[str, Any] = {"sample_weight": table.weights, "groups": table.groups}
    try:
        result = uniformity_test(table.X, independent=independent, **options, **table.convention)
    except ValueError as refusal:
        return [str(refusal)]
    findings = [str(result.independent_)] * result.independent_.is_news
    findings.append(explain_uniformity(result))
    if sample.dimension == 3 and sample.shape in ("cluster", "girdle"):
        findings.append(f"Their overall shape is a {sample.shape}.")
    return findings
