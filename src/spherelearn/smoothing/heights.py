"""Kernel means of values at every width, each shrunk towards that of the next wider one.

    H_l(x) = (S_l + alpha_l H_(l-1)(x)) / (T_l + alpha_l)

starts from the mean. Here T sums the kernel weights, and S the weights times the values. The widest
level sees the trend but flattens it, so its departure from the mean is multiplied by a gain.
"""

from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.smoothing.value_index import ValueIndex
from spherelearn.summation import Block, Sums


def totals_and_sums(sums: Sums, ends: Floats) -> tuple[Floats, Floats]:
    """T and S, from sums over `ValueIndex.smoother`."""
    low, high = sums.values * np.exp(sums.log_scale)
    return low + high, ends[0] * low + ends[1] * high


def with_gain(sums: Floats, totals: Floats, means: Floats, gain: float) -> Floats:
    """The widest level's S, moved `gain` times as far from what the means would give."""
    return gain * sums + (1 - gain) * totals * means


@dataclass(frozen=True)
class Heights:
    """The `kappas` ascend, and the `alphas` are shares of the total weight."""

    kappas: Floats
    alphas: Floats
    gain: float

    def at(
        self, index: ValueIndex, points: Floats, groups: Integers | None, factors: Floats
    ) -> Floats:
        """Standard values, which are within `index.tol` when multiplied by `factors`.

        With `groups`, each point leaves out the rows of its group.
        """
        means = np.zeros(len(points)) if groups is None else index.means_without(groups)
        # The gain can put a level's answer that many times the range from a value.
        span = max(np.ptp(index.ends), 1.0) * max(self.gain, 1.0)

        def combine(block: Block) -> Floats:
            """From narrow to wide, since a level that is left little say needs little accuracy."""
            ladder, mean = block.ladder(self.kappas), means[block.rows]
            result, carried = np.zeros(len(mean)), np.ones(len(mean))
            strictness = np.abs(factors[block.rows]) * span * len(self.kappas)
            for level in range(len(self.kappas) - 1, -1, -1):
                alpha, slack = self.alphas[level], 1 / np.maximum(strictness * carried, 1e-100)
                totals, sums = totals_and_sums(ladder(level, alpha, slack), index.ends)
                carried /= totals + alpha
                result += carried * (sums if level else with_gain(sums, totals, mean, self.gain))
                carried *= alpha
            return result + carried * mean

        engine = index.smoother.sums
        return engine.collect(combine, engine.blocks(points, groups))
