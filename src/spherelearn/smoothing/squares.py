"""The sums from which the variance of a kernel estimate follows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.kernels import get_kernel
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation import Block, Sums


def class_sums_at(smoother: Smoother, points: Floats, kappa: float, tol: float) -> Sums:
    """Each class's sum at one kappa, with values of shape (classes, points).

    `tol` replaces the smoother's own, unless that asks for plain sums.
    """

    def stacked(block: Block) -> Floats:
        slack = np.full(len(block.rows), tol / (smoother.tol or tol))
        return np.vstack(block.ladder(np.array([kappa]))(0, 0.0, slack)).T

    table = smoother.sums.collect(stacked, smoother.sums.blocks(points), smoother.n_classes + 1).T
    return Sums(table[0], table[1:])


@dataclass(frozen=True)
class Squares:
    """A sample's rows, each weighted by its own weight times that of its whole observation.

    For independent rows that is the squared weight. For the rows of a track, Cauchy's inequality
    makes the sum an upper bound, which is reached when the kernel is wider than the track.

    Attributes
    ----------
    smoother : Smoother
        The sample, under the von Mises-Fisher kernel.
    observation_weights : array of shape (rows,)
    """

    smoother: Smoother
    observation_weights: Floats

    @classmethod
    def of(cls, smoother: Smoother, observation_weights: Floats) -> "Squares":
        """For a smoother with any kernel."""
        if smoother.kernel.name != "vmf":
            smoother = replace(smoother, kernel=get_kernel("vmf"))
        return cls(smoother, observation_weights)

    @cached_property
    def _heaviest(self) -> float:
        return float(self.observation_weights.max())

    @cached_property
    def _squared(self) -> Smoother:
        # With factors of at most one, a summary's bound on its noise still holds.
        factors = self.observation_weights / self._heaviest
        return self.smoother.reweighted(self.smoother.sources.weights * factors)

    @property
    def totals(self) -> Floats:
        """By class, over all the rows."""
        return self._squared.class_shares * self._heaviest

    def at(self, points: Floats, kappa: float, tol: float) -> Sums:
        """By class. The product of two kernels is the kernel at the sum of their kappas."""
        log_scale, values = class_sums_at(self._squared, points, kappa, tol)
        # Each end of an axis has half of its weight.
        return Sums(log_scale + np.log(self._heaviest / (1 + self.smoother.axial)), values)
