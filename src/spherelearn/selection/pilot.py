"""A quick, rough density for each class: a small von Mises-Fisher mixture chosen by BIC.

All classes and several candidate numbers of sets are fitted side by side, in arrays of shape
(classes, candidates, sets, rows), because at these sizes the time goes on calls, not arithmetic.
"""

from dataclasses import dataclass, replace

import numpy as np

from spherelearn.distributions.normaliser import log_peak_density
from spherelearn.mixtures.em import Sets, Shape, Totals, expect, improve, maximise
from spherelearn.mixtures.evidence import Evidence
from spherelearn.mixtures.seeds import nearest_memberships, spread_seeds
from spherelearn.mixtures.shapes import FisherShape, Round
from spherelearn.runtime.arrays import Booleans, Floats
from spherelearn.runtime.streams import own_stream
from spherelearn.smoothing.asymptotics import Mixtures

# A spread (mean versine) below this is lost in the rounding of an inner product.
SMALLEST_SPREAD = 1e-14

# Candidates that are fitted together are padded with idle sets to the largest of them.
_SIZES = ((1, 2, 3), (5, 8), (13,), (21,))
_ROWS_A_SET = 24
_FEWEST_ROWS_A_SET = 8
_STEPS = 9
_SMALLEST_KAPPA = 1e-3


def _resolution(versines: Floats, shares: Floats) -> Floats:
    """The usual versine from a seed to the next distinct row; no set may be narrower.

    Without this floor a set would collapse on to the copies of one rounded value.
    """
    distinct = (versines > SMALLEST_SPREAD) & (shares[:, None] > 0)
    gaps = np.sort(np.where(distinct, versines, 2.0).min(axis=2), axis=1)
    return gaps[:, gaps.shape[1] // 2, None, None]


def _rough_log_peak(dimension: int, kappas: Floats) -> Floats:
    """`log_peak_density` less a constant, by integrating an algebraic bound on ``A_d``."""
    low, high = (dimension - 1) / 2, (dimension + 1) / 2
    radius = np.hypot(kappas, high)
    return np.asarray(low * np.log(low + radius) - high**2 / (kappas + radius))


@dataclass(frozen=True)
class _RoughShape(Shape):
    """Fisher sets with Banerjee's kappas, which for axes are pairs with opposite means.

    The centres are the means times their kappas. Their inner products with an axis tell how much
    likelier one end of it is than the other.
    """

    in_use: Booleans
    expected: Floats
    narrowest: Floats

    def summarise(self, rows: Evidence, masses: Floats, guides: Floats) -> Floats:
        if rows.axial:
            masses = masses * np.tanh(guides @ rows.points.mT)
        return np.asarray(masses @ rows.points)

    def fit(self, totals: Totals, evidence: Evidence) -> tuple[Floats, Round]:
        centres, d = totals.means(), evidence.dimension
        lengths = np.maximum(np.sqrt(np.vecdot(centres, centres)), 1e-150)
        spreads = 1 - lengths
        # One imaginary row keeps a set on a few close rows from becoming a spike.
        spreads += (self.expected - spreads) / (totals.masses + 1)
        spreads = np.maximum(spreads, self.narrowest)
        resultants = 1 - spreads
        kappas = resultants * (d - resultants**2) / (spreads * (1 + resultants))
        kappas = np.maximum(kappas, _SMALLEST_KAPPA)
        means = centres / lengths[..., None]
        log_peaks = np.where(self.in_use, _rough_log_peak(d, kappas), -np.inf)
        return means * kappas[..., None], Round(means, kappas, log_peaks)

    def log_densities(self, parameters: Round, rows: Evidence) -> Floats:
        if not rows.axial:
            return FisherShape().log_densities(parameters, rows)
        means, kappas, log_peaks = parameters
        logs = np.abs((means * kappas[..., None]) @ rows.points.mT)
        logs -= np.log1p(np.tanh(logs))  # Completes the log of the hyperbolic cosine.
        logs += (log_peaks - kappas)[..., None]
        return np.asarray(logs)


def _overall_spreads(evidence: Evidence, first: Floats) -> Floats:
    """Each class's spread as one set; axes are turned towards the class's `first` seed."""
    counts = evidence.counts[..., None, :]
    signs = np.copysign(1, first @ evidence.points.mT) if evidence.axial else 1
    centres = (counts * signs) @ evidence.points / counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.maximum(1 - np.sqrt(np.vecdot(centres, centres)), SMALLEST_SPREAD))


def _log_likelihoods(sets: Sets, evidence: Evidence, in_use: Booleans) -> Floats:
    """With exact constants, which matter when different numbers of sets are compared."""
    log_peaks = log_peak_density(evidence.dimension, sets.parameters.kappas)
    exact = sets.parameters._replace(log_peaks=np.where(in_use, log_peaks, -np.inf))
    logs = expect(replace(sets, parameters=exact), evidence).log_densities
    return np.asarray(np.vecdot(logs, evidence.counts))


def fit_mixtures(points: Floats, shares: Floats, axial: bool) -> Mixtures:
    """Mixtures for `points` (classes, rows, d), whose `shares` (classes, rows) sum to 1 a class.

    With `axial`, each set is a pair with opposite means.
    """
    n_classes, n_rows, dimension = points.shape
    observations = 1 / (shares**2).sum(axis=1, keepdims=True)
    counts = (shares * observations)[:, None]
    evidence = Evidence(points[:, None], counts, np.ones_like(counts), axial)
    most = max(3, n_rows // _ROWS_A_SET)
    batches = [np.array([n for n in sizes if n <= most]) for sizes in _SIZES if sizes[0] <= most]
    levels = own_stream("pilot").random((batches[-1][-1], 1))
    seeds, versines = spread_seeds(points, shares, levels, axial)
    overall = _overall_spreads(evidence, seeds[:, None, :1])
    narrowest = np.minimum(_resolution(versines, shares), overall)

    # The best so far for each class: its means, then its kappas and shares, side by side.
    best, least = np.zeros((n_classes, len(levels), dimension + 2)), np.full(n_classes, np.inf)
    for sizes in batches:
        width = sizes[-1]
        in_use = np.arange(width) < sizes[:, None]
        shape = _RoughShape(in_use, overall * sizes[:, None] ** (-2 / (dimension - 1)), narrowest)
        memberships = nearest_memberships(np.where(in_use[..., None], versines[:, None, :width], 3))
        guides = seeds[:, None, :width] / SMALLEST_SPREAD
        sets = improve(maximise(shape, evidence, memberships, guides), evidence, _STEPS)
        criteria = (dimension + 1) * sizes * np.log(observations)
        criteria -= 2 * _log_likelihoods(sets, evidence, in_use)
        criteria[(sizes > 1) & (sizes * _FEWEST_ROWS_A_SET > observations)] = np.inf
        better = np.flatnonzero(criteria.min(axis=1) < least)
        means, kappas, _ = sets.parameters
        found = np.concatenate([means, np.stack([kappas, sets.shares * in_use], axis=-1)], axis=-1)
        best[better, :width] = found[better, criteria.argmin(axis=1)[better]]
        least = np.minimum(least, criteria.min(axis=1))

    classes, _ = chosen = best[..., -1].nonzero()
    means, (kappas, masses) = best[chosen][:, :-2], best[chosen][:, -2:].T
    if axial:
        return Mixtures(
            np.vstack([means, -means]),
            np.tile(kappas, 2),
            np.tile(masses / 2, 2),
            np.tile(classes, 2),
        )
    return Mixtures(means, kappas, masses, classes)
