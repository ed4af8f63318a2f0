"""Coordinates in any reference system, converted to latitude and longitude by pyproj."""

import re
from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.cells import quoted
from spherelearn.tables.extras import import_extra

# Degrees from Greenwich, on datums within a few metres of WGS 84.
_PLAIN_DEGREES = re.compile(
    r"(?i).*(?:CRS:?84h?|EPSG\W+(?:[\d.]+\W)?(?:4326|4979|4269|4258|4283|4167|4674|7844))"
)


def is_plain_degrees(crs: str | None) -> bool:
    """Whether coordinates in this system need no conversion."""
    return crs is None or bool(_PLAIN_DEGREES.fullmatch(crs))


def parse_crs(crs: str) -> Any:
    """The `pyproj.CRS` of a code, or of a definition in WKT, PROJ or JSON."""
    pyproj = import_extra("pyproj", "gis", f"coordinates in the system {quoted(crs)}")
    try:
        system = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        system = None
    if system is None or not (system.is_projected or system.is_geographic):
        raise ValueError(
            f"{quoted(crs)} is not a known system of coordinates on the globe. "
            "Give --crs with a code such as EPSG:32633."
        )
    return system


def crs_note(crs: str | None) -> list[str]:
    """A sentence on the conversion, if there is one."""
    if crs is None or is_plain_degrees(crs):
        return []
    return [f"Converted from {quoted(parse_crs(crs).name)} to latitude and longitude."]


def to_degrees(x: Floats, y: Floats, crs: str | None) -> tuple[Floats, Floats]:
    """Latitude and longitude, from an easting or longitude `x` and a northing or latitude `y`."""
    if crs is None or is_plain_degrees(crs):
        return y, x
    system = parse_crs(crs)
    import pyproj

    # With its network on, PROJ fetches any grid that a definition names.
    was_enabled = pyproj.network.is_network_enabled()
    pyproj.network.set_network_enabled(False)
    try:
        transformer = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True)
        lon, lat = transformer.transform(np.append(x, np.nan), np.append(y, np.nan))
    except pyproj.exceptions.ProjError as error:
        raise ValueError(f"Cannot convert from {quoted(system.name)}: {error}.") from None
    finally:
        pyproj.network.set_network_enabled(was_enabled)
    # The extra row keeps pyproj from taking a single row for a scalar.
    lat, lon, given = lat[:-1], lon[:-1], ~np.isnan(x + y)
    if (lost := given & ~np.isfinite(lat + lon)).any():
        at = lost.argmax()
        raise ValueError(
            f"The point ({x[at]:.10g}, {y[at]:.10g}) lies outside {quoted(system.name)}. "
            "Check the system, and give it with --crs."
        )
    return np.where(given, lat, np.nan), np.where(given, lon, np.nan)
