"""``spherelearn predict``."""

from pathlib import Path
from typing import Annotated

import typer

from spherelearn.cli.options import TRAINING_OPTIONS, Data, InputOptions, Model, input_options


@input_options(without=TRAINING_OPTIONS)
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

    if str(output) != "-":
        check_writable(output, model)
    predict_file(load(model), data, output, reading.request(), 0.95 if intervals else None)
