"""The part of a report that describes each group, and says where its cone cannot be trusted."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

from spherelearn.geometry.coordinates import from_points
from spherelearn.inference.description import Description, summarise_groups
from spherelearn.inference.goodness_of_fit import goodness_of_fit
from spherelearn.inference.verdict import (
    FISHER_KEY,
    explain_fit,
)
from spherelearn.plot import page
from spherelearn.plot.page import Html, bullets, join
from spherelearn.plot.report_figures import (
    group_figure,
)
from spherelearn.plot.report_sections import (
    note,
    number,
)
from spherelearn.samples.independence import Independent
from spherelearn.tables.reader import Table
from spherelearn.tables.replicates import prepare_for_tests, take_rows

_COMPONENTS = {
    "latlon": "lat, lon",
    "radec": "ra, dec",
    "decinc": "dec, inc",
    "planes": "dip direction, dip",
    "lines": "trend, plunge",
    "angle": "angle",
}
_MOST_GROUPS, _MOST_CHECKED = 30, 8
_RESAMPLES = 99


def describe_groups(
    table: Table, independent: Independent, pictured: bool = True
) -> tuple[list[Description], Html]:
    """Each group's description, and a table and picture of them."""
    if table.is_several:
        assert table.y is not None
        sizes = Counter(table.y.tolist()).most_common(_MOST_GROUPS)
        return [], page.table(["Group", "Rows"], ([name, f"{size:,}"] for name, size in sizes))
    has_sites, changes = table.groups is not None, list[str]()
    with suppress(ValueError):  # The section on the tests gives the reason.
        table, changes = prepare_for_tests(table)
    assert table.y is not None
    options: dict[str, Any] = {"sample_weight": table.weights, "groups": table.groups}
    groups = summarise_groups(
        table.X, table.y, independent=independent, **options, **table.convention
    )
    has_k = any(group.k is not None for group in groups)
    shown = sorted(groups, key=lambda group: -group.n)[:_MOST_GROUPS]
    finest = min((group.cone for group in shown if group.cone), default=1)
    decimals = max(1, -math.floor(math.log10(finest))) + (table.period < 100)
    names = _COMPONENTS.get(table.coordinates, "vector" if table.X.shape[1] <= 3 else None)

    def row(group: Description) -> list[Any]:
        mean = "none"
        if group.mean is not None and names:
            values = from_points(group.mean, table.coordinates, table.period)
            places = decimals + 2 * (names == "vector")
            mean = ", ".join(f"{value:z.{places}f}" for value in values).replace("-", "−")
        value = (group.k or math.nan) if has_k else group.kappa
        precision = number(value, ",.0f" if value >= 100 else ".3g").replace("inf", "∞")
        cells = [group.label, f"{group.n:,}", *([mean] if names else [])]
        cells += [number(group.cone, unit="°"), *[number(group.resultant, ",.3f")] * has_k]
        return [*cells, precision]

    header = [
        "Group",
        "Sites" if has_sites and table.groups is None else "Rows",
        *([f"Mean ({names})"] if names else []),
        "95% cone",
        *(["R", "k"] if has_k else ["Kappa"]),
    ]
    left_out = len(groups) - len(shown)
    return (
        groups,
        join(
            [
                page.table(header, map(row, shown)),
                note(
                    *([] if pictured else changes),  # Else the tests say so.
                    f"The {left_out:,} smallest groups are not listed." if left_out else None,
                    "The cone is how far a group's true mean may lie from the one given, if its "
                    "rows form one cluster.",
                    FISHER_KEY if has_k else "Kappa is the maximum-likelihood concentration.",
                    "It is larger for a tighter group.",
                ),
                bullets(_misfits(table, shown[:_MOST_CHECKED], independent), class_="note"),
                group_figure(table, groups) if pictured else Html(),
            ]
        ),
    )


def _misfits(table: Table, groups: list[Description], independent: Independent) -> list[str]:
    """A sentence for each group that plainly is not the one round cluster that its cone assumes."""
    sentences = []
    for group in groups:
        if group.cone is None or group.dimension > 3 or (table.axial and group.dimension == 3):
            continue  # The cone of axes on the sphere assumes no family.
        rows = take_rows(table, table.y == group.label)
        options: dict[str, Any] = {"sample_weight": rows.weights, "groups": rows.groups}
        with suppress(ValueError):  # Too few rows to tell.
            fit = goodness_of_fit(
                rows.X,
                "watson" if table.axial else "fisher",
                independent=independent,
                polarity="keep",
                n_resamples=_RESAMPLES,
                **options,
                **table.convention,
            )
            if fit.pvalue <= 1 / (_RESAMPLES + 1):
                sentences.append(
                    f"{group.label}: {explain_fit(fit)} Its cone is only a rough guide."
                )
    return sentences
