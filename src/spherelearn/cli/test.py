"""``spherelearn test``: do the groups differ?"""

import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spherelearn.cli.console import notify, print_json, print_table, say
from spherelearn.cli.independence import IndependentOption
from spherelearn.cli.options import Data, InputOptions, Json, OptionalLabel, input_options

if TYPE_CHECKING:
    from spherelearn.inference.mean_test import MeanTest
    from spherelearn.inference.summary import GroupSummary
    from spherelearn.runtime.arrays import Floats
    from spherelearn.tables.reader import Table

_COMPONENTS = {
    "latlon": ("lat", "lon"),
    "radec": ("ra", "dec"),
    "decinc": ("dec", "inc"),
    "planes": ("dip direction", "dip"),
    "lines": ("trend", "plunge"),
    "angle": ("angle",),
}
_MOST_SHOWN_COMPONENTS = 4
_NEARLY_OPPOSITE = 150.0


@input_options(without=["weight"])
def command(
    data: Data,
    reading: InputOptions,
    label: OptionalLabel = None,
    method: Annotated[
        str,
        typer.Option(
            "--method",
            metavar="NAME",
            help="For the means: welch, hotelling, likelihood-ratio, watson-williams, permutation.",
        ),
    ] = "welch",
    reversal: Annotated[
        bool, typer.Option("--reversal", help="Run the palaeomagnetic reversal test instead.")
    ] = False,
    permutations: Annotated[
        int, typer.Option(metavar="N", min=1, help="The number of permutations.")
    ] = 999,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The random seed.")] = 0,
    independent: IndependentOption = "auto",
    keep_polarity: Annotated[
        bool, typer.Option("--keep-polarity", help="Do not bring mixed polarities to one.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Test whether groups differ, in their mean directions or in any way."""
    from spherelearn.tables.replicates import prepare_for_tests

    if label is None and not reversal:
        raise ValueError("Name the column of groups with --label, or ask for --reversal.")
    table = reading.read(data, label=label)
    if table.groups is not None and len(set(table.groups)) > len(
        set(() if table.y is None else table.y)
    ):
        independent = "rows"  # Each site is one observation.
    table, notes = prepare_for_tests(table, "keep" if reversal or keep_polarity else "auto")
    for note in notes:
        notify(note)
    if reversal:
        _test_reversal(table, independent, seed, as_json)
    else:
        _test_groups(table, independent, method, permutations, seed, as_json)


def _test_groups(
    table: "Table",
    independent: IndependentOption,
    method: str,
    permutations: int,
    seed: int,
    as_json: bool,
) -> None:
    from spherelearn.inference.distribution_test import distribution_test
    from spherelearn.inference.mean_test import mean_test
    from spherelearn.inference.summary import summarise_groups
    from spherelearn.inference.verdict import explain, quote_pvalue

    assert table.y is not None
    if len(set(table.y)) == len(table.y):
        raise ValueError("The label is different in each row. Choose a column whose values repeat.")
    sample: dict[str, Any] = {"X": table.X, "y": table.y, **table.convention}
    sample |= {"independent": independent, "polarity": "keep"}
    means = mean_test(**sample, method=method, n_permutations=permutations, rng=seed)
    groups = [_describe(group, table) for group in summarise_groups(**sample)]
    overall = distribution_test(**sample, n_permutations=permutations, rng=seed)
    verdict = explain(means, overall)
    if overall.note:
        notify(overall.note)
    if table.coordinates == "decinc" and not table.axial and (means.angle or 0) > _NEARLY_OPPOSITE:
        notify("Two means are nearly opposite. To test if they are antipodal, add --reversal.")
    if as_json:
        print_json(
            {
                "coordinates": table.coordinates,
                "independent": vars(means.independent_),
                "groups": groups,
                "mean_test": means.to_dict(),
                "distribution_test": {"statistic": overall.statistic, "pvalue": overall.pvalue},
                "verdict": verdict,
            }
        )
        return
    _print_groups(groups, table)
    finding = f"not tested. {means.reason}"
    if means.pvalue is not None:
        finding = f"statistic {means.statistic:.4g}, {quote_pvalue(means.pvalue)}"
    say(f"\nSame {'principal axis' if table.axial else 'mean'} ({method}): {finding}")
    say(f"Same distribution ({permutations} permutations): {quote_pvalue(overall.pvalue)}")
    if len(means.pairwise) > 1 and means.pairwise["pvalue"].notna().any():
        _print_pairs(means)
    say(f"\n{verdict}")


def _axis_coordinates(table: "Table") -> str:
    """The axes of an ellipse are lines, even where the data are planes."""
    return "lines" if table.coordinates == "planes" else table.coordinates


def _heading(title: str, coordinates: str) -> str:
    return f"{title} ({', '.join(_COMPONENTS.get(coordinates, ['vector']))})"


def _describe(group: "GroupSummary", table: "Table") -> dict[str, Any]:
    """A group's summary, with its directions in the table's own coordinates."""
    from spherelearn.geometry.coordinates import from_points

    def written(direction: "Floats", coordinates: str = table.coordinates) -> list[float]:
        return list(from_points(direction, coordinates, table.period).tolist())

    described = {**vars(group), "mean": None if group.mean is None else written(group.mean)}
    if group.ellipse is not None:
        major_axis, minor_axis, _ = group.ellipse.frame.T
        described["ellipse"] = {
            "major": group.ellipse.major,
            "minor": group.ellipse.minor,
            "major_axis": written(major_axis, _axis_coordinates(table)),
            "minor_axis": written(minor_axis, _axis_coordinates(table)),
        }
    return described


def _number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:.0f}" if 1000 <= value < 1e6 else f"{value:.3g}"


def _print_groups(groups: list[dict[str, Any]], table: "Table") -> None:
    from spherelearn.inference.verdict import FISHER_KEY

    # Enough decimals to resolve the smallest cone.
    cones = [group["cone"] for group in groups if group["cone"]]
    decimals = max(1, 1 - math.floor(math.log10(min(cones, default=1))))
    if table.coordinates not in _COMPONENTS or table.period < 100:
        decimals += 2

    def direction(values: list[float] | None) -> str:
        if values is None:
            return "-"
        shown = ", ".join(f"{value:z.{decimals}f}" for value in values[:_MOST_SHOWN_COMPONENTS])
        return shown + (", ..." if len(values) > _MOST_SHOWN_COMPONENTS else "")

    centre = "principal axis" if table.axial and table.coordinates != "planes" else "mean"
    # Fisher's cone goes with his k, which exists for vectors on the sphere.
    has_k = any(group["k"] is not None for group in groups)
    is_reduced = any(group["observations"] < group["n"] - 0.5 for group in groups)
    header = ["group", "n", *["independent"] * is_reduced, _heading(centre, table.coordinates)]
    header += [*(["R", "k"] if has_k else ["kappa"]), "95% cone"]
    has_ellipses = any(group["ellipse"] for group in groups)
    rows = []
    for group in groups:
        row = [group["label"], group["n"], *[f"{group['observations']:.0f}"] * is_reduced]
        row.append(direction(group["mean"]))
        row += (
            [f"{group['resultant']:.4f}", _number(group["k"])]
            if has_k
            else [_number(group["kappa"])]
        )
        row.append(_number(group["cone"]))
        if ellipse := group["ellipse"]:
            size = f"{_number(ellipse['major'])} x {_number(ellipse['minor'])}"
            row += [size, direction(ellipse["major_axis"])]
        elif has_ellipses:
            row += ["-", "-"]
        rows.append(row)
    if has_ellipses:
        header += ["95% ellipse", _heading("major axis", _axis_coordinates(table))]
    print_table(header, rows)
    say(f"Cones{' and ellipses' if has_ellipses else ''} are half-angles in degrees.")
    say(FISHER_KEY if has_k else "Kappa is the maximum-likelihood concentration.")


def _print_pairs(means: "MeanTest") -> None:
    from spherelearn.inference.verdict import format_pvalue

    def shown(pvalue: float) -> str:
        return "-" if math.isnan(pvalue) else format_pvalue(pvalue)

    say()
    print_table(
        ["first", "second", "degrees apart", "p", "adjusted p"],
        [
            [first, second, _number(angle), shown(pvalue), shown(adjusted)]
            for first, second, angle, _, pvalue, adjusted in means.pairwise.itertuples(index=False)
        ],
        left=2,
    )


def _test_reversal(
    table: "Table", independent: IndependentOption, seed: int, as_json: bool
) -> None:
    from spherelearn.inference.reversal_test import FEWEST_ROWS, reversal_test
    from spherelearn.inference.verdict import quote_pvalue

    if table.axial:
        raise ValueError("Axes have no polarity, so --reversal needs vectors.")
    options: dict[str, Any] = {"coordinates": table.coordinates, "independent": independent}
    watson = reversal_test(table.X, table.y, rng=seed, **options)
    bootstrap = None
    if min(watson.sizes) >= FEWEST_ROWS["bootstrap"]:
        bootstrap = reversal_test(table.X, table.y, "bootstrap", rng=seed, **options)
    if as_json:
        print_json({"watson": watson.to_dict(), "bootstrap": bootstrap and bootstrap.to_dict()})
        return
    say(f"Polarities: {watson.sizes[0]} and {watson.sizes[1]} rows")
    say(f"Angle from antipodal: {watson.angle:.1f} degrees (critical {watson.critical_angle:.1f})")
    say(
        f"Watson's V: {watson.statistic:.2f} (critical {watson.critical_value:.2f}), "
        f"{quote_pvalue(watson.pvalue)}"
    )
    if bootstrap is None:
        say("Bootstrap: not run, as one polarity has too few rows")
    else:
        say(f"Bootstrap: the 95% intervals {'overlap' if bootstrap.passed else 'do not overlap'}")
    if watson.grade == "indeterminate":
        say("\nThe reversal test is indeterminate: the means are too poorly known to tell.")
    elif watson.passed:
        say(f"\nThe reversal test is passed, with grade {watson.grade}.")
    else:
        say("\nThe reversal test is failed: the two polarities are not antipodal.")
