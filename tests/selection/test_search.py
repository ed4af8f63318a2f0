import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spherelearn as sl
from spherelearn.samples.rows import Rows
from spherelearn.selection import search
from spherelearn.selection.search import SearchRange, minimise_on
from tests import referee

ROWS = 30_000
PLAN = SearchRange(1.0, 2.0**30, 2.0, may_scout=True)


def scouted(true_loss, scouts_loss, plan=PLAN):
    """The octave chosen, and the columns, when scouts see another curve than all the rows do."""
    targets = Rows(np.zeros((ROWS, 3)), np.zeros(ROWS, int), np.ones(ROWS), None)

    def criterion_on(rows):
        loss = true_loss if rows is targets else scouts_loss
        return lambda kappas: {"loss": loss(np.log2(kappas))}

    kappa, columns = minimise_on(targets, criterion_on, "loss", plan)
    return np.log2(kappa), columns


def bowl(lowest):
    return lambda octaves: np.exp2(octaves - lowest) - np.log(2) * (octaves - lowest)


def two_dips(first_depth, second_depth):
    return lambda x: -first_depth / (1 + (x - 7) ** 2 / 9) - second_depth / (1 + (x - 23) ** 2 / 9)


@given(st.floats(0, 40), st.floats(-12, 12), st.floats(-5, 5))
def test_mistaken_scouts_do_not_move_the_minimum(lowest, mistake, offset):
    octave, columns = scouted(bowl(lowest), lambda x: bowl(lowest + mistake)(x) + offset)
    assert abs(octave - lowest) < 0.03
    assert columns["rows"][columns["loss"].argmin()] == ROWS
    full = columns["rows"] == ROWS
    np.testing.assert_allclose(columns["loss"][full], bowl(lowest)(np.log2(columns["kappa"][full])))


def test_good_scouts_leave_three_kappas_to_all_the_rows():
    _, columns = scouted(bowl(11), bowl(11.05))
    assert np.count_nonzero(columns["rows"] == ROWS) == 3
    assert columns["kappa"].min() <= PLAN.low and columns["kappa"].max() >= PLAN.high


@pytest.mark.parametrize("depth", [0.98, 0.7])
def test_all_the_rows_decide_between_dips(depth):
    assert abs(scouted(two_dips(0.95, 1), two_dips(1, depth))[0] - 23) < 0.1


def test_scouted_search_keeps_to_its_cap():
    capped = SearchRange(1.0, 2.0**30, 2.0, cap=2.0**9, may_scout=True)
    assert scouted(bowl(11), bowl(6), capped)[0] == pytest.approx(9)


@pytest.mark.parametrize("estimator", [sl.KernelDensity, sl.KernelClassifier])
def test_scouts_choose_the_kappa_of_the_full_search(rng, monkeypatch, estimator):
    X = referee.clustered(rng, ROWS)
    y = np.sin(40 * X[:, 0]) + rng.normal(size=ROWS) > 0
    quick = estimator().fit(X, y)
    monkeypatch.setattr(search, "_MOST_ROWS_UNSCOUTED", ROWS)
    full = estimator().fit(X, y)
    assert "rows" in quick.cv_results_ and "rows" not in full.cv_results_
    assert quick.kappa_ == pytest.approx(full.kappa_, rel=0.02)
