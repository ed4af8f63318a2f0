"""Coordinates in any reference system, converted to latitude and longitude by pyproj."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import numbers_among
from spherelearn.tables.cells import Cells, as_text, listed, quoted
from spherelearn.tables.columns import Request
from spherelearn.tables.conventions import UTM_ZONE
from spherelearn.tables.extras import import_extra
from spherelearn.tables.names import named_like, plainly

# Degrees from Greenwich, on datums within a few metres of WGS 84.
_PLAIN_DEGREES = re.compile(
    r"(?i).*(?:CRS:?84h?|EPSG\W+(?:[\d.]+\W)?(?:4326|4979|4269|4258|4283|4167|4674|7844))"
)
_ZONE = re.compile(r"\s*(\d\d?)(?:\.0)? ?[A-Za-z]?\s*")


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


def check_projected(cells: Cells, request: Request, names: Sequence[str], crs: str) -> None:
    """Refuse a projection that the table itself speaks against. `names` are northing, easting."""
    system = parse_crs(crs)
    if system.is_projected and plainly("lat", names[:1]):
        sizes = np.abs([numbers_among(cells.sample.column(name)) for name in names]).T
        fit = (sizes <= (90, 360)).all(axis=1) & sizes.any(axis=1)
        if 2 * fit.sum() > np.isfinite(sizes).all(axis=1).sum():
            raise ValueError(
                f"{listed(names)} hold degrees, but {quoted(system.name)} is projected. --crs "
                "names the system that the numbers are in, so leave it out or say --crs EPSG:4326."
            )
    for name in named_like(UTM_ZONE, request.free(cells.names)) if system.utm_zone else ():
        texts = {
            text
            for batch in cells.batches([name])
            for text in as_text(batch.column(name)).drop_null().unique().to_pylist()
        }
        zones = {int(found[1]): text for text in sorted(texts) if (found := _ZONE.fullmatch(text))}
        if len(zones) > 1 and (own := zones.get(int(system.utm_zone[:-1]))):
            raise ValueError(
                f"{quoted(name)} names several UTM zones, but {quoted(system.name)} is one. Choose "
                f"its rows, as in --where {quoted(f'{name}={own}')}, or rename the column if all "
                "are in that system."
            )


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
