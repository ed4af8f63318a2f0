"""Finding sets: a search among some of the rows, then a fit to all of them."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from spherelearn.distributions.base import Distribution, NoSpreadError
from spherelearn.mixtures.choice import Choice, converge, plenty, shape_of
from spherelearn.mixtures.descent import (
    FEWEST_OBSERVATIONS_IN_A_SET,
)
from spherelearn.mixtures.em import Sets, improve
from spherelearn.mixtures.evidence import (
    SMALLEST_VARIANCE,
    Evidence,
    resolution_of,
    versines_between,
)
from spherelearn.mixtures.fitted import FittedMixture
from spherelearn.mixtures.weighing import WeighedRows, weigh_rows
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import single_threaded_blas, thread_count

MOST_SETS = 500
_ROWS_TO_SEARCH, _ROWS_TO_PLACE, _ROWS_A_SET = 8192, 4096, 40
_WIDEST_FOR_ONE_THREAD = 16


def _check(evidence: Evidence, n_sets: int | None) -> None:
    points = evidence.points
    if versines_between(points[:1], points, evidence.axial).max() < SMALLEST_VARIANCE:
        kind = "axis" if evidence.axial else "direction"
        raise NoSpreadError(f"All rows are the same {kind}, so there are no sets to find.")
    if n_sets is not None and n_sets > len(points):
        raise ValueError(
            f"{n_sets} sets were asked for, but the rows hold only {len(points)} different "
            f"{'axes' if evidence.axial else 'directions'}. Ask for fewer sets."
        )


def _extend(sets: Sets, evidence: Evidence, background: bool | None, n_jobs: int | None) -> Sets:
    """Fit to all the rows, which may hold strays too rare to have been among those searched."""
    if background is not None or sets.background:
        return converge(sets, evidence, n_jobs)
    sets = converge(sets.with_background(0.1 / evidence.size), evidence, n_jobs)
    has_strays = sets.background * evidence.size >= FEWEST_OBSERVATIONS_IN_A_SET
    return sets if has_strays else sets.with_background(0)


def find_sets(
    points: Floats,
    weights: Floats,
    families: Sequence[type[Distribution]],
    *,
    n_sets: int | None = None,
    background: bool | None = None,
    distinct: bool = True,
    n_jobs: int | None = None,
) -> FittedMixture:
    """Fit a mixture, choosing by BIC whatever is left open.

    Parameters
    ----------
    points : array of shape (n, d)
        Unit rows.
    weights : array of shape (n,)
        Checked weights. Whole numbers count rows; of others only the ratios matter.
    families : sequence of Distribution classes
        The families to choose among, all for axes or all for directions.
    n_sets : int, optional
    background : bool, optional
        Whether some rows are uniform. Unless this is False, there may be no sets at all.
    distinct : bool
        Whether every set that is chosen must prevail at its own centre. False gives the better
        density, in which several sets may shape one peak.
    n_jobs : int, optional

    Returns
    -------
    FittedMixture
        The largest set comes first.
    """
    rows = weigh_rows(points, weights, families[0].axial)
    return find_sets_in(rows, families, n_sets, background, distinct, n_jobs)


def find_sets_in(
    rows: WeighedRows,
    families: Sequence[type[Distribution]],
    n_sets: int | None,
    background: bool | None,
    distinct: bool,
    n_jobs: int | None,
) -> FittedMixture:
    """`find_sets`, for rows that have been weighed."""
    whole, tempered, dimension = rows.whole, rows.tempered, rows.whole.dimension
    for family in families:
        family.check_dimension(dimension)
    _check(whole, n_sets)
    wanted = max(_ROWS_TO_PLACE, _ROWS_A_SET * plenty(n_sets)) if n_sets else _ROWS_TO_SEARCH
    searched = rows.at_most(wanted)
    is_subset = len(searched.points) < len(whole.points)
    floor = whole.floor if is_subset else resolution_of(searched)
    choice = Choice(replace(searched, floor=floor), families, n_sets, background, distinct)
    # The search has no threads of its own, and only wide products gain from those of BLAS.
    is_wide = dimension > _WIDEST_FOR_ONE_THREAD and thread_count(n_jobs) > 1
    with nullcontext() if is_wide else single_threaded_blas():
        sets = choice.best()
    if sets is None:
        return FittedMixture([], np.empty(0), 1.0, tempered.size, dimension)
    with single_threaded_blas():
        if is_subset:
            sets = _extend(sets, tempered, background, n_jobs)
        if tempered is not whole:
            sets = improve(sets, replace(whole, floor=floor), 1, n_jobs=n_jobs)
    order = np.argsort(-sets.shares, kind="stable")
    distributions = shape_of(sets).distributions(sets.parameters)
    in_order = [distributions[number] for number in order]
    return FittedMixture(in_order, sets.shares[order], sets.background, tempered.size, dimension)
