"""A Chebyshev grid of sums over a patch, made by one matrix product.

On the patch's paraboloid, a source's kernel is a Gaussian in a times a Gaussian in b. Its values at
p by p points therefore take 2p exponentials, not p^2. A target that lies a height h off the
paraboloid needs the further factor ``exp(h (z of the source - its own z))``, of which one or two
terms are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import subroutine
from spherelearn.summation.chebyshev import (
    BASIS_SIZE,
    BASIS_U,
    BASIS_V,
    MAX_ORDER,
    NODES,
    evaluate,
    lagrange,
    lebesgue,
    log2_gaussian_error,
)
from spherelearn.summation.lanes import (
    LANES,
    PRECISE_EXP_ERROR,
    QUICK_EXP_ERROR,
    broadcast,
    exp2_in_place,
    lane,
    lane_max,
    load,
    maximum,
    scratch_space,
    store,
)
from spherelearn.summation.packets import LOG2_E
from spherelearn.summation.patches import (
    Patch,
    in_frame,
    rounding_height,
)
from spherelearn.summation.quadtree import Node

MOST_CLASSES = 48
_GRID = MAX_ORDER**2
# The factors of this many sources stay in the first-level cache.
_BATCH = 32
_NEGLIGIBLE = 0.2
# Below this tolerance the quick exponential would use too much of the allowance.
_QUICK_TOLERANCE = 3e-9
_EXPONENT_ROUNDING = 3e-14


class Grid(NamedTuple):
    """Orders are whole numbers of lanes. `tolerance` and `error` are relative to a patch's mass."""

    order_a: int
    order_b: int
    terms: int
    tolerance: float
    error: float


class GridWork(NamedTuple):
    nodes: Floats
    factors: Floats
    peaks: Floats
    grids: Floats
    basis: Floats
    staged: Floats


def grid_work() -> GridWork:
    """Scratch space, with a slot for each of `MOST_CLASSES`."""
    side = 2 * MAX_ORDER
    sizes = side, _BATCH * side, side // LANES, MOST_CLASSES * 2 * _GRID, BASIS_SIZE
    return GridWork._make([*map(scratch_space, sizes), np.empty((4, LANES))])


@subroutine
def _order_for(half_width: float, tolerance: float) -> tuple[int, float]:
    for order in range(LANES, MAX_ORDER + 1, LANES):
        error = 2.0 ** log2_gaussian_error(half_width, order)
        if error <= tolerance:
            break
    return order, error


@subroutine
def choose_grid(patch: Patch, tolerance: float) -> Grid:
    """The cheapest grid that meets the tolerance, or else the finest."""
    order_a, error_a = _order_for(patch.half_a, tolerance / 2)
    order_b, error_b = _order_for(patch.half_b, tolerance / 2)
    # A source at distance D from a target r from the origin differs from it in height by at most
    # (r D + D^2 / 2) / sqrt(kappa). These are the peaks of that, and its square, times exp(-D^2/4).
    kappa, r = patch.kappa, math.sqrt(patch.half_a**2 + patch.half_b**2 + patch.depth**2)
    first = patch.bulge * ((0.86 * r + 0.74) / math.sqrt(kappa) + rounding_height(kappa))
    second = (patch.bulge * ((1.22 * r + 1.48) / math.sqrt(kappa) + rounding_height(kappa))) ** 2
    terms = 1 if first <= tolerance else 2
    return Grid(
        order_a,
        order_b,
        terms,
        tolerance,
        error_a + error_b + (first if terms == 1 else second / 2),
    )


@subroutine
def _add_tile(work: GridWork, grid: Grid, batch: Floats, i: int, j: int, first: int) -> None:
    """Add a batch's weighted outer products to eight by eight points of the grid at `first`."""
    factors, grids, stride = work.factors, work.grids, grid.order_a + grid.order_b
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = broadcast(0.0)
    for k in range(len(batch)):
        along = load(factors, k * stride + grid.order_a + j) * batch[k, 3]
        across = factors[np.uint64(k * stride + i) :]
        s0, s1 = s0 + along * across[0], s1 + along * across[1]
        s2, s3 = s2 + along * across[2], s3 + along * across[3]
        s4, s5 = s4 + along * across[4], s5 + along * across[5]
        s6, s7 = s6 + along * across[6], s7 + along * across[7]
    at = first + i * grid.order_b + j
    for strip in (s0, s1, s2, s3, s4, s5, s6, s7):
        store(grids, at, load(grids, at) + strip)
        at += grid.order_b


