"""A cell of targets in a frame tangent to the sphere, and the sources within its reach.

Lengths are in kernel widths. A point is (a, b, z), with z along the normal and so never positive.
"""

import math
from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import subroutine
from spherelearn.summation.cube import face_axes, from_face
from spherelearn.summation.lanes import broadcast, exp2_above, lane
from spherelearn.summation.packets import LOG2_E
from spherelearn.summation.quadtree import Node, Nodes, push_children, squared_gap
from spherelearn.summation.sources import Sources


class Patch(NamedTuple):
    """A cell's targets lie within `half_a` and `half_b` of the origin, and `depth` below it.

    They also lie within `bulge` of the paraboloid ``z = apex - bend (a^2 + b^2)``.
    """

    kappa: float
    frame: Floats
    half_a: float
    half_b: float
    depth: float
    apex: float
    bend: float
    bulge: float


@subroutine
def in_frame(frame: Floats, rows: Floats, row: int) -> tuple[float, float, float]:
    """Differences come first, so that nothing is lost however narrow the kernel."""
    at = np.uint64(row)
    x, y, z = rows[at, 0] - frame[3, 0], rows[at, 1] - frame[3, 1], rows[at, 2] - frame[3, 2]
    return (
        x * frame[0, 0] + y * frame[0, 1] + z * frame[0, 2],
        x * frame[1, 0] + y * frame[1, 1] + z * frame[1, 2],
        x * frame[2, 0] + y * frame[2, 1] + z * frame[2, 2],
    )


@subroutine
def lay_patch(cell: Node, points: Floats, kappa: float, frame: Floats) -> Patch:
    """Fill `frame` with three axes, each of length ``sqrt(kappa)``, and then their origin."""
    face, radius = cell.face + 0, math.sqrt(kappa)
    from_face(face, 0.5 * (cell.low_u + cell.high_u), 0.5 * (cell.low_v + cell.high_v), frame, 3)
    along = face_axes(face)[1]
    lean = frame[3, along]
    for axis in range(3):
        frame[0, axis] = ((axis == along) - lean * frame[3, axis]) / math.sqrt(1 - lean * lean)
        frame[0, axis] *= radius
        frame[2, axis] = frame[3, axis] * radius
    for axis in range(3):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        frame[1, axis] = frame[3, i] * frame[0, j] - frame[3, j] * frame[0, i]

    half_a = half_b = 1e-3
    depth = 0.0
    for row in range(cell.start, cell.stop):
        a, b, z = in_frame(frame, points, row)
        half_a, half_b, depth = max(half_a, abs(a)), max(half_b, abs(b)), max(depth, -z)
    # The best line through the sphere's height, as a function of the squared distance.
    corner = half_a * half_a + half_b * half_b
    bend = 1.0 / (radius + math.sqrt(kappa - corner))
    apex = corner * corner / (64 * (kappa - corner) ** 1.5)
    return Patch(kappa, frame, half_a, half_b, depth, apex, bend, apex + rounding_height(kappa))


@subroutine
def rounding_height(kappa: float) -> float:
    """How far apart along the normal rounding can put two unit vectors."""
    return 1e-15 * math.sqrt(kappa)


@subroutine
def _exp_above(exponent: float) -> float:
    return float(lane(exp2_above(broadcast(exponent * LOG2_E)), 0))


@subroutine
def list_runs(
    cell: Node, kappa: float, nodes: Nodes, reach: float, stack: Integers, runs: Integers
) -> tuple[int, int, float]:
    """Fill `runs` with the (start, stop) of the leaves within `reach`, up to ``len(runs)`` rows.

    Returns the numbers of runs and of rows, and a bound on what the other leaves add to any sum.
    """
    n_runs, n_rows, skipped = 0, 0, 0.0
    stack[0], height = 0, 1
    while height and n_rows < len(runs):
        height -= 1
        node = nodes[stack[height]]
        squared = kappa * squared_gap(cell, node)
        is_leaf = node.first_child == node.end_child or kappa * node.variance < 0.25
        # Going a little further down gives a much tighter bound on what is skipped.
        if squared > (reach + (0.0 if is_leaf else 1.0)) ** 2:
            skipped += node.weight * _exp_above(-0.5 * squared)
        elif is_leaf:
            runs[n_runs, 0], runs[n_runs, 1] = node.start, node.stop
            n_runs, n_rows = n_runs + 1, n_rows + (node.stop - node.start)
        else:
            height = push_children(node, stack, height)
    return n_runs, n_rows, skipped


@subroutine
def gather(
    patch: Patch,
    sources: Sources,
    runs: Integers,
    reach: float,
    ends: Integers,
    near: Floats,
) -> tuple[float, float]:
    """Append each row within `reach`, as (a, b, z, weight), to its class's stretch of `near`.

    Returns their mass, which bounds the sum of ``weight exp(-D^2 / 4)`` over the patch, with room
    for the paraboloid's effect on the kernel; and a bound on what the other rows add to any sum.
    """
    mass = skipped = 0.0
    for run in range(len(runs)):
        for row in range(runs[run, 0], runs[run, 1]):
            a, b, z = in_frame(patch.frame, sources.rows, row)
            flat = max(abs(a) - patch.half_a, 0.0) ** 2 + max(abs(b) - patch.half_b, 0.0) ** 2
            squared = flat + max(-z - patch.depth, 0.0) ** 2
            weight, label = sources.rows[np.uint64(row), 3], sources.labels[np.uint64(row)]
            # A far row is written and then overwritten, which is quicker than a branch.
            is_near, at = squared <= reach * reach, np.uint64(ends[np.uint64(label)])
            near[at, 0], near[at, 1], near[at, 2], near[at, 3] = a, b, z, weight
            ends[np.uint64(label)] += is_near
            term = weight * _exp_above(z * z - 0.25 * flat if is_near else -0.5 * squared)
            mass, skipped = mass + term * is_near, skipped + term * (not is_near)
    return mass, skipped
