"""The option that says which rows are one observation, and the errors that depend on it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

import typer

from spherelearn.cli.console import print_table, say

if TYPE_CHECKING:
    from spherelearn.evaluation.distance_bands import DistanceBand
    from spherelearn.evaluation.targets import Target

IndependentOption: TypeAlias = Annotated[
    Literal["auto", "rows", "locations"],
    typer.Option(
        "--independent",
        help="What counts as one observation. auto finds copies, near-copies and tracks.",
    ),
]


def print_bands(bands: list["DistanceBand"], target: "Target", convention: Any) -> None:
    """The error by distance to the data, if there are enough rows for several bands.

    `convention` is a model or a table.
    """
    if len(bands) > 1:
        units = convention.coordinates, convention.period
        say()
        print_table(
            ["nearest training row", "held-out rows", "error"],
            ([b.span(*units), f"{b.rows:,}", target.written(b.error)] for b in bands),
        )
