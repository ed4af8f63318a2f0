import numpy as np
import pytest
from scipy.optimize import minimize

from spherelearn import theory
from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.geometry.coordinates import from_angles
from spherelearn.selection.plug_in import plug_in_kappas
from spherelearn.smoothing.asymptotics import joint_kappas


def select(*samples, axial=False, weights=None):
    labels = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    weights = np.ones(labels.size) if weights is None else weights
    priors = np.full(len(samples), 1 / len(samples))
    return plug_in_kappas(np.vstack(samples), labels, weights, priors, axial)


@pytest.mark.parametrize("dimension", [2, 3, 5])
@pytest.mark.parametrize("scale", [1, 1e8])
def test_it_finds_the_optimal_pair_of_two_known_classes(dimension, scale, rng):
    axes = np.eye(dimension)
    first = VonMisesFisher(axes[0], 10 * scale)
    second = VonMisesFisher(axes[0] + 0.5 * scale**-0.5 * axes[1], 30 * scale)
    found = select(first.sample(2000, rng), second.sample(4000, rng))
    np.testing.assert_allclose(found, theory.global_pair(first, second, (2000, 4000)), rtol=0.2)


def test_modes_that_balance_do_not_fool_it(rng):
    six_modes = np.vstack(
        [VonMisesFisher(m, 100).sample(200, rng) for m in [*np.eye(3), *-np.eye(3)]]
    )
    assert select(six_modes)[0] == pytest.approx(theory.rule_of_thumb(3, 100, 200), rel=0.35)


def test_axes_are_smoothed_like_the_vectors_they_fold_to(rng):
    vectors = VonMisesFisher([1, 2, 3], 50).sample(200, rng)
    flipped = vectors * rng.choice([-1, 1], (200, 1))
    assert select(flipped, axial=True) == pytest.approx(select(vectors, axial=True))
    assert select(flipped, axial=True) == pytest.approx(select(vectors), rel=0.01)


def test_rounded_angles_do_not_become_spikes(rng):
    angles = np.degrees(rng.vonmises(0, 4, 3000))
    rounded = select(from_angles(np.round(angles / 30) * 30))
    assert rounded == pytest.approx(select(from_angles(angles)), rel=0.3)


def test_weights_count_but_their_scale_does_not(rng):
    tight, loose = (VonMisesFisher([0, 0, 1], k).sample(200, rng) for k in (500, 2))
    weights = np.repeat([7.0, 0.0], 200)
    assert select(np.vstack([tight, loose]), weights=weights) == pytest.approx(select(tight))


def test_degenerate_classes_borrow_a_kappa(rng):
    cloud, copies = VonMisesFisher([0, 0, 1], 20).sample(50, rng), np.tile([1.0, 0, 0], (5, 1))
    assert select(cloud, copies, cloud[:1], cloud[:0]) == pytest.approx([select(cloud)[0]] * 4)
    assert np.isfinite(select(copies, -copies)).all()
    assert select(copies, copies).tolist() == [1, 1]
    assert select(cloud, cloud).tolist() == [1, 1]


@pytest.mark.parametrize(("dimension", "classes"), [(3, 300), (768, 3)])
def test_many_classes_and_dimensions(dimension, classes, rng):
    kappas = rng.uniform(500, 5000, classes)
    samples = [VonMisesFisher(rng.normal(size=dimension), k).sample(30, rng) for k in kappas]
    expected = [theory.rule_of_thumb(dimension, k, 30) for k in kappas]
    assert np.median(select(*samples) / expected) == pytest.approx(1, abs=0.15)


def test_joint_kappas_minimise_the_error_summed_over_pairs(rng):
    biases, variances = rng.normal(1, 1, (4, 6)) * 30, rng.uniform(1e-4, 1e-3, 4)

    def error(log_kappas):
        scaled = biases / np.exp(log_kappas)[:, None]
        squared = ((scaled[:, None] - scaled) ** 2).sum() / 2
        return np.log(squared / 4 + 3 * variances @ np.exp(log_kappas))

    norms = np.linalg.norm(biases, axis=1)
    correlations = biases @ biases.T / np.outer(norms, norms)
    found = joint_kappas(3, 2 * np.log(norms), correlations, np.log(variances), 1)
    np.testing.assert_allclose(found, np.exp(minimize(error, np.full(4, 4.0)).x), rtol=1e-3)
