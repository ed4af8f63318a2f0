import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import spherelearn as sl
from spherelearn.geometry.coordinates import from_planes, to_planes, to_points


def fisher_rows(rng, sizes=(150, 100), kappa=60, dimension=3, strays=0):
    means = np.eye(dimension)
    parts = [sl.VonMisesFisher(m, kappa).sample(n, rng) for m, n in zip(means, sizes, strict=False)]
    parts.append(sl.VonMisesFisher(means[0], 0).sample(strays, rng))
    return np.vstack(parts), np.repeat([*range(len(sizes)), -1], [*sizes, strays])


def assert_same_sets(first, second, X, tolerance=1e-7):
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=tolerance)
    assert_allclose(first.score_samples(X), second.score_samples(X), atol=tolerance)


@parametrize_with_checks(
    [sl.Mixture(family="fisher", coordinates="vectors")],
    expected_failed_checks=lambda _: {
        "check_estimators_dtypes": "Its whole-number rows include zero, which is no direction."
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_whole_degree_joints_with_a_vertical_set_and_an_oval_one(rng):
    vertical = sl.Watson(from_planes(40, 90), 40).sample(200, rng)
    oval = sl.Bingham([12, 100]).sample(300, rng)
    strays = sl.Watson([0, 0, 1], 0).sample(50, rng)
    X = np.stack(to_planes(np.vstack([oval, vertical, strays])), axis=1).round()
    model = sl.Mixture(coordinates="planes").fit(X)
    assert (model.n_components_, model.family_) == (2, "bingham")
    assert model.background_ == pytest.approx(50 / 550, abs=0.03)
    assert np.mean(model.predict(X) == np.repeat([0, 1, -1], [300, 200, 50])) > 0.95
    first, second = model.summarise(X)
    assert first.spreads == pytest.approx(np.degrees(np.array([24, 200]) ** -0.5), rel=0.15)
    assert abs(first.major_axis[0]) > 0.99
    assert second.kappa == pytest.approx(80, rel=0.2)
    assert abs(second.mean @ from_planes(40, 90)) > np.cos(np.radians(second.cone))


def test_the_density_and_the_memberships_follow_from_the_attributes(rng):
    X, _ = fisher_rows(rng, strays=40)
    model = sl.Mixture().fit(X)
    assert (model.n_components_, model.family_) == (2, "fisher")
    logs = np.array(
        [*(d.logpdf(X) for d in model.distributions_), np.full(290, -np.log(4 * np.pi))]
    )
    logs = logs.T + np.log([*model.weights_, model.background_])
    assert_allclose(model.score_samples(X), logsumexp(logs, axis=1))
    assert_allclose(model.predict_proba(X), np.exp(logs.T - logsumexp(logs, axis=1)).T, atol=1e-12)
    drawn = model.predict_proba(model.sample(20_000, rng))
    assert_allclose(drawn.mean(axis=0), [*model.weights_, model.background_], atol=0.015)


def test_a_far_row_has_no_set_unless_the_background_is_ruled_out(rng):
    X, _ = fisher_rows(rng)
    model, far = sl.Mixture().fit(X), [[0, 0, -1.0]]
    assert (model.background_, model.predict(far), model.is_far(far)) == (0, -1, True)
    assert model.predict(X).min() == 0
    assert sl.Mixture(background=False).fit(X).predict(far) >= 0


@pytest.mark.parametrize(("dimension", "axial"), [(2, False), (2, True), (3, True), (40, False)])
def test_uniform_rows_have_no_sets(dimension, axial, rng):
    X = rng.normal(size=(200, dimension))
    model = sl.Mixture(coordinates="vectors", axial=axial).fit(X)
    assert (model.n_components_, model.background_, model.distributions_) == (0, 1, [])
    assert (model.predict(X) == -1).all()


@pytest.mark.parametrize("axial", [False, True])
def test_many_sets_of_embeddings(axial, rng):
    X, labels = fisher_rows(rng, [30] * 15, 300, 64)
    X *= rng.choice([-1, 1], (450, 1)) if axial else 1
    assert adjusted_rand_score(labels, sl.Mixture(axial=axial).fit_predict(X)) == 1


def test_embeddings_that_vary_in_few_directions_are_not_cut_up(rng):
    noise = rng.normal(size=(600, 100)) * np.exp(-np.arange(100) / 10) / 4
    X = np.eye(100)[np.repeat([98, 99], 300)] + noise
    assert sl.Mixture(coordinates="vectors").fit(X).n_components_ == 2


def test_a_skewed_peak_on_the_circle_is_one_set(rng):
    assert sl.Mixture(coordinates="angle").fit(rng.gamma(6, 8, 3000)).n_components_ == 1


def test_order_copies_and_the_scale_of_weights_change_nothing(rng):
    X, _ = fisher_rows(rng, strays=30)
    model = sl.Mixture().fit(X)
    assert_same_sets(model, sl.Mixture().fit(rng.permutation(np.tile(X, (3, 1)))), X)
    weights, counts = rng.uniform(1, 3, len(X)), rng.integers(4, size=len(X))
    small, large = (sl.Mixture().fit(X, sample_weight=weights * s) for s in (1e-200, 1e200))
    assert_same_sets(small, large, X)
    counted = sl.Mixture().fit(X, sample_weight=counts)
    assert_same_sets(counted, sl.Mixture().fit(X.repeat(counts, axis=0)), X)


def test_weights_shape_the_sets(rng):
    X, labels = fisher_rows(rng)
    weights = rng.uniform(1, 2, len(X)) * np.where(labels == 1, 6, 1)
    model = sl.Mixture().fit(X, sample_weight=weights)
    expected = sl.VonMisesFisher.fit(X[labels == 1], weights[labels == 1])
    assert model.weights_[0] == pytest.approx(weights[labels == 1].sum() / weights.sum())
    assert model.distributions_[0].kappa == pytest.approx(expected.kappa, rel=1e-3)


def test_a_large_sample_is_fitted_whole_in_any_order(rng):
    X, labels = fisher_rows(rng, (30_000, 20_000), 200, strays=8)
    model = sl.Mixture(2, "fisher").fit(X)
    assert_same_sets(model, sl.Mixture(2, "fisher", n_jobs=1).fit(rng.permutation(X)), X[::500])
    assert model.background_ * len(X) == pytest.approx(8, abs=3)
    kappa = sl.VonMisesFisher.fit(X[labels == 0]).kappa
    assert model.distributions_[0].kappa == pytest.approx(kappa, rel=1e-3)


def test_copies_of_one_row_are_no_set(rng):
    X, _ = fisher_rows(rng, strays=30)
    model = sl.Mixture().fit(np.vstack([X, np.tile([0, -0.6, -0.8], (200, 1))]))
    assert [part.kappa for part in model.distributions_] == pytest.approx([60, 60], rel=0.3)


def test_no_set_collapses_on_to_a_rounded_value(rng):
    bearings = np.round(np.degrees(rng.vonmises(1, 8, 2000)) / 10) * 10
    peak = sl.Mixture(6, coordinates="angle").fit(bearings).score_samples(bearings).max()
    assert np.exp(peak) < 2  # The true peak is 1.1.


def test_sets_a_few_streets_wide(rng):
    X = np.repeat([[48.85, 2.35], [48.86, 2.35], [-33.9, 151.2]], 80, axis=0)
    X += rng.normal(0, 1e-3, X.shape)
    model = sl.Mixture(coordinates="latlon").fit(X)
    assert adjusted_rand_score(np.arange(240) // 80, model.predict(X)) == 1


def test_a_sharp_family_does_not_collapse_on_to_a_value_that_most_rows_share():
    bearings = np.repeat([70, 80, 90, 100, 110], [5, 30, 130, 30, 5])
    model = sl.Mixture(1, "cauchy", False, coordinates="angle").fit(bearings)
    assert np.exp(model.score_samples([90])) < 1.5 / np.radians(10)


def test_an_even_girdle_is_one_set(rng):
    model = sl.Mixture(axial=True).fit(sl.Bingham([0, 20]).sample(400, rng))
    assert (model.n_components_, model.family_) == (1, "bingham")


def test_a_family_without_moments(rng):
    X = np.vstack([sl.SphericalCauchy(m, 0.9).sample(200, rng) for m in np.eye(3)[:2]])
    model = sl.Mixture(family="cauchy", background=False).fit(X)
    assert [part.rho for part in model.distributions_] == pytest.approx([0.9, 0.9], abs=0.02)


@pytest.mark.parametrize("settings", [{"family": "kent"}, {"axial": True}, {"family": "esag"}])
def test_it_saves_and_loads(settings, rng, tmp_path):
    X, _ = fisher_rows(rng, (40, 30), strays=10)
    model = sl.Mixture(2, **settings).fit(X)
    sl.save(model, tmp_path / "sets.model")
    assert_same_sets(sl.load(tmp_path / "sets.model"), model, X, 1e-10)
    model.weights_ = model.weights_ / 2
    sl.save(model, tmp_path / "sets.model")
    with pytest.raises(ValueError, match="do not add up"):
        sl.load(tmp_path / "sets.model")


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"n_components": 4}, np.eye(3), "Too few rows for 4 sets"),
        ({"n_components": 4}, np.tile(np.eye(3), (9, 1)), "only 3 different directions"),
        ({}, np.tile([0.6, 0.8], (30, 1)), "All rows are the same direction"),
        ({"axial": True}, [[0, 1.0], [0, -1.0]] * 9, "All rows are the same axis"),
        ({"family": "fisher", "axial": True}, np.eye(3), "for directions, but these are axes"),
        ({"family": "watson"}, np.eye(3), "for axes, but these are directions"),
        ({"family": "kent"}, np.eye(4), "needs 3 columns"),
        ({"family": "normal"}, np.eye(3), "family must be"),
        ({"n_components": 10**6}, np.eye(3), "from 1 to 500"),
        ({"background": 0.1}, np.eye(3), "background must be"),
    ],
)
def test_bad_input(settings, X, message):
    with pytest.raises(ValueError, match=message):
        sl.Mixture(**settings).fit(X)


@pytest.mark.parametrize("axial", [False, True])
def test_as_many_sets_as_rows(axial):
    assert_array_equal(
        np.sort(sl.Mixture(3, axial=axial, background=False).fit_predict(np.eye(3))), [0, 1, 2]
    )


def test_the_fracture_sets_of_tsanfleuron(data_folder):
    table = sl.read_table(data_folder / "unlabelled/tsanfleuron_planes.csv")
    model = sl.Mixture(**table.convention).fit(table.X)
    seen = to_points([[228, 87], [15, 89], [326, 86]], "planes")
    cosines = np.abs(seen @ np.array([part.mean for part in model.distributions_]).T)
    assert model.n_components_ <= 5
    assert cosines.max(axis=1).min() > np.cos(np.radians(10))
