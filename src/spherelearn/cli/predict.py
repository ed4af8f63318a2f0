"""``spherelearn predict``."""

from pathlib import Path
from typing import Annotated

import typer

from spherelearn.cli.options import TRAINING_OPTIONS, Data, InputOptions, Model, input_options
from spherelearn.cli.partitions import Scheduler, Workers, connected, is_partitioned


@input_options(without=TRAINING_OPTIONS, several=True)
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
            help="A .csv, .tsv, .parquet, .xlsx or .geojson file; - is standard output. "
            "With Dask, a new folder.",
        ),
    ] = Path("-"),
    intervals: Annotated[
        bool,
        typer.Option("--intervals", help="Add 95% bounds on each probability, or a new value."),
    ] = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
) -> None:
    """Add a model's predictions to each row of a table."""
    from spherelearn.io.atomic import check_writable
    from spherelearn.io.model_file import load
    from spherelearn.io.predictions import predict_file, report_counts

    level = 0.95 if intervals else None
    if not is_partitioned(data, scheduler, workers):
        if str(output) != "-":
            check_writable(output, model)
        predict_file(load(model), data, output, reading.request(), level)
        return

    from spherelearn.dask.files import predict_files
    from spherelearn.io.writers import TABLE_SUFFIXES
    from spherelearn.tables.folders import list_files

    if str(output) == "-" or output.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError("With Dask the output is one file for each input. Give -o a new folder.")
    fitted, files = load(model), list_files(data)
    with connected(scheduler, workers):
        report_counts(predict_files(fitted, files, output, reading.request(), level), output)
