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
from spherelearn.runtime.arrays import Floats

_LEVEL = 0.95


@dataclass(frozen=True)
class GroupSummary:
    """One group, as `summarise_groups` describes it.

    Attributes
    ----------
    label
    n : int
        The number of rows.
    mean : unit vector, or None if the rows balance
        For axes, the principal axis.
    kappa : float
        The maximum-likelihood von Mises-Fisher concentration; infinite if all rows are the same.
        For axes it is that of a cluster as wide as the Bingham fit is along its major axis.
    cone : float or None
        The half-angle, in degrees, of a 95% confidence cone for the mean (Fisher's alpha-95).
        None where the rows do not confine the mean.
    ellipse : ConfidenceEllipse or None
        On the sphere, Kent's large-sample 95% ellipse.
    """

    label: Any
    n: int
    mean: Floats | None
    kappa: float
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
) -> list[GroupSummary]:
    """Describe each group of rows, in the sorted order of the labels `y`.

    With weights, cones and ellipses rest on Kish's effective number of rows.

    Examples
    --------
    >>> (north,) = summarise_groups([350, 355, 5, 10], ["n"] * 4, coordinates="angle")
    >>> north.n, round(float(north.mean[0]), 6), round(north.cone)
    (4, 1.0, 15)
    """
    groups = Groups.read(X, y, coordinates, period, axial, sample_weight)
    groups = replace(groups, matrices=groups.dimension == 3 or groups.axial)
    directions = groups.directions
    q, spare = groups.dimension - 1, directions.sizes - 1
    # Under two rows there is no spread to measure; NaN carries that through to the cone.
    spare = np.where(spare > 1 - 1e-9, spare, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        kappas, cones = (_of_axes if groups.axial else _of_vectors)(
            groups, q * fdtri(q, q * spare, _LEVEL) / spare
        )
    return [
        GroupSummary(
            label=name,
            n=int(groups.counts[group]),
            mean=groups.unfolded(directions.means[group]) if directions.exists[group] else None,
            kappa=float(kappas[group]),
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
