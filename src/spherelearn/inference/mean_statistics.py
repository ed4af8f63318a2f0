"""Statistics for equal mean directions, each with its p-value.

The last leading axis of the input numbers the groups, and the one before it independent data
sets. Nothing is checked here: `mean_test` decides when a method applies.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import chdtrc, fdtrc

from spherelearn.distributions.concentration import (
    NEGLIGIBLE_RESULTANT,
    NEGLIGIBLE_SPREAD,
    concentrations_for,
)
from spherelearn.distributions.kent_fit import fit_kent
from spherelearn.distributions.mean_directions import MeanDirections
from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.geometry.transport import (
    frame_at,
    in_frame,
    intrinsic_mean,
    length,
    logarithm,
    normalised_sum,
    transport,
)
from spherelearn.runtime.arrays import Booleans, Floats

Outcome: TypeAlias = tuple[Floats, Floats]

# Added to covariances, relative to their size, so that rows in a line can still be compared.
_RIDGE = 1e-11
# With larger standard errors (radians), uniform data and girdles give too many false alarms.
_LARGEST_ERROR_OF_MEAN = 0.5
_LARGEST_ERROR_OF_AXIS = 0.3


def _trace(matrices: Floats) -> Floats:
    return np.asarray(np.trace(matrices, axis1=-2, axis2=-1))


def _inverse(covariances: Floats) -> Floats:
    ridge = _RIDGE * (_trace(covariances) + NEGLIGIBLE_SPREAD)
    identity = np.eye(covariances.shape[-1])
    return np.asarray(np.linalg.inv(covariances + ridge[..., None, None] * identity))


def _precisions(directions: MeanDirections) -> Floats:
    """How well each mean is known, as one number. A group without spread gets the average."""
    variances = _trace(directions.scatters)
    average = variances.mean(axis=-1, keepdims=True) + NEGLIGIBLE_SPREAD
    variances = np.where(variances > NEGLIGIBLE_SPREAD, variances, average)
    return np.asarray(np.maximum(directions.sizes - 1, 1) * directions.resultants**2 / variances)


def _aligned_means(directions: MeanDirections, axial: bool) -> Floats:
    """The means; of axes, the ends nearer to the best-known one."""
    means = directions.means
    if not axial:
        return means
    best = _precisions(directions).argmax(axis=-1)[:, None, None]
    agreement = np.vecdot(means, np.take_along_axis(means, best, axis=1))
    return np.where(agreement[..., None] < 0, -means, means)


def _weighted_centre(means: Floats, weights: Floats) -> Floats:
    shares = weights / (weights.sum(axis=-1, keepdims=True) + NEGLIGIBLE_SPREAD)
    return normalised_sum(in_frame(shares, means), means[:, 0])


def _transported(means: Floats, scatters: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """The means' projections on the tangent space at the centre, and their scatters moved there."""
    basis, centre = frame_at(centre)[:, None, :, :-1], centre[:, None]
    arcs = in_frame(logarithm(centre, means), basis)
    # Beyond a right angle the projection would come back towards the centre.
    angles = length(arcs)
    positions = arcs * np.sin(np.minimum(angles, np.pi / 2)) / np.where(angles > 0, angles, 1)
    frames = transport(centre, means) @ basis
    return positions, frames.mT @ scatters @ frames


def _squared_distances(offsets: Floats, inverses: Floats) -> Floats:
    return np.asarray(np.vecdot(in_frame(offsets, inverses), offsets))


def is_confined(directions: MeanDirections, axial: bool = False) -> Booleans:
    """Whether each group's mean is known well enough for `welch` to keep its level."""
    limit = _LARGEST_ERROR_OF_AXIS if axial else _LARGEST_ERROR_OF_MEAN
    allowed = limit**2 * (directions.sizes - 1) * directions.resultants**2
    # The trace bounds the widest variance, and usually spares finding it.
    widest = _trace(directions.scatters)
    if (unsure := widest >= allowed).any():
        widest[unsure] = np.linalg.eigvalsh(directions.scatters[unsure])[:, -1]
    return np.asarray(widest < allowed)


def welch(directions: MeanDirections, axial: bool = False) -> Outcome:
    """The Wald statistic with each group's own covariance, as Hotelling's T^2 with matched freedom.

    For two groups these are Krishnamoorthy and Yu's degrees of freedom; Zhang extended them.
    """
    sizes, means = directions.sizes, _aligned_means(directions, axial)
    n_groups, q = means.shape[1], means.shape[2] - 1
    weights = np.ones_like(sizes) if n_groups == 2 else _precisions(directions)
    positions, scatters = _transported(means, directions.scatters, _weighted_centre(means, weights))
    information = (sizes - 1) * np.maximum(directions.resultants, NEGLIGIBLE_RESULTANT) ** 2
    inverses = _inverse(scatters) * information[..., None, None]
    shares = np.linalg.inv(inverses.sum(axis=1, keepdims=True)) @ inverses
    positions = positions - np.take_along_axis(
        positions, _trace(shares).argmax(axis=1)[:, None, None], axis=1
    )
    common = in_frame(positions, shares.mT).sum(axis=1, keepdims=True)
    statistic = _squared_distances(positions - common, inverses).sum(axis=1)

    rest = np.eye(q) - shares
    noise = (((rest * rest.mT).sum(axis=(2, 3)) + _trace(rest) ** 2) / (sizes - 1)).sum(axis=1)
    tested = q * (n_groups - 1)
    freedom = tested * (tested + 1) / noise
    residual = freedom - tested + 1
    return statistic, fdtrc(tested, residual, statistic * residual / (tested * freedom))


