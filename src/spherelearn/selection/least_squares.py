"""Least-squares cross-validation: the integral of the squared estimate, less twice the mean
held-out density.

Both terms depend on the data only through the distances between rows. One pass over all pairs bins
those finely, after which any kappa and any kernel cost almost nothing.
"""

import numpy as np
from scipy.special import logsumexp

from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import map_in_threads, spans
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import Columns
from spherelearn.smoothing.smoother import Smoother, weight_remaining

# The leading bits of a double are its bin: the exponent, and this many bits of the mantissa.
_BITS = 9
_DROPPED_BITS = 52 - _BITS
_LOWEST_BIN = int(np.float64(2.0**-80).view(np.int64)) >> _DROPPED_BITS
_BINS = 83 << _BITS
_PAIRS_AT_ONCE = 2**18
_MOST_TASKS = 512


class LeastSquares:
    """The criterion as a function of kappa. Time is quadratic in the rows, and memory linear."""

    def __init__(self, smoother: Smoother, targets: Rows) -> None:
        self.smoother = smoother
        sources, count = smoother.sources, len(smoother.sources.points)
        assert targets.groups is not None
        self._held_out_weights = np.zeros(count)
        self._held_out_weights[: len(targets.points)] = (
            targets.weights / targets.weights.sum() / weight_remaining(sources, targets.groups)
        )
        totals = np.zeros((4, _BINS))
        tasks = spans(count, max(_PAIRS_AT_ONCE // count, 1) * 8)
        for batch in spans(len(tasks), _MOST_TASKS // 8):
            totals += sum(map_in_threads(self._bin, tasks[batch], smoother.n_jobs, "Binning pairs"))
        # A bin's pairs stand at their mean distance, which cancels the first-order error.
        self._all, self._held_out = (
            (weights[weights > 0], moments[weights > 0] / weights[weights > 0] / 2)
            for weights, moments in totals.reshape(2, 2, -1)
        )

    def _bin(self, task: slice) -> Floats:
        from scipy.spatial.distance import cdist

        sources, totals = self.smoother.sources, np.zeros((4, _BINS))
        assert sources.groups is not None
        ends = [sources.points, -sources.points] if self.smoother.axial else [sources.points]
        for part in spans(task.stop - task.start, max(_PAIRS_AT_ONCE // len(sources.points), 1)):
            rows = slice(task.start + part.start, task.start + part.stop)
            every = np.outer(sources.weights[rows], sources.weights).ravel()
            held_out = np.outer(self._held_out_weights[rows], sources.weights)
            held_out[sources.groups[rows, None] == sources.groups] = 0.0
            for points in ends:
                squared = cdist(sources.points[rows], points, "sqeuclidean").ravel()
                bins = np.maximum((squared.view(np.int64) >> _DROPPED_BITS) - _LOWEST_BIN, 0)
                for index, weights in ((0, every), (2, held_out.ravel())):
                    totals[index] += np.bincount(bins, weights, _BINS)
                    totals[index + 1] += np.bincount(bins, weights * squared, _BINS)
        return totals / len(ends)

    def __call__(self, kappas: Floats) -> Columns:
        kernel, dimension = self.smoother.kernel, self.smoother.dimension
        logs = np.empty((len(kappas), 2))
        for index, kappa in enumerate(kappas):
            weights, versines = self._all
            overlap = (weights * kernel.self_convolution(dimension, kappa)(kappa * versines)).sum()
            weights, versines = self._held_out
            logs[index] = (
                kernel.log_roughness(dimension, kappa) + np.log(overlap),
                kernel.log_constant(dimension, kappa)
                + logsumexp(kernel.log_profile(kappa * versines), b=weights),
            )
        size, sign = logsumexp(logs, b=[1, -2], axis=1, return_sign=True)
        # In high dimensions the loss itself overflows, so the search follows its arcsinh.
        arcsinh = sign * np.logaddexp(size, np.logaddexp(0, 2 * size) / 2)
        with np.errstate(over="ignore"):
            return {"loss": sign * np.exp(size), "arcsinh": arcsinh}
