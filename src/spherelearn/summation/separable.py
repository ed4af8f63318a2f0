"""Narrow kernels among crowded targets: choosing the cells to sum as patches.

As with `interpolation`, the error is bounded in absolute terms, and the caller sums again any
target for which that is too loose.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled, subroutine
from spherelearn.summation.chebyshev import half_widths
from spherelearn.summation.interpolation import asked_of, mass_around
from spherelearn.summation.packets import Query
from spherelearn.summation.patch_grids import (
    MOST_CLASSES,
    Grid,
    GridWork,
    choose_grid,
    error_bound,
    grid_work,
    read_off,
    spread,
)
from spherelearn.summation.patches import Patch, gather, lay_patch, list_runs
from spherelearn.summation.quadtree import STACK_SIZE, Node, Nodes, push_children, tightest_crowd
from spherelearn.summation.sources import Sources

# Wider kernels would reach too far around the sphere for the bound on a patch's mass.
_WIDEST_KAPPA = 400.0
# In kernel widths. No grid is fine enough for a wider cell.
_WIDEST = 4.5
_FEWEST_TARGETS, _MOST_SOURCES = 96, 2**16
# A patch's mass is about twelve times a typical sum, and some sums are far below that.
_MARGIN = 150.0
_TIGHTEST, _LOOSEST = 1e-13, 1e-3


class _Scratch(NamedTuple):
    stacks: Integers
    runs: Integers
    frame: Floats
    near: Floats
    work: GridWork


class _Classes(NamedTuple):
    """Each class's stretch of the sources near a patch, and a list of those that have any."""

    starts: Integers
    ends: Integers
    present: Integers


@subroutine
def _classes_affordable(patch: Patch, grid: Grid, targets: int, runs: int, rows: int) -> float:
    """With fewer classes than this, we take fewer cycles than walks do. The costs are measured."""
    size = grid.order_a * grid.order_b
    each_row = 14 + 0.6 * (grid.order_a + grid.order_b) + grid.terms * size / 18
    area = (2 * patch.half_a + 12) * (2 * patch.half_b + 12)
    # Proxies limit what a walk pays for a run, and interpolation how many walks there are.
    each_walk = 1100 + min(190 * rows, 9000 * runs) / area
    walks = min(targets, 1.5 * (6 + 6 * patch.half_a) * (1 + 8 * patch.half_b))
    spare = walks * each_walk - rows * each_row - 300 * walks
    return min(spare / (targets * grid.terms * size / 12), MOST_CLASSES)


@subroutine
def _make_room(sources: Sources, runs: Integers, classes: _Classes) -> int:
    """Give each class an empty stretch that can hold its rows. Returns how many are present."""
    for label in range(len(classes.ends)):
        classes.ends[label] = 0
    for run in range(len(runs)):
        for row in range(runs[run, 0], runs[run, 1]):
            classes.ends[sources.labels[row]] += 1
    used = n_present = 0
    for label in range(len(classes.ends)):
        size, classes.present[n_present] = classes.ends[label], label
        classes.starts[label] = classes.ends[label] = used
        used, n_present = used + size, n_present + (size > 0)
    return n_present


@subroutine
def _sum_patch(
    cell: Node,
    patch: Patch,
    grid: Grid,
    count: int,
    sources: Sources,
    points: Floats,
    scratch: _Scratch,
    classes: _Classes,
    values: Floats,
) -> float:
    """Fill the patch's columns of `values` and return their error; or infinity, if that is slow."""
    reach, runs = math.sqrt(-2 * math.log(4 * grid.tolerance)), scratch.runs
    n_runs, n_rows, beyond = list_runs(
        cell, patch.kappa, sources.nodes, reach, scratch.stacks[1], runs
    )
    affordable = _classes_affordable(patch, grid, count, n_runs, n_rows)
    if affordable < 1 or not 0 < n_rows < len(runs):
        return np.inf
    present = classes.present[: _make_room(sources, runs[:n_runs], classes)]
    if len(present) > affordable:
        return np.inf
    mass, left_out = gather(patch, sources, runs[:n_runs], reach, classes.ends, scratch.near)
    if not mass:  # The sums may underflow, and so may the bound on them.
        return np.inf
    skipped = 0.0
    for slot in range(len(present)):
        near = scratch.near[classes.starts[present[slot]] : classes.ends[present[slot]]]
        skipped += spread(patch, grid, near, slot, scratch.work)
    read_off(cell, patch, grid, points, present, scratch.work, values)
    return error_bound(grid, mass, skipped) + beyond + left_out


@compiled
def _sum_cells(
    sources: Sources,
    query: Query,
    targets: Nodes,
    points: Floats,
    tolerances: Floats,
    scratch: _Scratch,
    classes: _Classes,
    values: Floats,
    errors: Floats,
) -> None:
    kappa, stack = query.kappa, scratch.stacks[0]
    stack[0], height = 0, 1
    while height:
        height -= 1
        cell = targets[stack[height]]
        if cell.stop - cell.start < _FEWEST_TARGETS:
            continue
        half_u, half_v = half_widths(cell)
        if cell.face >= 0 and max(half_u, half_v) * math.sqrt(kappa) <= _WIDEST:
            count, tolerance = asked_of(cell, tolerances)
            if count < _FEWEST_TARGETS or tolerance < _TIGHTEST * _MARGIN:
                continue
            patch = lay_patch(cell, points, kappa, scratch.frame)
            share = 1 / _MARGIN
            if query.floor:
                share += (
                    0.1 * query.floor / mass_around(cell, sources.nodes, kappa, scratch.stacks[1])
                )
            grid = choose_grid(patch, min(tolerance * share, _LOOSEST))
            if grid.error <= 2 * grid.tolerance:
                error = _sum_patch(
                    cell, patch, grid, count, sources, points, scratch, classes, values
                )
                for row in range(cell.start, cell.stop):
                    errors[row] = error
                continue
        height = push_children(cell, stack, height)


_per_thread = threading.local()


def _scratch() -> _Scratch:
    if not hasattr(_per_thread, "scratch"):
        _per_thread.scratch = _Scratch(
            np.empty((2, STACK_SIZE), np.int64),
            np.empty((_MOST_SOURCES, 2), np.int64),
            np.empty((4, 3)),
            np.empty((_MOST_SOURCES, 4)),
            grid_work(),
        )
    scratch: _Scratch = _per_thread.scratch
    return scratch


def narrowest_kappa(targets: Nodes) -> float:
    """Beyond this, no crowded cell is small enough."""
    return _WIDEST**2 / max(tightest_crowd(targets, _FEWEST_TARGETS), 1e-300)


def sum_separably(
    sources: Sources,
    query: Query,
    targets: Nodes,
    points: Floats,
    tolerances: Floats,
    values: Floats,
    errors: Floats,
) -> None:
    """Where it pays, fill columns of `values`, with nothing left out or scaled, and `errors`.

    The weights must be positive.
    """
    if query.kappa >= _WIDEST_KAPPA:
        classes = _Classes(*np.empty((3, len(values)), np.int64))
        _sum_cells(sources, query, targets, points, tolerances, _scratch(), classes, values, errors)
