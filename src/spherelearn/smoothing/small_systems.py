"""The compiled loops of local kriging. Every array has the targets on its last axis.

A symmetric matrix is its lower triangle, row by row, with the target after its neighbours. Each
innermost loop runs over a tile of targets, so that it becomes vector instructions.
"""

import math

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.compiled import compiled, subroutine

TILE = 40


@subroutine
def _at(row: int, column: int) -> int:
    return np.uint64(row * (row + 1) // 2 + column)  # type: ignore[return-value]


@compiled
def add_squared_chords(offsets: Floats, squared: Floats) -> None:
    """From the (neighbours, d, targets) offsets, to a triangle of zeros."""
    count, dimension, targets = offsets.shape
    for i in range(count):
        for axis in range(dimension):
            first, to_target = offsets[i, axis], squared[_at(count, i)]
            for t in range(targets):
                to_target[t] += first[t] * first[t]
            for j in range(i):
                second, between = offsets[j, axis], squared[_at(i, j)]
                for t in range(targets):
                    between[t] += (first[t] - second[t]) ** 2


@subroutine
def _factorise(matrix: Floats, count: int, width: int) -> None:
    """Cholesky's factor of the first `count` rows, with reciprocals on its diagonal.

    The two rows that follow are divided by the factor.
    """
    for i in range(count + 2):
        for j in range(min(i + 1, count)):
            here, pivot = _at(i, j), _at(j, j)
            for k in range(j):
                left, right = _at(i, k), _at(j, k)
                for t in range(width):
                    matrix[here, t] -= matrix[left, t] * matrix[right, t]
            if i == j:
                for t in range(width):
                    matrix[here, t] = 1 / math.sqrt(matrix[here, t])
            else:
                for t in range(width):
                    matrix[here, t] *= matrix[pivot, t]


@compiled
def solve(
    squared: Floats,
    stretch: Floats,
    terms: Floats,
    given: Floats,
    matrix: Floats,
    solutions: Floats,
) -> None:
    """Solve for the covariances with the target, and for the residuals.

    Each target's `squared` chords are multiplied by its `stretch`. `terms` has a squared range and
    a variance in each row. `given` holds what is added to the diagonal, and the residuals. Like
    `solutions`, it has the shape (2, neighbours, targets).
    """
    _, count, targets = given.shape
    for start in range(0, targets, TILE):
        width, stop = min(TILE, targets - start), min(start + TILE, targets)
        factors = stretch[start:stop]
        for pair in range(len(squared)):
            entry, chords = matrix[pair], squared[pair, start:stop]
            for t in range(width):
                entry[t] = 0.0
            for term in range(len(terms)):
                reach, top = terms[term, 0], terms[term, 0] * terms[term, 1]
                for t in range(width):
                    entry[t] += top / (reach + factors[t] * chords[t])
        for i in range(count):
            for t in range(width):
                matrix[_at(i, i), t] += given[0, i, start + t]
                matrix[_at(count + 1, i), t] = given[1, i, start + t]
        _factorise(matrix, count, width)
        for side in range(2):
            for i in range(count - 1, -1, -1):
                here, pivot = _at(count + side, i), _at(i, i)
                for k in range(i + 1, count):
                    left, right = _at(k, i), _at(count + side, k)
                    for t in range(width):
                        matrix[here, t] -= matrix[left, t] * matrix[right, t]
                for t in range(width):
                    matrix[here, t] *= matrix[pivot, t]
                    solutions[side, i, start + t] = matrix[here, t]


@compiled
def add_slopes(
    squared: Floats,
    stretch: Floats,
    terms: Floats,
    solutions: Floats,
    products: Floats,
    slopes: Floats,
) -> None:
    """The prediction's derivative in the log variance of each term, with the diagonal's excepted.

    The last of the `slopes` is that in the log of the stretch.
    """
    (_, count, targets), by_stretch = solutions.shape, slopes[len(terms)]
    for i in range(count + 1):
        for j in range(i):
            weights, solved, chords = solutions[0, j], solutions[1, j], squared[_at(i, j)]
            if i < count:
                other_weights, other_solved = solutions[0, i], solutions[1, i]
                for t in range(targets):
                    products[t] = -weights[t] * other_solved[t] - other_weights[t] * solved[t]
            else:
                for t in range(targets):
                    products[t] = solved[t]
            for term in range(len(terms)):
                reach, top, slope = terms[term, 0], terms[term, 0] * terms[term, 1], slopes[term]
                for t in range(targets):
                    chord = stretch[t] * chords[t]
                    inverse = 1 / (reach + chord)
                    change = products[t] * top * inverse
                    slope[t] += change
                    by_stretch[t] -= change * chord * inverse
