"""What the commands need of geology: scanlines, bedding and sites."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from spherelearn.cli.console import notify
from spherelearn.cli.options import InputOptions

if TYPE_CHECKING:
    from spherelearn.runtime.arrays import Booleans, Floats
    from spherelearn.tables.field_columns import ColumnPair
    from spherelearn.tables.reader import Table

Scanline: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--scanline",
        metavar="TREND,PLUNGE",
        help="Weight planes for the line or borehole that sampled them (Terzaghi).",
    ),
]
ScanlineCap: TypeAlias = Annotated[
    float | None,
    typer.Option("--scanline-cap", metavar="W", help="The largest such weight; 5 by default."),
]
Bedding: TypeAlias = Annotated[
    str | None,
    typer.Option(
        "--bedding",
        metavar="DIP_DIRECTION,DIP",
        help="The columns of bedding, if their names do not tell.",
    ),
]

_FEW = 0.02


def two_numbers(text: str, usage: str) -> tuple[float, float]:
    """Two numbers with a comma between."""
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"Give two numbers of degrees, as {usage}; not {text}.") from None
    if not (abs(first) <= 360 and abs(second) <= 360):
        raise ValueError(f"{usage} takes degrees from -360 to 360, not {text}.")
    return first, second


def _terzaghi(table: "Table", scanline: str, cap: float | None) -> tuple["Floats", "Booleans", str]:
    """Each row's weight, whether it reaches the cap, and a sentence that says so."""
    from spherelearn.geometry.geology import TERZAGHI_CAP, terzaghi_weights

    line = two_numbers(scanline, "--scanline TREND,PLUNGE")
    cap = TERZAGHI_CAP if cap is None else cap
    if abs(line[1]) > 90:
        raise ValueError(f"A scanline cannot plunge at {line[1]:g}. The order is TREND,PLUNGE.")
    if table.coordinates not in ("planes", "lines"):
        raise ValueError("--scanline is for planes, or for their poles as trend and plunge.")
    weights = terzaghi_weights(table.X, line, cap, coordinates=table.coordinates)
    is_capped = weights >= cap * (1 - 1e-12)
    taken = " The lines are taken as the poles of planes." * (table.coordinates == "lines")
    sentence = (
        f"Terzaghi's weights for a line with trend {line[0]:g} and plunge {line[1]:g}, capped at "
        f"{cap:g}: {is_capped.sum():,} rows reach the cap.{taken}"
    )
    return weights, is_capped, sentence


def along_scanline(table: "Table", scanline: str | None, cap: float | None) -> "Table":
    """The table with its weights multiplied by Terzaghi's, if it was sampled along a line."""
    if scanline is None:
        if cap is not None:
            raise ValueError("--scanline-cap needs --scanline TREND,PLUNGE.")
        return table
    weights, _, sentence = _terzaghi(table, scanline, cap)
    notify(sentence)
    return replace(table, weights=weights if table.weights is None else weights * table.weights)


def biased_by_cap(
    table: "Table", members: list[Any], scanline: str | None, cap: float | None
) -> list[int]:
    """Which sets of rows are so under-counted at the cap that a cone would miss their mean."""
    if scanline is None:
        return []
    _, is_capped, _ = _terzaghi(table, scanline, cap)
    biased = [k for k, rows in enumerate(members) if is_capped[rows].sum() > _FEW * rows.sum()]
    if biased:
        notify("Where many rows reach the cap the mean is biased, so it is given no cone.")
    return biased


def magnetic(data: Path, reading: InputOptions, in_place: bool) -> InputOptions:
    """Options that read declinations and inclinations; if `in_place`, before tilt correction."""
    from spherelearn.tables import field_columns

    if reading.coordinates not in (None, "decinc") or reading.axial or reading.vector:
        raise ValueError("Poles and untilting need declinations and inclinations, and no --axial.")
    reading = replace(reading, coordinates="decinc")
    if not in_place:
        return reading
    return replace(reading, where=field_columns.in_place(data, reading.request()))


def with_pair(
    data: Path, reading: InputOptions, table: "Table", pair: "ColumnPair", given: str | None
) -> tuple["Table", "Floats"]:
    """The table's rows that have a bedding or a site, and its two angles in each."""
    import numpy as np

    from spherelearn.tables.field_columns import read_pair
    from spherelearn.tables.replicates import take_rows

    values, note = read_pair(data, reading.request(), pair, given, table.rows)
    notify(note)
    present = np.isfinite(values[:, 0] + values[:, 1])
    if not present.any():
        raise ValueError(f"No row with a direction has a {pair.meaning}.")
    if not present.all():
        notify(f"Left out {(~present).sum():,} row(s) with no {pair.meaning}.")
    return take_rows(table, present), values[present]
