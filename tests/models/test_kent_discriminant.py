import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from spherelearn import Kent, KentDiscriminant, TwoGroupKent, from_latlon, to_latlon

OMEGA = Rotation.from_rotvec([0.3, -1.1, 0.7]).as_matrix()


def transported(omega, arcs):
    """Frames reached from `omega` along arcs given in its first two coordinates."""
    return omega @ Rotation.from_rotvec(np.c_[-arcs[:, 1], arcs[:, 0], 0 * arcs[:, 0]]).as_matrix()


def sample(kappa, beta, frames, sizes, rng):
    X = [Kent(kappa, beta, frame).sample(n, rng) for frame, n in zip(frames, sizes, strict=True)]
    return np.concatenate(X), np.repeat(np.arange(len(sizes)), sizes)


@pytest.mark.parametrize("method", ["ml", "moments"])
def test_the_papers_parameters_are_recovered_from_unequal_groups(method, rng):
    X, y = TwoGroupKent(40, 15, 30, 50, OMEGA).sample((3000, 20_000), rng)
    model = KentDiscriminant(method=method).fit(X, y)
    fitted = model.two_group_
    assert_allclose([fitted.kappa, fitted.beta], [40, 15], rtol=0.03)
    assert_allclose([fitted.theta, fitted.phi % 180], [30, 50], atol=1)
    assert_allclose(np.abs(fitted.omega.T @ OMEGA), np.eye(3), atol=0.01)
    for read_back, own in zip(fitted.distributions, model.distributions_, strict=True):
        assert_allclose(read_back.logpdf(X), own.logpdf(X), atol=1e-10)

    standard = KentDiscriminant(method=method).fit(model.transform(X), y)
    assert_allclose(np.abs(standard.omega_), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("arcs", [[[0.9, 0.6]], [[0.9, 0.2], [-0.3, 0.8]]])
def test_a_general_optimiser_cannot_improve_the_fit(arcs, rng):
    def balanced(free):
        free = np.reshape(free, (-1, 2))
        return np.vstack([free, -free.sum(axis=0)])

    X, y = sample(12, 4, transported(OMEGA, balanced(arcs)), (9, 20, 6)[: len(arcs) + 1], rng)

    def log_likelihood(distributions):
        return sum(each.logpdf(X[y == g]).sum() for g, each in enumerate(distributions))

    def loss(p):
        frames = transported(OMEGA @ Rotation.from_rotvec(p[2:5]).as_matrix(), balanced(p[5:]))
        return -log_likelihood(Kent(p[0], p[0] * p[1] / 2, frame) for frame in frames)

    start = np.r_[12, 0.6, 0, 0, 0, np.ravel(arcs)]
    bounds = [(0, None), (0, 1)] + [(None, None)] * (len(start) - 2)
    best = minimize(loss, start, method="SLSQP", bounds=bounds, tol=1e-12)
    ours = log_likelihood(KentDiscriminant().fit(X, y).distributions_)
    assert ours == pytest.approx(-best.fun, abs=1e-7)


def test_diffuse_classes_converge_in_few_steps(monkeypatch):
    frames = transported(OMEGA, np.array([[0.5, 0.2], [-0.3, 0.4], [-0.2, -0.6]]))
    X, y = sample(0.3, 0.12, frames, (60, 200, 20), np.random.default_rng(1))
    settled = KentDiscriminant().fit(X, y).predict_proba(X)
    monkeypatch.setattr("spherelearn.distributions.kent_fit._MOST_STEPS", 20)
    assert_allclose(KentDiscriminant().fit(X, y).predict_proba(X), settled, atol=1e-6)


def test_it_approaches_linear_discriminant_analysis(rng):
    gaps = []
    for kappa in (1e2, 1e4, 1e6):
        X, y = TwoGroupKent(kappa, 0.3 * kappa, 60 / kappa**0.5, 40).sample((300, 100), rng)
        flat = LinearDiscriminantAnalysis(solver="lsqr").fit(X[:, :2], y).predict_proba(X[:, :2])
        gaps.append(np.abs(KentDiscriminant().fit(X, y).predict_proba(X) - flat).max())
    assert gaps[0] > 10 * gaps[1] > 100 * gaps[2]
    assert gaps[2] < 1e-4


@pytest.mark.parametrize("shape", ["shared", "separate"])
def test_rotating_the_data_changes_nothing(shape, rng):
    X, y = sample(9, 3, transported(OMEGA, rng.normal(0, 0.4, (4, 2))), [15] * 4, rng)
    expected = KentDiscriminant(shape).fit(X, y).predict_proba(X)
    turned = X @ OMEGA
    assert_allclose(KentDiscriminant(shape).fit(turned, y).predict_proba(turned), expected, 0, 1e-6)


@pytest.mark.parametrize("kappa", [20, 1e10])
@pytest.mark.parametrize("priors", ["equal", None])
@pytest.mark.parametrize("shape", ["shared", "separate"])
def test_the_boundary_is_closed_and_even(shape, priors, kappa, rng):
    X, y = TwoGroupKent(kappa, kappa / 4, 90 / kappa**0.5, 45, OMEGA).sample((200, 80), rng)
    model = KentDiscriminant(shape, priors=priors, coordinates="latlon")
    curves = model.fit(np.transpose(to_latlon(X)), y).decision_boundary()
    assert curves
    for curve in curves:
        assert_allclose(from_latlon(*curve[0]), from_latlon(*curve[-1]), atol=1e-12)
        assert_allclose(model.predict_proba(curve), 0.5, atol=1e-4)


def test_the_boundary_finds_a_tiny_class_inside_a_wide_one(rng):
    X = np.vstack([Kent(kappa, 0, OMEGA).sample(50, rng) for kappa in (5, 8, 1e12)])
    model = KentDiscriminant("separate").fit(X, np.repeat(list("abc"), 50))
    (curve,) = model.decision_boundary(("a", "c"))
    assert np.linalg.norm(curve - OMEGA[:, 2], axis=1).max() < 2e-5
    with pytest.raises(ValueError, match="between must name two"):
        model.decision_boundary()
    assert not hasattr(model, "transform")
    assert not hasattr(model, "two_group_")


def test_opposite_means_need_separate_shapes(rng):
    X, y = sample(30, 5, [OMEGA, -OMEGA], (40, 40), rng)
    model = KentDiscriminant()
    with pytest.raises(ValueError, match=r'0, 1.*opposite.*shape="separate"'):
        model.fit(X, y)
    assert model.set_params(shape="separate").fit(X, y).score(X, y) == 1


def test_a_refused_batch_leaves_the_model_as_it_was(rng):
    X, y = TwoGroupKent(50, 10, 10, 0).sample(30, rng)
    model = KentDiscriminant().fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match="separate"):
        model.partial_fit(-X, np.full(60, 2))
    assert_allclose(model.predict_proba(X), expected)


def test_uniform_data_give_probabilities_near_the_priors(rng):
    X = Kent(0, 0).sample(4000, rng)
    probabilities = KentDiscriminant("separate").fit(X, np.arange(4000) % 2).predict_proba(X)
    assert_allclose(probabilities, 0.5, atol=0.07)


def test_other_dimensions_are_sent_to_fisher():
    with pytest.raises(ValueError, match="FisherDiscriminant"):
        KentDiscriminant(coordinates="angle").fit([0, 10, 90, 100], list("aabb"))
