"""The one entry to local moments."""

from typing import Any

import numpy as np

from spherelearn.runtime.arrays import Integers
from spherelearn.summation.blocks import Block
from spherelearn.summation.dense_method import _DenseBlock
from spherelearn.summation.moments import Moments, plain_moments


def local_moments(block: Block, counts: Integers) -> Moments:
    """The moments in the neighbourhoods of so many rows. `counts` ascend."""
    inner: Any = block
    method, problem = inner.method, inner.method.problem
    if isinstance(block, _DenseBlock):
        labels, squared = np.sort(problem.labels), -2 * block._closeness(0.0)[1]
        return plain_moments(method.points, labels, method.weights, block.points, squared, counts)
    from spherelearn.summation.neighbours import tree_moments

    return tree_moments(
        method.sources, problem.n_classes, inner._points, inner._lane_groups, counts
    )
