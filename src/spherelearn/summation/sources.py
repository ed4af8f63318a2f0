"""Rows in Morton order, indexed for walking."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.summation.blocks import Problem
from spherelearn.summation.proxies import add_proxies
from spherelearn.summation.quadtree import Nodes, build_quadtree


class Sources(NamedTuple):
    """The tree; `rows` and `labels` hold the data in Morton order and then the proxies."""

    nodes: Nodes
    proxies: NDArray[Any]
    rows: Floats
    labels: NDArray[np.int32]
    groups: Floats


def index_sources(problem: Problem, keys: Integers, sizes: Integers | None = None) -> Sources:
    """One tree over the rows, or one over each run of rows with these `sizes`."""
    groups = np.zeros(len(keys)) if problem.groups is None else problem.groups.astype(np.float64)
    nodes = build_quadtree(keys, problem.points, problem.weights, groups, sizes)
    return Sources(nodes, *add_proxies(nodes, problem), groups)
