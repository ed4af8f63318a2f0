"""A criterion's values along kappa, which is measured in octaves."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats

Columns: TypeAlias = dict[str, Floats]
Criterion: TypeAlias = Callable[[Floats], Columns]

# Losses closer than this are a tie, which the smoother estimate wins.
TIE = 1e-9


def kappas_at(octaves: NDArray[np.floating]) -> Floats:
    """``2 ** octaves``, such that values a whole octave apart differ by exactly two."""
    whole = np.floor(octaves)
    return np.asarray(np.ldexp(np.exp2(octaves - whole), whole.astype(np.int64)))


class Curve:
    """The values so far, in order of kappa. The losses are those of `column`."""

    def __init__(self, evaluate: Criterion, column: str) -> None:
        self.evaluate, self.column = evaluate, column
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
        return self.columns[self.column]

    @property
    def best(self) -> int:
        least = self.losses.min()
        return int(np.argmax(self.losses <= least + TIE))

    def bracket(self, index: int) -> Floats:
        return self.octaves.take([index - 1, index + 1], mode="clip")

    def dips(self, is_noisy: bool = False) -> list[int]:
        """Local minima whose curvature, or noise, leaves room for a value below the best."""
        losses = np.pad(np.minimum(self.losses, 1e300), 1, mode="reflect")
        before, here, after = losses[:-2], losses[1:-1], losses[2:]
        depth = np.maximum(before, after) - here
        has_room = is_noisy | (here - depth / 4 < here.min() - TIE)
        is_dip = (here < before - TIE) & (here <= after) & has_room
        return sorted({self.best, *np.flatnonzero(is_dip).tolist()})

    def interpolated_minimum(self, dip: int | None = None) -> float:
        """The lowest point of the polynomial through a dip, or the best, and its neighbours."""
        best = self.best if dip is None else dip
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
        shift = candidates[gains.argmin()] if gains.min() < -TIE else 0.0
        return float(self.octaves[best] + unit * shift)
