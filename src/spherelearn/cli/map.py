"""``spherelearn map``."""

from typing import Annotated, Any

import typer

from spherelearn.cli.console import notify
from spherelearn.cli.options import Model, Output
from spherelearn.cli.picture_options import (
    Centre,
    Dpi,
    ShowData,
    Step,
    View,
    is_picture,
    resolution_for,
)


def command(
    model: Model,
    output: Output,
    view: View = "auto",
    centre: Centre = None,
    probability: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Draw one class's probability.")
    ] = None,
    data: ShowData = True,
    contours: Annotated[
        bool, typer.Option("--contours", help="Outline 50% and 95% of each class.")
    ] = False,
    far: Annotated[bool, typer.Option("--far", help="Hatch what is far from the data.")] = False,
    hold: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Fix another column or direction. Repeatable."),
    ] = None,
    dpi: Dpi = 200,
    step: Step = None,
) -> None:
    """Draw a model (.png, .svg, .pdf), or write its regions (.geojson) or a grid (.nc, .csv)."""
    from spherelearn import plot
    from spherelearn.io.atomic import check_writable
    from spherelearn.io.export_grid import GRID_SUFFIXES, save_grid
    from spherelearn.io.model_file import load
    from spherelearn.models.base import DirectionalClassifier
    from spherelearn.models.regressor_base import DirectionalRegressor
    from spherelearn.plot.holding import mapped_part
    from spherelearn.tables.memory import target_name

    ending = output.suffix.lower()
    as_picture = is_picture(output, ".geojson", *GRID_SUFFIXES)
    if not as_picture and (probability is not None or contours or far or centre):
        raise ValueError("--probability, --contours, --far and --centre are for pictures only.")
    if ending not in GRID_SUFFIXES and step is not None:
        raise ValueError("--step is for grids only. Name a .nc or .csv file.")
    check_writable(output, model)
    saved = load(model)
    if not all("=" in text for text in hold or ()):
        raise ValueError("--hold takes a column and its value, as in --hold depth=30.")
    values = dict(text.split("=", 1) for text in hold or ())
    fitted, held = mapped_part(saved, values, allow_square=as_picture and not contours)
    if held:
        notify(f"{held} Choose other values with --hold COLUMN=VALUE.")
    if isinstance(fitted, DirectionalRegressor) and (
        contours or probability is not None or ending == ".geojson"
    ):
        raise ValueError(
            "--probability, --contours and .geojson regions need classes, but this model "
            "predicts a number. Draw a picture, or write a .nc or .csv grid."
        )
    if ending == ".geojson":
        from spherelearn.io.export_regions import save_regions

        save_regions(fitted, output)
    elif ending in GRID_SUFFIXES:
        save_grid(fitted, output, step=step, whole=view == "world")
    else:
        from spherelearn.plot.figures import offscreen
        from spherelearn.plot.overviews import caption

        ax, resolution = offscreen(), resolution_for(dpi)
        style: dict[str, Any] = {"centre": centre, "data": data, "resolution": resolution, "ax": ax}
        if isinstance(fitted, DirectionalRegressor):
            plot.value_map(fitted, view, name=target_name(saved), **style)
        elif probability is not None:
            plot.base_map(fitted, view, centre=centre, ax=ax)
            plot.probability(fitted, probability, ax=ax, resolution=resolution)
        else:
            has_classes = isinstance(fitted, DirectionalClassifier)
            draw = plot.decision_map if has_classes else plot.density_map
            draw(fitted, view, **style)
        if contours:
            plot.contours(fitted, ax=ax)
        if far:
            plot.extrapolation(fitted, ax=ax)
        if held:
            caption(ax, held)
        plot.save(ax, output, dpi)
    notify(f"Wrote {output}.")
