"""Simulated joint sets, with the model that made them."""

import numpy as np
from scipy.spatial.transform import Rotation

from spherelearn.distributions.bingham import Bingham
from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.mixtures.fitted import FittedMixture


def joint_sets(rng, apart=35.0):
    """300 to 2,000 axes: two to five sets `apart` degrees or more, over a 10% background.

    Half of the sets are oval, and a third are vertical planes, whose poles cross the net's edge.
    Standard deviations are 5 to 10 degrees; an oval set is 1.5 to 2.5 times as long as wide.
    """
    count, rows = rng.integers(2, 6), rng.integers(300, 2001)
    while True:
        poles = rng.standard_normal((count, 3))
        poles[rng.random(count) < 1 / 3, 2] = 0
        poles /= np.linalg.norm(poles, axis=1, keepdims=True)
        if np.abs(poles @ poles.T - np.eye(count)).max() < np.cos(np.radians(apart)):
            break
    sets = []
    for pole in poles:
        wide = np.radians(rng.uniform(5, 10))
        ratio = rng.uniform(1.5, 2.5) if rng.random() < 0.5 else 1.0
        deviations = wide * np.array([ratio**0.5, ratio**-0.5])
        frame = Rotation.align_vectors(
            [pole, rng.standard_normal(3)], np.eye(3)[[2, 0]], [np.inf, 1]
        )
        sets.append(Bingham(0.5 / deviations**2, frame[0].as_matrix()))
    shares = rng.uniform(1, 3, count)
    shares *= 0.9 / shares.sum()
    truth = FittedMixture(sets, shares, 0.1, rows, 3)
    return (*truth.draw(rows, rng), truth)


def fisher_sets(rng, count, dimension, kappas):
    """Sets in random places, with shares that differ up to threefold and kappas in a range."""
    sets = [
        VonMisesFisher(rng.standard_normal(dimension), rng.uniform(*kappas)) for _ in range(count)
    ]
    shares = rng.uniform(1, 3, count)
    return FittedMixture(sets, shares / shares.sum(), 0.0, 1.0, dimension)
