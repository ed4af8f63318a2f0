import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spherelearn.evaluation import folds
from spherelearn.evaluation.neighbours import poll_neighbours
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import cross_validate, guess_blindly
from spherelearn.geometry.nearest import nearest_rows
from tests.referee import uniform


def sample_of(X, y, weights=None, groups=None, times=None, **keywords):
    return Sample.read(X, y, weights, groups, times, **keywords)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.integers(1, 3), st.integers(2, 6))
def test_stratified_folds_partition_and_never_part_copies(sizes, copies, count):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    sample = sample_of(np.tile(uniform(rng, labels.size), (copies, 1)), np.tile(labels, copies))
    splits = folds.stratified_folds(sample, count, rng).splits
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(sample)))
    for train, test in splits:
        assert not set(train % labels.size) & set(test % labels.size)
        assert set(sample.labels[train]) == set(labels)
    counts = [np.bincount(sample.labels[test], minlength=len(sizes)) for _, test in splits]
    assert np.ptp(counts, axis=0).max() <= copies


def test_groups_stay_whole_in_random_and_spatial_folds(rng):
    groups = rng.integers(30, size=300)
    sample = sample_of(uniform(rng, 300), groups % 2, groups=groups)
    for made in (folds.stratified_folds(sample, 5, rng), folds.spatial_folds(sample, 5, 10, rng)):
        assert len(made.splits) == 5
        assert not any(set(groups[train]) & set(groups[test]) for train, test in made.splits)


def test_spatial_folds_hold_out_regions(rng):
    sample = sample_of(uniform(rng, 2000), rng.integers(2, size=2000))

    def gap(made):
        train, test = (sample.points[rows] for rows in made.splits[0])
        return np.arccos((test @ train.T).max(axis=1)).mean()

    assert gap(folds.spatial_folds(sample, 5, 20, rng)) > 3 * gap(
        folds.stratified_folds(sample, 5, rng)
    )


@pytest.mark.parametrize(
    "write",
    [int, str, lambda day: f"2020-01-{day:02d}T06Z", lambda day: np.datetime64(int(day), "D")],
)
def test_forward_folds_never_look_ahead(write, rng):
    days = rng.integers(1, 25, 200)
    sample = sample_of(uniform(rng, 200), days % 2, times=[write(day) for day in days])
    splits = folds.forward_folds(sample.times, 5).splits
    assert len(splits) == 5
    assert all(days[train].max() < days[test].min() for train, test in splits)


def test_known_locations_are_in_the_training_rows(rng):
    places = rng.integers(150, size=200)
    sample = sample_of(uniform(rng, 150)[places], places % 2)
    [(train, test)] = folds.known_location_folds(sample, 5, rng).splits
    assert test.size == 40
    assert set(places[test]) <= set(places[train])


def test_thinning_keeps_copies_together_and_heavy_ties_in_proportion(rng):
    places = np.append(np.tile(np.arange(1, 2001), 2), np.zeros(4000, int))
    thin = sample_of(uniform(rng, 2001)[places], places == 0).for_folds(1000, rng)
    assert thin.labels.mean() == pytest.approx(0.5, abs=0.08)
    assert np.count_nonzero(np.bincount(thin.locations.index) == 1) <= 1


def test_scores_match_scikit_learn_and_copies_do_not_shrink_their_errors(rng):
    from sklearn.metrics import log_loss

    points, labels = uniform(rng, 200), rng.integers(3, size=200)

    def scores(copies):
        sample = sample_of(np.tile(points, (copies, 1)), np.tile(labels, copies))
        return cross_validate(
            lambda _, at: at.points**2, sample, folds.stratified_folds(sample, 5, rng)
        )

    measures, wrong = scores(1).measures, (points**2).argmax(axis=1) != labels
    assert measures["log_loss"] == pytest.approx(log_loss(labels, points**2))
    assert measures["brier"] == pytest.approx(((points**2 - np.eye(3)[labels]) ** 2).sum() / 200)
    assert measures["error"] == pytest.approx(wrong.mean())
    assert measures["error_se"] == pytest.approx(wrong.std(ddof=1) / 200**0.5)
    assert scores(3).measures["error_se"] == pytest.approx(measures["error_se"])


def test_held_out_rows_follow_the_priors(rng):
    sample = sample_of(uniform(rng, 100), np.arange(100) < 10, priors=[0.3, 0.7])
    scores = cross_validate(guess_blindly, sample, folds.stratified_folds(sample, 5, rng))
    assert scores.measures["error"] == pytest.approx(0.3)


@pytest.mark.parametrize("dimension", [3, 20])
@pytest.mark.parametrize(("count", "axial"), [(1, True), (4, False), (4, True)])
def test_nearest_rows_match_a_full_sort(dimension, count, axial, rng):
    sources, targets = uniform(rng, 50, dimension), uniform(rng, 20, dimension)
    cosines = np.abs(targets @ sources.T) if axial else targets @ sources.T
    expected = np.argsort(-cosines)[:, :count]
    np.testing.assert_array_equal(nearest_rows(sources, targets, count, axial), expected)


def test_the_neighbours_baseline_is_as_good_as_a_tuned_scikit_learn_one(rng):
    from sklearn.metrics import log_loss
    from sklearn.neighbors import KNeighborsClassifier

    points = uniform(rng, 3000)
    labels = rng.random(3000) < 0.5 + 0.45 * np.sin(6 * points[:, 0])
    ours = poll_neighbours(
        sample_of(points[:1000], labels[:1000]), sample_of(points[1000:], labels[1000:])
    )
    peers = [
        KNeighborsClassifier(k).fit(points[:1000], labels[:1000]).predict_proba(points[1000:])
        for k in (5, 15, 45, 135)
    ]
    assert log_loss(labels[1000:], ours) < 1.02 * min(log_loss(labels[1000:], p) for p in peers)
