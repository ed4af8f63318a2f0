"""``spherelearn fit`` over many files, with Dask."""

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
    megabytes: float | None,
    scheduler: str | None,
    workers: int | None,
) -> tuple["Choice", int]:
    """Choose and fit a model on as many rows as the budget allows, and then refit it to all."""
    from spherelearn.dask.cluster import budget
    from spherelearn.dask.files import refit_to_files, survey_files
    from spherelearn.dask.fitting import report_sampling
    from spherelearn.evaluation.choice import fit_model
    from spherelearn.models.summarising import FitsSummaries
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
        memory = budget(megabytes and megabytes * 1e6)
        survey, left_out = survey_files(layout, files, memory)
        sample = survey.sample
        notify(
            f"Read {survey.count:,} rows from {len(files):,} files. {' '.join(layout.description)}"
        )
        if left_out:
            notify(f"Left out {left_out:,} rows with no direction, label or weight.")
        if len(sample.X) < survey.count:
            notify(f"The error is that of a model fitted to a random {len(sample.X):,} of them.")
        choice = fit_model(
            X=sample.X, y=sample.y, sample_weight=sample.weights, **settings, **convention
        )
        report_sampling(choice.model, survey, memory)
        if not survey.is_complete and isinstance(choice.model, FitsSummaries):
            refit_to_files(choice.model, layout, files, memory)
    remember(choice.model, layout.plan, layout.label)
    return choice, survey.count
