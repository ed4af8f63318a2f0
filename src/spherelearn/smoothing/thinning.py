"""Keeping fewer rows than there are, with less noise than a random sample has.

A random sample leaves some places of a class empty and takes others twice. Here each class's rows
are lined up along a space-filling curve, and one is kept at every equal step of their cumulative
weight: systematic sampling with probability proportional to size. The rows kept are real, so kernel
sums over them are unbiased at every width.
"""

from dataclasses import replace

import numpy as np

from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.checks import total_by
from spherelearn.samples.locations import location_keys
from spherelearn.samples.rows import Rows
from spherelearn.summation.cube import in_three_dimensions, morton_keys

# The class number takes the top of a key, which leaves places to be told apart by about 2 m.
_CLASS_BITS = 14
_PLACE_BITS = 63 - _CLASS_BITS


def thin(rows: Rows, counts: Floats, most: int) -> tuple[Rows, Floats]:
    """At most `most` rows, or one a class if that is more, with each class's weight unchanged.

    `counts` say how many equal rows each stands for, and are returned for those that are kept.
    Copies are merged first, so a table with few enough distinct rows loses nothing.
    """
    order = _along_curve(rows)
    starts = np.flatnonzero(np.append(True, _differs_from_last(rows, order)))
    weights, counts = (np.add.reduceat(values[order], starts) for values in (rows.weights, counts))
    order = order[starts]
    if len(order) > most:
        kept, weights = _systematic_sample(rows.labels[order], weights, most)
        order, counts = order[kept], counts[kept]
    return replace(rows.take(order), weights=weights), counts


def _along_curve(rows: Rows) -> Integers:
    """Beyond three dimensions no curve keeps neighbours together, and a hash gathers copies."""
    if rows.points.shape[1] <= 3:
        places = morton_keys(in_three_dimensions(rows.points)) >> _CLASS_BITS
    else:
        places = location_keys(rows.points) & (1 << _PLACE_BITS) - 1
    # A stable sort is quick on the two sorted runs of a merge.
    return np.argsort(rows.labels << _PLACE_BITS | places, kind="stable")


def _differs_from_last(rows: Rows, order: Integers) -> Booleans:
    differs: Booleans = np.diff(rows.labels[order]) != 0
    for column in rows.points.T:
        same = np.flatnonzero(~differs)
        differs[same] = column[order[same]] != column[order[same + 1]]
    return differs


def _step(weights: Floats, count: int) -> float:
    """The weight at which chances of ``min(weight / step, 1)`` add up to `count`."""
    certain, light = 0, weights
    while True:
        step = float(light.sum()) / max(count - certain, 1)
        light = light[light <= step]
        if len(weights) - len(light) == certain:
            return step
        certain = len(weights) - len(light)


def _systematic_sample(labels: Integers, weights: Floats, most: int) -> tuple[Integers, Floats]:
    """Positions and new weights, for rows in order of class."""
    firsts = np.flatnonzero(np.append(True, np.diff(labels)))
    totals = total_by(labels, weights)
    # Room is left for one row of each class that may weigh less than a step.
    rare = int(np.sum(totals[labels[firsts]] < 2 * totals.sum() / max(most, 1)))
    step = _step(weights, max(most - rare, 1))
    start = own_stream("thinning", len(weights)).random()
    steps = np.floor(start + np.cumsum(np.minimum(weights / step, 1.0)))
    is_kept = np.diff(steps, prepend=0.0) > 0
    is_kept[firsts[~np.logical_or.reduceat(is_kept, firsts)]] = True
    kept = np.flatnonzero(is_kept)
    raised, labels = np.maximum(weights[kept], step), labels[kept]
    return kept, raised * (totals[labels] / total_by(labels, raised)[labels])
