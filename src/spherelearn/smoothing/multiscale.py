"""The multiscale rule: each width's estimate is shrunk towards that of the next wider one.

    P_l(c | x) = (S_l[c] + alpha_l P_(l-1)(c | x)) / (sum of S_l over classes + alpha_l)

starts from the class shares. At the widest level the class densities are first raised to a power.
A wide kernel sees the trend with little noise but flattens it, and the power undoes the flattening.

The alphas are fitted to held-out rows, which nearly all have a close neighbour. Farther from the
data than those rows lie, nothing has tested the rule, and its answer is softened.
"""

import math
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.smoothing.scales import empty_area
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation import Block, Sums
from spherelearn.summation.blocks import Ladder

# A kernel this narrow (1e-11 radians) sees only copies of a location.
LOCATION_KAPPA = 1e22
_USUAL_LIFT = 32.0
# Far from the data, high odds are divided by one more than this.
_MOST_DOUBT = 3.0


def sharpen(values: Floats, shares: Floats, power: float) -> Floats:
    """Raise the class densities in (classes, rows) sums to a power, keeping each row's total."""
    totals = values.sum(axis=0)
    if not totals.all():
        result, rows = np.zeros_like(values), np.flatnonzero(totals)
        result[:, rows] = sharpen(values.take(rows, axis=1), shares, power)
        return result
    result = values / np.where(shares > 0, shares, 1.0)[:, None]
    result /= result.max(axis=0)
    # Far smaller powers would be subnormal, and slow.
    np.log(np.maximum(result, 1e-100 ** (1 / power), out=result), out=result)
    np.exp(np.multiply(result, power, out=result), out=result)
    result *= shares[:, None]
    result *= totals / result.sum(axis=0)
    return result


def soften(values: Floats, doubt: Floats) -> None:
    """Turn each share p of (classes, rows) values into ``p / (1 + doubt p)``, keeping the totals.

    The classes keep their order, and one that is all but impossible stays so.
    """
    totals = values.sum(axis=0)
    divisors = values * (doubt / np.maximum(totals, 1e-300))
    divisors += 1
    values /= divisors
    values *= totals / np.maximum(values.sum(axis=0), 1e-300)


@dataclass(frozen=True)
class MultiscaleRule:
    """The fitted rule.

    Attributes
    ----------
    kappas : array
        They ascend.
    alphas : array
        As shares of the total weight.
    power : float
    reach : float or None
        The squared chord from the nearest row at which the doubt is half of its limit. With None,
        no answer is softened.
    """

    kappas: Floats
    alphas: Floats
    power: float
    reach: float | None = None

    def __post_init__(self) -> None:
        if self.reach is not None and not 0 < self.reach < math.inf:
            raise ValueError("The reach of rule_ is out of range.")

    def _isolation(self, block: Block, dimension: int) -> tuple[Floats, Floats]:
        """A squared chord within which each target has no row, and the doubt that it brings."""
        if self.reach is None:
            return np.zeros(len(block.rows)), np.zeros(len(block.rows))
        gaps = np.minimum(block.nearest(), 4.0)  # Infinite if every row is left out.
        area = empty_area(gaps, self.reach, dimension)
        return gaps, _MOST_DOUBT * area / (1 + area)

    def _trend(self, ladder: Ladder, smoother: Smoother, slack: Floats) -> Sums:
        """The widest level. Where the power lifts a faint class, it lifts its error too."""
        shares, slack = smoother.class_shares, slack / (self.power + 1)
        # Even the rarest class must be seen well enough to tell whether it is lifted.
        seen = 0.01 * shares[shares > 0].min() / max(smoother.tol, 1e-100)
        first = np.where(slack * smoother.tol < 1, np.minimum(slack / _USUAL_LIFT, seen), slack)
        log_scale, values = ladder(0, self.alphas[0], first)
        sharpened = sharpen(values, shares, self.power)
        lift = 2 * (sharpened / np.maximum(values, 1e-100)).max(axis=0)
        again = (first * lift > slack) & (not smoother.sums.is_dense)
        if again.any():
            finer = ladder(0, self.alphas[0], np.where(again, slack / np.maximum(lift, 1), 1e100))
            log_scale[again] = finer.log_scale[again]
            sharpened[:, again] = sharpen(finer.values[:, again], shares, self.power)
        return Sums(log_scale, sharpened)

    def probabilities(
        self, smoother: Smoother, points: Floats, priors: Floats, groups: Integers | None = None
    ) -> Floats:
        """Shape (n, classes), after Bayes' rule has replaced the class shares by `priors`.

        With `groups`, each point leaves out the rows of its group.
        """
        shares = smoother.class_shares
        present = shares > 0
        ratios = priors / np.where(present, shares, 1.0)
        # The levels share the tolerance, and reweighting magnifies their errors.
        allowance = 1 / len(self.kappas) * ratios[present].min() / ratios.max()

        def combine(block: Block) -> Floats:
            """From narrow to wide, since a level that is left little say needs little accuracy."""
            ladder, carried = block.ladder(self.kappas), np.ones(len(block.rows))
            result = np.zeros((len(shares), len(carried)))
            gaps, doubt = self._isolation(block, smoother.dimension)
            allowed = allowance / (1 + doubt)  # Softening magnifies errors too.
            for level in range(len(self.kappas) - 1, -1, -1):
                alpha, slack = self.alphas[level], allowed / np.maximum(carried, 1e-100)
                if slack.min() * smoother.tol >= 1:
                    break
                # No sum exceeds the kernel's height at the nearest row.
                negligible = max(smoother.tol * allowance / (1 + _MOST_DOUBT) * alpha, 1e-300)
                seen = self.kappas[level] * gaps / 2 <= max(-math.log(negligible), 0.0)
                if not seen.any():
                    continue
                slack[~seen] = 1e100
                log_scale, values = (
                    ladder(level, alpha, slack) if level else self._trend(ladder, smoother, slack)
                )
                scale = np.exp(log_scale) * seen
                carried /= scale * values.sum(axis=0) + alpha
                values *= scale * carried
                result += values
                carried *= alpha
            if self.reach is not None:
                soften(result, doubt)
            result += shares[:, None] * carried
            result *= ratios[:, None]
            result /= result.sum(axis=0)
            return result.T

        return smoother.sums.collect(combine, smoother.sums.blocks(points, groups), len(shares))
