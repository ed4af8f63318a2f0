"""The global minimum of a criterion over kappa.

A ladder of kappas covers the scales of the data, and grows while its best rung is at an end. Every
dip that could hold the minimum is then examined more closely. In a large sample a few rows scout
the ladder first, so that all the rows are scored only around the dips.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import TIE, Columns, Criterion, Curve
from spherelearn.smoothing.smoother import Smoother

# In octaves of kappa.
_PAIR, _FIRST_STRIDE = 0.04, 0.3
_FLATTEST, _SHARPEST = -10.0, 76.0
_RUNGS_ADDED, _RUNGS_OF_HOPE = 2, 8
_MOST_REFINEMENTS = 12
_MOST_ROWS_UNSCOUTED, _FEWEST_SCOUTS, _ROWS_TO_A_SCOUT = 20_000, 2048, 64
# These make every pass costly, and so scouts worth having sooner.
_MANY_CLASSES = 50


@dataclass(frozen=True)
class SearchRange:
    """Where and how to search.

    Attributes
    ----------
    low, high : float
        The kappas that the first ladder spans.
    step : float
        Its spacing in octaves.
    cap : float
        The largest kappa allowed.
    is_smooth : bool
        Whether the criterion is smooth, so that interpolation can find its minimum.
    in_one_pass : bool
        Whether to trust interpolation on the first ladder, because another pass is costly.
    may_scout : bool
        Whether every kappa takes a pass of its own, which scouts could save.
    """

    low: float
    high: float
    step: float
    cap: float = math.inf
    is_smooth: bool = True
    in_one_pass: bool = False
    may_scout: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The least and greatest octaves that may be tried."""
        return _FLATTEST - self.step, min(math.log2(self.cap), _SHARPEST)


def _cover_the_minimum(curve: Curve, plan: SearchRange) -> None:
    bottom, top = plan.limits
    low, high = np.clip(np.log2([plan.low, max(plan.high, plan.low)]), _FLATTEST, top) / plan.step
    curve.add(np.minimum(np.arange(math.floor(low) - 1, math.ceil(high) + 1) * plan.step, top))
    more = np.arange(1, 1 + _RUNGS_ADDED * max(1, 2 / plan.step)) * plan.step
    while True:
        count = len(curve.octaves)
        # A curve that is falling again at its end may yet go below the best so far.
        last, fall = curve.losses[-1], np.diff(np.minimum(curve.losses[-2:], 1e300)).sum()
        if curve.best == count - 1 or last + _RUNGS_OF_HOPE * fall < curve.losses.min() - TIE:
            curve.add(np.minimum(curve.octaves[-1] + more, top))
        if curve.best == 0:
            curve.add(np.maximum(curve.octaves[0] - more, bottom))
        if len(curve.octaves) == count:
            return


def _narrow_the_dips(curve: Curve, step: float, is_smooth: bool = True) -> None:
    """Halve the `step` around the dips, until interpolation can be trusted with a single one."""
    for halving in range(_MOST_REFINEMENTS):
        dips = curve.dips()
        if is_smooth and len(dips) == 1 and step / 2**halving <= 1:
            return
        curve.add(np.concatenate([(curve.bracket(i) + curve.octaves[i]) / 2 for i in dips]))


def _polish(curve: Curve) -> float:
    octave = curve.interpolated_minimum()
    for _ in range(_MOST_REFINEMENTS):
        if octave in curve.octaves:  # The minimum is at an end, or on a plateau.
            break
        # A close pair on either side gives the slope there, and so a much better estimate.
        curve.add(np.minimum(octave + np.array([-_PAIR, _PAIR]), curve.octaves[-1]))
        previous, octave = octave, curve.interpolated_minimum()
        if abs(octave - previous) < _PAIR:
            break
    return octave


def _descend(curve: Curve, plan: SearchRange) -> float:
    """Stride downhill from the best point until it has a worse one on each side."""
    stride, moves = _FIRST_STRIDE, 0
    while True:
        start = curve.octaves[curve.best]
        gaps = np.abs(curve.bracket(curve.best) - start)
        is_open = (gaps == 0) | (gaps >= 2 * stride)
        curve.add(np.clip(start + np.array([-stride, stride])[is_open], *plan.limits))
        if curve.octaves[curve.best] == start:
            break
        moves += 1
        stride *= 2 if moves > 1 else 1
    if stride == _FIRST_STRIDE:
        return curve.interpolated_minimum()
    _narrow_the_dips(curve, stride)
    return _polish(curve)


