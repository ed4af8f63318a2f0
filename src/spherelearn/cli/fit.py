"""``spherelearn fit``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spherelearn.cli.console import notify, print_json, say
from spherelearn.cli.fit_files import fit_to_files
from spherelearn.cli.independence import IndependentOption, print_bands
from spherelearn.cli.options import (
    Data,
    InputOptions,
    Json,
    Kappa,
    Label,
    Output,
    Priors,
    input_options,
    parse_kappa,
    parse_priors,
)
from spherelearn.cli.partitions import (
    Memory,
    Scheduler,
    Workers,
    is_partitioned,
)
from spherelearn.cli.widths import width_line, widths_of
from spherelearn.models.catalogue import MODELS

if TYPE_CHECKING:
    from spherelearn.evaluation.choice import Choice

_LEAST_IMPORTANCE_SHOWN = 0.01


def _print_summary(choice: "Choice", widths: list[dict[str, Any]]) -> None:
    say(f"Model: {choice.name}. {choice.reason}")
    shown = [width for width in widths if width.get("importance", 1) >= _LEAST_IMPORTANCE_SHOWN]
    if len(shown) == 1:
        say(f"Width: {width_line(shown[0])}")
    elif shown:
        say("Widths:")
        for width in shown:
            say(f"  {width_line(width)}")
    error = "not known" if math.isnan(choice.error) else f"{choice.error:.2%}"
    baseline = f"{choice.majority_error:.2%} for the majority rule"
    say(f"Cross-validated error: {error}, against {baseline}.")
    if choice.model.priors is not None:
        say("Both are averages of the classes' own errors, weighted by their priors.")
    if choice.error_at_known_locations is not None:
        say(f"At locations already in the data: {choice.error_at_known_locations:.2%}.")
    print_bands(choice.error_by_distance, choice.model.coordinates, choice.model.period)


def _fit_to_table(
    data: Path, label: str, reading: InputOptions, settings: dict[str, Any]
) -> tuple["Choice", int]:
    table = reading.read(data, label=label)

    # Only now, so that a mistake in the input is reported without waiting for scikit-learn.
    from spherelearn.evaluation.choice import fit_model
    from spherelearn.tables.memory import remember

    rows: dict[str, Any] = {"y": table.y, "sample_weight": table.weights, "groups": table.groups}
    choice = fit_model(X=table.X, **rows, **settings, **table.convention)
    remember(choice.model, table.plan, table.label)
    return choice, len(table.X)


@input_options()
def command(
    data: Data,
    label: Label,
    output: Output,
    reading: InputOptions,
    model: Annotated[
        str,
        typer.Option(metavar="NAME", help=f"auto, or one of {', '.join(MODELS)}."),
    ] = "auto",
    kappa: Kappa = None,
    priors: Priors = None,
    independent: IndependentOption = "auto",
    as_json: Json = False,
    scheduler: Scheduler = None,
    workers: Workers = None,
    memory: Memory = None,
) -> None:
    """Fit a classifier, say how well it does, and save it."""
    from spherelearn.io.atomic import check_model_destination, check_writable

    check_writable(output, data, label)
    check_model_destination(output)
    settings = {
        "name": model,
        "kappa": parse_kappa(kappa),
        "priors": parse_priors(priors),
        "independent": independent,
    }
    if is_partitioned(data, scheduler, workers):
        from spherelearn.tables.folders import list_files

        files = list_files(data)
        check_writable(output, *files)
        choice, rows = fit_to_files(files, label, reading, settings, memory, scheduler, workers)
    else:
        choice, rows = _fit_to_table(data, label, reading, settings)

    from spherelearn.io.model_file import save

    save(choice.model, output)
    widths = widths_of(choice.model)
    notify(choice.method)
    if as_json:
        print_json({**choice.to_dict(), "widths": widths, "rows": rows, "file": output})
    else:
        _print_summary(choice, widths)
    notify(f"Saved the model as {output}.")
