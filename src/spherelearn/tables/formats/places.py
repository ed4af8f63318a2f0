"""What the formats for maps share: points, in any system, as columns of latitude and longitude."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import numbers_among
from spherelearn.tables.cells import Geography
from spherelearn.tables.columns import Selection
from spherelearn.tables.projection import to_degrees

NOT_POINTS = (
    "The file's geometry is not points. Make points of it, such as centroids, or name the "
    "columns that hold the direction."
)


def place_columns(taken: Sequence[str]) -> Selection:
    """The names for the geometry's latitude and longitude, beside the file's own columns."""
    prefix = ""
    while {f"{prefix}latitude", f"{prefix}longitude"} & set(taken):
        prefix += "geometry_"
    return Selection(("lat", "lon"), (f"{prefix}latitude", f"{prefix}longitude"))


def point_coordinates(geometry: pa.Array) -> tuple[Floats, Floats]:
    """x and y from WKB or GeoArrow's points; NaN for anything but a single point."""
    geometry = getattr(geometry, "storage", geometry)
    if pa.types.is_struct(geometry.type):
        x, y = (axis.to_numpy(zero_copy_only=False) for axis in geometry.flatten()[:2])
        return x, y
    import shapely

    try:
        shapes = shapely.from_wkb(geometry.to_numpy(zero_copy_only=False))
    except (shapely.errors.ShapelyError, NotImplementedError, TypeError) as error:
        raise ValueError(f"The file's geometry cannot be read as points ({error}).") from None
    is_point = (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)
    found = np.full((len(shapes), 2), np.nan)
    found[is_point] = shapely.get_coordinates(shapes[is_point])
    return found[:, 0], found[:, 1]


def geoparquet_metadata(crs: dict[str, Any] | None) -> bytes:
    """What describes a column of WKB called ``geometry``. With no `crs`, it is in degrees."""
    about = {"encoding": "WKB", "geometry_types": [], **({"crs": crs} if crs else {})}
    columns = {"geometry": about}
    return json.dumps(
        {"version": "1.0.0", "primary_column": "geometry", "columns": columns}
    ).encode()


def crs_of(column: dict[str, Any]) -> str | None:
    """The system of a GeoParquet column: its code if it has one, as the usual need no library."""
    match crs := column.get("crs"):
        case {"id": {"authority": "EPSG" | "OGC" as authority, "code": code}}:
            return f"{authority}:{code}"
        case dict():
            return json.dumps(crs)
    return crs and str(crs)


def holds_points(column: dict[str, Any]) -> bool:
    """Whether a GeoParquet column may hold points, in a form that can be read."""
    kinds = column.get("geometry_types") or ["Point"]
    return "Point" in str(kinds) and column.get("encoding") in ("WKB", "point")


def own_places(table: pa.Table, geography: Geography) -> Floats | None:
    """The latitude and longitude of each row's geometry, if the rows have points."""
    if geography.degrees:
        columns = (table[name].combine_chunks() for name in geography.degrees)
        return np.column_stack([numbers_among(column) for column in columns])
    if geography.parquet:
        geo = json.loads(geography.parquet)
        name = geo["primary_column"]
        if holds_points(about := geo["columns"][name]):
            # A layer's own geometry comes after any field of the same name.
            geometry = table.column(table.schema.get_all_field_indices(name)[-1])
            lat, lon = to_degrees(*point_coordinates(geometry.combine_chunks()), crs_of(about))
            # With no system declared, the numbers may be metres.
            if (np.abs(lat) <= 90).any():
                return np.column_stack([lat, lon])
    return None


def degree_columns(x: Floats, y: Floats, crs: str | None) -> list[pa.Array]:
    """Latitude and longitude, empty where there is no point."""
    return [pa.array(values, from_pandas=True) for values in to_degrees(x, y, crs)]
