"""What the Kent and Bingham distributions share: a frame, and sampling by rejection."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.distributions.base import Distribution
from spherelearn.runtime.arrays import Floats

_FRAME_SLACK = 0.01
_PROPOSALS_IN_CACHE = 1 << 14


def check_frame(frame: ArrayLike | None, dimension: int, name: str = "frame") -> Floats:
    """The rotation nearest to a nearly orthogonal matrix, or the identity for None."""
    if frame is None:
        return np.eye(dimension)
    matrix = np.asarray(frame, dtype=np.float64)
    if matrix.shape != (dimension, dimension) or not (
        np.abs(matrix.T @ matrix - np.eye(dimension)).max() <= _FRAME_SLACK
    ):
        raise ValueError(
            f"{name} must be a {dimension} x {dimension} matrix whose columns are unit vectors "
            "at right angles to each other."
        )
    left, _, right = np.linalg.svd(matrix)
    rotation = left @ right
    # An axis has no sign, so reversing the first changes no density.
    rotation[:, 0] *= np.sign(np.linalg.det(rotation))
    return np.asarray(rotation)


class FramedDistribution(Distribution):
    """A density that is simple in the coordinates ``x = frame' y``, and peaks on the last axis."""

    frame: Floats

    @property
    def mean(self) -> Floats:
        """The mode: the last column of `frame`."""
        return self.frame[:, -1]

    @abstractmethod
    def _propose(self, count: int, rng: np.random.Generator) -> Floats:
        """Those of `count` proposals that are accepted, in the frame's coordinates; (d, m)."""

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        points = np.empty((count, len(self.frame)))
        done = 0
        while done < count:
            proposals = min(2 * (count - done) + 16, _PROPOSALS_IN_CACHE)
            accepted = self._propose(proposals, rng).T[: count - done]
            np.matmul(accepted, self.frame.T, out=points[done : done + len(accepted)])
            done += len(accepted)
        return points