@subroutine
def _fill_factors(patch: Patch, grid: Grid, batch: Floats, work: GridWork) -> None:
    """Each source's two Gaussians at the grid's nodes, and the peak at each eight nodes."""
    factors, stride = work.factors, grid.order_a + grid.order_b
    for k in range(len(batch)):
        a, b, z = batch[k, 0], batch[k, 1], batch[k, 2]
        square = (-0.5 - patch.bend * z) * LOG2_E
        height = (patch.apex - 0.5 * z) * z * (0.5 * LOG2_E)
        for at in range(0, stride, LANES):
            x, centre = load(work.nodes, at), a if at < grid.order_a else b
            constant = height - centre * centre * (0.5 * LOG2_E)
            store(factors, k * stride + at, (x * square + centre * LOG2_E) * x + constant)
    exp2_in_place(factors, len(batch) * stride, grid.tolerance < _QUICK_TOLERANCE)
    for at in range(0, stride, LANES):
        peak = broadcast(0.0)
        for k in range(len(batch)):
            peak = maximum(peak, load(factors, k * stride + at))
        work.peaks[at // LANES] = lane_max(peak)


@subroutine
def spread(patch: Patch, grid: Grid, near: Floats, slot: int, work: GridWork) -> float:
    """Fill a slot's grids: the sums, then those weighted by z. Returns a bound on what is skipped.

    A batch's sources are neighbours, and so are often negligible in the same parts of the grid.
    """
    for k in range(grid.order_a):
        work.nodes[k] = patch.half_a * NODES[grid.order_a, k]
    for k in range(grid.order_b):
        work.nodes[grid.order_a + k] = patch.half_b * NODES[grid.order_b, k]
    for at in range(0, grid.terms * _GRID, LANES):
        store(work.grids, 2 * slot * _GRID + at, broadcast(0.0))
    skipped = 0.0
    for first in range(0, len(near), _BATCH):
        batch = near[first : first + _BATCH]
        _fill_factors(patch, grid, batch, work)
        weight = depth = 0.0
        for k in range(len(batch)):
            weight, depth = weight + batch[k, 3], max(depth, -batch[k, 2])
        for term in range(grid.terms):
            bearing, largest = patch.bulge * depth if term else 1.0, 0.0
            for i in range(0, grid.order_a, LANES):
                for j in range(0, grid.order_b, LANES):
                    peak = work.peaks[i // LANES] * work.peaks[(grid.order_a + j) // LANES]
                    if peak * bearing > _NEGLIGIBLE * grid.tolerance:
                        _add_tile(work, grid, batch, i, j, (2 * slot + term) * _GRID)
                    else:
                        largest = max(largest, peak * bearing)
            skipped += weight * largest
            for k in range(len(batch)):
                batch[k, 3] *= batch[k, 2]
    return skipped


@subroutine
def read_off(
    cell: Node,
    patch: Patch,
    grid: Grid,
    points: Floats,
    present: Integers,
    work: GridWork,
    values: Floats,
) -> None:
    """Interpolate the grids of the classes `present` at each of the patch's targets."""
    staged, basis = work.staged, work.basis
    for first in range(cell.start, cell.stop, LANES):
        count = min(LANES, cell.stop - first)
        for k in range(LANES):
            a, b, z = in_frame(patch.frame, points, first + min(k, count - 1))
            height = z - patch.apex + patch.bend * (a * a + b * b)
            scale = math.exp((height - 0.5 * z) * z)
            staged[0, k], staged[1, k] = a, b
            staged[2, k] = scale * (1 - height * z * (grid.terms - 1))
            staged[3, k] = scale * height
        lagrange(load(staged, 0), -patch.half_a, patch.half_a, grid.order_a, basis, BASIS_U)
        lagrange(load(staged, LANES), -patch.half_b, patch.half_b, grid.order_b, basis, BASIS_V)
        for slot in range(len(present)):
            result = broadcast(0.0)
            for term in range(grid.terms):
                at = (2 * slot + term) * _GRID
                part = evaluate(basis, work.grids, at, grid.order_a, grid.order_b)
                result += part * load(staged, (2 + term) * LANES)
            for k in range(count):
                values[present[slot], first + k] = lane(result, k)


@subroutine
def error_bound(grid: Grid, mass: float, skipped: float) -> float:
    """For each target, given the mass of the sources and what `spread` skipped."""
    exp_error = PRECISE_EXP_ERROR if grid.tolerance < _QUICK_TOLERANCE else QUICK_EXP_ERROR
    at_nodes = skipped + mass * (2 * exp_error + _EXPONENT_ROUNDING)
    # A tenth more covers the second term's own errors, and higher powers of the height.
    return 1.1 * (mass * grid.error + at_nodes * lebesgue(grid.order_a, grid.order_b))
