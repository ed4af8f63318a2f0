"""Probabilities, predicted values or a density on a regular grid, as CF NetCDF or CSV."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn import __version__
from spherelearn.geometry.coordinates import several_refused, to_points
from spherelearn.geometry.grids import Box, cell_centres
from spherelearn.io.atomic import atomic_path
from spherelearn.io.writers import OutputBatch, write_rows
from spherelearn.models.base import DirectionalClassifier
from spherelearn.models.probing import footprint
from spherelearn.models.regressor_base import DirectionalRegressor
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans

GRID_SUFFIXES = (".nc", ".csv")
MAX_CELLS = 100_000_000

_CELLS_ACROSS = 720
# Names of the elevation and the azimuth, and whether the elevation is the model's first column.
_AXES = {
    "latlon": ("lat", "lon", True),
    "radec": ("dec", "ra", False),
    "decinc": ("inc", "dec", False),
    "lines": ("plunge", "trend", False),
    "planes": ("dip", "dip_direction", False),
}
_CF_AXES = {
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
}


@dataclass(frozen=True)
class _Grid:
    """Cell centres along each named axis, and the convention in which they are written."""

    axes: dict[str, Floats]
    coordinates: str

    @property
    def shape(self) -> list[int]:
        return [len(centres) for centres in self.axes.values()]

    def bands(self, model: Any) -> Iterator[tuple[slice, dict[str, Floats], Floats]]:
        """For each band of the first axis: its span, its cells' coordinates and their values."""
        first, *others = self.axes.values()
        per_row = math.prod(self.shape[1:])
        bands = spans(len(first), max(model.rows_at_once() // per_row, 1))
        for band in track(bands, "Writing the grid", len(bands)):
            mesh = [axis.ravel() for axis in np.meshgrid(first[band], *others, indexing="ij")]
            in_order = self.coordinates == "angle" or _AXES[self.coordinates][2]
            table = np.stack(mesh if in_order else mesh[::-1], axis=1)
            points = to_points(table, self.coordinates, model.period)
            if isinstance(model, DirectionalClassifier):
                values = model.proba_at(points)
            elif isinstance(model, DirectionalRegressor):
                values = model.values_at(points)
            else:
                values = np.exp(model.log_density_at(points))
            yield band, dict(zip(self.axes, mesh, strict=True)), values


def save_grid(
    model: Any, path: str | os.PathLike[str], *, step: float | None = None, whole: bool = False
) -> None:
    """Write probabilities, predicted values or a density at the centres of a grid's cells.

    Parameters
    ----------
    path
        A name ending in ``.nc`` (CF NetCDF; needs the extra ``netcdf``) or ``.csv``.
    step
        The cell size in degrees, or in the unit of the period for angles. By default a round
        number that gives at most 720 cells across.
    whole
        Cover the whole sphere, even if the data are regional places or sky positions.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in GRID_SUFFIXES:
        raise ValueError(f"A grid is written as .nc or .csv, not as {Path(path).name}.")
    model = model.as_mapped()
    grid = _choose_grid(model, step, whole)
    if suffix == ".csv":
        write_rows(path, _table_rows(model, grid))
        return
    with atomic_path(path) as temporary:
        _write_netcdf(model, grid, temporary)


def _limits(model: Any, whole: bool) -> tuple[str, dict[str, tuple[float, float]]]:
    if model.directions is not None:
        raise several_refused("A grid")
    points = footprint(model)
    if model.dimension_ > 3:
        raise ValueError(f"A grid needs a circle or a sphere, not {model.dimension_} dimensions.")
    if model.dimension_ == 2:
        return "angle", {"angle": (0, model.period)}
    coordinates = model.coordinates if model.coordinates in _AXES else "latlon"
    elevation, azimuth, _ = _AXES[coordinates]
    if coordinates not in ("latlon", "radec"):
        return coordinates, {elevation: (-90 * (coordinates == "decinc"), 90), azimuth: (0, 360)}
    box = Box() if whole or model.is_axial else Box.around(points)
    west = box.west
    if coordinates == "radec":
        west = 0 if box.east - box.west == 360 else west % 360
    east = west + box.east - box.west
    return coordinates, {elevation: (box.south, box.north), azimuth: (west, east)}


def _choose_grid(model: Any, step: float | None, whole: bool) -> _Grid:
    coordinates, limits = _limits(model, whole)
    sizes = [high - low for low, high in limits.values()]
    if step is None:
        least = max(sizes) / _CELLS_ACROSS
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    if not 0 < step <= min(sizes):
        raise ValueError(f"The step must be positive and at most {min(sizes):g}, not {step:g}.")
    if math.prod(size / step for size in sizes) > MAX_CELLS:
        raise ValueError(f"A step of {step:g} gives over {MAX_CELLS:,} cells. Take a larger one.")
    axes = {}
    for name, (low, high) in limits.items():
        centres = cell_centres(low, high, step).round(12)
        axes[name] = centres[(centres > low) & (centres <= high)]
    return _Grid(axes, coordinates)


def _table_rows(model: Any, grid: _Grid) -> Iterator[OutputBatch]:
    for _, cells, values in grid.bands(model):
        if values.ndim == 1:
            name = "predicted" if isinstance(model, DirectionalRegressor) else "density"
            yield OutputBatch(pa.table(cells), pa.table({name: values}))
            continue
        added = {"predicted": pa.array(model.classes_.tolist()).take(values.argmax(axis=1))}
        added |= {f"p_{name}": p for name, p in zip(model.classes_, values.T.round(6), strict=True)}
        yield OutputBatch(pa.table(cells), pa.table(added))


def _write_netcdf(model: Any, grid: _Grid, path: Path) -> None:
    try:
        import netCDF4
    except ImportError:
        raise ImportError(
            'Writing NetCDF needs the extra "netcdf": in a clone, pip install ".[netcdf]"'
        ) from None

    with netCDF4.Dataset(path, "w") as file:
        file.Conventions = "CF-1.8"
        file.source = f"spherelearn {__version__}, {type(model).__name__}"
        for name, centres in grid.axes.items():
            file.createDimension(name, len(centres))
            axis = file.createVariable(name, "f8", (name,))
            in_degrees = name != "angle" or model.period == 360
            plain = {"long_name": name, "units": "degree" if in_degrees else "1"}
            axis.setncatts(_CF_AXES.get(name, plain))
            axis[:] = centres
        axes = tuple(grid.axes)
        shape = (-1, *grid.shape[1:])
        if isinstance(model, DirectionalClassifier):
            probability, predicted = _class_variables(file, model, grid)
            for band, _, values in grid.bands(model):
                probability[:, band] = values.T.reshape(values.shape[1], *shape)
                predicted[band] = values.argmax(axis=1).reshape(shape)
        else:
            field = _field_variable(file, model, axes)
            for band, _, values in grid.bands(model):
                field[band] = values.reshape(shape)


def _field_variable(file: Any, model: Any, axes: tuple[str, ...]) -> Any:
    is_value = isinstance(model, DirectionalRegressor)
    name = "predicted" if is_value else "density"
    field = file.createVariable(name, "f8", axes, compression="zlib")
    field.long_name = "predicted value" if is_value else "probability density"
    if not is_value:
        field.units = "sr-1" if model.dimension_ == 3 else "rad-1"
    return field


def _class_variables(file: Any, model: DirectionalClassifier, grid: _Grid) -> tuple[Any, Any]:
    file.createDimension("class", len(model.classes_))
    names = file.createVariable("class_name", str, ("class",))
    names.long_name = "class"
    names[:] = np.array([str(label) for label in model.classes_], dtype=object)
    # Thin chunks let each band be compressed once, however many classes there are.
    first, *others = grid.shape
    chunks = (1, min(first, 8), *others) if others else None
    probability = file.createVariable(
        "probability", "f4", ("class", *grid.axes), compression="zlib", chunksizes=chunks
    )
    probability.setncatts(
        {"long_name": "class probability", "units": "1", "coordinates": "class_name"}
    )
    predicted = file.createVariable("predicted", "i2", tuple(grid.axes), compression="zlib")
    predicted.long_name = "position of the likeliest class in class_name, from 0"
    return probability, predicted
