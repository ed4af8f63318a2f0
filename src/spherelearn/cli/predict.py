"""``spherelearn predict``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from spherelearn.cli.options import Data, InputOptions, Model, input_options

_NOT_ABOUT_DIRECTIONS = ("axial", "weight", "group")


@input_options(without=_NOT_ABOUT_DIRECTIONS)
def command(
    model: Model,
    data: Data,
    reading: InputOptions,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .parquet, .xlsx or .geojson file; - is standard output.",
        ),
    ] = Path("-"),
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Add standard errors and 95% bounds.")
    ] = False,
) -> None:
    """Add a model's predictions to each row of a table."""
    from spherelearn.io.atomic import check_writable
    from spherelearn.io.model_file import load
    from spherelearn.io.predictions import predict_file
    from spherelearn.io.reader import make_request

    if str(output) != "-":
        check_writable(output, model)
    options = {
        name: value for name, value in asdict(reading).items() if name not in _NOT_ABOUT_DIRECTIONS
    }
    predict_file(load(model), data, output, make_request(**options), 0.95 if intervals else None)
