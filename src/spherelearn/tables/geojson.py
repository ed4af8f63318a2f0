"""GeoJSON points as a table, with a column for each property."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from spherelearn.tables.cells import Batch, Cells, cells_in_memory, column_of
from spherelearn.tables.limits import MAX_COLUMNS, check_limit
from spherelearn.tables.sources import open_text


def _position(feature: Any, number: int) -> list[Any]:
    """Longitude and latitude, in the order that GeoJSON has them."""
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


def read_geojson(path: Path) -> Cells:
    """Open a feature, or a collection of them."""
    with open_text(path) as text:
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
    prefix = "geometry_" if columns.keys() & {"latitude", "longitude"} else ""
    columns[f"{prefix}latitude"] = [position[1] for position in positions]
    columns[f"{prefix}longitude"] = [position[0] for position in positions]
    table = pa.table([column_of(values) for values in columns.values()], list(columns))
    return cells_in_memory(
        list(columns),
        Batch(table, 1 + np.arange(len(table)), "Feature"),
        "GeoJSON points",
        preferred=(f"{prefix}latitude", f"{prefix}longitude"),
        unit="degrees",
        features=features,
    )
