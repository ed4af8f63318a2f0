"""Palaeomagnetic directions of both polarities, whose plain average would mean nothing."""

import re
from typing import Any, Literal, TypeAlias

import numpy as np

from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.samples.checks import total_by
from spherelearn.samples.thresholds import NEGLIGIBLE

Polarity: TypeAlias = Literal["auto", "keep"]

# The largest eigenvalue of a group that lies along one axis. A Fisher kappa of 5 gives 0.68.
_ALONG_ONE_AXIS = 0.65
# The share of one polarity's rows that may lie on the other's side.
_MOST_STRAYS = 0.1
_POLARITY = re.compile(r"[nrt+-]|[+-]?1|norm(al)?|rev(ersed?)?|trans\w*|inter\w*", re.IGNORECASE)


def _name_polarities(names: list[Any]) -> bool:
    return len(names) > 1 and all(_POLARITY.fullmatch(str(name)) for name in names)


def are_polarities(names: list[Any], labels: Integers, sides: Integers) -> bool:
    """Whether labels are polarities rather than localities, given each row's side of the axis."""
    if _name_polarities(names):
        return True
    shares = np.sort(np.bincount(labels, sides) / np.bincount(labels))
    return len(names) == 2 and bool(max(shares[0], 1 - shares[1]) < _MOST_STRAYS)


def rows_to_flip(
    points: Floats,
    labels: Integers,
    names: list[Any],
    coordinates: str,
    axial: bool,
    polarity: Polarity,
) -> Booleans:
    """The rows whose opposites would bring every group to the commoner polarity.

    There are none unless some group holds both, nor if the groups are the polarities themselves.
    """
    if polarity not in ("auto", "keep"):
        raise ValueError(f'polarity must be "auto" or "keep", not {polarity!r}.')
    none = np.zeros(len(points), bool)
    if polarity == "keep" or coordinates != "decinc" or axial:
        return none
    n_groups = len(names)
    if _name_polarities(names):
        return none
    values, frames = ClassStatistics.of(points, labels, n_groups, axial=True).principal_axes()
    axes, sizes = frames[..., -1], np.bincount(labels)
    cosines = np.vecdot(points, axes[labels])
    leanings = np.where(total_by(labels, np.sign(cosines)) < 0, -1.0, 1.0)
    axes, cosines = axes * leanings[:, None], cosines * leanings[labels]
    # One cluster, however wide, thins out towards its antipode. A second polarity gathers there.
    beyond, opposite = (total_by(labels, 1.0 * (cosines < limit)) for limit in (0, -(0.5**0.5)))
    if not ((opposite > beyond / 2) & (values[:, -1] > _ALONG_ONE_AXIS)).any():
        return none
    common = np.linalg.eigh((axes.T * sizes) @ axes)[1][:, -1]
    sides = np.where(axes @ common < 0, -1.0, 1.0)
    if n_groups == 2 and sides[0] != sides[1] and (beyond < NEGLIGIBLE * sizes).all():
        return none
    flipped = cosines * sides[labels] < 0
    # Between polarities that are equally common, take the one that points down.
    lead = 2 * np.count_nonzero(flipped) - len(points) or -common[2]
    return np.asarray(~flipped if lead > 0 else flipped)


def flipping_note(count: int) -> str:
    """Say that so many rows were flipped."""
    return f"The groups hold both polarities, so {count:,} row(s) were flipped to the commoner one."
