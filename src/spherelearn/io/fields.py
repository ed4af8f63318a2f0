"""Gridded monthly fields in NetCDF: CF grids such as GISTEMP, and Berkeley Earth's two layouts."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from spherelearn.evaluation import forecast as study
from spherelearn.evaluation.field import Field, month_name

_NAMES = {"latitude": ("lat", "latitude"), "longitude": ("lon", "longitude"), "time": ("time",)}
_UNITS = {
    "latitude": re.compile(r"degrees?_?n(orth)?"),
    "longitude": re.compile(r"degrees?_?e(ast)?"),
    "time": re.compile(r"\w+ since .+|year a\.d\."),
}
_MONTHS_SINCE = re.compile(r"months since (\d+)-(\d+)")
# A decimal year at the very start of a month may fall just short of a twelfth.
_MONTH_SLACK = 0.1


def read_field(source: Any, variable: str | None = None) -> Field:
    """Read a monthly field from a NetCDF file, or from an xarray Dataset or DataArray.

    `variable` is needed only if several vary with both time and place.
    """
    with _open_field(source, variable) as field:
        field.values = np.asarray(field.values)
    return field


def forecast(source: Any, *, variable: str | None = None, **options: Any) -> study.Forecast:
    """Predict, for each quarter, the sign of a monthly field from the quarter before.

    `source` is a `Field`, or anything that `read_field` takes; only the months needed are read.
    The options are `start`, `end`, `sample_size`, `threshold`, `seed`, `paper_only` and `n_jobs`,
    as described at `spherelearn.evaluation.forecast.forecast`.
    """
    if isinstance(source, Field):
        return study.forecast(source, **options)
    with _open_field(source, variable) as field:
        return study.forecast(field, **options)


@contextmanager
def _open_field(source: Any, variable: str | None) -> Iterator[Field]:
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            source = stack.enter_context(_open_dataset(Path(source)))
        elif not hasattr(source, "coords"):
            raise ValueError(f"Expected a NetCDF file or xarray data, not {type(source).__name__}.")
        elif not hasattr(source, "data_vars"):
            source = source.to_dataset(name=source.name or "value")
        yield _field_of(source, variable)


def _open_dataset(path: Path) -> Any:
    if not (find_spec("xarray") and find_spec("netCDF4")):
        raise ImportError(
            'Reading NetCDF needs the extra "netcdf": in a clone, pip install ".[netcdf]"'
        )
    import xarray

    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    try:
        return xarray.open_dataset(path, engine="netcdf4", decode_times=False, cache=False)
    except OSError as error:
        raise ValueError(f"{path} cannot be read as NetCDF ({error.strerror}).") from error


def _coordinate(dataset: Any, kind: str) -> Any:
    """The variable that CF attributes, or a usual name, mark as latitude, longitude or time."""

    def evidence(name: str) -> tuple[bool, ...]:
        found = dataset[name]
        return (
            str(name).lower() in _NAMES[kind],
            found.attrs.get("standard_name") == kind,
            bool(_UNITS[kind].fullmatch(str(found.attrs.get("units")).lower())),
            kind == "time" and found.dtype.kind == "M",
        )

    names = [name for name in dataset.variables if dataset[name].ndim and any(evidence(name))]
    if not names:
        present = ", ".join(map(str, dataset.variables))
        raise ValueError(f"The field has no {kind} among {present}. Name it {_NAMES[kind][0]}.")
    return dataset[max(names, key=lambda name: (evidence(name), -dataset[name].ndim))].variable


def _months(time: Any) -> Any:
    import xarray

    units = str(time.attrs.get("units", ""))
    if origin := _MONTHS_SINCE.match(units):  # xarray decodes these only in a 360-day calendar.
        count = int(origin[1]) * 12 + int(origin[2]) - 1 + np.floor(time.values + _MONTH_SLACK)
    elif " since " in units or time.dtype.kind in "MO":
        dates = xarray.decode_cf(xarray.Dataset({"when": time}))["when"].dt
        count = dates.year.values * 12 + dates.month.values - 1
    else:
        count = np.floor(time.values.astype(np.float64) * 12 + _MONTH_SLACK)
    if not ((count >= 0) & (count < 12 * 10_000)).all():
        raise ValueError(
            'The times must be decimal years, or have units like "days since 1900-1-1".'
        )
    return (count.astype(np.int64) - 1970 * 12).astype("datetime64[M]")


def _field_of(dataset: Any, variable: str | None) -> Field:
    lat, lon, time = (_coordinate(dataset, kind) for kind in _NAMES)
    places = {name: dataset.sizes[name] for name in (*lat.dims, *lon.dims)}
    dimensions = (*time.dims, *places)
    if time.ndim > 1 or time.dims[0] in places:
        raise ValueError("The field must have one time axis, and places that do not move with it.")
    names = [
        str(name) for name, data in dataset.data_vars.items() if set(dimensions) <= set(data.dims)
    ]
    if not names:
        raise ValueError("No variable depends on both time and place.")
    if variable is None and len(names) == 1:
        variable = names[0]
    if variable is None or variable not in names:
        raise ValueError(f"Choose the variable (--variable) from: {', '.join(names)}.")
    values = dataset[variable].variable
    others = {name: size for name, size in values.sizes.items() if name not in dimensions}
    if any(size > 1 for size in others.values()):
        raise ValueError(
            f"{variable} also varies with {', '.join(others)}. Select one level first."
        )
    field = Field(
        values.isel(dict.fromkeys(others, 0)).transpose(*dimensions),
        lat.set_dims(places).values,
        lon.set_dims(places).values,
        _months(time),
        name=variable,
    )
    logging.getLogger("spherelearn").info(
        "Read %s from %s to %s at %s %s.",
        variable,
        month_name(field.months.min()),
        month_name(field.months.max()),
        f"{len(field.points):,}",
        "cells of a grid, sampled by area"
        if field.is_grid
        else "places, taken to have equal areas",
    )
    return field