def _estimates(rough: Curve, curve: Curve) -> tuple[Floats, Columns]:
    """The scouts' points away from those of `curve`, shifted to agree with it where both are."""
    rough.add(curve.octaves)
    shared = np.searchsorted(rough.octaves, curve.octaves)
    is_apart = np.abs(rough.octaves[:, None] - curve.octaves).min(axis=1) > _FIRST_STRIDE
    octaves, columns = rough.octaves[is_apart], {}
    for name, values in rough.columns.items():
        shifts = np.interp(octaves, curve.octaves, curve.columns[name] - values[shared])
        # A shift must not take a rate below zero.
        least = min(curve.columns[name].min(), 0.0) if name != curve.column else -np.inf
        columns[name] = np.maximum(values[is_apart] + shifts, least)
    return octaves, columns


def _follow_scouts(rough: Curve, curve: Curve, plan: SearchRange) -> tuple[float, Columns]:
    """The best octave of `curve`, and estimates of the rest of it."""
    _cover_the_minimum(rough, plan)
    _narrow_the_dips(rough, plan.step)
    promising = np.array([rough.interpolated_minimum(dip) for dip in rough.dips(is_noisy=True)])
    while True:
        curve.add(promising)
        octave = _descend(curve, plan)
        octaves, estimates = _estimates(rough, curve)
        losses = estimates[curve.column]
        if not (losses < curve.losses.min() - TIE).any():
            return octave, estimates
        promising = octaves[[losses.argmin()]]


def minimise(evaluate: Criterion, column: str, plan: SearchRange) -> tuple[float, Columns]:
    """The kappa that minimises one `column` of ``evaluate(kappas)``, and all the columns."""
    curve = Curve(evaluate, column)
    _cover_the_minimum(curve, plan)
    if plan.in_one_pass:
        return float(2 ** curve.interpolated_minimum()), curve.columns
    _narrow_the_dips(curve, plan.step, plan.is_smooth)
    kappa = 2 ** _polish(curve) if plan.is_smooth else curve.columns["kappa"][curve.best]
    return float(min(kappa, plan.cap)), curve.columns


def minimise_on(
    targets: Rows, criterion_on: Callable[[Rows], Criterion], column: str, plan: SearchRange
) -> tuple[float, Columns]:
    """`minimise`, for a mean over `targets`. After scouting, a column counts the rows scored."""
    count, has_many_classes = len(targets.points), targets.labels.max() >= _MANY_CLASSES
    most = _MOST_ROWS_UNSCOUTED // (3 if has_many_classes else 1)
    if count <= most or not plan.may_scout:
        return minimise(criterion_on(targets), column, plan)
    scouts = targets.at_most(max(count // _ROWS_TO_A_SCOUT, _FEWEST_SCOUTS))
    rough, curve = Curve(criterion_on(scouts), column), Curve(criterion_on(targets), column)
    octave, estimates = _follow_scouts(rough, curve, plan)
    columns = {name: np.append(curve.columns[name], estimates[name]) for name in estimates}
    sizes = [len(curve.octaves), len(estimates[column])]
    columns["rows"] = np.repeat([float(count), float(len(scouts.points))], sizes)
    order = columns["kappa"].argsort()
    return float(min(2**octave, plan.cap)), {name: columns[name][order] for name in columns}


def plan_search(
    smoother: Smoother, low: float, high: float, n_rows: int, cap: float = math.inf
) -> SearchRange:
    """A search from `low` to `high`, which are given as von Mises-Fisher kappas.

    Rungs are close where they are cheap: on few rows, or when a ladder shares its distances.
    """
    low, high = smoother.kernel.equivalent_kappa(smoother.dimension, np.array([low, high]))
    is_smooth = smoother.kernel.name in ("vmf", "half-gaussian")
    if smoother.sums.is_dense:
        is_costly = is_smooth and n_rows**2 * (smoother.dimension + 200) > 2e9
        step = 0.25 if high < 64 * low else 0.5
        high *= 2 if is_costly else 1  # A few more rungs are cheaper than a second pass.
        return SearchRange(low, high, step, cap, is_smooth, in_one_pass=is_costly)
    step = 2.0 if n_rows > 256 and is_smooth else 1.0
    return SearchRange(low, high, step, cap, is_smooth, may_scout=is_smooth)
