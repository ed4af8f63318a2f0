"""Which rows lie at exactly one location."""

from functools import cache, cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.runtime.threads import spans

# Rows that agree to about 1e-11 are one location, as longitudes 190.1 and -169.9 should be.
_RESOLUTION = 2.0**36
_VALUES_AT_ONCE = 2**16
# Up to this, marking the keys in a table is quicker than sorting them.
_SLOTS_A_ROW = 8


class Locations:
    """The distinct locations of a sample, from a hash of each row."""

    def __init__(self, keys: Integers) -> None:
        self.keys, ordered = keys, np.sort(keys)
        self.count = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        self.has_repeats = self.count < len(keys)

    @cached_property
    def index(self) -> Integers:
        """The number of each row's location, which does not depend on the order of the rows."""
        return ranks_of(self.keys)

    @cached_property
    def first(self) -> Integers:
        """The first row at each location."""
        return first_rows(self.index, self.count)


def find_locations(points: Floats, axial: bool = False) -> Locations:
    """Group unit rows by location."""
    return Locations(location_keys(points, axial))


def canonical_ends(points: Floats) -> Floats:
    """The end of each axis whose largest component is positive: the same for x and -x."""
    # Rounding stops noise from deciding between components of equal size.
    largest = np.rint(np.abs(points) * 2.0**20).argmax(axis=1)[:, None]
    return np.asarray(points * np.sign(np.take_along_axis(points, largest, axis=1)))


@cache
def _multipliers(dimension: int) -> Integers:
    return own_stream("keys").integers(2**62, size=dimension) * 2 + 1


def location_keys(points: Floats, axial: bool = False) -> Integers:
    """A 64-bit hash of each row, equal for copies of a location."""
    keys, multipliers = np.empty(len(points), np.int64), _multipliers(points.shape[1])
    for part in spans(len(points), _VALUES_AT_ONCE // points.shape[1] + 1):
        cells = np.rint((canonical_ends(points[part]) if axial else points[part]) * _RESOLUTION)
        keys[part] = np.einsum("ij,j->i", cells.astype(np.int64), multipliers)
    return keys


def lots_of(keys: Integers) -> Floats:
    """A number in [0, 1) for each key, as if drawn at random."""
    # Keys are linear in the coordinates, so on a lattice they would form a pattern.
    mixed = (keys ^ keys >> 31) * 0x2545F4914F6CDD1D
    mixed = (mixed ^ mixed >> 29) * 0x5851F42D4C957F2D
    return np.asarray((mixed / 2.0**64 + 0.5) % 1.0)


def ranks_of(keys: Integers) -> Integers:
    """Number the distinct keys from 0, in increasing order."""
    order = keys.argsort()
    ordered, ranks = keys[order], np.zeros(len(keys), np.int64)
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return ranks


def ranks_within(keys: Integers, order_by: Floats | None = None) -> Integers:
    """Number the rows of each key 0, 1, ..., in their own order or by increasing `order_by`."""
    order = keys.argsort(kind="stable") if order_by is None else np.lexsort((order_by, keys))
    ordered, ranks = keys[order], np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - ordered.searchsorted(ordered)
    return ranks


def pair_numbers(first: Integers, second: Integers) -> Integers:
    """Number the distinct pairs of two non-negative numbers from 0, in increasing order."""
    keys = first * (int(second.max()) + 1) + second
    if (size := int(keys.max()) + 1) > _SLOTS_A_ROW * len(keys):
        return ranks_of(keys)
    is_used = np.zeros(size, bool)
    is_used[keys] = True
    return np.asarray(is_used.cumsum()[keys] - 1)


def first_rows(index: Integers, count: int) -> Integers:
    """The first row that holds each of the numbers 0 to ``count - 1``."""
    first = np.full(count, len(index))
    np.minimum.at(first, index, np.arange(len(index)))
    return first


def chords(first: Floats, second: Floats, axial: bool) -> Floats:
    """The straight distances between unit vectors, or between the nearer ends of axes."""
    if axial:
        second = second * np.where(np.vecdot(first, second) < 0, -1.0, 1.0)[..., None]
    offsets = first - second
    return np.asarray(np.sqrt(np.vecdot(offsets, offsets)))


def join(count: int, first: Integers, second: Integers) -> Integers:
    """Number from 0 the sets that `count` items form when each `first` is tied to its `second`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.int64)
