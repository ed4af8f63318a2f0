"""Sums over a summary, whose signed weights cancel only down to a known level of noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.summation.blocks import Block, Ladder, Sums
from spherelearn.summation.moments import EVERYONE, Moments

# The sphere's curvature acts like a kappa larger by this much for each order of interpolation.
CURVATURE = 0.6
# The error of a cell falls as exp(-D^2 / 4), so this many cells' worth can meet at one target.
_CELLS_IN_REACH = 30
_ROUNDING, _MISPLACEMENT = 1e-13, 1e-15


def cell_error(level: int, order: int, kappa: float) -> float:
    """The largest error in a kernel value from a fixed cell's grid; see `chebyshev`."""
    half_width = math.sqrt(kappa + CURVATURE * order) / 2**level
    return 4.4 * math.exp(order * math.log(half_width / 2) - math.lgamma(order + 1) / 2)


@dataclass(frozen=True)
class Noise:
    """How a summary was made: its cells, and the most weight on the grids of any one."""

    level: int
    order: int
    heaviest: float

    def at(self, kappa: float) -> float:
        """A bound on the difference between a sum over the summary and over its rows."""
        error = _CELLS_IN_REACH * min(cell_error(self.level, self.order, kappa), 1.0)
        return self.heaviest * (error + _ROUNDING + _MISPLACEMENT * math.sqrt(kappa))


@dataclass
class SignedBlock:
    """A block whose sums, where they sink into the noise, give way to those of the magnitudes."""

    block: Block
    blocks_of_magnitudes: Callable[[Floats, Integers | None], list[Block]]
    tol: float
    noise: Noise
    targets: Floats
    groups: Integers | None
    rows: Integers

    def nearest(self) -> Floats:
        return self.block.nearest()

    def moments(self, counts: Integers, chosen: Integers | slice = EVERYONE) -> Moments:
        raise NotImplementedError("Proxy points are not rows, and so have no nearest rows.")

    def ladder(self, kappas: Floats) -> Ladder:
        signed = self.block.ladder(kappas)

        def level(level: int, floor: float = 0.0, slack: Floats | None = None) -> Sums:
            noise = self.noise.at(kappas[level])
            sums = signed(level, max(floor, noise / max(self.tol, _ROUNDING)), slack)
            faint = np.flatnonzero(sums.log_total() < math.log(2 * noise))
            if floor == 0 and faint.size:
                self._approximate(sums, faint, kappas[level : level + 1], 2 * noise)
            return sums

        return level

    def _approximate(self, sums: Sums, faint: Integers, kappa: Floats, ceiling: float) -> None:
        rows = self.rows[faint]
        groups = None if self.groups is None else self.groups[rows]
        for block in self.blocks_of_magnitudes(self.targets[rows], groups):
            positive = block.ladder(kappa)(0)
            excess = np.maximum(positive.log_total() - math.log(ceiling), 0.0)
            sums.log_scale[faint[block.rows]] = positive.log_scale - excess
            sums.values[:, faint[block.rows]] = positive.values
