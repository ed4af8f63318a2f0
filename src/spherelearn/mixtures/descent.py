"""From too many sets down to few, by merging or dropping those that are missed least.

An EM that starts with the right number of sets often leaves two in one place and none in another.
One that starts with twice as many seldom does, and passes every smaller number on its way down.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.geometry.coordinates import from_angles, to_angles
from spherelearn.geometry.transport import length
from spherelearn.mixtures.em import Memberships, Sets, Shape, expect, improve, maximise
from spherelearn.mixtures.evidence import Evidence, versines_between
from spherelearn.mixtures.seeds import nearest_memberships, spread_seeds
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.streams import own_stream

FEWEST_OBSERVATIONS_IN_A_SET = 4

_SEEDING_TRIALS = 6
_FIRST_BACKGROUND = 0.1
_STEPS_AT_EACH_SIZE = 12
# Two equal normal densities give this probability at 1.5 standard deviations apart.
_SURENESS_AT_CENTRE = 0.75
_PROBES_ON_AN_ARC = 65
_SHALLOWEST_DIP = 0.01  # In log density.
_ROWS_TO_MEASURE_DISPERSION = 32


class _Moves(NamedTuple):
    """Ways to lose a set. Each merges a pair, or drops a set that is paired with itself."""

    pairs: Integers
    losses: Floats  # Of log-likelihood.


def settle(sets: Sets, evidence: Evidence) -> Sets:
    """A few EM steps, enough to rank mixtures."""
    tolerance = evidence.dimension * (0.07 + 3e-5 * evidence.size)
    return improve(sets, evidence, _STEPS_AT_EACH_SIZE, tolerance)


def start(shape: Shape, evidence: Evidence, count: int, background: bool) -> Sets:
    """`count` sets, spread over the rows."""
    points, levels = evidence.points, own_stream("sets").random((count, _SEEDING_TRIALS))
    seeds, versines = spread_seeds(points[None], evidence.counts[None], levels, evidence.axial)
    memberships, guides = nearest_memberships(versines[0]), seeds[0]
    if evidence.axial:  # In many dimensions one row is a poor guide to its set's axis.
        guides = (memberships * evidence.counts * (guides @ points.T)) @ points
        guides /= length(guides)
    sets = maximise(shape, evidence, memberships, guides)
    return settle(sets.with_background(_FIRST_BACKGROUND) if background else sets, evidence)


def reshape(sets: Sets, shape: Shape, evidence: Evidence) -> Sets:
    """The same sets in another family."""
    found = expect(sets, evidence)
    rest = float(found.background @ evidence.counts)
    return settle(maximise(shape, evidence, found.sets, sets.centres, rest), evidence)


def are_doubtful(sets: Sets, evidence: Evidence, distinct: bool) -> Booleans:
    """Which sets have too few rows or, if they must be `distinct`, do not prevail at their centre.

    The second kind are the halo or the shoulder of another set. On the circle, where no oval
    family can take up a peak's shape, a set must have a peak of its own.
    """
    doubtful = sets.sizes < FEWEST_OBSERVATIONS_IN_A_SET - 0.5
    if distinct:
        at_centres = expect(sets.with_background(0), _probes(sets.centres, evidence))
        doubtful |= at_centres.sets.diagonal() < _SURENESS_AT_CENTRE
        if evidence.dimension == 2:
            doubtful |= _share_a_peak(sets, evidence)
    return doubtful


def _probes(points: Floats, evidence: Evidence) -> Evidence:
    return Evidence(points, np.ones(len(points)), np.ones(len(points)), evidence.axial)


def _share_a_peak(sets: Sets, evidence: Evidence) -> Booleans:
    """On the circle, whether the density fails to dip on the way from a set to a neighbour."""
    turn = 180 if evidence.axial else 360
    angles = to_angles(sets.centres) % turn
    order = angles.argsort()
    starts = angles[order]
    arcs = np.linspace(starts, np.append(starts[1:], starts[0] + turn), _PROBES_ON_AN_ARC)
    logs = expect(sets, _probes(from_angles(arcs.ravel()), evidence)).log_densities
    logs = logs.reshape(arcs.shape)
    rims = np.minimum(np.maximum.accumulate(logs), np.maximum.accumulate(logs[::-1])[::-1])
    is_joined = (rims - logs).max(axis=0) < _SHALLOWEST_DIP
    return np.asarray((is_joined | np.roll(is_joined, 1))[order.argsort()])


def excess_dispersion(sets: Sets, evidence: Evidence) -> float:
    """How far round sets overstate the number of directions in which their rows vary.

    Embeddings vary in a few dozen of their hundreds of dimensions, so a round density gains much
    by cutting a single set in two. The ratio of the two numbers, less one, is found from the angles
    between differences of rows in the same set.
    """
    labels, total, pairs = expect(sets, evidence).sets.argmax(axis=0), 0.0, 0
    for number, centre in enumerate(sets.centres):
        rows = evidence.points[labels == number][:_ROWS_TO_MEASURE_DISPERSION]
        if evidence.axial:
            rows = rows * np.copysign(1, rows @ centre)[:, None]
        differences = rows[1::2] - rows[:-1:2]
        differences /= length(differences)
        total += float(((differences @ differences.T) ** 2).sum()) - len(differences)
        pairs += len(differences) * (len(differences) - 1)
    return max(total / max(pairs, 1) * (evidence.dimension - 1) - 1, 0.0)


def descend(
    sets: Sets,
    evidence: Evidence,
    fewest: int,
    price: float | None,
    distinct: bool,
    excess: float = 0.0,
) -> Iterator[Sets]:
    """`sets`, then ever fewer, down to `fewest`.

    Several go at once while the loss of each is under `price`, the log-likelihood that a set must
    earn; after that doubtful sets go first. Without a price, only the last mixture matters.
    `excess` is the further price of each nat of entropy in the rows' sets.
    """
    yield sets
    while len(sets) > fewest:
        found = expect(sets, evidence)
        moves = _weigh_moves(sets, evidence, found)
        shares = sets.shares[moves.pairs]
        saved = entr(shares).sum(axis=1) - entr(shares.sum(axis=1))
        losses = moves.losses - excess * evidence.size * saved * (np.ptp(moves.pairs, axis=1) > 0)
        order, most = losses.argsort(kind="stable"), (len(sets) - fewest + 2) // 3
        if price is not None:
            doubtful = are_doubtful(sets, evidence, distinct)[moves.pairs[order]].any(axis=1)
            if losses[order[0]] < price:
                order = order[losses[order] < price]
            elif doubtful.any():
                order, most = order[doubtful], (most + 3) // 4
            else:
                most = 1
        chosen = _disjoint(moves.pairs[order], most, len(sets))
        sets = settle(_apply(sets, evidence, found, chosen), evidence)
        yield sets


def _joined_centres(sets: Sets, joins: Floats, axial: bool) -> Floats:
    """The mean centre of the sets that each row of `joins` marks."""
    pulls = joins * sets.shares
    heaviest = sets.centres[pulls.argmax(axis=1)]
    if axial:
        pulls *= np.copysign(1, heaviest @ sets.centres.T)
    centres = pulls @ sets.centres + 1e-6 * pulls.max(axis=1, keepdims=True) * heaviest
    return np.asarray(centres / length(centres))


def _weigh_moves(sets: Sets, evidence: Evidence, found: Memberships) -> _Moves:
    """Try each set with its nearest neighbour, with the one that shares most rows, and alone."""
    every, alone = np.arange(len(sets)), np.eye(len(sets))
    overlaps = (found.sets * evidence.counts) @ found.sets.T / np.sqrt(sets.shares)
    gaps = versines_between(sets.centres, sets.centres, evidence.axial)
    partners = np.append((gaps + 3 * alone).argmin(1), np.where(alone, -1, overlaps).argmax(1))
    pairs = np.unique(np.sort([np.tile(every, 2), partners], axis=0), axis=1).T
    joins = alone[pairs].sum(axis=1)
    guides = _joined_centres(sets, joins, evidence.axial)
    merged = maximise(sets.shape, evidence, joins @ found.sets, guides)
    logs = sets.shape.log_densities(merged.parameters, evidence)
    logs += np.log(joins @ sets.shares)[:, None]

    def log_likelihoods(gone: Floats, added: Floats) -> Floats:
        """The change when some sets are `gone`, and a log density is `added` in their place."""
        kept = (1 - gone) @ found.sets + found.background
        # Sums of memberships keep their digits where one minus the rest would not.
        ratios = np.exp(np.clip(added - found.log_densities, -600, 600))
        return np.asarray(np.log(kept + ratios) @ evidence.counts)

    if sets.background:
        uniform = np.log(sets.shares)[:, None] - log_sphere_area(evidence.dimension)
        dropping = log_likelihoods(alone, uniform)
    else:
        dropping = log_likelihoods(alone, np.array(-math.inf))
        dropping -= evidence.size * np.log((1 - alone) @ sets.shares)
    return _Moves(
        np.vstack([pairs, np.stack([every, every], axis=1)]),
        -np.append(log_likelihoods(joins, logs), dropping),
    )


def _disjoint(pairs: Integers, most: int, count: int) -> Integers:
    """The first `most` pairs that share no set."""
    chosen: list[Integers] = []
    used = np.zeros(count, bool)
    for pair in pairs:
        if len(chosen) < most and not used[pair].any():
            # A drop counts on the other sets to take its rows, so no two are made together.
            if pair[0] == pair[1] and chosen:
                break
            chosen.append(pair)
            used[pair] = True
    return np.array(chosen)


def _apply(sets: Sets, evidence: Evidence, found: Memberships, pairs: Integers) -> Sets:
    joins = np.eye(len(sets))
    joins[pairs[:, 0], pairs[:, 1]] = 1
    joins = np.delete(joins, pairs[:, 1], axis=0)
    rest = 0.0
    if sets.background:
        rest = float((found.background + (1 - joins.sum(axis=0)) @ found.sets) @ evidence.counts)
    guides = _joined_centres(sets, joins, evidence.axial)
    return maximise(sets.shape, evidence, joins @ found.sets, guides, rest)
