"""Where each class lies on the page: for naming it there, and for telling it from neighbours."""

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers

_NEIGHBOURS = 6


def class_centres(positions: Floats, labels: Integers, count: int) -> Floats:
    """For each class, its visible position nearest to their mean; NaN if it has none."""
    visible = np.isfinite(positions[:, 0])
    positions, labels = positions[visible], labels[visible]
    sizes = np.maximum(np.bincount(labels, minlength=count), 1)
    means = np.stack([np.bincount(labels, part, count) / sizes for part in positions.T], axis=1)
    distances = np.hypot(*(positions - means[labels]).T)
    least = np.full(count, np.inf)
    np.minimum.at(least, labels, distances)
    nearest = distances == least[labels]
    centres = np.full((count, 2), np.nan)
    centres[labels[nearest]] = positions[nearest]
    return centres


def nearby_pairs(centres: Floats) -> Integers:
    """Pairs of classes whose centres are close."""
    from scipy.spatial import KDTree  # Slow to load, and needed only when colours repeat.

    known = np.nan_to_num(centres)
    _, nearest = KDTree(known).query(known, min(_NEIGHBOURS + 1, len(known)))
    return np.stack([np.repeat(np.arange(len(known)), nearest.shape[1]), nearest.ravel()], axis=1)
