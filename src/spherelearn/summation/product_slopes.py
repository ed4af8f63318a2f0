"""Sums of a product kernel over every pair, with their slopes in each direction's log kappa."""

import math

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.compiled import compiled
from spherelearn.runtime.threads import map_in_threads, spans
from spherelearn.summation.lanes import (
    EXP_BATCH,
    LANES,
    broadcast,
    exp2_in_place,
    lane_sum,
    load,
    scratch_space,
    store,
    where,
)

# This many sources stay in the first-level cache while the targets pass.
_RUN = 4 * EXP_BATCH
_TARGETS_AT_ONCE = 256
_WEIGHT, _OUTCOME, _GROUP = -3, -2, -1


@compiled
def _add_runs(
    runs: Floats, targets: Floats, edges: Integers, is_class: bool, scratch: Floats, sums: Floats
) -> None:
    """Coordinates are scaled so that a kernel is two to the power of minus a squared distance."""
    count, width = len(edges) - 1, runs.shape[1]
    for run in range(len(runs)):
        first, last = run * width * _RUN, (run + 1) * width * _RUN
        for target in range(len(targets)):
            for at in range(0, _RUN, LANES):
                exponent = broadcast(0.0)
                for j in range(count):
                    fall = broadcast(0.0)
                    for column in range(edges[j], edges[j + 1]):
                        offset = load(runs, first + column * _RUN + at) - targets[target, column]
                        fall += offset * offset
                    store(scratch, (2 + j) * _RUN + at, fall)
                    exponent = exponent - fall
                store(scratch, at, exponent)
            exp2_in_place(scratch, _RUN, False)
            total = own = broadcast(0.0)
            for at in range(0, _RUN, LANES):
                apart = load(runs, last + _GROUP * _RUN + at) - targets[target, width + _GROUP]
                weight = load(scratch, at) * load(runs, last + _WEIGHT * _RUN + at)
                weight = where(apart * apart < 0.5, 0.0, weight)
                outcome = load(runs, last + _OUTCOME * _RUN + at)
                if is_class:
                    outcome = outcome - targets[target, width + _OUTCOME]
                    outcome = where(outcome * outcome < 0.5, weight, 0.0)
                else:
                    outcome = outcome * weight
                store(scratch, at, weight)
                store(scratch, _RUN + at, outcome)
                total += weight
                own += outcome
            sums[target, 0, 0] += lane_sum(total)
            sums[target, 1, 0] += lane_sum(own)
            for j in range(count):
                total = own = broadcast(0.0)
                for at in range(0, _RUN, LANES):
                    fall = load(scratch, (2 + j) * _RUN + at)
                    total += fall * load(scratch, at)
                    own += fall * load(scratch, _RUN + at)
                sums[target, 0, 1 + j] -= lane_sum(total) * math.log(2)
                sums[target, 1, 1 + j] -= lane_sum(own) * math.log(2)


def sums_and_slopes(
    sources: Floats,
    targets: Floats,
    sizes: list[int],
    kappas: Floats,
    is_class: bool,
    n_jobs: int | None,
) -> tuple[Floats, Floats]:
    """The sums of ``w K`` and of ``w K t`` over the sources outside each target's group.

    A row holds each direction's unit vector, of these `sizes`, and then its weight, outcome and
    group. t is the source's outcome or, if `is_class`, whether that equals the target's. Each
    result has a row for each target: the sum, and then its slope in each log kappa.
    """
    scales = np.append(np.sqrt(kappas / math.log(4)).repeat(sizes), np.ones(3))
    padded = np.pad(sources * scales, [(0, -len(sources) % _RUN), (0, 0)])
    runs = np.ascontiguousarray(padded.reshape(-1, _RUN, len(scales)).transpose(0, 2, 1))
    targets, edges = targets * scales, np.cumsum([0, *sizes])
    sums = np.zeros((len(targets), 2, 1 + len(sizes)))

    def fill(part: slice) -> None:
        scratch = scratch_space((2 + len(sizes)) * _RUN)
        _add_runs(runs, targets[part], edges, is_class, scratch, sums[part])

    map_in_threads(fill, spans(len(targets), _TARGETS_AT_ONCE), n_jobs, "Weighing directions")
    return sums[:, 0], sums[:, 1]
