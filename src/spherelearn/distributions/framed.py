"""What the Kent and Bingham distributions share: a frame, and sampling by rejection."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.geometry.coordinates import to_points
from spherelearn.runtime.arrays import Floats, Seed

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


class FramedDistribution(ABC):
    """A density that is simple in the coordinates ``x = frame' y``, and peaks on the last axis."""

    frame: Floats

    @property
    def mean(self) -> Floats:
        """The mode: the last column of `frame`."""
        return self.frame[:, -1]

    @abstractmethod
    def _log_density(self, points: Floats) -> Floats:
        """`logpdf` of checked rows."""

    @abstractmethod
    def _propose(self, count: int, rng: np.random.Generator) -> Floats:
        """Those of `count` proposals that are accepted, in the frame's coordinates; (d, m)."""

    def logpdf(self, X: ArrayLike) -> Floats:
        """Log density, per unit area, at unit rows of shape (n, d) or at one unit vector."""
        points = to_points(np.atleast_2d(X))
        if points.shape[1] != len(self.frame):
            raise ValueError(f"X has {points.shape[1]} columns; expected {len(self.frame)}.")
        return self._log_density(points).reshape(np.shape(X)[:-1])[()]

    def pdf(self, X: ArrayLike) -> Floats:
        """Density at unit rows of shape (n, d), or at one unit vector."""
        return np.exp(self.logpdf(X))

    def sample(self, n: int, rng: Seed = None) -> Floats:
        """Draw `n` unit rows, exactly."""
        generator = np.random.default_rng(rng)
        points = np.empty((n, len(self.frame)))
        done = 0
        while done < n:
            count = min(2 * (n - done) + 16, _PROPOSALS_IN_CACHE)
            accepted = self._propose(count, generator).T[: n - done]
            np.matmul(accepted, self.frame.T, out=points[done : done + len(accepted)])
            done += len(accepted)
        return points
