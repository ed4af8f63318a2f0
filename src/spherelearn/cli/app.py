"""The list of commands."""

from importlib import import_module
from typing import Annotated

import typer

from spherelearn import __version__
from spherelearn.cli.console import reporting

COMMANDS = (
    "demo",
    "describe",
    "fit",
    "predict",
    "cluster",
    "compare",
    "test",
    "density",
    "map",
    "report",
    "forecast",
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"spherelearn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Classify directional data and test whether groups differ."""


for _name in COMMANDS:
    app.command(_name)(reporting()(import_module(f"spherelearn.cli.{_name}").command))
