"""``spherelearn fit`` over many files, with Dask."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spherelearn.cli.console import notify
from spherelearn.cli.options import InputOptions
from spherelearn.cli.partitions import connected

if TYPE_CHECKING:
    from spherelearn.evaluation.choice import Choice


def fit_to_files(
    files: list[Path],
    label: str,
    reading: InputOptions,
    settings: dict[str, Any],
    megabytes: float,
    scheduler: str | None,
    workers: int | None,
) -> tuple["Choice", int]:
    """Choose and cross-validate the model on a random sample, then fit it to all the rows."""
    from sklearn.base import clone

    from spherelearn.dask.files import fit_files, survey_files
    from spherelearn.evaluation.choice import fit_model
    from spherelearn.tables.folders import Layout
    from spherelearn.tables.memory import remember

    if reading.group is not None or reading.weight == "area":
        raise ValueError("--group and --weight area need all the rows in one table, without Dask.")
    layout = Layout.settle(files, reading.request(), label, reading.weight)
    convention: dict[str, Any] = {
        "coordinates": layout.plan.selection.coordinates,
        "period": layout.plan.period,
        "axial": reading.axial,
    }
    with connected(scheduler, workers):
        survey = survey_files(layout, files)
        sample = survey.rows
        notify(
            f"Read {survey.count:,} rows from {len(files):,} files. {' '.join(layout.description)}"
        )
        if sample.left_out:
            notify(f"Left out {sample.left_out:,} rows with no direction, label or weight.")
        if len(sample.X) < survey.count:
            notify(f"The error is that of a model fitted to a random {len(sample.X):,} of them.")
        choice = fit_model(
            X=sample.X, y=sample.y, sample_weight=sample.weights, **settings, **convention
        )
        if len(sample.X) < survey.count:
            choice = replace(
                choice, model=fit_files(clone(choice.model), layout, files, megabytes * 1e6)
            )
    remember(choice.model, layout.plan, layout.label)
    return choice, survey.count
