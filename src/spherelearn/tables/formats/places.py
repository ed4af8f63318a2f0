"""What the formats for maps share: points, in any system, as columns of latitude and longitude."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.runtime.arrays import Floats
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


def degree_columns(x: Floats, y: Floats, crs: str | None) -> list[pa.Array]:
    """Latitude and longitude, empty where there is no point."""
    return [pa.array(values, from_pandas=True) for values in to_degrees(x, y, crs)]
