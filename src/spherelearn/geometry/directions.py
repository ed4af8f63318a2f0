"""Tables in which each row holds several directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.geometry.coordinates import (
    AXIAL_COORDINATES,
    Coordinates,
    check_convention,
    check_name_order,
    from_points,
    is_several,
    refuse_times,
    to_points,
)
from spherelearn.geometry.product import Product
from spherelearn.runtime.arrays import Floats

EachCoordinates: TypeAlias = Coordinates | Sequence[Coordinates]
EachPeriod: TypeAlias = float | Sequence[float]
EachAxial: TypeAlias = bool | Sequence[bool]

MAX_DIRECTIONS = 16
_COLUMNS = {"angle": 1, "unit": 3, "vectors": 3}


def for_each(name: str, value: Any, count: int) -> list[Any]:
    """A setting that was given once for all the directions, or once for each."""
    values = list(value) if is_several(value) else [value] * count
    if len(values) != count:
        raise ValueError(
            f"{name} has {len(values)} values, but coordinates lists {count} directions. "
            "Give one value, or one for each direction."
        )
    return values


@dataclass(frozen=True)
class Directions:
    """The convention of each direction in a row. They take the columns of a table in order.

    An angle takes one column, a vector three, and every other convention two.

    Examples
    --------
    >>> directions = Directions.of(["latlon", "angle"], period=24)
    >>> directions.to_table(directions.to_points([[51.5, -0.1, 18]])).round(6).tolist()
    [[51.5, -0.1, 18.0]]
    """

    coordinates: tuple[str, ...]
    period: tuple[float, ...]
    axial: tuple[bool, ...]

    @classmethod
    def of(cls, coordinates: Any, period: Any = 360, axial: Any = False) -> Self | None:
        """What an estimator's settings describe; None if `coordinates` is not a list."""
        if not is_several(coordinates):
            if is_several(period) or is_several(axial):
                raise ValueError("period and axial can be lists only if coordinates is a list too.")
            return None
        names = tuple(coordinates)
        if not 0 < len(names) <= MAX_DIRECTIONS:
            raise ValueError(f"coordinates must list from 1 to {MAX_DIRECTIONS} directions.")
        for name in names:
            check_convention(name)
        pairs = zip(names, for_each("axial", axial, len(names)), strict=True)
        axes = tuple(bool(flag) or name in AXIAL_COORDINATES for name, flag in pairs)
        return cls(names, tuple(for_each("period", period, len(names))), axes)

    @property
    def product(self) -> Product:
        """The directions with equal shares, which is how `to_points` joins them."""
        dimensions = tuple(2 if name == "angle" else 3 for name in self.coordinates)
        return Product(dimensions, self.axial, (1 / len(dimensions),) * len(dimensions)).weighted()

    @property
    def columns(self) -> list[slice]:
        """The columns of each direction."""
        ends = np.cumsum([0, *(_COLUMNS.get(name, 2) for name in self.coordinates)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    def check_columns(self, X: Any) -> None:
        """Refuse a table with too few or too many columns, times, or a pair named in reverse."""
        refuse_times(X)
        shape, wanted = X.shape if hasattr(X, "shape") else np.shape(X), self.columns[-1].stop
        if shape[1:] != (wanted,):
            sizes = " + ".join(str(part.stop - part.start) for part in self.columns)
            raise ValueError(
                f"coordinates={list(self.coordinates)} takes {sizes} columns, "
                f"but X has shape {shape}."
            )
        for name, part in zip(self.coordinates, self.columns, strict=True):
            check_name_order(list(getattr(X, "columns", ()))[part], name)

    def to_points(self, X: ArrayLike) -> Floats:
        """A table to joined unit rows."""
        self.check_columns(X)
        table, parts = np.asarray(X, dtype=np.float64), []
        for number, part in enumerate(self.columns):
            try:
                parts.append(to_points(table[:, part], *self._convention(number)))
            except ValueError as error:
                raise ValueError(f"Direction {number + 1}: {error}") from None
        return self.product.join(parts)

    def to_table(self, points: Floats) -> Floats:
        """The inverse of `to_points`. Of an axis, it gives either end."""
        return self.write(self.product.split(points))

    def write(self, parts: Sequence[Floats]) -> Floats:
        """A table from each direction's unit rows."""
        return np.hstack([from_points(p, *self._convention(j)) for j, p in enumerate(parts)])

    def _convention(self, number: int) -> tuple[str, float]:
        return self.coordinates[number], self.period[number]
