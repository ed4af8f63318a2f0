import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from spherelearn.summation import KernelSums
from spherelearn.summation.cube import morton_order
from spherelearn.summation.packets import Query
from spherelearn.summation.quadtree import build_quadtree
from spherelearn.summation.separable import sum_separably
from spherelearn.summation.shapes import VMF
from tests import referee
from tests.summation.test_engine import (
    assert_promise,
    assert_promise_after_leaving_out,
    class_log_sums,
    seeds,
)

kappas = st.one_of(st.floats(2.61, 4.5), st.floats(4.5, 17)).map(lambda power: 10**power)


def crowd(rng, kappa, n):
    """Dense enough for patches; at times on a corner or an edge of the cube, or squashed."""
    centre = rng.choice([referee.uniform, referee.on_cube_corners_and_edges])(rng, 1)
    offsets = rng.normal(size=(n, 3)) * rng.choice([[4, 4, 4], [7, 7, 1], [0.5, 6, 6]])
    return referee.unit(centre + offsets / kappa**0.5)


@settings(max_examples=60)
@given(seeds, kappas, st.sampled_from([1e-3, 1e-6, 1e-9]), st.sampled_from([1, 4]))
def test_patches_answer_most_of_a_crowd_within_their_bound(seed, kappa, tol, n_classes):
    rng = np.random.default_rng(seed)
    points, targets = np.split(crowd(rng, kappa, 30_000), [6000])
    labels, weights = rng.integers(n_classes, size=6000), rng.lognormal(0, rng.choice([0, 6]), 6000)
    sources = KernelSums(points, labels, weights, n_classes=n_classes)._tree.sources
    _, order, keys = morton_order(targets, 1)
    targets, ones = targets[order], np.ones(len(order))
    values, errors = np.zeros((n_classes, len(order))), ones * np.inf
    cells = build_quadtree(keys, targets, ones, ones)
    query = Query(kappa, VMF, rng.choice([0.0, 0.0, weights.sum()]))
    sum_separably(sources, query, cells, targets, ones * tol, values, errors)

    answered = np.flatnonzero(np.isfinite(errors))
    assert len(answered) > 2000
    checked = rng.choice(answered, 200)
    exact = referee.log_sums(points, targets[checked], kappa, labels, weights, n_classes=n_classes)
    assert (np.abs(values[:, checked] - np.exp(exact)).sum(axis=0) <= errors[checked]).all()


@settings(max_examples=25)
@given(seeds, kappas, st.booleans())
def test_the_promise_holds_in_a_crowd_after_leaving_out(seed, kappa, axial):
    rng, n = np.random.default_rng(seed), 12_000
    points, labels, weights = crowd(rng, kappa, n), rng.integers(3, size=n), rng.lognormal(0, 3, n)
    groups = rng.integers(rng.choice([30, n]), size=n)
    assert_promise_after_leaving_out(rng, points, labels, weights, groups, kappa, axial)


@settings(max_examples=25)
@given(seeds, st.floats(3, 9).map(lambda power: 10**power), st.sampled_from([0.0, 0.3, 2.0]))
def test_crowds_in_the_gaps_between_sparse_sources(seed, kappa, width):
    """Their sums underflow, although they lie inside the boxes of the sources' leaves."""
    rng = np.random.default_rng(seed)
    points, labels = referee.uniform(rng, 1000, 3), rng.integers(3, size=1000)
    centres = referee.uniform(rng, 10, 3).repeat(600, axis=0)
    targets = referee.around(rng, centres, width / kappa**0.5, len(centres))
    found = class_log_sums(KernelSums(points, labels, n_classes=3), targets, [kappa], 3)[0]
    exact = referee.log_sums(points, targets[::60], kappa, labels, n_classes=3)
    assert_promise(found[:, ::60], exact, 1e-6)
