from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import circstd

import spherelearn as sl
from spherelearn.inference.verdict import explain


def test_the_cone_is_fishers_alpha_95(rng):
    X = sl.VonMisesFisher([1, 2, 3], 50).sample(8, rng)
    (group,) = sl.summarise_groups(X, ["a"] * 8)
    R = np.linalg.norm(X.sum(axis=0))
    assert group.cone == pytest.approx(np.degrees(np.arccos(1 - (8 - R) / R * (20 ** (1 / 7) - 1))))
    assert_allclose(group.mean, X.sum(axis=0) / R)
    assert group.kappa == pytest.approx(sl.VonMisesFisher.fit(X).kappa)
    assert group.ellipse.major == sl.Kent.confidence_ellipse(X).major


@pytest.mark.parametrize(
    ("distribution", "n"),
    [
        (sl.VonMisesFisher([0, 1], 0.7), 200),
        (sl.VonMisesFisher([0, 0, 1], 1), 200),
        (sl.VonMisesFisher([0, 0, 0, 0, 1], 80), 5),
        (sl.Bingham([8]), 30),
        (sl.Bingham([6, 6]), 100),
    ],
)
def test_cones_cover_the_mean(distribution, n, rng):
    axial = isinstance(distribution, sl.Bingham)
    X = distribution.sample(600 * n, rng)
    groups = sl.summarise_groups(X, np.arange(len(X)) // n, axial=axial)
    covered = [sl.angle_between(g.mean, distribution.mean, axial=axial) < g.cone for g in groups]
    assert 0.92 < np.mean(covered) < 0.985


@pytest.mark.parametrize("d", [2, 3, 5])
def test_a_tight_cluster_is_the_same_as_axes_or_vectors(d, rng):
    X = sl.VonMisesFisher(np.ones(d), 1e4).sample(3000, rng)
    (vectors,) = sl.summarise_groups(X, [0] * 3000)
    (axes,) = sl.summarise_groups(X * rng.choice([-1, 1], (3000, 1)), [0] * 3000, axial=True)
    assert sl.angle_between(axes.mean, vectors.mean, axial=True) < 1e-3
    assert_allclose([axes.kappa, axes.cone], [vectors.kappa, vectors.cone], rtol=0.1)


@pytest.mark.parametrize("axial", [False, True])
def test_degenerate_groups(axial):
    X = np.vstack([np.eye(3), -np.eye(3), np.eye(3)[[0, 1, 1, 1, 2]]])
    y = ["balanced"] * 6 + ["one"] + ["same"] * 3 + ["weightless"]
    balanced, one, same, weightless = sl.summarise_groups(
        X, y, axial=axial, sample_weight=[2] * 10 + [0]
    )
    assert (balanced.mean, balanced.cone, balanced.ellipse) == (None, None, None)
    assert balanced.kappa == pytest.approx(0, abs=1e-9)
    assert (one.n, one.kappa, one.cone, one.ellipse) == (1, np.inf, None, None)
    assert (same.kappa, same.cone) == (np.inf, 0)
    assert (weightless.mean, weightless.cone) == (None, None)


@pytest.mark.parametrize(
    ("means", "overall", "words"),
    [
        (1e-9, 0.001, "different means, 12 degrees apart (p < 0.0001)."),
        (0.01, 0.3, "does not confirm it (p = 0.3)"),
        (0.4, 0.001, "spread or shape"),
        (0.4, 0.3, "no evidence"),
        (None, 0.001, "The groups differ (p = 0.001). Their means could not be tested."),
    ],
)
def test_the_plain_sentence(means, overall, words):
    pairwise = pd.DataFrame({"adjusted_pvalue": [means]})
    mean_result = SimpleNamespace(pvalue=means, angle=12.0, pairwise=pairwise)
    assert words in explain(mean_result, SimpleNamespace(pvalue=overall))


def test_pairs_speak_when_one_group_blocks_the_overall_test(rng):
    X = np.concatenate([rng.normal(0, 5, 20), rng.normal(40, 5, 20), [1, 2]])
    result = sl.mean_test(X, np.repeat(list("abc"), [20, 20, 2]), coordinates="angle")
    assert "pairwise" in result.reason
    assert "1 of the 3 pairs, and differ in 1." in explain(result, SimpleNamespace(pvalue=0.001))


def test_one_sample_agrees_with_pmagpy(rng):
    from pmagpy import pmag

    X = np.transpose(sl.to_decinc(sl.Kent(40, 10).sample(30, rng)))
    found, fisher, tensor = (
        sl.describe(X, coordinates="decinc"),
        pmag.fisher_mean(X),
        pmag.doprinc(X),
    )
    assert sl.to_decinc(found.mean) == pytest.approx((fisher["dec"], fisher["inc"]))
    assert (found.resultant, found.k) == pytest.approx((fisher["r"], fisher["k"]))
    assert found.cone == pytest.approx(fisher["alpha95"], rel=1e-3)
    assert found.eigenvalues == pytest.approx([tensor[f"tau{i}"] for i in (1, 2, 3)])


def test_shapes(rng):
    girdle = sl.describe(sl.Watson([0, 1, 0], -20).sample(200, rng), axial=True)
    assert girdle.shape == "girdle"
    assert abs(girdle.girdle_pole[1]) > 0.99
    cluster = sl.describe(sl.Kent(40, 10).sample(30, rng))
    assert (cluster.shape, cluster.girdle_pole, cluster.modes) == ("cluster", None, None)
    balanced = sl.describe(np.vstack([np.eye(3), -np.eye(3)]))
    assert (balanced.shape, balanced.mean) == ("isotropic", None)
    assert sl.describe([[0, 0, 1], [0, 1, 0]]).shape is None


@pytest.mark.parametrize("axial", [False, True])
def test_spread_and_modes_on_the_circle(rng, axial):
    angles = rng.normal([0, 0, 70] * 100, 6)
    found = sl.describe(angles, coordinates="angle", axial=axial)
    assert found.spread == pytest.approx(circstd(angles, high=180 if axial else 360))
    assert np.abs(np.vecdot(found.modes, sl.from_angles([0, 70]))).min() > np.cos(np.radians(2))


def test_ties_of_whole_degrees_count_but_copies_do_not():
    cluster = sl.VonMisesFisher(sl.from_decinc(10, 50), 100)
    samples = [np.column_stack(sl.to_decinc(cluster.sample(30, seed))) for seed in range(10)]
    assert any(len(np.unique(X.round(), axis=0)) < 30 for X in samples)
    for X in samples:
        assert sl.describe(X.round(), coordinates="decinc").observations == pytest.approx(30)
        assert sl.describe(np.r_[X, X[:1]], coordinates="decinc").observations < 30
        assert sl.describe(np.r_[X, X[:15]].round(), coordinates="decinc").observations < 30
