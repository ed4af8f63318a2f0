"""A quick look at which family of distributions suits the classes, before any cross-validation."""

from collections.abc import Sequence

import numpy as np

from spherelearn.distributions.base import NoSpreadError
from spherelearn.evaluation.sample import Sample
from spherelearn.models.catalogue import FAMILIES, public_class
from spherelearn.samples.locations import location_keys

_CLASSES = 2
_ROWS_A_CLASS = 400
_FEWEST_ROWS = 10


def likeliest_family(sample: Sample, names: Sequence[str]) -> str | None:
    """The family with the best Akaike criterion on some rows of the largest classes.

    The first of equals wins. None if those classes are too small to tell.
    """
    merits, is_judged = np.zeros(len(names)), False
    for label in np.argsort(-sample.class_weights, kind="stable")[:_CLASSES]:
        rows = np.flatnonzero(sample.labels == label)
        if len(rows) < _FEWEST_ROWS:
            continue
        if len(rows) > _ROWS_A_CLASS:  # Their values pick the rows, so that order does not matter.
            keys = location_keys(sample.points[rows], sample.axial)
            rows = rows[np.argpartition(keys, _ROWS_A_CLASS)[:_ROWS_A_CLASS]]
        points, shares = sample.points[rows], sample.weights[rows] / sample.weights[rows].sum()
        is_judged = True
        for number, name in enumerate(names):
            family = public_class(FAMILIES[name])
            try:
                logs = family.fit_at(points, shares).log_density_at(points)
            except NoSpreadError:
                merits[number] = -np.inf
                continue
            merits[number] += shares @ logs / (shares @ shares)
            merits[number] -= family.count_parameters(points.shape[1])
    return names[int(merits.argmax())] if is_judged and np.isfinite(merits).any() else None