def round_welch(directions: MeanDirections, axial: bool = False) -> Floats:
    """Welch's statistic for round groups, which needs no more rows than dimensions."""
    means, weights = _aligned_means(directions, axial), _precisions(directions)
    offsets = means - _weighted_centre(means, weights)[:, None]
    # Squared sines, which stop growing at a right angle, as in `_transported`.
    chords = np.minimum(np.vecdot(offsets, offsets), 2)
    return np.asarray(np.vecdot(weights, chords * (1 - chords / 4)))


def hotelling(directions: MeanDirections, axial: bool = False) -> Outcome:
    """Hotelling's T^2 with the covariance pooled by parallel transport.

    McKeon's F distribution is used, which for two groups is the usual one.
    """
    sizes, means = directions.sizes, _aligned_means(directions, axial)
    n_groups, q = means.shape[1], means.shape[2] - 1
    positions, scatters = _transported(means, directions.scatters, intrinsic_mean(means))
    total = sizes.sum(axis=1)
    shares, error = sizes / total[:, None], total - n_groups
    inverse = _inverse((shares[..., None, None] * scatters).sum(axis=1, keepdims=True))
    distances = _squared_distances(positions - in_frame(shares, positions)[:, None], inverse)
    trace = np.vecdot(shares, directions.resultants) ** 2 * np.vecdot(shares, distances)

    tested = q * (n_groups - 1)
    below = (error - q - 3) * (error - q)
    freedom = 4 + (tested + 2) * below / ((error + n_groups - q - 2) * (error - 1) - below)
    scale = tested * (freedom - 2) / (freedom * (error - q - 1))
    return error * trace, fdtrc(tested, freedom, trace / scale)


def _within_and_between(statistics: ClassStatistics) -> tuple[Floats, Floats]:
    """``(N - sum R_g) / N`` and ``(sum R_g - R) / N``, neither by subtraction."""
    offsets = statistics.means - statistics.pooled().means
    between = np.vecdot(statistics.shares * statistics.resultants, np.vecdot(offsets, offsets)) / 2
    return np.vecdot(statistics.shares, statistics.spreads), between


def watson_williams(statistics: ClassStatistics, corrected: bool = False) -> Outcome:
    """The analysis of variance of concentrated, round groups with one kappa."""
    n_groups, dimension = statistics.weights.shape[1], statistics.dimension
    within, between = _within_and_between(statistics)
    error = statistics.weights.sum(axis=1) - n_groups
    statistic = between / within * error / (n_groups - 1)
    if corrected:
        pooled = statistics.pooled()[:, 0]
        # The corrections are series in 1 / kappa, which go wrong below 1.
        kappa = np.maximum(concentrations_for(dimension, pooled.resultants, pooled.spreads), 1)
        if dimension == 2:
            statistic *= 1 + 3 / (8 * kappa)
        elif dimension == 3:
            statistic *= 1 - 1 / (5 * kappa**2)
        else:
            statistic *= 1 - (dimension - 3) / 4 * (1 / kappa + 1 / kappa**2)
    q = dimension - 1
    return statistic, fdtrc(q * (n_groups - 1), q * error, statistic)


def likelihood_ratio(statistics: ClassStatistics, corrected: bool = True) -> Outcome:
    """Twice the log likelihood ratio: of Kent's shared shape on the sphere, else of one kappa.

    The correction is Bartlett's for the normal limit.
    """
    n_groups, q = statistics.weights.shape[1], statistics.dimension - 1
    total, tested = statistics.weights.sum(axis=1), q * (n_groups - 1)
    if q == 2:
        gain, effective = _kent_gain(statistics), total - 2 - n_groups / 2
    else:
        gain, effective = _fisher_gain(statistics), total - (n_groups + 1) / 2 - 1 / q
    statistic = 2 * np.maximum(gain, 0) * (effective if corrected else total)
    return statistic, chdtrc(tested, statistic)


def _kent_gain(statistics: ClassStatistics) -> Floats:
    null = fit_kent(statistics.pooled(), "ml")
    gain = fit_kent(statistics, "ml").log_likelihood - null.log_likelihood
    # The likelihood is not concave in the means, so the search can end below the null fit.
    lost = gain < 0
    if lost.any():
        modes = null.frames[lost, :, :, 2].repeat(statistics.weights.shape[1], axis=1)
        again = fit_kent(statistics[lost], "ml", modes)
        gain[lost] = again.log_likelihood - null.log_likelihood[lost]
    return gain


def _fisher_gain(statistics: ClassStatistics) -> Floats:
    within, between = _within_and_between(statistics)
    spreads = np.array([within, within + between])
    kappas = concentrations_for(statistics.dimension, 1 - spreads, spreads)
    separate, common = log_peak_density(statistics.dimension, kappas) - kappas * spreads
    return np.asarray(separate - common)
