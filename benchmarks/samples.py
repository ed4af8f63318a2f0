"""Seeded inputs for the benchmarks."""

import numpy as np

from tests.referee import around, uniform


def clustered(rng, n, d=3):
    """300 clusters of widths 3e-4 to 0.1, the same ones in every call."""
    layout = np.random.default_rng(7)
    centres = uniform(layout, 300, d)
    spreads = np.exp(layout.uniform(np.log(3e-4), np.log(0.1), 300))
    member = rng.integers(300, size=n)
    return around(rng, centres[member], spreads[member, None], n)


def labels_for(rng, points, n_classes):
    """Classes in noisy bands at three scales."""
    directions = uniform(np.random.default_rng(8), 3, points.shape[1])
    waves = np.sin(points @ directions.T * [4, 60, 900]).sum(axis=1)
    ranks = (waves + 0.5 * rng.normal(size=len(points))).argsort().argsort()
    return ranks * n_classes // len(points)


def embeddings(rng, n, d, n_classes):
    """Overlapping classes, with cosines between rows like those of sentence embeddings."""
    layout = np.random.default_rng(9)
    centres = around(layout, uniform(layout, 1, d), 0.4 / d**0.5, n_classes)
    labels = rng.integers(n_classes, size=n)
    return around(rng, centres[labels], 1 / d**0.5, n), labels
