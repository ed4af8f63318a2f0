"""A quadtree over rows in Morton order. Cells with a single child are skipped."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled, subroutine
from spherelearn.summation.cube import DEPTH, face_of, to_face

_LEAF_ROWS = 32
# The root has six children and other nodes four; a walk holds those it has not yet visited.
STACK_SIZE = 6 + 3 * (DEPTH + 2)

# Compiled code widens the 32-bit fields with `+ 0`, so that each subroutine has one signature.
Nodes: TypeAlias = NDArray[Any]
Node: TypeAlias = Any
NODE = np.dtype(
    [
        *[(f"{end}_{axis}", "f8") for end in ("low", "high") for axis in "xyz"],
        *[(f"mean_{axis}", "f8") for axis in "xyz"],
        ("variance", "f8"),
        ("log2_weight", "f8"),
        ("lowest_group", "f8"),
        ("highest_group", "f8"),
        ("first_child", "i4"),
        ("end_child", "i4"),
        ("start", "i4"),
        ("stop", "i4"),
        ("proxy", "i4"),  # Its place in the table of proxies, or -1.
        ("face", "i4"),
        *[(f"{end}_{axis}", "f8") for end in ("low", "high") for axis in "uv"],
        ("weight", "f8"),
    ],
    align=True,
)


@compiled
def _split(keys: Integers, links: NDArray[np.int32], n_roots: int) -> int:
    """Fill `links` breadth first with (start, stop, first child, end of children); count them."""
    node, count = 0, n_roots
    while node < count:
        start, stop = links[node, 0] + 0, links[node, 1] + 0
        links[node, 2] = count
        differing = keys[start] ^ keys[stop - 1]
        if differing >> 2 * DEPTH or (differing and stop - start > _LEAF_ROWS):
            shift = 2 * DEPTH
            while not differing >> shift:
                shift -= 2
            while start < stop:
                low, high = start + 1, stop
                while low < high:
                    middle = (low + high) >> 1
                    if keys[middle] >> shift == keys[start] >> shift:
                        low = middle + 1
                    else:
                        high = middle
                links[count, 0], links[count, 1] = start, low
                start, count = low, count + 1
        links[node, 3] = count
        node += 1
    return count


@subroutine
def push_children(node: Node, stack: Integers, height: int) -> int:
    """Returns the stack's new height."""
    for child in range(node.first_child, node.end_child):
        stack[height] = child
        height += 1
    return height


@subroutine
def squared_gap(a: Node, b: Node) -> float:
    """Between the boxes of two nodes."""
    dx = max(max(a.low_x - b.high_x, b.low_x - a.high_x), 0.0)
    dy = max(max(a.low_y - b.high_y, b.low_y - a.high_y), 0.0)
    dz = max(max(a.low_z - b.high_z, b.low_z - a.high_z), 0.0)
    return float(dx * dx + dy * dy + dz * dz)


@subroutine
def _enclose(node: Node, low: tuple[float, ...], high: tuple[float, ...]) -> None:
    """Widen the node's ranges of x, y, z, u, v and group."""
    node.low_x, node.high_x = min(node.low_x, low[0]), max(node.high_x, high[0])
    node.low_y, node.high_y = min(node.low_y, low[1]), max(node.high_y, high[1])
    node.low_z, node.high_z = min(node.low_z, low[2]), max(node.high_z, high[2])
    node.low_u, node.high_u = min(node.low_u, low[3]), max(node.high_u, high[3])
    node.low_v, node.high_v = min(node.low_v, low[4]), max(node.high_v, high[4])
    node.lowest_group = min(node.lowest_group, low[5])
    node.highest_group = max(node.highest_group, high[5])


@subroutine
def _add_mass(node: Node, weight: float, x: float, y: float, z: float, variance: float) -> None:
    """Merge a mass into the node's mean and variance, without cancellation."""
    node.weight += weight
    share = weight / node.weight
    dx, dy, dz = x - node.mean_x, y - node.mean_y, z - node.mean_z
    node.mean_x += share * dx
    node.mean_y += share * dy
    node.mean_z += share * dz
    node.variance = (1 - share) * (node.variance + share * (dx * dx + dy * dy + dz * dz))
    node.variance += share * variance


@compiled
def _measure(
    links: NDArray[np.int32], points: Floats, weights: Floats, groups: Floats, nodes: Nodes
) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        node.start, node.stop = links[index, 0], links[index, 1]
        node.first_child, node.end_child = links[index, 2], links[index, 3]
        node.proxy = -1
        node.face = face = face_of(
            points[node.start, 0], points[node.start, 1], points[node.start, 2]
        )
        node.low_x = node.low_y = node.low_z = node.low_u = node.low_v = np.inf
        node.high_x = node.high_y = node.high_z = node.high_u = node.high_v = -np.inf
        node.lowest_group, node.highest_group = np.inf, -np.inf
        if node.first_child == node.end_child:
            # Moments about the first row do not cancel, however tight the leaf.
            x0, y0, z0 = points[node.start, 0], points[node.start, 1], points[node.start, 2]
            total = sum_x = sum_y = sum_z = squares = 0.0
            for row in range(node.start, node.stop):
                x, y, z = points[row, 0], points[row, 1], points[row, 2]
                u, v = to_face(points, row, face)
                _enclose(node, (x, y, z, u, v, groups[row]), (x, y, z, u, v, groups[row]))
                weight, x, y, z = abs(weights[row]), x - x0, y - y0, z - z0
                sum_x, sum_y, sum_z = sum_x + weight * x, sum_y + weight * y, sum_z + weight * z
                total, squares = total + weight, squares + weight * (x * x + y * y + z * z)
            x, y, z = sum_x / total, sum_y / total, sum_z / total
            variance = max(squares / total - (x * x + y * y + z * z), 0.0)
            _add_mass(node, total, x0 + x, y0 + y, z0 + z, variance)
        for position in range(node.first_child, node.end_child):
            part = nodes[position]
            _enclose(
                node,
                (part.low_x, part.low_y, part.low_z, part.low_u, part.low_v, part.lowest_group),
                (
                    part.high_x,
                    part.high_y,
                    part.high_z,
                    part.high_u,
                    part.high_v,
                    part.highest_group,
                ),
            )
            _add_mass(node, part.weight, part.mean_x, part.mean_y, part.mean_z, part.variance)
            if part.face != face:
                node.face = -1
        node.log2_weight = math.log2(node.weight)


def build_quadtree(
    keys: Integers, points: Floats, weights: Floats, groups: Floats, sizes: Integers | None = None
) -> Nodes:
    """Node 0 is the root, and children follow their parents. Face -1 means several faces.

    Given `sizes`, the rows are runs of these lengths, and node k is the root of a tree over run k.
    """
    stops = [len(keys)] if sizes is None else sizes.cumsum()
    links = np.empty((2 * len(keys), 4), np.int32)
    links[0, 0], links[1 : len(stops), 0], links[: len(stops), 1] = 0, stops[:-1], stops
    nodes = np.zeros(_split(keys, links, len(stops)), NODE)
    _measure(links, points, weights, groups, nodes)
    return nodes


def tightest_crowd(nodes: Nodes, rows: int) -> float:
    """The least variance of any node with so many rows."""
    return float(nodes["variance"][nodes["stop"] - nodes["start"] >= rows].min(initial=4.0))
