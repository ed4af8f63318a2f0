"""Rows that were entered again less precisely, or measured again close by.

Among independent rows, the distance to a row's nearest neighbour is under t times that to the next
with a chance of t along a curve, and less on a surface. Copies make small ratios commoner.
"""

import numpy as np

from spherelearn.geometry.nearest import nearest_rows
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import spans
from spherelearn.samples.locations import canonical_ends, chords, join, lots_of
from spherelearn.samples.thresholds import (
    FEWEST,
    IN_LARGE_SETS,
    MOST_COPIES,
    NEGLIGIBLE,
    SHORT,
    SIGNIFICANT,
)

_ROWS_EXAMINED, _ROWS_EXAMINED_IN_HIGH_DIMENSIONS = 1024, 192
_VALUES_AT_ONCE = 2**20
_RATIOS = SHORT / 2.0 ** np.arange(24)


def find_near_copies(points: Floats, keys: Integers, axial: bool) -> Integers | None:
    """Number the sets of near-copies among distinct locations; None if there are hardly any."""
    if len(points) < FEWEST:
        return None
    sources, examined = _rows_to_examine(points, keys, axial)
    reach = min(2 * MOST_COPIES + 1, len(sources) // 2)
    distances = _neighbours(sources, examined, reach, axial)[1]
    sizes, ratios = _sharpest_gaps(distances)
    # Curves are not to be expected in many dimensions.
    chance = (_RATIOS / (1 - _RATIOS)) ** (1 if points.shape[1] <= FEWEST else 2)
    excess = (ratios[:, None] < _RATIOS).mean(axis=0) - chance
    # Two rows of a pair are one piece of evidence.
    noise = SIGNIFICANT * np.sqrt(2 * (chance + 1 / len(ratios)) / len(ratios))
    excess[excess < np.maximum(noise, NEGLIGIBLE)] = 0.0
    if not excess.any():
        return None
    limit = _RATIOS[excess.argmax()]
    is_tight = ratios < limit
    if np.mean(sizes[is_tight] > MOST_COPIES) > IN_LARGE_SETS:
        return None
    usual = np.median(distances[is_tight, 0])

    near, distances = _neighbours(points, points, int(sizes[is_tight].max()), axial)
    sizes, ratios = _sharpest_gaps(distances)
    is_copy = np.arange(near.shape[1]) < np.where(ratios < limit, sizes - 1, 0)[:, None]
    # Where another row happens to lie close, a copy is known by its distance alone.
    # Two links a row are too few to chain a crowded region together.
    is_copy[:, :2] |= distances[:, :2] < 3 * usual
    return join(len(points), is_copy.nonzero()[0], near[is_copy])


def _rows_to_examine(points: Floats, keys: Integers, axial: bool) -> tuple[Floats, Floats]:
    """Rows that include their own neighbours, and those among them whose neighbours to look at."""
    if points.shape[1] > 3:
        return points, _least(points, lots_of(keys), _ROWS_EXAMINED_IN_HIGH_DIMENSIONS)
    if len(points) <= _ROWS_EXAMINED:
        return points, points
    # A random subset would part the copies, so take patches at the nodes of a coarse, skew lattice.
    ends = canonical_ends(points) if axial else points
    drawn = ends[keys < np.iinfo(np.int64).min + 2**64 * _ROWS_EXAMINED // len(points)]
    drawn = drawn if len(drawn) >= FEWEST else ends
    spacing = np.median(chords(drawn, np.median(drawn, axis=0), False)) or 1.0
    across = np.array([[0.8, 0.53, 0.28], [-0.45, 0.23, 0.86]])[: points.shape[1] - 1]
    phases = across[:, : points.shape[1]] / spacing @ ends.T
    phases -= np.floor(phases)
    patches = _least(points, phases.max(axis=0), _ROWS_EXAMINED)
    return patches, patches


def _least(points: Floats, scores: Floats, count: int) -> Floats:
    return points if len(points) <= count else points[scores.argpartition(count)[:count]]


def _neighbours(sources: Floats, rows: Floats, count: int, axial: bool) -> tuple[Integers, Floats]:
    """For `rows`, which are among the sources, the `count` nearest others and their distances."""
    near = nearest_rows(sources, rows, count + 1, axial)
    distances = np.empty(near.shape)
    for part in spans(len(rows), _VALUES_AT_ONCE // near[0].size // rows.shape[1] + 1):
        distances[part] = chords(rows[part, None], sources.take(near[part], 0), axial)
    # Cosines cannot tell a row from a very close copy.
    order = distances.argsort(axis=1)[:, 1:]
    return np.take_along_axis(near, order, axis=1), np.take_along_axis(distances, order, axis=1)


def _sharpest_gaps(distances: Floats) -> tuple[Integers, Floats]:
    """The number of rows inside each row's sharpest gap, and the ratio of distances across it."""
    ratios = distances[:, :-1] / np.maximum(distances[:, 1:], 1e-300)
    return ratios.argmin(axis=1) + 2, ratios.min(axis=1)
