"""Simulated classes whose true probabilities are known."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

import spherelearn as sl


@dataclass
class Clusters:
    """Each class is an equal mixture of von Mises-Fisher clusters."""

    classes: list
    shares: np.ndarray

    def draw(self, rng, rows):
        clusters = [cluster for mixture in self.classes for cluster in mixture]
        each = len(self.classes[0])
        sizes = rng.multinomial(rows, np.repeat(self.shares / each, each))
        X = np.vstack([c.sample(size, rng) for c, size in zip(clusters, sizes, strict=True)])
        order = rng.permutation(rows)
        return X[order], np.repeat(np.arange(len(clusters)) // each, sizes)[order]

    def truth(self, X, priors=None, axial=False):
        ends = [X, -X] if axial else [X]
        logs = [
            np.logaddexp.reduce([cluster.logpdf(end) for cluster in mixture for end in ends])
            for mixture in self.classes
        ]
        return softmax(np.transpose(logs) + np.log(self.shares if priors is None else priors), 1)


def clusters(rng, d, kappa=10.0, apart=1.5, shares=(0.5, 0.5), each=1, variety=1.5):
    """Centres about `apart` standard deviations from each other; kappas within a factor."""

    def cluster(offset):
        mean = np.append(1.0, offset * apart / kappa**0.5)
        return sl.VonMisesFisher(mean, kappa * variety ** rng.uniform(-1, 1))

    offsets = rng.normal(size=(len(shares) * each, d - 1))
    offsets -= offsets.mean(axis=0)
    offsets /= 2 * np.linalg.norm(offsets, axis=1).mean()
    classes = [list(map(cluster, part)) for part in np.split(offsets, len(shares))]
    return Clusters(classes, np.array(shares))


@dataclass
class Waves:
    """Uniform directions, with log-odds that rise and fall."""

    vectors: np.ndarray
    height: float
    phase: float

    def draw(self, rng, rows):
        X = rng.normal(size=(rows, len(self.vectors)))
        X /= np.linalg.norm(X, axis=1)[:, None]
        return X, (rng.random(rows) < self.truth(X)[:, 1]).astype(int)

    def truth(self, X, priors=None, axial=False):
        log_odds = self.height * np.sin(X @ self.vectors + self.phase).sum(axis=1)
        return softmax(np.column_stack([0 * log_odds, log_odds]), axis=1)


def waves(rng, d, frequency, height, phase=0.0):
    vectors = rng.normal(size=(d, 2))
    return Waves(frequency * vectors / np.linalg.norm(vectors, axis=0), height, phase)


def as_drawn(rng, X, y):
    return X, y, None


def weighted(rng, X, y):
    return X, y, rng.lognormal(size=len(y))


def repeated(rng, X, y):
    """Each row is entered one to five times."""
    rows = rng.permutation(np.repeat(np.arange(len(y)), rng.integers(1, 6, len(y))))
    return X[rows], y[rows], None


def rounded(rng, X, y):
    """To five degrees on the circle, and to two on the sphere."""
    if X.shape[1] == 2:
        angles = np.radians(5 * np.rint(np.degrees(np.arctan2(X[:, 1], X[:, 0])) / 5))
        return np.column_stack([np.cos(angles), np.sin(angles)]), y, None
    lat, lon = np.degrees([np.arcsin(X[:, 2]), np.arctan2(X[:, 1], X[:, 0])])
    return sl.from_latlon(2 * np.rint(lat / 2), 2 * np.rint(lon / 2)), y, None


def tracked(rng, X, y):
    """Each row becomes a short track of ten fixes."""
    steps = 0.002 * (rng.normal(size=(len(X), 1, 3)) + 0.3 * rng.normal(size=(len(X), 10, 3)))
    fixes = (X[:, None] + steps.cumsum(axis=1)).reshape(-1, 3)
    return fixes / np.linalg.norm(fixes, axis=1)[:, None], np.repeat(y, 10), None


@dataclass
class Situation:
    """A kind of population, how its rows are recorded, and the model's settings."""

    population: object
    arguments: dict
    record: object = as_drawn
    settings: dict = field(default_factory=dict)

    def simulate(self, rng, rows, queries):
        """The arguments of `fit`, fresh rows, and their true probabilities."""
        population = self.population(rng, **self.arguments)
        X, y = population.draw(rng, rows)
        while y.min() == y.max():
            X, y = population.draw(rng, rows)
        training = self.record(rng, X, y)
        X = population.draw(rng, queries)[0]
        return training, X, population.truth(X, **self.settings)


FIVE = (0.35, 0.3, 0.2, 0.1, 0.05)
SITUATIONS = {
    "circle, overlapping": Situation(clusters, {"d": 2, "kappa": 3}),
    "circle, separated": Situation(clusters, {"d": 2, "kappa": 30, "apart": 5}),
    "circle, waves": Situation(waves, {"d": 2, "frequency": 6, "height": 1}),
    "circle, rounded": Situation(clusters, {"d": 2, "kappa": 3}, rounded),
    "sphere, overlapping": Situation(clusters, {"d": 3}),
    "sphere, separated": Situation(clusters, {"d": 3, "kappa": 50, "apart": 5}),
    "sphere, five classes": Situation(clusters, {"d": 3, "apart": 3, "shares": FIVE}),
    "sphere, unequal clusters": Situation(
        clusters, {"d": 3, "kappa": 1e4, "apart": 4, "each": 4, "variety": 8}
    ),
    "sphere, gentle trend": Situation(waves, {"d": 3, "frequency": 1, "height": 0.7}),
    "sphere, waves": Situation(waves, {"d": 3, "frequency": 4, "height": 1.5}),
    "sphere, faint waves": Situation(waves, {"d": 3, "frequency": 6, "height": 0.5}),
    "sphere, a rare class": Situation(clusters, {"d": 3, "apart": 0.5, "shares": (0.97, 0.03)}),
    "sphere, axes": Situation(clusters, {"d": 3, "kappa": 6, "apart": 3}, settings={"axial": True}),
    "sphere, waves of axes": Situation(
        waves, {"d": 3, "frequency": 4, "height": 1.5, "phase": np.pi / 2}, settings={"axial": True}
    ),
    "sphere, weights": Situation(clusters, {"d": 3}, weighted),
    "sphere, priors": Situation(
        clusters, {"d": 3, "shares": (0.9, 0.1)}, settings={"priors": [0.5, 0.5]}
    ),
    "sphere, repeated": Situation(clusters, {"d": 3}, repeated),
    "sphere, rounded": Situation(clusters, {"d": 3}, rounded),
    "sphere, tracks": Situation(clusters, {"d": 3}, tracked),
    "d = 4, overlapping": Situation(clusters, {"d": 4, "kappa": 16}),
    "d = 4, waves": Situation(waves, {"d": 4, "frequency": 3.4, "height": 1.5}),
    "d = 6, overlapping": Situation(clusters, {"d": 6, "kappa": 24}),
    "d = 6, waves": Situation(waves, {"d": 6, "frequency": 4.2, "height": 1.5}),
}
