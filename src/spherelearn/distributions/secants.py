"""Limited-memory BFGS, for many small problems side by side."""

from collections.abc import Callable

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers

_DEPTH = 6


class Secants:
    """Each problem's latest moves, and how far its gradient fell over each, newest first."""

    def __init__(self, n_problems: int, n_variables: int) -> None:
        self._pairs = np.zeros((n_problems, _DEPTH, 2, n_variables))
        self._used = 0

    def remember(self, problems: Integers, moves: Floats, falls: Floats) -> None:
        """Only moves along which the function curves downward are kept."""
        curvatures = np.vecdot(moves, falls)
        kept = curvatures > 0
        # With this scaling, each move's product with its fall is one.
        pairs = np.stack([moves, falls], axis=1)[kept] / np.sqrt(curvatures[kept])[:, None, None]
        self._pairs[problems[kept], 1:] = self._pairs[problems[kept], :-1]
        self._pairs[problems[kept], 0] = pairs
        self._used = min(self._used + 1, _DEPTH)

    def forget(self, problems: Integers) -> None:
        self._pairs[problems] = 0.0

    def steps(
        self, problems: Integers, gradients: Floats, first_guess: Callable[[Floats], Floats]
    ) -> Floats:
        """Steps towards the maxima. `first_guess` gives them for gradients without any memory."""
        pairs = self._pairs[problems, : self._used].transpose(1, 2, 0, 3)
        amounts = []
        for move, fall in pairs:
            amounts.append(np.vecdot(move, gradients)[:, None])
            gradients = gradients - amounts[-1] * fall
        steps = first_guess(gradients)
        for (move, fall), amount in zip(pairs[::-1], amounts[::-1], strict=True):
            steps = steps + (amount - np.vecdot(fall, steps)[:, None]) * move
        return steps
