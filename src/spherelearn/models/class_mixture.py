"""A mixture as the density of one class, and the sampling error of that density."""

from collections.abc import Callable, Sequence

import numpy as np

from spherelearn.distributions.base import Density, Distribution
from spherelearn.mixtures.fitted import FittedMixture
from spherelearn.runtime.arrays import Floats

_DRAWS_A_COMPONENT = 1000
_MOST_PARAMETERS = 400
# Two components that are nearly the same leave directions in which the density does not change.
_LEAST_INFORMATION = 1e-9


class ClassMixture(Density):
    """Several distributions of one family, with `logpdf`, `pdf` and `sample` for their mixture.

    Attributes
    ----------
    distributions : list of distributions
    shares : array of shape (components,)
    """

    def __init__(self, distributions: Sequence[Distribution], shares: Floats) -> None:
        self.distributions, self.shares = list(distributions), shares
        self._sets = FittedMixture(self.distributions, shares, 0.0, 1.0, self.dimension)

    def __repr__(self) -> str:
        return f"ClassMixture({self.distributions!r}, shares={self.shares.round(6)!r})"

    @property
    def dimension(self) -> int:
        return self.distributions[0].dimension

    def log_density_at(self, points: Floats) -> Floats:
        return self._sets.log_density_at(points)

    def _draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self._sets.draw(count, rng)[0]

    def error_loadings(self, points: Floats, rng: np.random.Generator) -> Floats:
        """How the fitted log density at unit rows errs, by the delta method; (n, parameters).

        For a fit to N rows, the error is this times a standard normal vector over ``sqrt(N)``.
        Refitting would take a search for each resample.
        """
        count = len(self.shares) * (self.distributions[0].count_parameters(self.dimension) + 1)
        if count > _MOST_PARAMETERS:
            raise ValueError(
                f"A class's mixture has {count:,} parameters, and intervals are limited to "
                f"{_MOST_PARAMETERS}. Use n_components=1 for intervals."
            )
        slopes = [_slopes_of(part, rng) for part in self.distributions]

        def scores(rows: Floats) -> Floats:
            pairs = zip(self._sets.memberships_at(rows).sets, slopes, strict=True)
            return np.hstack([part[:, None] * slope(rows) for part, slope in pairs])

        # Each component is drawn from alike, so that the information on a rare one is known too.
        drawn = (scores(part.sample(_DRAWS_A_COMPONENT, rng)) for part in self.distributions)
        pairs = zip(self.shares / _DRAWS_A_COMPONENT, drawn, strict=True)
        values, axes = np.linalg.eigh(sum(share * rows.T @ rows for share, rows in pairs))
        kept = values > _LEAST_INFORMATION * values[-1]
        loadings = scores(points) @ (axes[:, kept] / np.sqrt(values[kept]))
        # The shares add up to one, which rules out the change that is the same everywhere.
        level = np.concatenate([np.eye(1, count // len(slopes))[0] for _ in slopes])
        constant = level @ axes[:, kept] * np.sqrt(values[kept])
        return np.asarray(loadings - np.outer(loadings @ constant, constant))


def _slopes_of(part: Distribution, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """Functions that span a constant and the derivatives of the log density in its parameters.

    They are the changes when a simulated sample is slightly reweighted, which any family can give.
    """
    count = part.count_parameters(part.dimension)
    rows = part.sample(_DRAWS_A_COMPONENT, rng)
    shares = np.full(len(rows), 1 / len(rows))
    centre = part.fit_at(rows, shares, part)
    weights = rng.uniform(0.9, 1.1, (count + 3, len(rows)))
    others = [part.fit_at(rows, each / each.sum(), centre) for each in weights]

    def changes(points: Floats) -> Floats:
        logs = np.array([other.log_density_at(points) for other in others])
        return np.asarray((logs - centre.log_density_at(points)).T)

    _, sizes, axes = np.linalg.svd(changes(rows), full_matrices=False)
    # A parameter on its limit does not move, and what is left of it is rounding error.
    whitening = axes[:count].T / np.maximum(sizes[:count], 1e-2 * sizes[0]) * np.sqrt(len(rows))
    return lambda points: np.column_stack([np.ones(len(points)), changes(points) @ whitening])
