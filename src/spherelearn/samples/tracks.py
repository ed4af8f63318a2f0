"""Runs of consecutive rows that are fixes of one moving thing.

In a track the next row is close, and later rows are farther. Rows listed cluster by cluster are
close but do not move on. A table sorted by position does both, but never returns to a region.
"""

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.locations import chords, pair_numbers, ranks_within
from spherelearn.samples.thresholds import (
    FEWEST,
    MANY_NODES,
    MOST_COPIES,
    MOVES_ON,
    NEGLIGIBLE,
    SHORT,
    SIGNIFICANT,
)

_VALUES_EXAMINED = 2**14
# Beyond the reach of copies that were written one after another.
_LAG = MOST_COPIES
_SAME_PLACE = 1e-10


def find_tracks(points: Floats, labels: Integers, axial: bool) -> Integers | None:
    """The number of each row's track, in increasing order; None if the rows are not tracks."""
    if len(points) < 2 * FEWEST:
        return None
    rng = own_stream("tracks")
    count = min(len(points) - _LAG, max(_VALUES_EXAMINED // points.shape[1], 128))
    starts = np.linspace(0, len(points) - _LAG - 1, count).astype(np.int64)
    here = points[starts]
    spread = np.median(chords(here, points[rng.integers(len(points), size=count)], axial))
    moves = chords(here, points[starts + 1], axial)
    moves = moves[moves > _SAME_PLACE]
    if not moves.size or (step := np.median(moves)) > 2 * SHORT * spread:
        return None
    jump = max(np.sqrt(step * spread), step / SHORT)
    windows = points[starts[:, None] + np.arange(_LAG + 1)]
    if not _moves_on(windows, jump, axial, len(points) / count):
        return None
    if _is_sorted_by_a_coordinate(points, labels, axial):
        return None
    steps = chords(points[:-1], points[1:], axial)
    runs, jumps = np.append(0, np.cumsum(steps > jump)), steps[steps > jump]
    # Along a space-filling curve, jumps are short too, and rows several runs apart are still close.
    if not jumps.size or np.median(jumps) < 2 * max(jump, SHORT * spread):
        usual_run = int(np.median(np.bincount(runs)[runs[starts]]))
        lag = max(min(2 * usual_run, len(points) // MANY_NODES), 2 * _LAG)
        later = points[(starts + lag) % len(points)]
        if np.median(chords(here, later, axial)) < (1 - SHORT) * spread:
            return None
    return _cut_dominant(runs, labels)


def _moves_on(windows: Floats, jump: float, axial: bool, spacing: float) -> bool:
    steps = chords(windows[:, :-1], windows[:, 1:], axial)
    unbroken = (steps <= jump).all(axis=1)
    gains = (chords(windows[:, 0], windows[:, -1], axial) - steps[:, 0])[unbroken]
    gains = gains[np.abs(gains) > _SAME_PLACE]
    if len(gains) < max(FEWEST, SHORT * len(windows)):
        return False
    # Windows that overlap are not separate evidence.
    noise = SIGNIFICANT / 2 / np.sqrt(len(gains) * min(spacing / 2, 1))
    return bool(np.mean(gains > 0) > max(MOVES_ON, 0.5 + noise))


def _is_sorted_by_a_coordinate(points: Floats, labels: Integers, axial: bool) -> bool:
    """Whether an azimuth or a height runs one way, through the table or through each class."""
    if points.shape[1] > 3:
        return False
    turn = np.pi if axial else 2 * np.pi
    azimuths = np.arctan2(points[:, 1], points[:, 0]) % turn
    heights = (np.abs(points[:, 2:]) if axial else points[:, 2:]).T
    # Each class may start afresh, and an azimuth may wrap once more in each.
    restarts = 2 * (int(labels.max()) + 1)
    for values in (azimuths, *heights):
        changes = np.diff(values)
        ups, downs = (np.count_nonzero(sign * changes > _SAME_PLACE) for sign in (1, -1))
        if ups + downs and min(ups, downs) < min(restarts, SHORT * (ups + downs)):
            return True
    return False


def _cut_dominant(runs: Integers, labels: Integers) -> Integers:
    """Cut up any run that holds most of a class, which could not otherwise be held out."""
    pairs = pair_numbers(runs, labels)
    is_dominant = np.bincount(runs, np.bincount(pairs)[pairs] > np.bincount(labels)[labels] / 2) > 0
    sizes = np.bincount(runs)
    pieces = np.where(is_dominant, np.clip(sizes // FEWEST, 2, MANY_NODES), 1)
    return pair_numbers(runs, ranks_within(runs) * pieces[runs] // sizes[runs])


def spaced_fixes(tracks: Integers, labels: Integers) -> Integers:
    """Rows so far apart along their tracks that their classes are unrelated; one or more each."""
    order = tracks.argsort(kind="stable")
    tracks, labels = tracks[order], labels[order]
    shares, sizes = np.bincount(labels) / len(labels), np.bincount(tracks)
    chance, lag = shares @ shares, 1
    while lag < sizes.max():
        together = tracks[lag:] == tracks[:-lag]
        if np.mean((labels[lag:] == labels[:-lag])[together]) < chance + NEGLIGIBLE * (1 - chance):
            break
        lag *= 2
    return np.asarray(order[ranks_within(tracks) % lag == ((sizes - 1) % lag // 2)[tracks]])
