"""Kernel sums in a few dimensions, passing over the boxes of rows that are too far to matter."""

import math

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled, subroutine
from spherelearn.runtime.threads import map_in_threads, spans
from spherelearn.summation.lanes import (
    EXP_BATCH,
    LANES,
    broadcast,
    exp2_in_place,
    lane_max,
    lane_sum,
    load,
    maximum,
    scratch_space,
    store,
)

_LARGEST_LEAF = 2 * EXP_BATCH
_DEEPEST = 64
_FAR = -1e300
_TARGETS_AT_ONCE = 1024
# A box may take this much of the error that is still allowed.
_ONE_BOX = 1 / 12


@subroutine
def _least_fall(boxes: Floats, node: int, targets: Floats, target: int) -> float:
    fall, d = 0.0, targets.shape[1]
    for column in range(d):
        value = targets[target, column]
        gap = max(max(boxes[node, column] - value, value - boxes[node, d + column]), 0.0)
        fall += gap * gap
    return fall


@compiled
def _walk(
    boxes: Floats,
    leaves: Floats,
    targets: Floats,
    tol: float,
    stack: Integers,
    falls: Floats,
    terms: Floats,
    logs: Floats,
) -> int:
    """Nearer boxes first. A kernel is two to the power of minus a squared distance, or fall."""
    d, size, opened = targets.shape[1], leaves.shape[2], 0
    for target in range(len(targets)):
        # The total and the error are in units of the tallest kernel so far, whose fall is `least`.
        total, error, least, depth = 0.0, 0.0, 1e300, 1
        stack[0], falls[0] = 1, 0.0
        while depth:
            depth -= 1
            node, lift = stack[depth], least - falls[depth]
            if lift < 0:
                bound = boxes[node, 2 * d] * np.exp2(max(lift, -600.0))
                if bound <= (tol / 2 * total - error) * _ONE_BOX:
                    error += bound
                    continue
            if node < len(leaves):
                first = _least_fall(boxes, 2 * node, targets, target)
                second = _least_fall(boxes, 2 * node + 1, targets, target)
                stack[depth], falls[depth] = 2 * node + (second >= first), max(first, second)
                stack[depth + 1], falls[depth + 1] = 2 * node + (second < first), min(first, second)
                depth += 2
                continue
            start, tallest = (node - len(leaves)) * (d + 1) * size, broadcast(_FAR)
            for at in range(0, size, LANES):
                exponent = broadcast(0.0)
                for column in range(d):
                    offset = load(leaves, start + column * size + at) - targets[target, column]
                    exponent = exponent - offset * offset
                store(terms, at, exponent)
                tallest = maximum(tallest, exponent)
            fall = 0.0 - lane_max(tallest)
            if fall < least:
                shrink = np.exp2(max(fall - least, -600.0))
                total, error, least = total * shrink, error * shrink, fall
            for at in range(0, size, LANES):
                store(terms, at, load(terms, at) + least)
            exp2_in_place(terms, size, tol < 1e-6)
            added = broadcast(0.0)
            for at in range(0, size, LANES):
                added += load(terms, at) * load(leaves, start + d * size + at)
            total += lane_sum(added)
            opened += 1
        logs[target] = math.log(total) - least * math.log(2)
    return int(opened * size)


class BoxSums:
    """Logs of ``sum of weights[i] exp(-kappa |y - x_i|^2 / 2)``, each within `tol`."""

    def __init__(self, points: Floats, weights: Floats, kappa: float, tol: float) -> None:
        self._scale, self._tol = math.sqrt(kappa / math.log(4)), tol
        count, d = points.shape
        levels = max(math.ceil(math.log2(count / _LARGEST_LEAF)), 0)
        size = math.ceil(count / 2**levels / LANES) * LANES
        # Copies with no weight fill the leaves, and widen no box.
        rows = np.resize(np.column_stack([points * self._scale, weights]), (size << levels, d + 1))
        rows[count:, d] = 0.0
        columns = np.ascontiguousarray(rows.T)
        self._boxes = np.empty((2 << levels, 2 * d + 1))
        for level in range(levels + 1):
            nodes = columns.reshape(d + 1, 1 << level, -1)
            low, high = nodes[:d].min(axis=2), nodes[:d].max(axis=2)
            self._boxes[1 << level : 2 << level] = np.vstack([low, high, nodes[d].sum(axis=1)]).T
            if level < levels:
                numbers, length = np.arange(1 << level), nodes.shape[2]
                order = nodes[(high - low).argmax(axis=0), numbers].argpartition(length // 2)
                columns = columns.take((order + length * numbers[:, None]).ravel(), axis=1)
        self._leaves = np.ascontiguousarray(nodes.transpose(1, 0, 2))

    def log_sums(self, targets: Floats, n_jobs: int | None) -> tuple[Floats, int]:
        """The logs, and the number of pairs that they took."""
        scaled, logs = np.ascontiguousarray(targets * self._scale), np.empty(len(targets))

        def fill(part: slice) -> int:
            scratch = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST), scratch_space(_LARGEST_LEAF)
            return _walk(self._boxes, self._leaves, scaled[part], self._tol, *scratch, logs[part])

        parts = spans(len(targets), _TARGETS_AT_ONCE)
        return logs, sum(map_in_threads(fill, parts, n_jobs, "Summing kernels"))
