"""Sums on the circle and sphere, in time nearly linear in the numbers of sources and targets."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import spans
from spherelearn.samples.locations import first_rows
from spherelearn.summation.blocks import Block, Ladder, Problem, Sums
from spherelearn.summation.cube import Ordered, morton_order
from spherelearn.summation.harmonics import NARROWEST_KAPPA, Harmonics
from spherelearn.summation.interpolation import FEWEST_TARGETS, interpolate
from spherelearn.summation.lanes import LANES
from spherelearn.summation.moments import EVERYONE, Moments
from spherelearn.summation.neighbours import tree_moments
from spherelearn.summation.own_groups import OwnGroups
from spherelearn.summation.packets import Query
from spherelearn.summation.quadtree import Nodes, build_quadtree, tightest_crowd
from spherelearn.summation.separable import narrowest_kappa, sum_separably
from spherelearn.summation.shapes import VMF
from spherelearn.summation.sources import index_sources
from spherelearn.summation.walk import walk, walk_unscaled

_GLOBAL_VARIANCE = 0.1
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1024, 32768
_VALUES_IN_A_BLOCK = 2**20
# Ctrl-C waits for a block, and without proxies a block may have to sum every pair.
_PAIRS_IN_A_BLOCK = 2**30
# Rounding keeps proxies from doing better than this, and the plain sum does little better.
_LEAST_TOLERANCE = 1e-12
# Sums from which a group will be subtracted are this much more accurate.
_CANCELLATION_MARGIN = 32
# Proxies repay subtracting only in nodes of this many rows, and this variance in kernel widths.
_CROWD, _CROWD_VARIANCE = 500, 3.0
# At this kappa the log of a sum is its nearest source's squared distance, whatever the weights.
_NEAREST_KAPPA = 1e24


class TreeMethod:
    """The sources in Morton order, with their quadtree and proxy points."""

    def __init__(self, problem: Problem) -> None:
        on_sphere = problem.points.shape[1] == 3
        points, order, keys = morton_order(problem.points, problem.n_jobs)
        points, weights = points.take(order, axis=0), problem.weights.take(order)
        labels = problem.labels.take(order) if problem.n_classes > 1 else problem.labels
        self._is_scattered = False
        groups = None if problem.groups is None else self._renumber(problem.groups.take(order))
        self.problem = problem = replace(
            problem, points=points, weights=weights, labels=labels, groups=groups
        )
        self.sources, self._keys = index_sources(problem, keys), keys
        is_global = on_sphere and self.sources.nodes[0]["variance"] > _GLOBAL_VARIANCE
        # On the circle a proxy has so few points that a walk is quicker.
        self.is_separable = on_sphere and not problem.is_signed
        self.harmonics = None
        if problem.may_approximate and is_global:
            self.harmonics = Harmonics(problem, keys)

    @cached_property
    def own_groups(self) -> OwnGroups:
        return OwnGroups(self.problem, self._keys)

    def series(self, query: Query, tolerances: Floats) -> tuple[Floats, float] | None:
        """The harmonic series to use, if that is the quickest way."""
        if self.harmonics is None or query.kappa > NARROWEST_KAPPA:
            return None
        return self.harmonics.series(query.kappa, tolerances.min(initial=1.0), query.floor)

    def should_subtract(self, kappa: float) -> bool:
        """A scattered group is in most nodes, where it would bar a walk from their proxies."""
        return self._is_scattered and kappa * self._tightest_crowd < _CROWD_VARIANCE

    @cached_property
    def _tightest_crowd(self) -> float:
        return tightest_crowd(self.sources.nodes, _CROWD)

    def sum_unscaled(
        self, query: Query, points: Floats, tolerances: Floats, chosen: Integers, values: Floats
    ) -> Floats:
        """Fill the `chosen` columns of `values`, with nothing left out. Returns their errors."""
        if self.harmonics and (series := self.series(query, tolerances[chosen])):
            self.harmonics.fill(series[0], points, chosen, values)
            return np.full(len(chosen), series[1])
        return walk_unscaled(self.sources, query, points, tolerances, chosen, values)

    def _renumber(self, groups: Integers) -> Integers:
        """Number groups in Morton order, so that a node's range of numbers tells what it holds."""
        first = first_rows(groups, int(groups.max()) + 1)
        is_first = np.zeros(len(groups) + 1, np.bool_)
        is_first[first] = True
        # A last entry of -1 serves the targets whose group has no source.
        self._numbers = np.append(
            np.where(first < len(groups), is_first.cumsum()[first] - 1, -1), -1
        )
        numbers = self._numbers[groups]
        # The two ends of axes make two ascending passes.
        descents = np.count_nonzero(numbers[1:] < numbers[:-1])
        self._is_scattered = bool(descents > 16)
        return numbers

    def blocks(self, ordered: Ordered, groups: Integers | None) -> list[Block]:
        """Cut the targets into runs of neighbours."""
        targets, order, keys = ordered
        size = int(np.clip(len(targets) // 8, _SMALLEST_BLOCK, _LARGEST_BLOCK))
        size = min(size, _VALUES_IN_A_BLOCK // self.problem.n_classes)
        if not self.problem.may_approximate:
            size = min(size, max(_PAIRS_IN_A_BLOCK // len(self.problem.points), LANES))
        if groups is not None:
            groups = self._numbers[np.minimum(groups, len(self._numbers) - 1)].take(order)
        return [
            _TreeBlock(
                self, order[span], keys[span], targets, None if groups is None else groups[span]
            )
            for span in spans(len(order), size)
        ]


@dataclass
class _TreeBlock:
    method: TreeMethod
    rows: Integers
    keys: Integers
    all_targets: Floats
    groups: Integers | None

    @cached_property
    def _points(self) -> Floats:
        return self.all_targets.take(self.rows, axis=0)

    @cached_property
    def _no_groups(self) -> Floats:
        return np.full(len(self.rows), -1.0)

    @cached_property
    def _lane_groups(self) -> Floats:
        return self._no_groups if self.groups is None else self.groups.astype(np.float64)

    @cached_property
    def _tree(self) -> Nodes:
        return build_quadtree(self.keys, self._points, self._no_groups, self._no_groups)

    @cached_property
    def _narrowest_separable(self) -> float:
        return narrowest_kappa(self._tree) if self.method.is_separable else 0.0

    def ladder(self, kappas: Floats) -> Ladder:
        problem = self.method.problem
        assert problem.shape is not None
        shape, least = problem.shape, min(max(problem.tol, 1e-17), _LEAST_TOLERANCE)

        def level(level: int, floor: float = 0.0, slack: Floats | None = None) -> Sums:
            # A tenth is kept for rounding, and for the step from a relative error to a log.
            factors = np.ones(len(self.rows)) if slack is None else slack
            tolerances = np.maximum(0.9 * problem.tol * factors, least)
            return self._sums(Query(float(kappas[level]), shape, float(floor)), tolerances)

        return level

    def nearest(self) -> Floats:
        sums, everyone = self._empty_sums(), np.arange(len(self.rows))
        query, loose = Query(_NEAREST_KAPPA, VMF, 0.0), np.full(len(self.rows), np.inf)
        self._walk(query, loose, everyone, sums)
        return np.maximum(sums.log_scale * (-2 / _NEAREST_KAPPA), 0.0)

    def moments(self, counts: Integers, chosen: Integers | slice = EVERYONE) -> Moments:
        targets = self._points[chosen], self._lane_groups[chosen]
        return tree_moments(self.method.sources, self.method.problem.n_classes, *targets, counts)

    def _empty_sums(self) -> Sums:
        count = len(self.rows)
        return Sums(np.zeros(count), np.zeros((self.method.problem.n_classes, count)))

    def _sums(self, query: Query, tolerances: Floats) -> Sums:
        """Try the quick ways first; a walk that skips the own group answers the rest."""
        sums, pending = self._empty_sums(), tolerances < 1
        errors = self._sums_of_all(query, tolerances, sums.values)
        if errors is not None:
            if self.groups is not None:
                strict, found = tolerances / _CANCELLATION_MARGIN, np.isfinite(errors).nonzero()[0]
                self.method.own_groups.subtract(
                    query, self._points, self.groups, strict, found, sums.values, errors
                )
            accurate = errors <= tolerances * (sums.values.sum(axis=0) + query.floor)
            sums.values[:, np.isfinite(errors) & ~accurate] = 0.0
            pending &= ~accurate
        chosen = pending.nonzero()[0]
        if chosen.size:
            errors = self._walk(query, tolerances, chosen, sums)
            if self.method.problem.is_signed:
                self._mend_cancellation(query, tolerances, chosen, sums, errors)
        np.maximum(sums.values, 0.0, out=sums.values)
        return sums

    def _walk(self, query: Query, tolerances: Floats, chosen: Integers, sums: Sums) -> Floats:
        sources, groups = self.method.sources, self._lane_groups
        return walk(sources, query, self._points, groups, tolerances, chosen, *sums)

    def _mend_cancellation(
        self, query: Query, tolerances: Floats, chosen: Integers, sums: Sums, errors: Floats
    ) -> None:
        """A walk measures its error against partial sums, which signed weights may later undo."""
        floors = query.floor * np.exp(-sums.log_scale[chosen])
        totals = sums.values[:, chosen].sum(axis=0)
        allowed = tolerances[chosen] * (np.maximum(totals - errors, 0.0) + floors)
        again = errors > allowed
        if again.any():
            stricter = tolerances.copy()
            stricter[chosen[again]] *= allowed[again] / errors[again] / _CANCELLATION_MARGIN
            sums.values[:, chosen[again]] = 0.0
            self._walk(query, stricter, chosen[again], sums)

    def _sums_of_all(self, query: Query, tolerances: Floats, values: Floats) -> Floats | None:
        """Fill in unscaled sums with nothing left out, where they help; return their errors."""
        method, errors = self.method, np.full(len(self.rows), np.inf)
        if not method.problem.may_approximate:
            return None
        if len(self.rows) >= FEWEST_TARGETS:
            sources, targets, unmet = method.sources, (self._tree, self._points), tolerances
            if query.kappa < self._narrowest_separable:
                sum_separably(sources, query, *targets, tolerances, values, errors)
                unmet = np.where(np.isinf(errors), tolerances, 1.0)
            interpolate(sources.nodes, method.sum_unscaled, query, *targets, unmet, values, errors)
        if self.groups is not None and method.should_subtract(query.kappa):
            tolerances = np.where(tolerances < 1, tolerances / _CANCELLATION_MARGIN, tolerances)
        elif method.series(query, tolerances) is None:
            return errors if errors.min() < np.inf else None
        rest = np.flatnonzero(np.isinf(errors) & (tolerances < 1))
        if rest.size:
            errors[rest] = method.sum_unscaled(query, self._points, tolerances, rest, values)
        return errors
