"""What each target's own group adds to its sum, so that it can be subtracted."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.summation.blocks import Members, Problem
from spherelearn.summation.packets import Query
from spherelearn.summation.sources import Sources, index_sources
from spherelearn.summation.walk import walk_unscaled

_LARGEST_LISTED_GROUP = 8


class OwnGroups:
    """Small groups are summed row by row, and each larger one by a tree of its own.

    The problem's rows are in Morton order, with these `keys`.
    """

    def __init__(self, problem: Problem, keys: Integers) -> None:
        assert problem.groups is not None
        self._problem, self._keys, self._members = problem, keys, Members(problem.groups)
        # One more than there are, for the empty group that -1 refers to.
        sizes = self._members.sizes(np.arange(problem.groups.max() + 2))
        self._large = np.flatnonzero(sizes > _LARGEST_LISTED_GROUP)
        self._roots = np.full(len(sizes), -1)
        self._roots[self._large] = np.arange(len(self._large))
        self._sizes = sizes[self._large]

    @cached_property
    def _forest(self) -> Sources:
        rows, problem = self._members.pairs(self._large)[1], self._problem
        points, labels, weights = problem.points[rows], problem.labels[rows], problem.weights[rows]
        members = replace(problem, points=points, labels=labels, weights=weights, groups=None)
        return index_sources(members, self._keys[rows], self._sizes)

    def subtract(
        self,
        query: Query,
        points: Floats,
        groups: Integers,
        tolerances: Floats,
        chosen: Integers,
        values: Floats,
        errors: Floats,
    ) -> None:
        """Take the own groups from the `chosen` columns of `values`, and add to their `errors`."""
        roots = self._roots[groups]
        has_tree = roots[chosen] >= 0
        if has_tree.any():
            walked, own = chosen[has_tree], np.zeros_like(values)
            walked = walked[np.argsort(roots[walked], kind="stable")]
            errors[walked] += walk_unscaled(
                self._forest, query, points, tolerances, walked, own, roots
            )
            values -= own
        problem, listed = self._problem, chosen[~has_tree]
        positions, rows = self._members.pairs(groups[listed])
        targets = listed[positions]
        offsets = points.take(targets, axis=0) - problem.points.take(rows, axis=0)
        terms = np.exp(np.einsum("ij,ij->i", offsets, offsets) * (-query.kappa / 2))
        cells = problem.labels[rows] * len(points) + targets
        np.subtract.at(values.ravel(), cells, terms * problem.weights[rows])
