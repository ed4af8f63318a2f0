"""GeoJSON points as a table, with a column for each property."""

import json
from typing import Any

import pyarrow as pa

from spherelearn.tables.angles import numbers_among
from spherelearn.tables.cells import (
    Cells,
    Geography,
    cell_text,
    cells_in_memory,
    column_of,
    numbered_rows,
    quoted,
)
from spherelearn.tables.columns import Request
from spherelearn.tables.formats.places import degree_columns, place_columns
from spherelearn.tables.limits import MAX_COLUMNS, check_limit
from spherelearn.tables.projection import crs_note, is_plain_degrees
from spherelearn.tables.sources import Source


def _position(feature: Any, number: int) -> list[Any]:
    """Longitude and latitude, or easting and northing."""
    if not isinstance(feature, dict) or not isinstance(feature.get("properties") or {}, dict):
        raise ValueError(f"Feature {number} is not a GeoJSON feature.")
    match feature.get("geometry"):
        case None | {"type": "Point", "coordinates": []}:
            return [None, None]
        case {"type": "Point", "coordinates": [longitude, latitude, *_]}:
            return [longitude, latitude]
        case {"type": "MultiPoint", "coordinates": [[longitude, latitude, *_]]}:
            return [longitude, latitude]
    raise ValueError(f"Feature {number} is not a point. Only points can be read from GeoJSON.")


def _crs_of(document: dict[str, Any]) -> str | None:
    match crs := document.get("crs"):
        case None | str():
            return crs
        case {"properties": {"name": str(name)}}:
            return name
        case {"type": "EPSG", "properties": {"code": code}}:
            return f"EPSG:{code}"
    raise ValueError(
        f"The file's crs, {quoted(str(cell_text(crs)))}, is not a name, and links are not "
        "followed. Give it with --crs, as in --crs EPSG:32633."
    )


def read_geojson(source: Source, request: Request) -> Cells:
    """Open a feature, or a collection of them."""
    with source.open_text() as text:
        try:
            document = json.load(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"The file starts as JSON but is not valid: {error}.") from None
    features = [document] if document.get("type") == "Feature" else document.get("features")
    if not isinstance(features, list):
        raise ValueError("The file is JSON, but not a GeoJSON collection of features.")
    positions = [_position(feature, number) for number, feature in enumerate(features, 1)]
    properties = [feature.get("properties") or {} for feature in features]
    keys = list(dict.fromkeys(key for row in properties for key in row))
    check_limit(len(keys), MAX_COLUMNS, "The features have {} properties")
    columns = {key: [row.get(key) for row in properties] for key in keys}
    if "id" not in columns and any("id" in feature for feature in features):
        columns = {"id": [feature.get("id") for feature in features]} | columns
    crs, places = request.crs or _crs_of(document), place_columns(list(columns))
    y, x = (column_of([position[axis] for position in positions]) for axis in (1, 0))
    degrees = [y, x]
    if not is_plain_degrees(crs):
        degrees = degree_columns(numbers_among(x), numbers_among(y), crs)
    header = [*columns, *places.names]
    table = pa.table([*map(column_of, columns.values()), *degrees], header)
    kept = document.keys() - {"type", "features"} if "features" in document else {"crs"}
    members = {key: value for key, value in document.items() if key in kept}
    if request.crs:
        members["crs"] = {"type": "name", "properties": {"name": request.crs}}
    return cells_in_memory(
        header,
        numbered_rows(table, "Feature"),
        "GeoJSON points",
        preferred=places.choice,
        unit="degrees",
        notes=crs_note(crs),
        geography=Geography(features, members, places.names),
    )
