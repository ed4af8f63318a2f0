"""The plug-in selector: the kappas that are asymptotically best for a pilot estimate."""

import math

import numpy as np

from spherelearn.mixtures.evidence import versines_between
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.streams import own_stream
from spherelearn.runtime.threads import spans
from spherelearn.samples.checks import rows_of_each_class
from spherelearn.selection.pilot import SMALLEST_SPREAD, fit_mixtures
from spherelearn.smoothing.asymptotics import curvature_gram, joint_kappas, log_variance_constant

# As classes merge, the best kappas tend to zero.
SMALLEST_KAPPA = 1.0

_PILOT_ROWS = (256, 2048)
_PILOT_ROWS_IN_ALL = 16_384
# A class's kappa feels each other class with weight 1 / (classes - 1), so more would change little.
_CLASSES_AT_ONCE = 256


def plug_in_kappas(
    points: Floats, labels: Integers, weights: Floats, priors: Floats, axial: bool = False
) -> Floats:
    """One von Mises-Fisher kappa a class, to estimate the differences ``p_j f_j - p_l f_l``.

    A class's size is its effective number of rows, so the scale of the weights does not matter.
    A class with no spread, no weight or no prior takes the geometric mean of the others' kappas.
    The expansions behind this need kappa well above ``d^2``: cross-validate in high dimensions.
    """
    kappas = np.full(len(priors), np.nan)
    kept = np.flatnonzero(weights > 0)
    members = [kept[rows] for rows in rows_of_each_class(labels[kept], len(priors))]
    present = np.flatnonzero([rows.size and p > 0 for rows, p in zip(members, priors, strict=True)])
    limit = min(
        int(np.clip(kept.size // 12, *_PILOT_ROWS)), _PILOT_ROWS_IN_ALL // present.size + 32
    )
    for span in spans(present.size, _CLASSES_AT_ONCE):
        classes = present[span]
        sample, shares, sizes = _pilot_sample(points, weights, [members[c] for c in classes], limit)
        spread = versines_between(sample[:, :1], sample, axial).max(axis=(1, 2)) > SMALLEST_SPREAD
        if spread.any():
            mixtures = fit_mixtures(sample[spread], shares[spread], axial)
            log_curvatures, correlations = curvature_gram(mixtures, int(spread.sum()))
            log_squared_priors = 2 * np.log(priors[classes[spread]])
            # An axis counts as two half rows, which halves the variance.
            log_variances = log_variance_constant(points.shape[1]) - np.log(sizes * (1 + axial))
            kappas[classes[spread]] = joint_kappas(
                points.shape[1],
                log_curvatures + log_squared_priors,
                correlations,
                log_variances[spread] + log_squared_priors,
                SMALLEST_KAPPA,
            )
    chosen = ~np.isnan(kappas)
    if chosen.any():
        return np.where(chosen, kappas, math.exp(np.log(kappas[chosen]).mean()))
    if len(priors) == 1:
        return np.array([SMALLEST_KAPPA])
    pooled = plug_in_kappas(points, np.zeros_like(labels), weights, np.ones(1), axial)
    return np.repeat(pooled, len(priors))


def _pilot_sample(
    points: Floats, weights: Floats, members: list[Integers], limit: int
) -> tuple[Floats, Floats, Floats]:
    """At most `limit` rows of each class, their shares, and each class's effective size.

    Short classes are padded with copies of their first row, whose share is zero.
    """
    rng = own_stream("plug-in")
    width = min(limit, max(rows.size for rows in members))
    taken = np.repeat([[rows[0]] for rows in members], width, axis=1)
    shares, sizes = np.zeros(taken.shape), np.empty(len(members))
    for number, rows in enumerate(members):
        own = weights[rows] / weights[rows].sum()
        sizes[number] = 1 / (own @ own)
        if rows.size > width:
            # One draw from each of `width` slices of equal weight; a heavy row may fill several.
            levels = (np.arange(width) + rng.random(width)) / width
            drawn, copies = np.unique(own.cumsum()[:-1].searchsorted(levels), return_counts=True)
            rows, own = rows[drawn], copies / width
        taken[number, : rows.size], shares[number, : rows.size] = rows, own
    return points[taken], shares, sizes
