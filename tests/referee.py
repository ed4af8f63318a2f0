"""Plain, slow versions of what the package computes quickly, and awkward samples to try them on."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp


def log_sums(
    points,
    targets,
    kappa,
    labels=None,
    weights=None,
    groups=None,
    target_groups=None,
    n_classes=1,
    axial=False,
    log_profile=np.negative,
):
    """Log kernel sums of shape (classes, targets)."""
    labels = np.zeros(len(points), int) if labels is None else labels
    terms = log_profile(cdist(targets, points, "sqeuclidean") * kappa / 2)
    if axial:
        mirrored = log_profile(cdist(targets, -points, "sqeuclidean") * kappa / 2)
        terms = np.logaddexp(terms, mirrored) - np.log(2)
    if weights is not None:
        terms += np.log(weights)
    if target_groups is not None:
        terms[target_groups[:, None] == groups] = -np.inf
    terms = np.column_stack([terms, np.full(len(targets), -np.inf)])
    return np.array(
        [logsumexp(terms[:, np.append(labels == c, True)], axis=1) for c in range(n_classes)]
    )


def unit(rows):
    rows = np.asarray(rows, dtype=float)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def uniform(rng, n, d=3):
    return unit(rng.normal(size=(n, d)))


def around(rng, centre, spread, n):
    return unit(unit(centre) + spread * rng.normal(size=(n, np.shape(centre)[-1])))


def clustered(rng, n, d=3, clusters=12):
    """Clusters of widths 3e-4 to 0.1."""
    member = rng.integers(clusters, size=n)
    spreads = np.exp(rng.uniform(np.log(3e-4), np.log(0.1), clusters))
    return around(rng, uniform(rng, clusters, d)[member], spreads[member, None], n)


def on_cube_corners_and_edges(rng, n, d=3):
    corners = rng.integers(-1, 2, size=(n, d))
    corners[~corners.any(axis=1), -1] = 1
    return around(rng, corners, rng.choice([0, 1e-15, 1e-9, 1e-3], size=(n, 1)), n)


def with_ties(rng, n, d=3):
    return clustered(rng, n // 40 + 1, d)[rng.integers(n // 40 + 1, size=n)]


def one_street(rng, n, d=3):
    start, heading = uniform(rng, 2, d)
    return around(rng, start + rng.random((n, 1)) * 1e-4 * heading, 1e-7, n)


def great_circle(rng, n, d=3):
    return unit(uniform(rng, n, 2) @ np.linalg.qr(rng.normal(size=(d, 2)))[0].T)


def cap(rng, n, d=3):
    """Dense, with a sharp edge."""
    return unit(uniform(rng, 1, d) + 0.2 * uniform(rng, n, d) * rng.random((n, 1)) ** (1 / d))


SAMPLES = [uniform, clustered, on_cube_corners_and_edges, with_ties, one_street, great_circle, cap]
