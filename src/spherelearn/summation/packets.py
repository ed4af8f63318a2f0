"""A packet of eight targets, and the kernel values that a run of rows adds to its sums."""

import math
from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.compiled import subroutine
from spherelearn.summation.lanes import (
    LANES,
    Lanes,
    broadcast,
    exp2_in_place,
    load,
    store,
    where,
)
from spherelearn.summation.proxies import ORDERS
from spherelearn.summation.shapes import EPANECHNIKOV, HALF_GAUSSIAN, VMF
from spherelearn.summation.sources import Sources

LOG2_E = math.log2(math.e)
NOTHING = -1e300
# The kernel values of this many rows stay in the first-level cache.
_RUN = 132
LONGEST_RUN = max(_RUN, int(ORDERS[-1]) ** 2)


class Query(NamedTuple):
    """Each sum may err by its target's tolerance times (the total over classes + `floor`)."""

    kappa: float
    shape: int
    floor: float
    precise: bool = False


class Run(NamedTuple):
    """Consecutive rows, which open with this many classes' weights on one and the same grid."""

    start: int
    stop: int
    grids: int
    grid_size: int


class Packet(NamedTuple):
    x: Lanes
    y: Lanes
    z: Lanes
    group: Lanes
    root: int


@subroutine
def squared_distance(packet: Packet, x: float, y: float, z: float) -> Lanes:
    dx, dy, dz = packet.x - x, packet.y - y, packet.z - z
    return dx * dx + dy * dy + dz * dz


@subroutine
def log2_kernel(squared: Lanes, query: Query) -> Lanes:
    """Exact for the smooth kernels, and an upper bound for the compact ones."""
    if query.shape == VMF:
        return squared * (-0.5 * LOG2_E * query.kappa)
    t = squared * (0.5 * query.kappa)
    if query.shape == HALF_GAUSSIAN:
        return t * t * -LOG2_E
    return where(t < 1.0, 0.0, NOTHING)


@subroutine
def distance_to_row(packet: Packet, rows: Floats, row: np.uint64) -> Lanes:
    return squared_distance(packet, rows[row, 0], rows[row, 1], rows[row, 2])


@subroutine
def _fill_kernels(
    packet: Packet, rows: Floats, query: Query, run: tuple[int, int], scale: Lanes, kernels: Floats
) -> None:
    """Short loops over a buffer keep the vector unit busier than one long chain of steps does."""
    rate = 0.5 * query.kappa
    if query.shape == VMF or query.shape == HALF_GAUSSIAN:
        for k in range(run[1] - run[0]):
            squared = distance_to_row(packet, rows, np.uint64(run[0] + k))
            store(kernels, k * LANES, log2_kernel(squared, query) - scale)
        exp2_in_place(kernels, (run[1] - run[0]) * LANES, query.precise)
    else:
        slope = 1.0 if query.shape == EPANECHNIKOV else 0.0
        for k in range(run[1] - run[0]):
            t = distance_to_row(packet, rows, np.uint64(run[0] + k)) * rate
            store(kernels, k * LANES, where(t < 1.0, 1.0 - slope * t, 0.0))


@subroutine
def _add_sorted(sources: Sources, start: int, stop: int, kernels: Floats, sums: Floats) -> Lanes:
    """Add the weighted kernel values to their classes. Quick if the class seldom changes."""
    # Two partial sums take turns, since each must wait for its previous addition.
    added = part = other = broadcast(0.0)
    label = sources.labels[start]
    for k in range(stop - start):
        row = np.uint64(start + k)
        if sources.labels[row] != label:
            store(sums, label * LANES, load(sums, label * LANES) + (part + other))
            added, label = added + (part + other), sources.labels[row]
            part = other = broadcast(0.0)
        part, other = other, part + load(kernels, k * LANES) * sources.rows[row, 3]
    store(sums, label * LANES, load(sums, label * LANES) + (part + other))
    return added + (part + other)


@subroutine
def _add_mixed(sources: Sources, start: int, stop: int, kernels: Floats, sums: Floats) -> Lanes:
    """`_add_sorted` without its branch, which classes in random order would keep mispredicting."""
    added = broadcast(0.0)
    for k in range(stop - start):
        row = np.uint64(start + k)
        term, at = load(kernels, k * LANES) * sources.rows[row, 3], sources.labels[row] * LANES
        store(sums, at, load(sums, at) + term)
        added += term
    return added


@subroutine
def add_rows(
    packet: Packet,
    sources: Sources,
    query: Query,
    run: Run,
    masked: bool,
    scale: Lanes,
    kernels: Floats,
    sums: Floats,
) -> Lanes:
    """Add a run of rows to the sums of their classes, and return what was added in all."""
    rows, labels = sources.rows, sources.labels
    added = broadcast(0.0)
    stop = run.start
    while stop < run.stop:
        start = stop
        is_grid = start < run.start + run.grids * run.grid_size
        stop = start + run.grid_size if is_grid else min(start + _RUN, run.stop)
        if start == run.start or not is_grid:
            _fill_kernels(packet, rows, query, (start, stop), scale, kernels)
        for k in range(stop - start if masked else 0):
            is_own = packet.group == sources.groups[np.uint64(start + k)]
            store(kernels, k * LANES, where(is_own, 0.0, load(kernels, k * LANES)))
        label, is_data = labels[start], start < len(sources.groups)
        if is_data and (labels[stop - 1] != label) | (labels[(start + stop) >> 1] != label):
            added += _add_mixed(sources, start, stop, kernels, sums)
        else:
            added += _add_sorted(sources, start, stop, kernels, sums)
    return added
