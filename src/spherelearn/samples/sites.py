"""One direction for each group of rows that the user has named, such as a site."""

import numpy as np

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import total_by
from spherelearn.samples.locations import first_rows
from spherelearn.samples.rows import Rows, with_every_class
from spherelearn.samples.tracks import spaced_fixes

_NO_MEAN = 1e-9


def site_means(points: Floats, sites: Integers, axial: bool) -> Floats:
    """The mean direction of each site, numbered from 0; NaN where its rows balance."""
    if axial:
        first = points[first_rows(sites, int(sites.max()) + 1)][sites]
        points = points * np.where(np.vecdot(points, first) < 0, -1.0, 1.0)[:, None]
    sums = np.column_stack([total_by(sites, column) for column in points.T])
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.asarray(sums / np.where(lengths > _NO_MEAN, lengths, np.nan))


def one_row_a_site(rows: Rows, axial: bool) -> tuple[Floats, Integers]:
    """Each site's mean and class or, where sites hold several classes, rows spaced as on tracks."""
    sites = rows.groups
    assert sites is not None
    first = first_rows(sites, int(sites.max()) + 1)
    if (rows.labels != rows.labels[first][sites]).any():
        spaced = with_every_class(spaced_fixes(sites, rows.labels), rows.labels)
        return rows.points[spaced], rows.labels[spaced]
    means = site_means(rows.points, sites, axial)
    return np.where(np.isnan(means), rows.points[first], means), rows.labels[first]
