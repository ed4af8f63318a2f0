"""``spherelearn forecast``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spherelearn.cli.console import print_json, print_table, say
from spherelearn.cli.options import Json
from spherelearn.cli.picture_options import require_ending
from spherelearn.io.atomic import check_writable

if TYPE_CHECKING:
    from spherelearn.evaluation.forecast import Forecast


def _show(study: "Forecast", quarters: bool) -> None:
    from spherelearn.evaluation.forecast import RULES

    table = study.table
    if quarters:
        print_table(
            ["quarter", *table.columns],
            ([name, *(f"{value:.3f}" for value in row)] for name, row in table.iterrows()),
        )
        say()
    kappas = {rule: f"{kappa:.1f}" for rule, kappa in study.kappa.items()}
    errors = study.standard_error if len(table) > 1 else {}
    print_table(
        ["rule", "error", "s.e.", "kappa"],
        (
            [
                RULES[rule],
                f"{error:.3f}",
                f"{errors[rule]:.3f}" if errors else "",
                kappas.get(rule, ""),
            ]
            for rule, error in study.error.items()
        ),
    )
    say(f"\nThese are means over {len(table)} quarter(s), {table.index[0]} to {table.index[-1]}.")
    if len(agreement := study.agreement):
        say(
            f"From one month to the next the sign agrees over {agreement.mean():.1%} of the area "
            f"({agreement.min():.0%} to {agreement.max():.0%})."
        )


def command(
    field: Annotated[Path, typer.Argument(metavar="FIELD", help="A monthly field in NetCDF.")],
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable, if there are several.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="MONTH", help="The first month, such as 1950-01.")
    ] = None,
    end: Annotated[
        str | None, typer.Option(metavar="MONTH", help="The last month, such as 1980-06.")
    ] = None,
    sample_size: Annotated[
        int, typer.Option(metavar="N", help="Values drawn from each quarter.")
    ] = 2000,
    threshold: Annotated[
        float, typer.Option(metavar="VALUE", help="The value that parts the two classes.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the samples.")] = 0,
    keep_invalid: Annotated[
        bool, typer.Option("--keep-invalid", help="Use values outside the file's valid range.")
    ] = False,
    paper_only: Annotated[
        bool, typer.Option("--paper-only", help="Run only the paper's four rules.")
    ] = False,
    quarters: Annotated[bool, typer.Option("--quarters", help="Print every quarter.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Draw figures: .png, .svg or .pdf."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Forecast the sign of a gridded monthly field, one quarter ahead."""
    from spherelearn.io.fields import forecast

    if output is not None:
        from spherelearn.plot import figures
        from spherelearn.plot.forecast import SHEET_SIZE, sheet

        check_writable(output, field)
        require_ending(output, *figures.PICTURE_SUFFIXES)
    study = forecast(
        field,
        variable=variable,
        keep_invalid=keep_invalid,
        start=start,
        end=end,
        sample_size=sample_size,
        threshold=threshold,
        seed=seed,
        paper_only=paper_only,
    )
    if output is not None:
        figures.save(sheet(study, ax=figures.offscreen(SHEET_SIZE)), output)
    if as_json:
        print_json(study.to_dict())
    else:
        _show(study, quarters)
