"""Each set's mean, dispersion and confidence cone, whatever its family."""

from dataclasses import dataclass

import numpy as np
from scipy.special import fdtri

from spherelearn.distributions.concentration import concentrations_for
from spherelearn.geometry.transport import frame_at
from spherelearn.mixtures.evidence import SMALLEST_VARIANCE, Evidence
from spherelearn.mixtures.fitted import FittedMixture
from spherelearn.runtime.arrays import Floats

_LEVEL = 0.95


@dataclass(frozen=True)
class SetSummary:
    """One set of a mixture. Angles are in degrees.

    Attributes
    ----------
    share : float
        Of the total weight.
    mean : unit vector
    kappa : float
        Fisher's concentration, with axes turned towards the mean. Watson's is about half of it.
    spreads : tuple of float
        The standard deviation of the rows along a line through the mean. On the sphere there are
        two, along the major axis and the minor.
    major_axis : unit vector or None
        On the sphere, the direction at right angles to the mean in which the set is longest.
    cone : float or None
        The half-angle of a 95% confidence cone for the mean; None if the rows do not confine it.
    """

    share: float
    mean: Floats
    kappa: float
    spreads: tuple[float, ...]
    major_axis: Floats | None
    cone: float | None


def summarise_sets(mixture: FittedMixture, evidence: Evidence) -> list[SetSummary]:
    """Describe each set from the rows that it was fitted to, each weighted by its membership."""
    memberships = mixture.memberships_at(evidence.points).sets
    return [
        _summarise(float(share), part.mean, own, evidence)
        for share, part, own in zip(
            mixture.shares, mixture.distributions, memberships, strict=False
        )
    ]


def _summarise(share: float, mean: Floats, memberships: Floats, evidence: Evidence) -> SetSummary:
    points, q = evidence.points, evidence.dimension - 1
    masses = memberships * evidence.counts
    shares = masses / masses.sum()
    cosines = points @ mean
    ends = np.copysign(1, cosines) if evidence.axial else 1.0
    angles = np.arccos(np.clip(cosines * ends, -1, 1))
    spread = max(shares @ (1 - cosines * ends), SMALLEST_VARIANCE)
    kappa = concentrations_for(q + 1, np.array([1 - spread]), np.array([spread]))[0]

    # The squared sine of each row's offset, along the major axis if there is one.
    squares, major_axis, variances = np.sin(angles) ** 2 / q, None, [shares @ angles**2 / q]
    if q == 2:
        tangents = frame_at(mean)[:, :2]
        offsets = points @ tangents
        arcs = offsets / np.maximum(np.sinc(angles / np.pi), 1e-9)[:, None]
        values, turn = np.linalg.eigh((arcs.T * shares) @ arcs)
        squares, major_axis = (offsets @ turn[:, 1]) ** 2, tangents @ turn[:, 1]
        variances = np.maximum(values[::-1], 0).tolist()
    pulls, stiffness = squares, shares @ cosines
    if evidence.axial:
        pulls, stiffness = squares * cosines**2, shares @ (cosines**2 - squares)
    size = masses.sum() / (shares @ evidence.loads)
    return SetSummary(
        share,
        mean,
        float(kappa),
        tuple(np.degrees(np.sqrt(variances)).tolist()),
        major_axis,
        _cone(shares * pulls, memberships, float(stiffness), size, q),
    )


def _cone(
    pulls: Floats, memberships: Floats, stiffness: float, size: float, q: int
) -> float | None:
    """A sandwich estimate, widened for rows whose set is in doubt (Louis 1982).

    `pulls` are the terms of the mean squared pull of a row on the mean, which `stiffness` resists.
    """
    if stiffness <= 0 or not pulls.any():
        return None
    certainty = pulls @ memberships / pulls.sum()
    # Once for the information that is missing, and once for the errors of the set's neighbours.
    spare = size * certainty**2 - 1
    if spare < 1:
        return None
    squared_sine = q * fdtri(q, q * spare, _LEVEL) * pulls.sum() / spare / stiffness**2
    return float(np.degrees(np.arcsin(np.sqrt(squared_sine)))) if squared_sine < 1 else None
