import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import spherelearn as sl
from spherelearn.mixtures.descent import start
from spherelearn.mixtures.em import expect, improve, maximise
from spherelearn.mixtures.evidence import Evidence
from spherelearn.mixtures.shapes import AnyShape, shape_for

CASES = [
    *[(family, 3) for family in (sl.VonMisesFisher, sl.Watson, sl.Kent, sl.Bingham)],
    *[(sl.VonMisesFisher, 9), (sl.Watson, 9), (sl.Watson, 2), (sl.Bingham, 2)],
]


def two_sets(family, dimension, rng, count=600):
    means = np.eye(dimension)[:2]
    points = np.vstack([sl.VonMisesFisher(mean, 40).sample(count // 2, rng) for mean in means])
    counts = rng.uniform(0.5, 1.5, count)
    return Evidence(points, counts, counts, family.axial)


@pytest.mark.parametrize(("family", "dimension"), CASES)
def test_moments_give_the_sets_that_the_family_fits_to_rows(family, dimension, rng):
    evidence = two_sets(family, dimension, rng)
    sets = improve(start(shape_for(family), evidence, 2, background=False), evidence, 8)
    memberships = expect(sets, evidence).sets
    quick, plain = (
        shape.distributions(maximise(shape, evidence, memberships, sets.centres).parameters)
        for shape in (shape_for(family), AnyShape(family))
    )
    for ours, referee in zip(quick, plain, strict=True):
        assert_allclose(ours.logpdf(evidence.points), referee.logpdf(evidence.points), atol=1e-3)


@pytest.mark.parametrize(("family", "dimension"), [c for c in CASES if c[0] is not sl.Kent])
def test_the_likelihood_is_that_of_the_distributions_and_never_falls(family, dimension, rng):
    evidence = two_sets(family, dimension, rng, count=9000)  # More than one block.
    shape, halves = shape_for(family), rng.dirichlet([1, 1], 9000).T
    sets = maximise(shape, evidence, halves, evidence.points[[0, -1]]).with_background(0.2)
    likelihoods = []
    for _ in range(4):
        logs = [part.logpdf(evidence.points) for part in shape.distributions(sets.parameters)]
        logs.append(sl.VonMisesFisher(evidence.points[0], 0).logpdf(evidence.points))
        expected = logsumexp(logs, b=np.append(sets.shares, sets.background)[:, None], axis=0)
        sets = improve(sets, evidence, 1, n_jobs=2)
        assert sets.log_likelihood == pytest.approx(expected @ evidence.counts)
        likelihoods.append(sets.log_likelihood)
    assert likelihoods == sorted(likelihoods)


def test_cones_widen_as_sets_overlap(rng):
    def cones(apart):
        X = np.append(rng.normal(0, 10, 2000), rng.normal(apart, 10, 2000))
        model = sl.Mixture(2, background=False, coordinates="angle").fit(X)
        return np.array([found.cone for found in model.summarise(X)])

    alone = 1.96 * 10 / np.sqrt(2000)
    assert_allclose(cones(120), alone, rtol=0.05)
    assert (cones(25) > 2 * alone).all()


def test_kent_densities_integrate_to_one(rng):
    frame = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    truth, shape = sl.Kent(30, 10, frame), shape_for(sl.Kent)
    evidence = Evidence(truth.sample(20_000, rng), np.ones(20_000), np.ones(20_000), axial=False)
    sets = maximise(shape, evidence, np.ones((1, 20_000)), truth.mean[None])
    ratios = np.exp(sets.log_parts(evidence)[0] - truth.logpdf(evidence.points))
    assert ratios.mean() == pytest.approx(1, abs=0.002)
    assert ratios.std() < 0.05
