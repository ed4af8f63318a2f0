"""Map projections of the unit sphere.

Each works in local components: right, up, and towards the viewer at the centre of the map.
The inverses broadcast `x` against `y`, and also say which positions are on the map.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.polynomial import Polynomial

from spherelearn.geometry.coordinates import from_latlon
from spherelearn.runtime.arrays import Booleans, Floats

Components: TypeAlias = tuple[Floats, Floats, Floats]

# Šavrič, Patterson and Jenny (2019), "The Equal Earth map projection".
_HEIGHT = Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
_SLOPE = _HEIGHT.deriv()
_SQUEEZE = np.sqrt(3) / 2


@dataclass(frozen=True)
class Projection:
    """A projection and its inverse."""

    forward: Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]
    inverse: Callable[[Floats, Floats], tuple[Components, Booleans]]


def facing(lat: float, lon: float, mirrored: bool = False) -> Floats:
    """Rows right, up and towards the viewer, for a map centred on a point with north up."""
    towards, east = from_latlon(lat, lon), from_latlon(0, lon + 90)
    return np.stack([-east if mirrored else east, np.cross(towards, east), towards])


def _root(square: Floats) -> Floats:
    return np.sqrt(np.maximum(square, 0.0))


def _lambert(right: Floats, up: Floats, towards: Floats) -> tuple[Floats, Floats]:
    scale = np.sqrt(2 / np.maximum(1 + towards, 1e-12))
    return scale * right, scale * up


def _lambert_inverse(x: Floats, y: Floats) -> tuple[Components, Booleans]:
    squared = x * x + y * y
    scale = _root(1 - squared / 4)
    return (scale * x, scale * y, 1 - squared / 2), squared < 4


def _orthographic(right: Floats, up: Floats, towards: Floats) -> tuple[Floats, Floats]:
    return right, up


def _orthographic_inverse(x: Floats, y: Floats) -> tuple[Components, Booleans]:
    squared = x * x + y * y
    return (x, y, _root(1 - squared)), squared <= 1


def _hammer(right: Floats, up: Floats, towards: Floats) -> tuple[Floats, Floats]:
    """Lambert's projection of half the longitude, stretched to twice the width."""
    half, radius = np.arctan2(right, towards) / 2, np.hypot(right, towards)
    x, y = _lambert(radius * np.sin(half), up, radius * np.cos(half))
    return 2 * x, y


def _hammer_inverse(x: Floats, y: Floats) -> tuple[Components, Booleans]:
    (right, up, towards), _ = _lambert_inverse(x / 2, y)
    radius = np.maximum(np.hypot(right, towards), 1e-300)
    return (2 * right * towards / radius, up, (towards**2 - right**2) / radius), towards >= 0


def _equal_earth(right: Floats, up: Floats, towards: Floats) -> tuple[Floats, Floats]:
    theta = np.arcsin(_SQUEEZE * up)
    return np.arctan2(right, towards) * np.cos(theta) / (_SQUEEZE * _SLOPE(theta)), _HEIGHT(theta)


def _equal_earth_inverse(x: Floats, y: Floats) -> tuple[Components, Booleans]:
    theta = y
    for _ in range(6):  # Newton's method.
        theta = theta - (_HEIGHT(theta) - y) / _SLOPE(theta)
    up = np.sin(theta) / _SQUEEZE
    lon, radius = x * (_SQUEEZE * _SLOPE(theta) / np.cos(theta)), _root(1 - up * up)
    return (radius * np.sin(lon), up, radius * np.cos(lon)), (abs(lon) <= np.pi) & (abs(up) <= 1)


LAMBERT = Projection(_lambert, _lambert_inverse)
ORTHOGRAPHIC = Projection(_orthographic, _orthographic_inverse)
HAMMER = Projection(_hammer, _hammer_inverse)
EQUAL_EARTH = Projection(_equal_earth, _equal_earth_inverse)
