"""How many independent observations each stored row is worth."""

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.samples.holding_out import HeldOutSample
from spherelearn.samples.rows import Rows


def shares_of_groups(rows: Rows) -> Floats | None:
    """Each row's share of the weight of its group, which is one observation; None if ungrouped."""
    if rows.groups is None:
        return None
    return np.asarray(rows.weights / np.bincount(rows.groups, rows.weights)[rows.groups])


def observation_counts(sample: HeldOutSample) -> Floats:
    """More than one for a source that holds rounded rows; less for one fix of a track."""
    shares = shares_of_groups(sample.sources)
    by_row = sample.independence.kind in ("rows", "grid")
    return sample.counts if by_row or shares is None else shares
