"""Where the EM starts."""

import numpy as np

from spherelearn.mixtures.em import SMALLEST_LOG
from spherelearn.mixtures.evidence import versines_between
from spherelearn.runtime.arrays import Floats


def spread_seeds(
    points: Floats, weights: Floats, levels: Floats, axial: bool
) -> tuple[Floats, Floats]:
    """Rows spread as in k-means++ (Arthur and Vassilvitskii 2007), and their versines to all.

    `points` has the shape (samples, rows, d). `levels` are uniform random numbers, with the shape
    (seeds, trials): each seed is the trial that brings the rows nearest to a seed.
    """
    samples = np.arange(len(points))
    seeds, versines, nearest = [], [], np.full(weights.shape, 2.0)
    for trials in levels:
        chances = (weights * nearest).cumsum(axis=1)[:, None]
        rows = (chances >= trials[:, None] * chances[..., -1:]).argmax(axis=2)
        tried = points[samples[:, None], rows]
        gaps = versines_between(tried, points, axial)
        best = np.vecdot(np.minimum(gaps, nearest[:, None]), weights[:, None]).argmin(axis=1)
        seeds.append(tried[samples, best])
        versines.append(gaps[samples, best])
        nearest = np.minimum(nearest, versines[-1])
    return np.stack(seeds, axis=1), np.stack(versines, axis=1)


def nearest_memberships(versines: Floats) -> Floats:
    """Give each row to its nearest seed, from versines of shape (..., seeds, rows)."""
    is_nearest = versines == versines.min(axis=-2, keepdims=True)
    return np.asarray(is_nearest / is_nearest.sum(axis=-2, keepdims=True) + np.exp(SMALLEST_LOG))
