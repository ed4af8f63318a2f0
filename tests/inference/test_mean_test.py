from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.transform import Rotation

import spherelearn as sl
from benchmarks import bench_size_power
from spherelearn.geometry.coordinates import to_points
from spherelearn.inference.mean_test import METHODS, holm

TURN = Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix()


def fisher(groups, rng, d=3, shift=0.0):
    """Groups of (rows, kappa); each mean is `shift` radians or so beyond the last."""
    X = [
        sl.VonMisesFisher(np.eye(d)[-1] + g * shift * np.eye(d)[0], kappa).sample(n, rng)
        for g, (n, kappa) in enumerate(groups)
    ]
    return np.concatenate(X), np.repeat(np.arange(len(groups)), [n for n, _ in groups])


def test_on_a_short_arc_the_tests_are_those_of_the_line(rng):
    a, b, c = rng.normal(0, 1, 8), rng.normal(1, 3, 20), rng.normal(0.5, 1, 12)
    X, y = 77 + 1e-4 * np.r_[a, b, c], np.repeat([0, 1, 2], [8, 20, 12])
    welch = sl.mean_test(X[:28], y[:28], coordinates="angle")
    assert welch.pvalue == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert welch.angle == pytest.approx(1e-4 * abs(a.mean() - b.mean()))
    for method in ("hotelling", "watson-williams"):
        pooled = sl.mean_test(X, y, method, coordinates="angle")
        assert pooled.pvalue == pytest.approx(stats.f_oneway(a, b, c).pvalue)
    ratio = sl.mean_test(X, y, "likelihood-ratio", coordinates="angle", corrected=False)
    within = sum(len(each) * each.var() for each in (a, b, c))
    assert ratio.statistic == pytest.approx(40 * np.log(40 * np.r_[a, b, c].var() / within))


def test_two_groups_on_the_sphere_follow_the_plain_formulas(rng):
    X, y = sl.TwoGroupKent(15, 5, 8, 30, TURN).sample((12, 25), rng)
    groups, sizes = [X[y == 0], X[y == 1]], np.array([12, 25])
    lengths = np.array([np.linalg.norm(rows.mean(axis=0)) for rows in groups])
    means = to_points([rows.mean(axis=0) for rows in groups], "vectors")
    centre = to_points([means.sum(axis=0)], "vectors")[0]
    plane = np.linalg.svd([centre])[2][1:].T
    moved = [groups[g] @ sl.parallel_transport(means[g], centre).T @ plane for g in (0, 1)]
    sums, gap = np.array([z.T @ z for z in moved]), (means[0] - means[1]) @ plane

    variances = sums / (sizes * (sizes - 1) * lengths**2)[:, None, None]
    inverse = np.linalg.inv(variances.sum(axis=0))
    traces = [np.trace(v @ v) + np.trace(v) ** 2 for v in variances @ inverse]
    nu, t2 = 6 / (traces / (sizes - 1)).sum(), gap @ inverse @ gap
    welch = sl.mean_test(X, y)
    assert welch.statistic == pytest.approx(t2)
    assert welch.pvalue == pytest.approx(stats.f.sf(t2 * (nu - 1) / (2 * nu), 2, nu - 1))

    t2 = 12 * 25 / 37 * (sizes @ lengths / 37) ** 2 * gap @ np.linalg.solve(sums.sum(0) / 35, gap)
    hotelling = sl.mean_test(X, y, "hotelling")
    assert hotelling.statistic == pytest.approx(t2)
    assert hotelling.pvalue == pytest.approx(stats.f.sf(t2 * 34 / 70, 2, 34))

    fitted = sl.KentDiscriminant().fit(X, y).distributions_
    gain = sum(fitted[g].logpdf(groups[g]).sum() for g in (0, 1)) - sl.Kent.fit(X).logpdf(X).sum()
    ratio = sl.mean_test(X, y, "likelihood-ratio")
    assert ratio.statistic == pytest.approx(2 * gain * 34 / 37)
    assert ratio.pvalue == pytest.approx(stats.chi2.sf(ratio.statistic, 2))


