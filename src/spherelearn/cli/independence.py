"""The option that says which rows are one observation, and the errors that depend on it."""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from spherelearn.cli.console import print_table, say

if TYPE_CHECKING:
    from spherelearn.evaluation.distance_bands import DistanceBand

IndependentOption: TypeAlias = Annotated[
    Literal["auto", "rows", "locations"],
    typer.Option(
        "--independent",
        help="What counts as one observation. auto finds copies, near-copies and tracks.",
    ),
]


def print_bands(bands: list["DistanceBand"], coordinates: str, period: float) -> None:
    """The error by distance to the data, if there are enough rows for several bands."""
    if len(bands) > 1:
        say()
        print_table(
            ["nearest training row", "held-out rows", "error"],
            ([b.span(coordinates, period), f"{b.rows:,}", f"{b.error:.2%}"] for b in bands),
        )
