"""The permutation test of equal means."""

from dataclasses import replace

import numpy as np

from spherelearn.distributions.mean_directions import MeanDirections
from spherelearn.inference.groups import Groups
from spherelearn.inference.mean_statistics import round_welch, welch
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.runtime.threads import spans

_BLOCK_VALUES = 1 << 18
# Relabellings that tie with the data must count, whichever way they round.
_TIE = 1e-9


def permutation_test(
    groups: Groups, n_permutations: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Welch's statistic, or its round form if `groups` has no matrices, and its p-value.

    Because the statistic is studentised, the level holds in large samples when spreads differ.
    """
    observed = float(_statistics(groups, groups.labels[None])[0])
    size = groups.points.size + groups.axial * len(groups.names) * groups.dimension**2
    blocks = spans(n_permutations, max(1, _BLOCK_VALUES // size))
    as_large = 1
    for block in track(blocks, "Permuting", len(blocks)):
        labellings = rng.permuted(np.tile(groups.labels, (block.stop - block.start, 1)), axis=1)
        as_large += int((_statistics(groups, labellings) >= observed - _TIE * (1 + observed)).sum())
    return observed, as_large / (n_permutations + 1)


def _statistics(groups: Groups, labellings: Integers) -> Floats:
    """Each labelling gets groups of its own in one long table, so one pass summarises them all."""
    numbers = np.arange(len(labellings) * len(groups.names)).reshape(len(labellings), -1)
    stacked = replace(
        groups,
        points=np.tile(groups.points, (len(labellings), 1)),
        labels=(labellings + numbers[:, :1]).ravel(),
        names=groups.names * len(labellings),
    )
    if groups.matrices:
        return welch(stacked.directions[numbers], groups.axial)[0]
    directions = stacked.directions if groups.axial else _across_the_means(stacked)
    return round_welch(directions[numbers], groups.axial)


def _across_the_means(groups: Groups) -> MeanDirections:
    """Drop the variance along each mean, which does not turn it.

    Shuffling groups of unequal spread adds to that variance, and in many dimensions the little
    that this takes from the shuffled statistics would add to the false alarms.
    """
    directions, labels = groups.directions, groups.labels
    along = np.vecdot(groups.points, directions.means[labels]) - directions.resultants[labels]
    variances = np.bincount(labels, along**2) / groups.counts
    return replace(directions, scatters=directions.scatters - variances[:, None, None])
