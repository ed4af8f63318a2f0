import numpy as np
import pytest
from scipy.special import logsumexp

import spherelearn as sl
from spherelearn.summation.boxes import BoxSums
from spherelearn.summation.torus import TorusGrid


def plain_logs(angles, weights, targets, kappas):
    falls = np.sin((targets[:, None] - angles) / 2) ** 2 @ (2 * kappas)
    return logsumexp(np.log(weights) - falls, axis=1)


def cluster_and_targets(rng, count):
    """The cluster straddles the cut, and most targets are far out in its tails."""
    angles = (rng.normal(0, 0.2, (count, 2)) + 2 * np.pi) % (2 * np.pi) - np.pi
    targets = np.vstack([rng.uniform(-np.pi, np.pi, (400, 2)), angles[:50], [[np.pi, -np.pi]]])
    return angles, np.exp(rng.normal(0, 3, count)), targets


@pytest.mark.parametrize("count", [1, 700])
@pytest.mark.parametrize(
    ("kappas", "depth"), [((0.01, 3), 15), ((40, 9), 120), ((900, 200), 15), ((90, 30), 300)]
)
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_the_grid_answers_within_tol_down_to_its_depth(count, kappas, depth, tol):
    angles, weights, targets = cluster_and_targets(np.random.default_rng(0), count)
    kappas = np.array(kappas, float)
    plain = plain_logs(angles, weights, targets, kappas)
    logs = TorusGrid.plan(angles.T, targets.T, kappas, depth, tol).log_sums(weights, 1)
    is_answered = plain > np.log(weights.sum()) - depth
    assert np.isfinite(logs).tolist() == is_answered.tolist()
    assert logs[is_answered] == pytest.approx(plain[is_answered], abs=tol, rel=0)


@pytest.mark.parametrize("count", [1, 97, 1500])
@pytest.mark.parametrize("kappa", [0.0, 30.0, 1e5])
@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-9])
def test_boxes_are_within_tol_everywhere(count, kappa, tol):
    angles, weights, targets = cluster_and_targets(np.random.default_rng(1), count)
    rows, queries = (np.hstack([np.cos(a), np.sin(a)]) for a in (angles, targets))
    logs, pairs = BoxSums(rows, weights, kappa, tol).log_sums(queries, 1)
    plain = plain_logs(angles, weights, targets, np.full(2, kappa))
    assert logs == pytest.approx(plain, abs=tol, rel=0)
    assert kappa < 1e5 or count < 1500 or pairs < count * len(targets) / 3


@pytest.mark.parametrize(
    ("coordinates", "axial"),
    [(["angle", "angle"], [True, False]), (["latlon", "angle"], [True, False])],
)
def test_many_queries_get_the_plain_density(coordinates, axial):
    rng = np.random.default_rng(2)
    columns = 2 + (coordinates[0] == "latlon")
    X, queries = rng.normal(0, 8, (3000, columns)), rng.uniform(-90, 90, (3000, columns))
    model = sl.KernelDensity([60, 25], coordinates=coordinates, axial=axial).fit(X)
    logs = model.score_samples(queries)[:200]
    assert logs == pytest.approx(model.set_params(tol=0).score_samples(queries[:200]), abs=1e-6)
