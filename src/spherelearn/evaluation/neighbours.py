"""The nearest-neighbour baseline, given every chance.

The number of neighbours, the fall of their votes with rank, and a shrinkage towards the class
shares are all tuned by an inner cross-validation. Copies of a location vote together, so that the
order of tied rows cannot matter. A value is polled as two classes, the least value and the
greatest, between which each row divides its vote.
"""

import numpy as np
from scipy.sparse import csr_array

from spherelearn.evaluation.folds import stratified_folds
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import SMALLEST_PROBABILITY
from spherelearn.evaluation.targets import VALUE
from spherelearn.geometry.nearest import nearest_rows
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream

_COUNTS = np.array([1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 128])
_RANK_POWERS = np.array([0.0, 1.0, 2.0])
_SHRINKAGES = 4.0 ** np.arange(-5, 5)
_INNER_FOLDS = 5
_INNER_ROWS = 2000


def _heights(sample: Sample) -> Floats:
    """The values, scaled into [0, 1]."""
    return np.asarray((sample.y - sample.classes[0]) / np.ptp(sample.classes))


def _ballot(training: Sample, points: Floats, count: int) -> tuple[csr_array, Integers]:
    """Each location's votes for each class, and the locations nearest each point."""
    index, n_locations = training.locations.index, training.locations.count
    weights = training.weights / training.weights.mean()
    labels, n_classes = training.labels, len(training.classes)
    if training.target is VALUE:
        heights, n_classes = _heights(training), 2
        weights = np.append(weights * (1 - heights), weights * heights)
        index, labels = np.tile(index, 2), np.arange(2).repeat(len(training))
    votes = csr_array((weights, (index, labels)), (n_locations, n_classes))
    sources = training.points[training.locations.first]
    return votes, nearest_rows(sources, points, min(count, n_locations), training.axial)


def _tune(sample: Sample) -> tuple[float, int, float]:
    """The rank power, count and shrinkage with the least log-loss or squared error."""
    rng = own_stream("neighbours")
    folds = stratified_folds(sample, _INNER_FOLDS, rng).first(_INNER_ROWS).capped(_INNER_ROWS, rng)
    losses = np.zeros((_RANK_POWERS.size, _COUNTS.size, _SHRINKAGES.size))
    for train, test in (split for split in folds.splits if split[0].size):
        training, is_value = sample.take(train), sample.target is VALUE
        labels = np.ones_like(test) if is_value else sample.labels[test]
        votes, near = _ballot(training, sample.points[test], _COUNTS[-1])
        ranks = np.arange(1, near.shape[1] + 1)
        say = (ranks <= _COUNTS[:, None]) / ranks ** _RANK_POWERS[:, None, None]
        own = votes[near.ravel(), labels.repeat(ranks.size)].reshape(near.shape)
        shares = votes.sum(axis=0)[labels] / votes.sum()
        hits = (say @ own.T)[:, :, None] + _SHRINKAGES[:, None] * shares
        totals = (say @ votes.sum(axis=1)[near].T)[:, :, None] + _SHRINKAGES[:, None]
        if is_value:
            costs = (hits / totals - _heights(sample)[test]) ** 2
        else:
            costs = -np.log(np.maximum(hits / totals, SMALLEST_PROBABILITY))
        losses += costs @ sample.weights[test]
    power, count, shrinkage = np.unravel_index(losses.argmin(), losses.shape)
    return _RANK_POWERS[power], _COUNTS[count], _SHRINKAGES[shrinkage]


def poll_neighbours(training: Sample, test: Sample) -> Floats:
    """Class probabilities, or values, from the votes of the nearest training locations."""
    points = test.points
    power, count, shrinkage = _tune(training)
    votes, near = _ballot(training, points, count)
    width = near.shape[1]
    say = np.tile(np.arange(1, width + 1) ** -power, len(points))
    voters = csr_array(
        (say, near.ravel(), np.arange(0, near.size + 1, width)), (len(points), votes.shape[0])
    )
    tally = (voters @ votes).toarray() + shrinkage * votes.sum(axis=0) / votes.sum()
    if training.target is VALUE:
        return np.asarray(tally @ training.classes[[0, -1]] / tally.sum(axis=1))
    tally *= training.tilt
    return np.asarray(tally / tally.sum(axis=1, keepdims=True))
