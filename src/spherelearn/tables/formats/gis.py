"""GeoPackage, shapefiles, KML and GPX, through GDAL.

GDAL chooses a driver by a file's name and first bytes, and some drivers follow links to servers.
So it is given only files whose format is already known, under the ending of that format.
"""

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.tables.cells import Cells, Geography, cells_in_memory, numbered_rows, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.extras import import_extra
from spherelearn.tables.formats.grids import others_note, wanted_parts
from spherelearn.tables.formats.places import (
    NOT_POINTS,
    degree_columns,
    geoparquet_metadata,
    place_columns,
    point_coordinates,
)
from spherelearn.tables.projection import crs_note, parse_crs
from spherelearn.tables.sources import SHAPEFILE_PARTS, Source

_OTHER_DRIVERS = re.compile(rb"(?i)<(?:\w+:)?(?:OGR\w+|\w+_Capabilities|GDAL\w+|\w*VRT\w*)")
_GPX_LAYERS = ("track_points", "waypoints", "route_points")
_KML_DISPLAY = ("altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon")


def _for_gdal(source: Source, ending: str) -> Path:
    path = source.path.absolute()
    with path.open("rb") as file:
        if ending in (".kml", ".gpx") and _OTHER_DRIVERS.search(file.read(2**16)):
            raise ValueError("The file describes another source of data, which is not opened.")
    # pyogrio takes ! for a member of an archive, and ? # ; for parts of an address.
    if path.suffix.lower() == ending and not re.search(r"[!?#;]", str(path)):
        return path
    copy = source.scratch(f"layer{ending}")
    shutil.copyfile(path, copy)
    for part in SHAPEFILE_PARTS if ending == ".shp" else ():
        if path.with_suffix(part).is_file():
            shutil.copyfile(path.with_suffix(part), copy.with_suffix(part))
    return copy


def _layer(pyogrio: Any, path: Path, name: str) -> tuple[pa.Table, str | None]:
    """A layer's table, with any geometry as WKB in a last column of that name, and its CRS."""
    about, table = pyogrio.read_arrow(path, layer=name)
    if about["geometry_type"] is None:
        return table.append_column("geometry", pa.nulls(len(table), pa.binary())), None
    column = about["geometry_name"] or "wkb_geometry"
    geometry = table[column].combine_chunks()
    table = table.drop_columns(column)
    return table.append_column("geometry", getattr(geometry, "storage", geometry)), about["crs"]


def _points(table: pa.Table) -> tuple[Any, Any]:
    return point_coordinates(table.columns[-1].combine_chunks())


def _has_points(table: pa.Table) -> bool:
    return not np.isnan(_points(table)[0]).all()


def _folders_joined(layers: dict[str, pa.Table]) -> pa.Table:
    """KML's folders are one table, with the folder's name in a column."""
    tables = [
        table.drop_columns(
            [name for name in _KML_DISPLAY if name in table.column_names]
        ).add_column(
            0, "folder" + "_" * ("folder" in table.column_names), pa.repeat(folder, len(table))
        )
        for folder, table in layers.items()
    ]
    joined = pa.concat_tables(tables, promote_options="permissive")
    return joined.drop_columns("geometry").append_column("geometry", joined["geometry"])


def _read_layers(source: Source, request: Request, kind: str, ending: str) -> Cells:
    pyogrio = import_extra("pyogrio", "gis", kind)
    path, errors = _for_gdal(source, ending), pyogrio.errors
    try:
        names = [str(name) for name, _ in pyogrio.list_layers(path)]
        if ending == ".gpx" and source.part is None:
            names = list(_GPX_LAYERS)
        layers = {name: _layer(pyogrio, path, name) for name in wanted_parts(names, source.part)}
    except (errors.DataSourceError, errors.DataLayerError, pa.ArrowInvalid, OSError) as error:
        raise ValueError(f"The file cannot be read as {kind}: {error}") from None
    filled = [name for name, (table, _) in layers.items() if len(table)]
    if not filled:
        raise ValueError(f"The file is {kind} with no features of its own. Links are not followed.")
    with_points = [name for name in filled if _has_points(layers[name][0])]
    name = (with_points or filled)[0]
    table, crs = layers[name]
    origin, notes = f"layer {quoted(name)} of {kind}", others_note(name, filled, source.part)
    if ending == ".kml":
        table = _folders_joined({name: layers[name][0] for name in with_points or filled})
    if ending in (".kml", ".shp"):
        origin, notes = kind, []
    return _cells(table, request.crs or crs, origin, notes)


def _cells(table: pa.Table, crs: str | None, origin: str, notes: list[str]) -> Cells:
    x, y = _points(table)
    metadata = geoparquet_metadata(parse_crs(crs).to_json_dict() if crs else None)
    details: dict[str, Any] = {"geography": Geography(parquet=metadata)}
    if np.isnan(x).all():
        details["unread_position"] = NOT_POINTS if table.columns[-1].null_count < len(x) else None
    else:
        places = place_columns(table.column_names)
        for name, column in zip(places.names, degree_columns(x, y, crs), strict=True):
            table = table.append_column(name, column)
        details["preferred"] = places.choice
        notes += crs_note(crs) if crs else ["The file names no CRS, so it is taken as degrees."]
    whole = numbered_rows(table, "Feature")
    return cells_in_memory(table.column_names, whole, origin, notes=notes, **details)


def read_geopackage(source: Source, request: Request) -> Cells:
    """Open the first layer of points, or the layer that is named."""
    return _read_layers(source, request, "a GeoPackage", ".gpkg")


def read_shapefile(source: Source, request: Request) -> Cells:
    """Open a .shp file, with its other parts beside it."""
    return _read_layers(source, request, "a shapefile", ".shp")


def read_kml(source: Source, request: Request) -> Cells:
    """Open the placemarks of every folder that has points."""
    return _read_layers(source, request, "KML", ".kml")


def read_gpx(source: Source, request: Request) -> Cells:
    """Open the points of tracks, or else waypoints, or else the points of routes."""
    return _read_layers(source, request, "GPX", ".gpx")
