"""Which rows are copies of one location."""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.runtime.threads import spans
from spherelearn.samples.repeats import FEWEST_LOCATIONS_TO_SEE_COPIES, explain_repeats

# Rows that agree to about 1e-11 are one location, as longitudes 190.1 and -169.9 should be.
_RESOLUTION = 2.0**36
_VALUES_AT_ONCE = 2**16
# Single precision or five decimals move a copy by about 1e-7. Cells of 3e-5 show such twins.
_TWIN_DISTANCE, _TWIN_RESOLUTION = 5e-7, 2.0**15
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Locations:
    """The distinct locations of a sample.

    Attributes
    ----------
    index : array of shape (n,)
        The location of each row, numbered in order of first appearance.
    count, rows : int
        How many locations, and how many rows they hold.
    copies : int
        How many times a row may have been entered; usually 1.
    grid_step : float or None
        In radians, if rows repeat because directions were rounded to a recording grid.
    is_exact : bool
        False if some copies differ by a loss of precision.
    """

    index: Integers
    count: int
    rows: int
    copies: int
    grid_step: float | None
    is_exact: bool = True

    @property
    def has_repeats(self) -> bool:
        """Whether any two rows share a location."""
        return self.count < self.rows


def canonical_ends(points: Floats) -> Floats:
    """The end of each axis whose largest component is positive: the same for x and -x."""
    # Rounding stops noise from deciding between components of equal size.
    largest = np.rint(np.abs(points) * 2.0**20).argmax(axis=1)[:, None]
    return np.asarray(points * np.sign(np.take_along_axis(points, largest, axis=1)))


def location_keys(points: Floats, axial: bool = False, resolution: float = _RESOLUTION) -> Integers:
    """A 64-bit hash of each row, equal for copies of a location."""
    multipliers = own_stream("keys").integers(2**62, size=points.shape[1]) * 2 + 1
    keys = np.empty(len(points), np.int64)
    for part in spans(len(points), _VALUES_AT_ONCE // points.shape[1] + 1):
        cells = np.rint((canonical_ends(points[part]) if axial else points[part]) * resolution)
        keys[part] = np.einsum("ij,j->i", cells.astype(np.int64), multipliers)
    return keys


def first_rows(index: Integers, count: int) -> Integers:
    """The first row that holds each of the numbers 0 to ``count - 1``."""
    first = np.full(count, len(index))
    np.minimum.at(first, index, np.arange(len(index)))
    return first


def find_locations(points: Floats, axial: bool = False, counts: Floats | None = None) -> Locations:
    """Group unit rows by location. Each may stand for several, as `counts` says."""
    import pandas as pd

    index, keys = pd.factorize(location_keys(points, axial))
    count = len(keys)
    twins = _twins(canonical_ends(points) if axial else points, count)
    if twins is not None:
        index, count = twins, int(twins.max()) + 1
    total = len(points) if counts is None else round(counts.sum())
    if count == total:
        return Locations(index, count, total, 1, None)
    rows = np.bincount(index, counts).astype(np.int64)
    copies, step = explain_repeats(points[first_rows(index, count)], rows, axial)
    return Locations(index, count, total, copies, step, twins is None)


def _twins(points: Floats, distinct: int) -> Integers | None:
    """Locations that join near-copies, if many rows have one and hardly any is merely close."""
    import pandas as pd

    cells, keys = pd.factorize(location_keys(points, resolution=_TWIN_RESOLUTION))
    if len(keys) < FEWEST_LOCATIONS_TO_SEE_COPIES or len(keys) > _NEARLY_ALL * distinct:
        return None
    offsets = points - points[first_rows(cells, len(keys))[cells]]
    is_twin = np.einsum("ij,ij->i", offsets, offsets) < _TWIN_DISTANCE**2
    if np.count_nonzero(~is_twin) > (1 - _NEARLY_ALL) * (distinct - len(keys)):
        return None
    joined = np.where(is_twin, keys[cells], location_keys(points))
    return np.asarray(pd.factorize(joined)[0])
