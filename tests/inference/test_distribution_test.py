import itertools

import numpy as np
import pytest

from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.inference import distribution_test as module
from spherelearn.inference.distribution_test import distribution_test


def run(*samples, **keywords):
    labels = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    return distribution_test(np.concatenate(samples), labels, **{"n_permutations": 199} | keywords)


def cloud(rng, kappa, n, mean=(0, 0, 1)):
    return VonMisesFisher(mean, kappa).sample(n, rng)


@pytest.mark.parametrize("n", [2, 30, 800])
def test_a_sample_matches_its_own_copy(n, rng):
    sample = cloud(rng, 5, n)
    assert run(sample, sample[::-1]).pvalue == 1


def test_unequal_spreads_get_the_smallest_possible_p_value(rng):
    assert run(cloud(rng, 2, 100), cloud(rng, 50, 100)).pvalue == 1 / 200


def test_one_seed_gives_one_answer(rng):
    samples = cloud(rng, 5, 20), cloud(rng, 5, 20)
    assert run(*samples, rng=3) == run(*samples, rng=3) != run(*samples, rng=4)


def test_p_value_matches_every_relabelling_done_plainly(rng):
    points = np.vstack([cloud(rng, 5, 4), cloud(rng, 5, 6, (0, 1, 2))])
    kappas, _ = module._kernels(points, axial=False)
    grams = np.exp(kappas[:, None, None] * (points @ points.T - 1))
    contrasts = np.array(
        [
            np.where(np.isin(range(10), a), 1 / 4, -1 / 6)
            for a in itertools.combinations(range(10), 4)
        ]
    )
    discrepancies = np.einsum("pi,kij,pj->pk", contrasts, grams, contrasts)
    largest = ((discrepancies - discrepancies.mean(axis=0)) / discrepancies.std(axis=0)).max(axis=1)
    result = run(points[:4], points[4:], n_permutations=20_000)
    assert result.statistic == pytest.approx(largest[0], abs=0.05)
    assert result.pvalue == pytest.approx(np.mean(largest >= largest[0]), abs=0.015)


@pytest.mark.parametrize("sizes", [(10, 25), (5, 40, 100)])
def test_it_holds_its_level_with_and_without_pooling(sizes, rng, monkeypatch):
    monkeypatch.setattr(module, "_MOST_CELLS", 40)
    pvalues = [
        run(*(cloud(rng, 5, n) for n in sizes), n_permutations=19, rng=rng).pvalue
        for _ in range(300)
    ]
    assert 0.02 < np.mean(np.less_equal(pvalues, 0.05)) < 0.085
    assert np.mean(pvalues) == pytest.approx(0.525, abs=0.05)


def test_it_sees_fine_structure(rng):
    spokes = rng.integers(24, size=150) * 15 + rng.normal(0, 1.5, 150)
    result = run(spokes, rng.uniform(0, 360, 150), coordinates="angle")
    assert result.pvalue < 0.02
    assert result.width.degrees < 10


def test_it_sees_a_shift_in_many_dimensions(rng):
    axes = np.eye(100)
    assert (
        run(cloud(rng, 200, 40, axes[0]), cloud(rng, 200, 40, axes[0] + 0.25 * axes[1])).pvalue
        < 0.02
    )


def test_the_ends_of_axes_do_not_matter(rng):
    first, second = cloud(rng, 5, 40), cloud(rng, 5, 40)
    assert run(first, -second).pvalue == 1 / 200
    assert run(first, -second, axial=True) == run(first, second, axial=True)


def test_every_row_of_a_large_sample_counts(rng):
    shifted = run(cloud(rng, 5, 60_000), cloud(rng, 5, 60_000, (0, 0.02, 1)))
    assert shifted.pvalue < 0.02
    assert "120,000 rows were pooled" in shifted.note
    assert run(cloud(rng, 5, 60_000), cloud(rng, 5, 60_000)).pvalue > 0.02


def test_degenerate_input():
    assert run([10, 10], [10], coordinates="angle").pvalue == 1
    assert run([10], [50], coordinates="angle").pvalue == 1
    assert run([10] * 20, [50] * 20, coordinates="angle").pvalue == 1 / 200
    with pytest.raises(ValueError, match="groups, not 1"):
        run([10, 20], coordinates="angle")
    with pytest.raises(ValueError, match="n_permutations"):
        run([10], [50], coordinates="angle", n_permutations=0)
