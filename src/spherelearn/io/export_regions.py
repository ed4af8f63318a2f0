"""Class regions as GeoJSON (RFC 7946)."""

import json
import logging
import math
import os
from typing import Any

import numpy as np
import shapely

from spherelearn.geometry.coordinates import from_latlon
from spherelearn.geometry.grids import Borders, Box, trace_borders
from spherelearn.io.atomic import atomic_path
from spherelearn.models.base import DirectionalClassifier
from spherelearn.models.probing import decide, require_classifier, rows_of
from spherelearn.runtime.arrays import Floats

_MAPPABLE = ("latlon", "radec", "unit", "vectors")
_RESOLUTIONS = range(16, 8001)


def regions_geojson(model: DirectionalClassifier, resolution: int = 1440) -> dict[str, Any]:
    """A FeatureCollection with one MultiPolygon for each class that is predicted somewhere.

    The regions tile the whole sphere without gap or overlap, and are cut at the antimeridian.
    They are traced on a grid of `resolution` cells around the equator, to which regional data add
    a finer one over their own extent. The property ``class`` holds the label.
    """
    model = require_classifier(model)
    if model.dimension_ != 3 or model.coordinates not in _MAPPABLE:
        raise ValueError("GeoJSON holds places on a globe. Write a .csv grid or a picture instead.")
    if resolution not in _RESOLUTIONS:
        raise ValueError(f"resolution must be from 16 to 8000, not {resolution!r}.")
    lat, lon = _grid_lines(Box.around(rows_of(model).points), resolution)
    decisions = decide(model, from_latlon(lat[:, None], lon).reshape(-1, 3))
    shape = len(lat), len(lon)
    borders = trace_borders(
        lon, lat, decisions.classes.reshape(shape), decisions.leads.reshape(shape)
    )
    faces = _faces(lat, lon, borders)

    # Every face holds a node beside a border; or, if there is no border, the first node.
    nodes = np.union1d(borders.sides, [0])
    tree = shapely.STRtree(shapely.points(lon[nodes % len(lon)], lat[nodes // len(lon)]))
    face, node = tree.query(faces, predicate="intersects")
    owners = np.empty(len(faces), np.int64)
    owners[face] = decisions.classes[nodes[node]]

    labels = model.classes_.tolist()
    absent = [str(labels[number]) for number in np.setdiff1d(range(len(labels)), owners)]
    if absent:
        logging.getLogger("spherelearn").info(
            "No region for %s: never the likeliest class at a point of the grid.", ", ".join(absent)
        )
    features = [
        {
            "type": "Feature",
            "properties": {"class": labels[number]},
            "geometry": shapely.MultiPolygon(faces[owners == number].tolist()).__geo_interface__,
        }
        for number in np.unique(owners)
    ]
    return {"type": "FeatureCollection", "features": features}


def save_regions(
    model: DirectionalClassifier, path: str | os.PathLike[str], resolution: int = 1440
) -> None:
    """Write `regions_geojson` to a file."""
    text = json.dumps(regions_geojson(model, resolution), separators=(",", ":"), default=str)
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _grid_lines(box: Box, resolution: int) -> tuple[Floats, Floats]:
    lat, lon = np.linspace(-90, 90, resolution // 2 + 1), np.linspace(-180, 180, resolution + 1)
    if box.north - box.south < 90:
        lat = _refine(lat, box.south, box.north, resolution // 2)
    if box.east - box.west < 180:
        lon = _refine(lon, box.west, box.east, resolution // 2)
        lon = _refine(lon, box.west - 360, box.east - 360, resolution // 2)
    return lat, lon


def _refine(lines: Floats, low: float, high: float, cells: int) -> Floats:
    """Replace the lines between `low` and `high` by finer ones, keeping the first and last."""
    fine, step = np.linspace(low, high, cells + 1, retstep=True)
    fine = fine[(fine > lines[0] + step / 2) & (fine < lines[-1] - step / 2)]
    outside = (lines < low - step / 2) | (lines > high + step / 2)
    outside[[0, -1]] = True
    return np.union1d(lines[outside], fine)


def _faces(lat: Floats, lon: Floats, borders: Borders) -> Any:
    """The polygons into which the borders cut the rectangle of longitude and latitude."""
    # Short numbers keep the file small. These are still far finer than any cell.
    decimals = 3 - math.floor(math.log10(min(np.diff(lat).min(), np.diff(lon).min())))
    pieces = [borders.segments]
    for along, lines, limit in ((0, lon, 90.0), (1, lat, 180.0)):
        for side in (-limit, limit):
            met = borders.crossings[borders.crossings[:, 1 - along] == side, along]
            stops = np.union1d(lines, met)
            frame = np.full((len(stops), 2), side)
            frame[:, along] = stops
            pieces.append(np.stack([frame[:-1], frame[1:]], axis=1))
    edges = shapely.linestrings(np.concatenate(pieces).round(decimals))
    return shapely.orient_polygons(shapely.get_parts(shapely.polygonize(edges)))
