"""The global minimum of a criterion over kappa.

A ladder of kappas covers the scales of the data, and grows while its best rung is at an end. Every
dip that could hold the minimum is then examined more closely.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats
from spherelearn.smoothing.smoother import Smoother

Columns: TypeAlias = dict[str, Floats]

# In octaves of kappa.
_PAIR = 0.04
_FLATTEST, _SHARPEST = -10.0, 76.0
_RUNGS_ADDED, _RUNGS_OF_HOPE = 2, 8
_MOST_REFINEMENTS = 12
# Losses closer than this are a tie, which the smoother estimate wins.
_TIE = 1e-9


@dataclass(frozen=True)
class Plan:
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
    """

    low: float
    high: float
    step: float
    cap: float = math.inf
    is_smooth: bool = True
    in_one_pass: bool = False


def kappas_at(octaves: NDArray[np.floating]) -> Floats:
    """``2 ** octaves``, such that values a whole octave apart differ by exactly two."""
    whole = np.floor(octaves)
    return np.asarray(np.ldexp(np.exp2(octaves - whole), whole.astype(np.int64)))


class _Curve:
    """The criterion's values so far, in order of kappa."""

    def __init__(self, evaluate: Callable[[Floats], Columns], criterion: str) -> None:
        self.evaluate, self.criterion = evaluate, criterion
        self.octaves = np.empty(0)
        self.columns: Columns = {}

    def add(self, octaves: Floats) -> None:
        octaves = np.setdiff1d(octaves, self.octaves)
        if octaves.size:
            kappas = kappas_at(octaves)
            merged = np.append(self.octaves, octaves)
            order = merged.argsort()
            self.octaves = merged[order]
            for name, values in ({"kappa": kappas} | self.evaluate(kappas)).items():
                self.columns[name] = np.append(self.columns.get(name, []), values)[order]

    @property
    def losses(self) -> Floats:
        return self.columns[self.criterion]

    @property
    def best(self) -> int:
        least = self.losses.min()
        return int(np.argmax(self.losses <= least + _TIE))

    def bracket(self, index: int) -> Floats:
        return self.octaves.take([index - 1, index + 1], mode="clip")

    def dips(self) -> list[int]:
        """Local minima whose curvature leaves room for a value below the best."""
        losses = np.pad(np.minimum(self.losses, 1e300), 1, mode="reflect")
        before, here, after = losses[:-2], losses[1:-1], losses[2:]
        depth = np.maximum(before, after) - here
        is_dip = (here < before - _TIE) & (here <= after) & (here - depth / 4 < here.min() - _TIE)
        return sorted({self.best, *np.flatnonzero(is_dip).tolist()})

    def interpolated_minimum(self) -> float:
        """The lowest point, near the best, of the polynomial through it and its neighbours."""
        best = self.best
        near = slice(max(best - 2, 0), best + 3)
        finite = np.isfinite(self.losses[near])
        offsets, losses = self.octaves[near][finite] - self.octaves[best], self.losses[near][finite]
        if len(offsets) < 3:
            return float(self.octaves[best])
        unit = np.abs(offsets).max()
        series = np.linalg.solve(np.vander(offsets / unit), losses - self.losses[best])
        low, high = (self.bracket(best) - self.octaves[best]) / unit
        roots = np.roots(np.polyder(series))
        candidates = np.append(0.0, np.clip(roots[roots.imag == 0].real, low, high))
        gains = np.polyval(series, candidates)
        shift = candidates[gains.argmin()] if gains.min() < -_TIE else 0.0
        return float(self.octaves[best] + unit * shift)


def _cover_the_minimum(curve: _Curve, plan: Plan) -> None:
    top = min(math.log2(plan.cap), _SHARPEST)
    low, high = np.clip(np.log2([plan.low, max(plan.high, plan.low)]), _FLATTEST, top) / plan.step
    curve.add(np.minimum(np.arange(math.floor(low) - 1, math.ceil(high) + 1) * plan.step, top))
    more = np.arange(1, 1 + _RUNGS_ADDED * max(1, 2 / plan.step)) * plan.step
    while True:
        count = len(curve.octaves)
        # A curve that is falling again at its end may yet go below the best so far.
        last, fall = curve.losses[-1], np.diff(np.minimum(curve.losses[-2:], 1e300)).sum()
        if curve.best == count - 1 or last + _RUNGS_OF_HOPE * fall < curve.losses.min() - _TIE:
            curve.add(np.minimum(curve.octaves[-1] + more, top))
        if curve.best == 0:
            curve.add(np.maximum(curve.octaves[0] - more, _FLATTEST - plan.step))
        if len(curve.octaves) == count:
            return


def minimise(
    evaluate: Callable[[Floats], Columns], criterion: str, plan: Plan
) -> tuple[float, Columns]:
    """The kappa that minimises the column `criterion` of ``evaluate(kappas)``, and all columns."""
    curve = _Curve(evaluate, criterion)
    _cover_the_minimum(curve, plan)
    if plan.in_one_pass:
        return float(2 ** curve.interpolated_minimum()), curve.columns
    for halving in range(_MOST_REFINEMENTS):
        dips = curve.dips()
        if plan.is_smooth and len(dips) == 1 and plan.step / 2**halving <= 1:
            break
        curve.add(np.concatenate([(curve.bracket(i) + curve.octaves[i]) / 2 for i in dips]))
    if not plan.is_smooth:
        return float(min(curve.columns["kappa"][curve.best], plan.cap)), curve.columns
    octave = curve.interpolated_minimum()
    for _ in range(_MOST_REFINEMENTS):
        if octave in curve.octaves:  # The minimum is at an end, or on a plateau.
            break
        # A close pair on either side gives the slope there, and so a much better estimate.
        curve.add(np.minimum(octave + np.array([-_PAIR, _PAIR]), curve.octaves[-1]))
        previous, octave = octave, curve.interpolated_minimum()
        if abs(octave - previous) < _PAIR:
            break
    return float(min(2**octave, plan.cap)), curve.columns


def plan_search(smoother: Smoother, low: float, high: float, n_rows: int, cap: float) -> Plan:
    """A search from `low` to `high`, which are given as von Mises-Fisher kappas.

    Rungs are close where they are cheap: on few rows, or when a ladder shares its distances.
    """
    low, high = smoother.kernel.equivalent_kappa(smoother.dimension, np.array([low, high]))
    is_smooth = smoother.kernel.name in ("vmf", "half-gaussian")
    if smoother.sums.is_dense:
        is_costly = is_smooth and n_rows**2 * (smoother.dimension + 200) > 2e9
        step = 0.25 if high < 64 * low else 0.5
        high *= 2 if is_costly else 1  # A few more rungs are cheaper than a second pass.
        return Plan(low, high, step, cap, is_smooth, in_one_pass=is_costly)
    return Plan(low, high, 2.0 if n_rows > 256 and is_smooth else 1.0, cap, is_smooth)
