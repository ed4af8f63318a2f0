"""``spherelearn compare``."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from spherelearn.cli.console import print_json, print_table, say
from spherelearn.cli.independence import IndependentOption, print_bands
from spherelearn.cli.options import (
    Data,
    InputOptions,
    Json,
    Kappa,
    Label,
    Priors,
    input_options,
    parse_kappa,
    parse_priors,
)

if TYPE_CHECKING:
    from spherelearn.evaluation.comparison import Comparison
    from spherelearn.tables.reader import Table

# The heading and format of each column, where the table has it.
_COLUMNS = {
    "error": ("error", ".2%"),
    "log_loss": ("log-loss", ".4f"),
    "brier": ("Brier", ".4f"),
    "error_at_known_locations": ("known places", ".2%"),
    "error_in_spatial_blocks": ("spatial blocks", ".2%"),
    "seconds": ("s/fold", ".3f"),
}


def _cell(row: dict[str, float], column: str) -> str:
    values = [row[name] for name in (column, f"{column}_se") if name in row]
    return " ± ".join(format(v, _COLUMNS[column][1]) for v in values if not math.isnan(v)) or "-"


def _show(comparison: "Comparison", table: "Table") -> None:
    result = comparison.to_dict()
    columns = [column for column in _COLUMNS if column in result["models"]["majority"]]
    print_table(
        ["model", *(_COLUMNS[column][0] for column in columns)],
        ([name, *(_cell(row, c) for c in columns)] for name, row in result["models"].items()),
    )
    say()
    for sentence in filter(None, [result["reason"], *result["notes"]]):
        say(sentence)
    if comparison.models and len(bands := comparison.error_by_distance(comparison.best)) > 1:
        say(f"The error of {comparison.best} depends on how far a row is from the data:")
        print_bands(bands, table.coordinates, table.period)


def _require_times(table: "Table", column: str) -> None:
    from spherelearn.tables.reader import UNGROUPED

    assert table.groups is not None
    if undated := sum(time.startswith(UNGROUPED) for time in table.groups):
        raise ValueError(
            f"--forward needs a time in every row, but {column!r} is empty in {undated:,}. "
            "Fill those cells, or remove their rows."
        )


@input_options()
def command(
    data: Data,
    label: Label,
    reading: InputOptions,
    folds: Annotated[int, typer.Option(metavar="N", help="The number of folds.")] = 5,
    blocks: Annotated[
        int | None, typer.Option(metavar="N", help="Hold out whole regions, from N spatial blocks.")
    ] = None,
    forward: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Predict later rows from earlier, by this year or date."
        ),
    ] = None,
    models: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Only these, as in multiscale,kent.")
    ] = None,
    kappa: Kappa = None,
    priors: Priors = None,
    max_rows: Annotated[
        int | None, typer.Option(metavar="N", help="Use a random sample of at most N rows.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The seed of the folds.")] = 0,
    independent: IndependentOption = "auto",
    as_json: Json = False,
) -> None:
    """Cross-validate every model that suits the data, and two baselines."""
    if forward is not None and reading.group is not None:
        raise ValueError("--forward already keeps the rows of one time together. Drop --group.")
    table = replace(reading, group=forward or reading.group).read(data, label=label)
    assert table.y is not None
    if forward:
        _require_times(table, forward)

    from spherelearn.evaluation.candidates import MODELS
    from spherelearn.evaluation.compare import compare

    comparison = compare(
        table.X,
        table.y,
        **table.convention,
        sample_weight=table.weights,
        groups=None if forward else table.groups,
        times=table.groups if forward else None,
        independent=independent,
        blocks=blocks,
        folds=folds,
        models=MODELS if models is None else [name.strip() for name in models.split(",")],
        kappa=parse_kappa(kappa),
        priors=parse_priors(priors),
        max_rows=max_rows,
        rng=seed,
    )
    if as_json:
        print_json(comparison.to_dict())
    else:
        _show(comparison, table)
