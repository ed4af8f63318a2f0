"""Local shapes: an oval fitted to each class among a query's nearest rows.

Round kernels cannot follow a border or a thin band. An oval can, so its density at the query says
something that they miss. Each neighbourhood gives a class two scores. The first grows with its
share of the ovals' densities, and the second is how far the like score for its share of the weight
exceeds that. The round rule's probability P then becomes proportional to

    P (P + 0.001)^b exp(sum of coefficient * score)

All classes share the coefficients. A class that is not near scores zero, and so costs nothing.
"""

from typing import NamedTuple

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.smoothing.scales import empty_area
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation import Block

COUNTS = np.array([12, 48])
#: Bounds on the coefficients, of which the first is b. Evidence for a class may never count against
#: it: a held-out row's class is one row short, and the fit would learn to read that.
GREATEST = 15.0
LEAST = np.array([-1.0, *len(COUNTS) * [0.0, -GREATEST]])
#: Smaller probabilities keep their ratios, so that b does not magnify their errors without limit.
FAINT = 1e-3

# The variance of an offset in an evenly filled neighbourhood, in squared radii.
_EVEN_VARIANCE = 1 / 6
# In rows: how hard a class's centre is pulled to the common one, the common covariance to an even
# one, and a class's covariance to the common one.
_CENTRE_PULL, _EVEN_PULL, _COMMON_PULL = 0.25, 1.0, 2.0
_SMALL_SHARE, _NO_ROWS = 1e-2, 1e-3
# Shapes have no say beyond this `empty_area`.
_LARGEST_EMPTY_AREA = 16.0


class Scores(NamedTuple):
    """An entry for each class that is near each target; `values` is (2 counts, entries)."""

    targets: Integers
    labels: Integers
    values: Floats


def say_of_shapes(gaps: Floats, reach: float | None, dimension: int) -> Floats:
    """From one beside a row down to zero far from all, where no held-out row has tested them."""
    if reach is None:
        return np.ones(len(gaps))
    return np.maximum(1 - empty_area(gaps, reach, dimension) / _LARGEST_EMPTY_AREA, 0.0) ** 2


def _over_classes(values: Floats, targets: Integers) -> Floats:
    """For each entry, the total over the entries of its target."""
    return np.asarray(np.bincount(targets, values).take(targets), np.float64)


def _oval_densities(sums: Floats, targets: Integers) -> Floats:
    """Each entry's weight times its Gaussian's density at the target, whose offset is zero."""
    weight, u, v, uu, uv, vv = sums
    total = _over_classes(weight, targets)
    pull, per_weight = _CENTRE_PULL / (total + _CENTRE_PULL), 1 / (weight + _CENTRE_PULL)
    x, y = ((first + pull * _over_classes(first, targets)) * per_weight for first in (u, v))
    scatter = (
        uu + x * (weight * x - 2 * u),
        uv + x * (weight * y - v) - y * u,
        vv + y * (weight * y - 2 * v),
    )
    pull, per_weight = _COMMON_PULL / (total + _EVEN_PULL), 1 / (weight + _COMMON_PULL)
    xx, xy, yy = (
        (own + pull * (_over_classes(own, targets) + _EVEN_PULL * even)) * per_weight
        for own, even in zip(scatter, (_EVEN_VARIANCE, 0.0, _EVEN_VARIANCE), strict=True)
    )
    determinant = xx * yy - xy * xy
    distance = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant
    return np.asarray(weight * np.exp(-distance / 2) * (_EVEN_VARIANCE / np.sqrt(determinant)))


def shape_scores(block: Block, smoother: Smoother, chosen: Integers) -> Scores:
    """At the `chosen` positions in the block. They are exact, whatever the smoother's `tol`."""
    _, targets, labels, levels = block.moments(COUNTS, chosen)
    # In rows of average weight. Each end of an axis has half of its weight.
    levels *= len(smoother.sources.points) * (1 + smoother.axial)
    if smoother.dimension == 2:  # Every class is given the same spread across the circle.
        levels[:, -1] = levels[:, 0] * _EVEN_VARIANCE
    shares = [
        values / (_over_classes(values, targets) + _NO_ROWS)
        for sums in levels
        for values in (_oval_densities(sums, targets), sums[0])
    ]
    values = np.log(np.array(shares) * (1 / _SMALL_SHARE) + 1)
    values[1::2] -= values[::2]
    return Scores(chosen[targets], labels, values)


def reshape(probabilities: Floats, scores: Scores, coefficients: Floats, say: Floats) -> Floats:
    """Correct (classes, targets) probabilities in place. Returns how much their errors grow."""
    factors = np.log(probabilities + FAINT)
    factors *= coefficients[0]
    factors[scores.labels, scores.targets] += np.einsum("k,ke->e", coefficients[1:], scores.values)
    factors -= factors.max(axis=0)
    factors *= say
    probabilities *= np.exp(factors, out=factors)
    totals = probabilities.sum(axis=0)
    probabilities /= totals
    # The slope of P (P + FAINT)^b is within this many times its factor.
    return np.asarray(max(1 + coefficients[0], 1.0) / totals)
