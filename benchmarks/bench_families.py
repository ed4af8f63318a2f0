"""The further families: how quickly they fit, and whether the parametric intervals cover."""

import logging
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.special import softmax

import spherelearn as sl
from benchmarks.harness import check, seconds, slower
from spherelearn.models.class_mixture import ClassMixture


def frame(degrees, dimension=3):
    """A frame whose last column is this far from the pole."""
    pole, mean = np.eye(dimension)[-1], np.zeros(dimension)
    mean[[0, -1]] = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    return sl.parallel_transport(pole, mean)


# A member of each family, about 15 degrees wide, from its frame.
MEMBERS = {
    "fisher": lambda f: sl.VonMisesFisher(f[:, -1], 15 * (len(f) - 1)),
    "kent": lambda f: sl.Kent(40, 12, f),
    "bingham": lambda f: sl.Bingham([8, 25], f),
    "watson": lambda f: sl.Watson(f[:, -1], 8 * (len(f) - 1)),
    "esag": lambda f: sl.ESAG(5 * f[:, 2], f * [2, 0.5, 1] @ f.T),
    "cauchy": lambda f: sl.SphericalCauchy(f[:, -1], 0.8),
    "poisson": lambda f: sl.PoissonKernel(f[:, -1], 0.85),
    "purkayastha": lambda f: sl.Purkayastha(f[:, -1], 4 * (len(f) - 1)),
}
SPECIAL_CASES = {
    "fisher": sl.FisherDiscriminant(),
    "kent": sl.KentDiscriminant("separate"),
    "bingham": sl.BinghamDiscriminant(),
}


def fits(scale=1.0):
    n = int(1e5 * scale)
    kent = seconds(partial(sl.Kent.fit, MEMBERS["kent"](frame(40)).sample(n, rng=0)), 9)
    for name in ("watson", "esag", "cauchy", "poisson", "purkayastha"):
        truth = MEMBERS[name](frame(40))
        ours = seconds(partial(type(truth).fit, truth.sample(n, rng=0)), 9)
        slower(f"{name} fit, n = {n:,}, our Kent fit", ours, kent, at_most=5)


def auto(scale=1.0):
    """What the further families add to `auto`, on classes with heavy tails."""
    for n in (200, 2000, 20_000):
        size = max(int(n * scale) // 2, 20)
        X = np.vstack([each.sample(size, rng=k) for k, each in enumerate(pair("cauchy"))])
        work = partial(sl.fit_model, "auto", X, np.repeat([0, 1], size))
        ours = seconds(work, 5)
        with patch("spherelearn.evaluation.candidates.likeliest_family", return_value=None):
            slower(f"auto, n = {len(X):,}, without them", ours, seconds(work, 5), at_most=1.3)


def covered(model, classes, n, samples, copies=1):
    """The share of 95% intervals that hold the true probability, over queries and samples."""
    rng, priors = np.random.default_rng(1), np.array([0.7, 0.3])

    def draw(count):
        sizes = rng.multinomial(count, priors)
        parts = [each.sample(size, rng) for each, size in zip(classes, sizes, strict=True)]
        return np.vstack(parts), np.repeat([0, 1], sizes)

    shares = []
    for _ in range(samples):
        (X, y), queries = draw(n), draw(200)[0]
        joint = np.array([each.logpdf(queries) for each in classes]).T + np.log(priors)
        # The smaller probability keeps its digits.
        smaller = np.arange(len(queries)), joint.argmin(axis=1)
        truth = softmax(joint, axis=1)[smaller]
        model.fit(np.tile(X, (copies, 1)), np.tile(y, copies))
        interval = model.predict_interval(queries, rng=rng)
        shares.append(
            ((interval.lower[smaller] <= truth) & (truth <= interval.upper[smaller])).mean()
        )
    return np.mean(shares), np.std(shares, ddof=1) / samples**0.5


def report(name, *arguments, at_least=0.9, **keywords):
    share, error = covered(*arguments, **keywords)
    check(f"Coverage: {name}", share, at_least=at_least, detail=f"standard error {error:.3f}")


def pair(name, dimension=3, apart=25):
    return [MEMBERS[name](frame(degrees, dimension)) for degrees in (0, apart)]


def model_for(name):
    return SPECIAL_CASES.get(name, sl.Discriminant(name))


def coverage(scale=1.0):
    logging.disable()
    samples = max(int(20 * scale), 2)
    for name in MEMBERS:
        for n, copies in ((200, 1), (5000, 1), (200, 2)):
            title = f"{name}, n = {n:,}" + ", entered twice" * (copies - 1)
            report(title, model_for(name), pair(name), n, samples, copies)


def coverage_in_many_dimensions(scale=1.0):
    for name, d in (
        ("fisher", 12),
        ("fisher", 50),
        ("fisher", 384),
        ("cauchy", 50),
        ("watson", 50),
    ):
        classes = pair(name, d, 40 / d**0.5)
        report(f"{name}, d = {d}, n = 200", model_for(name), classes, 200, max(int(20 * scale), 2))


def coverage_of_mixtures(scale=1.0):
    for name, count, n in (
        ("fisher", 2, 200),
        ("fisher", "auto", 200),
        ("fisher", "auto", 5000),
        ("bingham", "auto", 1000),
    ):
        parts = [MEMBERS[name](frame(degrees)) for degrees in (0, 50, 25, 75)]
        classes = [ClassMixture(own, np.array([0.6, 0.4])) for own in (parts[:2], parts[2:])]
        title = f"two {name} sets a class, n_components={count}, n = {n:,}"
        report(title, sl.Discriminant(name, count), classes, n, max(int(20 * scale), 2))


def coverage_of_a_wrong_family(scale=1.0):
    for truth, name in (("kent", "fisher"), ("cauchy", "fisher"), ("esag", "kent")):
        for n in (200, 5000):
            title = f"{name} fitted to {truth} classes, n = {n:,}"
            report(title, model_for(name), pair(truth), n, max(int(10 * scale), 2), at_least=None)


def run(scale=1.0):
    fits(scale)
    auto(scale)
    coverage(scale)
    coverage_in_many_dimensions(scale)
    coverage_of_mixtures(scale)
    coverage_of_a_wrong_family(scale)
