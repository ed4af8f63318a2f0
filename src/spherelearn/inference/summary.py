"""Each group's mean direction, concentration and confidence regions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtri

from spherelearn.distributions.bingham import bingham_concentrations, flat_directions
from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD, concentrations_for
from spherelearn.distributions.mean_directions import ConfidenceEllipse
from spherelearn.inference.groups import Groups
from spherelearn.inference.polarity import Polarity
from spherelearn.inference.tested_rows import NamedRows
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.checks import total_by
from spherelearn.samples.independence import Independent, find_observations

_LEVEL = 0.95


@dataclass(frozen=True)
class GroupSummary:
    """One group, as `summarise_groups` describes it.

    Attributes
    ----------
    label
    n : int
        The number of rows, with any count weights written out.
    observations : float
        How many independent rows they are worth.
    mean : unit vector, or None if the rows balance
        For axes, the principal axis.
    kappa : float
        The maximum-likelihood von Mises-Fisher concentration; infinite if all rows are the same.
        For axes it is that of a cluster as wide as the Bingham fit is along its major axis.
    resultant : float or None
        R, the length of the sum of so many unit vectors. None for axes.
    k : float or None
        Fisher's estimate of the concentration, ``(observations - 1) / (observations - R)``, as
        palaeomagnetists publish it. Only for vectors on the sphere.
    cone : float or None
        The half-angle, in degrees, of a 95% confidence cone for the mean (Fisher's alpha-95).
        None where the rows do not confine the mean.
    ellipse : ConfidenceEllipse or None
        On the sphere, Kent's large-sample 95% ellipse.
    """

    label: Any
    n: int
    observations: float
    mean: Floats | None
    kappa: float
    resultant: float | None
    k: float | None
    cone: float | None
    ellipse: ConfidenceEllipse | None


def summarise_groups(
    X: ArrayLike,
    y: ArrayLike,
    *,
    coordinates: str = "unit",
    period: float = 360,
    axial: bool = False,
    sample_weight: ArrayLike | None = None,
    independent: Independent = "auto",
    groups: ArrayLike | None = None,
    polarity: Polarity = "auto",
) -> list[GroupSummary]:
    """Describe each group of rows, in the sorted order of the labels `y`.

    Every row enters the means. Cones and ellipses rest on the number of independent observations
    that the rows are worth, by Kish's formula. The last three arguments are those of `mean_test`.

    Examples
    --------
    >>> (north,) = summarise_groups([350, 355, 5, 10], ["n"] * 4, coordinates="angle")
    >>> north.n, round(float(north.mean[0]), 6), round(north.cone)
    (4, 1.0, 15)
    """
    named = NamedRows.read(X, y, coordinates, period, axial, polarity, groups, sample_weight)
    rows, n_groups = named.rows, len(named.names)
    if not rows.weights.all():
        rows = rows.take(np.flatnonzero(rows.weights))
    found = find_observations(rows.points, rows.labels, rows.weights, named.axial, independent)
    if rows.groups is not None:
        found = replace(found, kind="tracks", sets=rows.groups)
    weights = None if sample_weight is None else rows.weights / rows.weights.max()
    described = Groups.of(rows.points, rows.labels, named.names, named.axial, weights=weights)
    described = replace(described, matrices=described.dimension == 3 or described.axial)
    sizes = found.sizes(rows.labels, rows.weights, n_groups)
    return _summaries(described, total_by(rows.labels, found.counts, n_groups), sizes, named.axial)


def _summaries(groups: Groups, counts: Floats, sizes: Floats, axial: bool) -> list[GroupSummary]:
    directions = replace(groups.directions, sizes=sizes)
    q, spare = groups.dimension - 1, sizes - 1
    # Under two rows there is no spread to measure; NaN carries that through to the cone.
    spare = np.where(spare > 1 - 1e-9, spare, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        kappas, cones = (_of_axes if groups.axial else _of_vectors)(
            groups, q * fdtri(q, q * spare, _LEVEL) / spare
        )
        ks = spare / (sizes * groups.statistics.spreads)
    return [
        GroupSummary(
            label=name,
            n=round(counts[group]),
            observations=float(sizes[group]),
            mean=groups.unfolded(directions.means[group]) if directions.exists[group] else None,
            kappa=float(kappas[group]),
            resultant=None if axial else float(sizes[group] * directions.resultants[group]),
            k=float(ks[group]) if q == 2 and not axial and ks[group] > 0 else None,
            cone=float(cones[group]) if directions.exists[group] and cones[group] >= 0 else None,
            ellipse=directions.ellipse(group, _LEVEL) if q == 2 else None,
        )
        for group, name in enumerate(groups.names)
    ]


def _of_vectors(groups: Groups, critical: Floats) -> tuple[Floats, Floats]:
    """Given its length R, the direction of the resultant is von Mises-Fisher with kappa R."""
    statistics = groups.statistics
    resultants, spreads = statistics.resultants, statistics.spreads
    kappas = np.where(statistics.weights > 0, np.inf, 0.0)
    varied = spreads >= NEGLIGIBLE_SPREAD
    kappas[varied] = concentrations_for(groups.dimension, resultants[varied], spreads[varied])
    cones = 2 * np.arcsin(np.sqrt(critical / (4 * kappas * resultants)))
    return kappas * groups.folds**2, np.degrees(cones) / groups.folds


def _of_axes(groups: Groups, critical: Floats) -> tuple[Floats, Floats]:
    """The cone is as wide as the error of the principal axis in its least certain direction."""
    eigenvalues, _ = groups.statistics.principal_axes()
    # The large-kappa limit, for groups that no Bingham distribution here fits.
    kappas = np.nan_to_num(1 / eigenvalues[:, 0] - 1 / eigenvalues[:, -1], posinf=np.inf)
    flat = flat_directions(eigenvalues)
    kappas[flat.all(axis=1) & groups.directions.exists] = np.inf
    if groups.dimension == 3:
        varied = ~flat.any(axis=1)
        kappas[varied] = 2 * bingham_concentrations(eigenvalues[varied])[:, 0]
    variances = np.maximum(np.linalg.eigvalsh(groups.directions.scatters)[:, -1], 0)
    return kappas, np.degrees(np.arcsin(np.sqrt(critical * variances)))
