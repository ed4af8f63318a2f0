"""A mixture as a density."""

from dataclasses import dataclass

import numpy as np

from spherelearn.distributions.base import Distribution
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.geometry.transport import length
from spherelearn.mixtures.em import Memberships, share_out
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.threads import spans

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class FittedMixture:
    """Sets over a uniform background.

    Attributes
    ----------
    distributions : list of Distribution
    shares : array of shape (sets,)
    background : float
        The rest of the probability; 0 if there is no background.
    observations : float
        The effective number of independent observations that it was fitted to.
    dimension : int
    """

    distributions: list[Distribution]
    shares: Floats
    background: float
    observations: float
    dimension: int

    def log_parts_at(self, points: Floats) -> Floats:
        """The log of share times density, with a row for each set and last for any background."""
        logs = np.empty((len(self.shares) + bool(self.background), len(points)))
        for number, part in enumerate(self.distributions):
            logs[number] = part.log_density_at(points)
        logs[len(self.shares) :] = -log_sphere_area(self.dimension)
        logs += np.log(self.all_shares)[:, None]
        return logs

    @property
    def all_shares(self) -> Floats:
        """The sets' shares, and last that of any background."""
        return np.append(self.shares, self.background) if self.background else self.shares

    def memberships_at(self, points: Floats) -> Memberships:
        """The E step at unit rows, with any background counted as the last set."""
        return share_out(self.log_parts_at(points), 0.0, self.dimension)

    def blocks(self, count: int) -> list[slice]:
        """Runs of `count` rows, short enough to be answered in cache."""
        return spans(count, _VALUES_AT_ONCE // (16 * (len(self.shares) + self.dimension)) + 64)

    def log_density_at(self, points: Floats) -> Floats:
        """The log density per unit area at unit rows."""
        logs = np.empty(len(points))
        for rows in self.blocks(len(points)):
            logs[rows] = self.memberships_at(points[rows]).log_densities
        return logs

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
        """Random unit rows, and the set of each. The background is numbered after the sets."""
        labels = rng.choice(len(self.all_shares), count, p=self.all_shares)
        points = rng.standard_normal((count, self.dimension))
        points /= length(points)
        for number, part in enumerate(self.distributions):
            points[labels == number] = part.sample(int((labels == number).sum()), rng)
        return points, labels
