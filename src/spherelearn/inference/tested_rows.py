"""From a user's arguments to the independent rows that every test assumes."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spherelearn.geometry.coordinates import AXIAL_COORDINATES, to_points
from spherelearn.inference.polarity import Polarity, flipping_note, rows_to_flip
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import check_weights, encode
from spherelearn.samples.independence import Independence, Independent, find_observations
from spherelearn.samples.rows import Rows
from spherelearn.samples.sites import one_row_a_site

_log = logging.getLogger("spherelearn")


@dataclass(frozen=True)
class NamedRows:
    """Unit rows, with the name of each label's number."""

    rows: Rows
    names: list[Any]
    axial: bool

    @classmethod
    def read(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        coordinates: str,
        period: float,
        axial: bool,
        polarity: Polarity,
        groups: ArrayLike | None,
        sample_weight: ArrayLike | None = None,
    ) -> "NamedRows":
        """Check and convert the arguments, and bring mixed polarities to one."""
        points, axial = to_points(X, coordinates, period), axial or coordinates in AXIAL_COORDINATES
        weights = check_weights(sample_weight, len(points))
        names, labels = encode(y, len(points))
        sites = None if groups is None else encode(groups, len(points), "group")[1]
        flipped = rows_to_flip(points, labels, names.tolist(), coordinates, axial, polarity)
        if flipped.any():
            points[flipped] *= -1
            _log.info("%s", flipping_note(int(flipped.sum())))
        return cls(Rows(points, labels, weights, sites), names.tolist(), axial)


def independent_rows(
    rows: Rows, axial: bool, independent: Independent, in_order: bool = True
) -> tuple[Floats, Integers, Independence]:
    """The points and labels of independent rows, and what was found.

    If `in_order`, their order does not depend on that of `rows`, and so nor do random draws.
    """
    has_sites = rows.groups is not None
    found = find_observations(
        rows.points, rows.labels, None, axial, "rows" if has_sites else independent
    )
    independence = found.independence(rows.groups)
    if has_sites:
        return *one_row_a_site(rows, axial), independence
    if found.kind == "rows" and not in_order:
        return rows.points, rows.labels, independence
    kept = np.zeros(len(rows.points), bool)
    kept[found.independent_rows()] = True
    order = found.canonical_order(rows.weights)
    order = order[kept[order]]
    if len(order) == len(kept):
        independence = replace(independence, observations=len(order))
    elif independence.is_news:
        _log.info("%s", independence)
    return rows.points[order], rows.labels[order], independence
