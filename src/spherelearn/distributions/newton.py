"""Newton's method, for the families whose likelihood needs a pass over the rows at every step."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self, TypeVar

import numpy as np

from spherelearn.distributions.base import Distribution, NoSpreadError
from spherelearn.runtime.arrays import Floats

Place = TypeVar("Place")

_MOST_PASSES = 200
# Newton's method squares the error, so a step that promises so little a row is the last.
_LAST_GAIN = 1e-9
_LONGEST_LAST_STEP = 0.01
_SHORTEST_STRIDE = 1e-6
_FLATTEST = 1e-10
_DEPENDENT = 1e-9
_SCOUTS = 4096


class Outlook(NamedTuple):
    """The loss at one place, the step to take from there, and the fall in loss that it promises."""

    loss: float
    step: Floats
    gain: float
    longest: float = 1.0  # The longest step that could be trusted.


def newton_step(slopes: Floats, curvature: Floats, longest: float) -> Floats:
    """The step down a loss with these derivatives. It leads down from a saddle or a ridge too."""
    scales = np.sqrt(np.maximum(np.abs(curvature.diagonal()), np.abs(slopes) / longest))
    scales[scales == 0] = 1
    values, axes = np.linalg.eigh(curvature / scales / scales[:, None])
    step = -axes @ ((slopes / scales) @ axes / np.maximum(np.abs(values), _FLATTEST)) / scales
    return np.asarray(step / max(np.linalg.norm(step) / longest, 1))


def search_space(*vectors: Floats) -> Floats:
    """Orthonormal columns that span the vectors, in order.

    Newton's step within the gradient and the previous step is that of conjugate gradients. It
    needs no d x d matrix, and is the whole of Newton's step in few dimensions.
    """
    columns = np.stack(vectors, axis=1)
    if len(columns) <= 3:
        return np.asarray(np.linalg.qr(columns, "complete").Q)
    space, triangle = np.linalg.qr(columns)
    # A vector that adds nothing would get a column that rounding error had chosen.
    idle = np.abs(triangle.diagonal()) <= _DEPENDENT * np.linalg.norm(columns, axis=0)
    if not idle.any() or len(vectors) == 1:
        return np.asarray(space)
    return search_space(*np.delete(columns, idle.argmax(), axis=1).T)


def descend(
    survey: Callable[..., Outlook],
    move: Callable[[Place, Floats], Place],
    place: Place,
    corner_near: Callable[[Place], Place] | None = None,
) -> Place:
    """The local minimum that is reached from `place`.

    `survey` takes a place and any step that led there. If the loss has corners, on which Newton's
    method cannot settle, the nearest is tried whenever a full step fails.
    """
    outlook, stride = survey(place), 1.0
    for _ in range(_MOST_PASSES):
        if outlook.gain < _LAST_GAIN:
            # On level ground rounding error makes a long step, which could lead anywhere.
            is_short = np.linalg.norm(outlook.step) < _LONGEST_LAST_STEP * outlook.longest
            return move(place, outlook.step) if is_short else place
        trial = move(place, stride * outlook.step)
        seen = survey(trial, outlook.step)
        if seen.loss >= outlook.loss and corner_near is not None and stride == 1:
            trial = corner_near(place)
            seen = survey(trial)
        if seen.loss < outlook.loss:
            place, outlook, stride = trial, seen, 1.0
        elif (stride := stride / 4) < _SHORTEST_STRIDE:
            break
    return place


class SearchedDistribution(Distribution):
    """A family whose fit is a search. A search of many rows begins on a few of them."""

    @classmethod
    @abstractmethod
    def _search(cls, points: Floats, shares: Floats, start: Self | None) -> Self:
        """The maximum of the likelihood that is reached from `start`, or from the moments."""

    @classmethod
    def fit_at(cls, points: Floats, shares: Floats, start: Self | None = None) -> Self:
        if not shares.all():
            points, shares = points[shares > 0], shares[shares > 0]
        if start is None and len(points) > 4 * _SCOUTS and _scouts_would_see_mean(points, shares):
            rows = np.searchsorted(shares.cumsum(), (np.arange(_SCOUTS) + 0.5) / _SCOUTS)
            with suppress(NoSpreadError):  # The other rows may have some.
                start = cls._search(points[rows], np.full(_SCOUTS, 1 / _SCOUTS), None)
        return cls._search(points, shares, start)


def _scouts_would_see_mean(points: Floats, shares: Floats) -> bool:
    """Whether the mean vector is at least five times its error among so few rows."""
    return bool(np.linalg.norm(shares @ points) ** 2 * _SCOUTS > 25)