@pytest.mark.parametrize(
    "groups", [[(15, 10), (60, 100)], [(100, 2), (100, 50)], [(15, 10), (30, 30), (60, 100)]]
)
def test_only_the_default_keeps_its_level_when_spreads_differ(groups, rng):
    distributions = bench_size_power.fisher_groups(groups)
    welch, *pooled = bench_size_power.rejections(distributions, 3000, rng, likelihood=False)
    assert 3.5 < welch < 6.5
    assert min(pooled) > 9


def test_principal_axes_keep_the_level(rng):
    assert max(bench_size_power.axes(1500, rng)) < 8


@pytest.mark.parametrize("d", [2, 3, 5])
@pytest.mark.parametrize("method", METHODS)
def test_a_copy_a_shift_and_a_reversal(method, d, rng):
    X, y = fisher([(20, 50), (20, 50)], rng, d, shift=0.4)
    assert sl.mean_test(X, y, method, n_permutations=199).pvalue <= 0.005
    copy = sl.mean_test(np.vstack([X[:20], X[:20]]), y, method)
    assert (copy.pvalue, copy.angle) == pytest.approx((1, 0), abs=1e-6)
    opposite = sl.mean_test(np.vstack([X[:20], -X[:20]]), y, method, n_permutations=199)
    assert opposite.angle == pytest.approx(180)
    assert opposite.pvalue <= 0.005


@pytest.mark.parametrize("method", METHODS)
def test_three_groups_and_their_pairs(method, rng):
    X, y = fisher([(15, 40), (25, 40), (20, 40)], rng, shift=0.05)
    result = sl.mean_test(X, y, method)
    turned = sl.mean_test(X @ TURN, y, method)
    assert turned.statistic == pytest.approx(result.statistic, rel=1e-5)
    noise = 0.03 if method == "permutation" else 0
    assert turned.pvalue == pytest.approx(result.pvalue, rel=1e-5, abs=noise)
    table = result.pairwise
    assert table[["first", "second"]].to_numpy().tolist() == [[0, 1], [0, 2], [1, 2]]
    assert result.angle == table["angle"].max()
    assert_allclose(table["adjusted_pvalue"], holm(table["pvalue"].to_numpy()))
    alone = sl.mean_test(X[y != 1], y[y != 1], method)
    assert table["statistic"][1] == pytest.approx(alone.statistic)


def test_holm():
    assert_allclose(holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06])


def test_permutations_approach_the_exact_answer(rng):
    X, y = fisher([(3, 20), (4, 20)], rng, shift=0.3)
    splits = [np.isin(np.arange(7), chosen) for chosen in combinations(range(7), 4)]
    every = [sl.mean_test(X, split, "permutation", n_permutations=1).statistic for split in splits]
    result = sl.mean_test(X, y, "permutation", n_permutations=9999)
    exact = np.mean(np.array(every) >= result.statistic - 1e-9)
    assert result.pvalue == pytest.approx(exact, abs=0.015)
    assert result == sl.mean_test(X, y, "permutation", n_permutations=9999)


def test_more_dimensions_than_rows_need_permutations(rng):
    X, y = fisher([(8, 2000), (8, 2000)], rng, d=100, shift=0.3)
    for method in ("welch", "hotelling"):
        assert "permutation" in sl.mean_test(X, y, method).reason
    assert sl.mean_test(X, y, "permutation", n_permutations=99).pvalue == 0.01


def test_huge_covariances_are_not_computed(rng):
    X, y = fisher([(20, 2000)] * 60, rng, d=768)
    assert "too few rows" in sl.mean_test(X, y).reason
    with pytest.raises(ValueError, match="too large"):
        sl.mean_test(X, y, "hotelling")


