import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spherelearn.samples.rows import Rows
from spherelearn.smoothing.thinning import thin
from tests import referee


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from([2, 3, 6]),
    st.integers(1, 1999),
    st.sampled_from([0, 1, 8]),
    st.sampled_from([1e-200, 1, 1e200]),
)
def test_thinning_keeps_real_rows_and_each_class_weight(seed, d, most, spread, scale):
    rng = np.random.default_rng(seed)
    labels, weights = rng.geometric(0.6, 2000) - 1, rng.lognormal(0, spread, 2000) * scale
    rows = Rows(referee.uniform(rng, 2000, d), labels, weights, None)
    kept, _ = thin(rows, np.ones(2000), most)
    n_classes = len(np.unique(labels))
    assert most - n_classes - 1 <= len(kept.points) <= max(most, n_classes + 1)
    np.testing.assert_allclose(np.bincount(kept.labels, kept.weights), np.bincount(labels, weights))
    originals = set(zip(rows.points[:, 0], labels, strict=True))
    assert set(zip(kept.points[:, 0], kept.labels, strict=True)) <= originals


@pytest.mark.parametrize("d", [2, 3, 6])
def test_few_distinct_rows_lose_nothing(rng, d):
    places, member = referee.uniform(rng, 50, d), rng.integers(50, size=5000)
    kept, counts = thin(
        Rows(places[member], member % 2, np.full(5000, 0.5), None), np.ones(5000), 50
    )
    order = kept.points[:, 0].argsort()
    np.testing.assert_array_equal(counts[order], np.bincount(member)[places[:, 0].argsort()])
    np.testing.assert_array_equal(kept.weights, counts / 2)


@pytest.mark.parametrize("d", [2, 3])
def test_sums_are_less_noisy_than_those_of_a_random_sample(rng, d):
    points, weights = referee.uniform(rng, 20_000, d), rng.exponential(size=20_000)
    queries = referee.uniform(rng, 100, d)

    def sums(points, weights):
        return np.exp(20 * (queries @ points.T - 1)) @ weights / weights.sum()

    kept, _ = thin(Rows(points, np.zeros(20_000, int), weights, None), np.ones(20_000), 1000)
    errors = [
        np.std(sums(*rows) - sums(points, weights))
        for rows in ((kept.points, kept.weights), (points[:1000], weights[:1000]))
    ]
    assert errors[0] < errors[1] / 3
