"""A quick, rough density for each class: a small von Mises-Fisher mixture chosen by BIC.

All classes and all candidate numbers of components are fitted at once, in arrays of shape
(classes, components, rows), because at these sizes the time goes on calls rather than arithmetic.
"""

import numpy as np

from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.smoothing.asymptotics import Mixtures

# A spread (mean versine) below this is lost in the rounding of an inner product.
SMALLEST_SPREAD = 1e-14

_SIZES = np.array([1, 2, 3, 5, 8, 13, 21])
_ROWS_A_COMPONENT = 24
_FEWEST_ROWS_A_COMPONENT = 8
_ITERATIONS = 10
_SMALLEST_KAPPA = 1e-3
_SMALLEST_LOG = -200.0


def versines_between(centres: Floats, points: Floats, axial: bool) -> Floats:
    """Shape (classes, centres, rows), from (classes, centres, d) and (classes, rows, d)."""
    cosines = centres @ points.transpose(0, 2, 1)
    return np.maximum(1 - (np.abs(cosines) if axial else cosines), 0)


def _seed_versines(
    points: Floats, shares: Floats, count: int, axial: bool
) -> tuple[Floats, Floats]:
    """Seeds spread as in k-means++ (Arthur and Vassilvitskii 2007), and their versines."""
    rng, every_class = own_stream("pilot"), np.arange(len(points))
    seeds, versines, nearest = [], [], np.full(shares.shape, 2.0)
    for level in rng.random(count):
        chances = (shares * nearest).cumsum(axis=1)
        seeds.append(points[every_class, (chances >= level * chances[:, -1:]).argmax(axis=1), None])
        versines.append(versines_between(seeds[-1], points, axial))
        nearest = np.minimum(nearest, versines[-1][:, 0])
    return np.hstack(seeds), np.hstack(versines)


def _resolution(versines: Floats, shares: Floats) -> Floats:
    """The usual versine from a seed to the next distinct row; no component may be narrower.

    Without this floor a component would collapse on to the copies of one rounded value.
    """
    distinct = (versines > SMALLEST_SPREAD) & (shares[:, None] > 0)
    gaps = np.sort(np.where(distinct, versines, 2.0).min(axis=2), axis=1)
    return gaps[:, gaps.shape[1] // 2, None]


def _rough_log_peak(dimension: int, kappas: Floats) -> Floats:
    """`log_peak_density` less a constant, by integrating an algebraic bound on ``A_d``."""
    low, high = (dimension - 1) / 2, (dimension + 1) / 2
    radius = np.hypot(kappas, high)
    return np.asarray(low * np.log(low + radius) - high**2 / (kappas + radius))


def _posterior(logs: Floats, sizes: Integers) -> tuple[Floats, Floats]:
    """Responsibilities within each candidate mixture, and the log density of each candidate."""
    log_densities = []
    for block in np.split(logs, sizes.cumsum()[:-1], axis=1):
        peak = block.max(axis=1, keepdims=True)
        np.exp(np.maximum(block - peak, _SMALLEST_LOG), out=block)
        total = block.sum(axis=1, keepdims=True)
        block /= total
        log_densities.append(peak + np.log(total))
    return logs, np.hstack(log_densities)


def fit_mixtures(points: Floats, shares: Floats, axial: bool) -> Mixtures:
    """Mixtures for `points` (classes, rows, d), whose `shares` (classes, rows) sum to 1 a class.

    With `axial`, each component is a pair with opposite means.
    """
    dimension = points.shape[2]
    counts = 1 / (shares**2).sum(axis=1, keepdims=True)
    sizes = _SIZES[max(3, points.shape[1] // _ROWS_A_COMPONENT) >= _SIZES]
    candidate = np.repeat(np.arange(sizes.size), sizes)
    seed = np.concatenate([np.arange(size) for size in sizes])
    seeds, versines = _seed_versines(points, shares, sizes[-1], axial)
    resolution = _resolution(versines, shares)
    responsibilities, _ = _posterior(-versines[:, seed] / SMALLEST_SPREAD, sizes)
    columns = np.ascontiguousarray(points.transpose(0, 2, 1))
    signs = np.where(seeds[:, seed] @ columns < 0, -1.0, 1.0) if axial else 1.0
    for remaining in reversed(range(_ITERATIONS)):
        responsibilities *= shares[:, None]
        masses = responsibilities.sum(axis=2)
        sums = (responsibilities * signs if axial else responsibilities) @ points
        lengths = np.maximum(np.sqrt((sums * sums).sum(axis=2)), 1e-150)
        means, spreads = sums / lengths[..., None], 1 - lengths / masses
        # One imaginary row keeps a component on a few close rows from becoming a spike.
        overall = np.maximum(spreads[:, :1], SMALLEST_SPREAD)
        expected = overall * sizes[candidate] ** (-2 / (dimension - 1))
        spreads += (expected - spreads) / (masses * counts + 1)
        spreads = np.maximum(spreads, np.minimum(resolution, overall))
        resultants = 1 - spreads
        kappas = resultants * (dimension - resultants**2) / (spreads * (1 + resultants))
        kappas = np.maximum(kappas, _SMALLEST_KAPPA)
        log_peaks = (_rough_log_peak if remaining else log_peak_density)(dimension, kappas)
        logs = (means * kappas[..., None]) @ columns
        if axial:
            signs, logs = np.tanh(logs), np.abs(logs)
            logs -= np.log1p(np.abs(signs))  # Completes the log of the hyperbolic cosine.
        logs += (np.log(masses) + log_peaks - kappas)[..., None]
        responsibilities, log_densities = _posterior(logs, sizes)

    likelihoods = counts * (log_densities * shares[:, None]).sum(axis=2)
    criteria = (dimension + 1) * sizes * np.log(counts) - 2 * likelihoods
    criteria[(sizes > 1) & (sizes * _FEWEST_ROWS_A_COMPONENT > counts)] = np.inf
    chosen = candidate == criteria.argmin(axis=1)[:, None]
    means, kappas, masses = means[chosen], kappas[chosen], masses[chosen]
    classes = chosen.nonzero()[0]
    if axial:
        return Mixtures(
            np.vstack([means, -means]),
            np.tile(kappas, 2),
            np.tile(masses / 2, 2),
            np.tile(classes, 2),
        )
    return Mixtures(means, kappas, masses, classes)