def test_a_small_group_gets_no_pvalue_but_other_pairs_do(rng):
    X, y = fisher([(20, 50), (20, 50), (4, 50)], rng)
    result = sl.mean_test(X, np.array(["a", "b", "few"])[y])
    assert (result.statistic, result.pvalue) == (None, None)
    assert "'few' has too few rows (4)" in result.reason
    assert result.pairwise["pvalue"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize("method", METHODS)
def test_degenerate_groups(method):
    def result(*groups):
        labels = np.repeat(["a", "b"], [len(rows) for rows in groups])
        return sl.mean_test(np.concatenate(groups), labels, method, coordinates="latlon")

    balanced = result([[0, 0], [0, 120], [0, 240]] * 2, [[0, 0], [1, 5]] * 3)
    assert balanced.angle is None
    assert "'a' is spread too evenly" in balanced.reason
    points = result([[12, 34]] * 6, [[20, 34]] * 6)
    assert points.pvalue < 0.01 if method == "permutation" else "same direction" in points.reason
    assert result([[0, 0]] * 6, [[0, lon] for lon in range(20, 26)]).pvalue < 0.01


@pytest.mark.parametrize("method", ["welch", "hotelling", "permutation"])
def test_axes_ignore_signs(method, rng):
    X, y = fisher([(20, 300), (20, 300), (20, 300)], rng, shift=0.01)
    signed = X * rng.choice([-1, 1], (60, 1))
    result, as_vectors = sl.mean_test(signed, y, method, axial=True), sl.mean_test(X, y, method)
    assert result.statistic == pytest.approx(as_vectors.statistic, rel=0.03)
    assert result.angle == pytest.approx(as_vectors.angle, rel=0.03)
    assert result.pvalue == pytest.approx(sl.mean_test(X, y, method, axial=True).pvalue)


def test_a_girdle_has_no_principal_axis_to_test():
    lines = np.c_[np.tile(np.linspace(0, 170, 20), 2), np.arange(40) % 3]
    result = sl.mean_test(lines, np.arange(40) // 20, coordinates="lines")
    assert "too evenly to have a clear principal axis" in result.reason


def test_axes_on_the_circle_are_doubled(rng):
    angles, y = rng.normal([175, 5] * 15, 12), [0, 1] * 15
    options = {"method": "watson-williams", "coordinates": "angle"}
    result = sl.mean_test(angles, y, axial=True, **options)
    doubled = sl.mean_test(2 * angles, y, **options)
    assert (result.pvalue, result.angle) == pytest.approx((doubled.pvalue, doubled.angle / 2))


def test_many_groups_are_tested_without_pairs(rng):
    result = sl.mean_test(*fisher([(10, 500)] * 300, rng, shift=0.001))
    assert result.pvalue < 1e-10
    assert result.pairwise.empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "anova"}, "method must be"),
        ({"y": [0, 0, 0]}, "label gives 1"),
        ({"n_permutations": 0}, "1 or more"),
        ({"method": "watson-williams", "axial": True}, "wrong for axes"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        sl.mean_test(**{"X": np.eye(3), "y": [0, 1, 1], **options})


@pytest.mark.parametrize("suffix", ["", "_corrected", "_corrected_k0"])
def test_peer_watson_williams(peer_cases, suffix):
    for case, data in peer_cases("watson_williams" + suffix):
        result = sl.mean_test(data["X"], data["y"], "watson-williams", corrected=bool(suffix))
        assert result.statistic == pytest.approx(case["expected"]["statistic"], rel=1e-7)
        assert result.pvalue == pytest.approx(case["expected"]["p_value"], rel=1e-5, abs=0)


def test_the_round_statistic_uses_only_the_variance_across_each_mean(rng):
    X, y = fisher([(10, 300), (40, 1500)], rng, d=100)
    groups = [X[y == label] for label in np.unique(y)]
    centres = np.array([rows.mean(axis=0) for rows in groups])
    lengths = np.linalg.norm(centres, axis=1)
    means = centres / lengths[:, None]
    across = [np.mean(1 - (rows @ mean) ** 2) for rows, mean in zip(groups, means, strict=True)]
    weights = np.array([9, 39]) * lengths**2 / across
    common = weights @ means / np.linalg.norm(weights @ means)
    statistic = sl.mean_test(X, y, "permutation", n_permutations=1).statistic
    assert statistic == pytest.approx(weights @ (1 - (means @ common) ** 2))
