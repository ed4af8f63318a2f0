"""The parametric models and tests of means, beside fb8, pmagpy and scikit-learn."""

from functools import partial

import numpy as np
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import spherelearn as sl
from benchmarks.harness import check, faster, seconds, slower

DISCRIMINANTS = {
    "Kent, shared": sl.KentDiscriminant,
    "Kent, separate": partial(sl.KentDiscriminant, "separate"),
    "Fisher": sl.FisherDiscriminant,
    "Bingham": sl.BinghamDiscriminant,
}


def clusters(n, n_classes, dimension=3):
    """Unit rows in overlapping classes, all on one side of the sphere."""
    rng = np.random.default_rng(0)
    centres = np.eye(dimension)[0] + rng.normal(0, 0.4 / dimension**0.5, (n_classes, dimension))
    y = rng.permutation(n) % n_classes
    X = centres[y] + rng.normal(0, 0.2 / dimension**0.5, (n, dimension))
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def kent(scale=1.0):
    from sphere.distribution import fb8, fb8_mle

    n = int(1e5 * scale)
    X = sl.Kent(50, 20, sl.parallel_transport([0, 0, 1], [0.6, 0, 0.8])).sample(n, rng=0)
    ours = seconds(lambda: sl.Kent.fit(X))
    peer = seconds(lambda: fb8_mle(X, warning="none", fb5_only=True))
    faster(f"Kent maximum likelihood, n = {n:,}, fb8", ours, peer, at_least=100)
    # fb8 keeps spare draws, so each run needs a new object.
    ours = seconds(lambda: sl.Kent(50, 20).sample(n, rng=0))
    peer = seconds(lambda: fb8(0, 0, 0, 50, 20).rvs(n))
    faster(f"Kent sample, n = {n:,}, fb8", ours, peer, at_least=20)


def reversal(scale=1.0):
    from pmagpy import ipmag, pmag

    count = max(100, int(5000 * scale))
    sites = sl.load_mcmurdo()[["dec", "inc"]].to_numpy()
    ours = seconds(lambda: sl.reversal_test(sites, coordinates="decinc", n_simulations=count))
    peer = seconds(lambda: ipmag.common_mean_watson(*pmag.flip(sites), count, print_result=False))
    faster(f"Reversal test, {count:,} simulations, pmagpy", ours, peer, at_least=50)


def discriminants(scale=1.0):
    for n, n_classes in ((100, 2), (1e4, 3), (1e6, 3), (1e5, 300)):
        X, y = clusters(max(int(n * scale), 10 * n_classes), n_classes)
        size = f"n = {len(X):,}, {n_classes} classes"
        peer = QuadraticDiscriminantAnalysis(tol=0)
        peer_fit = seconds(partial(peer.fit, X, y))
        peer_predict = seconds(partial(peer.predict_proba, X))
        for name, make in DISCRIMINANTS.items():
            model = make()
            slower(f"{name} fit, {size}, QDA", seconds(partial(model.fit, X, y)), peer_fit)
            ours = seconds(partial(model.predict_proba, X))
            target = 1 if n == 1e6 else None
            slower(f"{name} predict_proba, {size}, QDA", ours, peer_predict, at_most=target)

    X, y = clusters(max(int(2e4 * scale), 600), 300, dimension=768)
    ours = seconds(lambda: sl.FisherDiscriminant().fit(X, y).predict(X))
    peer = seconds(lambda: NearestCentroid().fit(X, y).predict(X))
    slower(f"Fisher fit and predict, n = {len(X):,}, d = 768, centroids", ours, peer)


def mean_tests(scale=1.0):
    methods = ("welch", "hotelling", "likelihood-ratio", "watson-williams")
    for n in (100, 1e4, 1e6):
        X, y = clusters(max(int(n * scale), 30), 3)
        for method in methods + (("permutation",) if n < 1e6 else ()):
            check(
                f"mean_test {method}, n = {len(X):,} (s)",
                seconds(partial(sl.mean_test, X, y, method)),
            )


def run(scale=1.0):
    for part in (kent, reversal, discriminants, mean_tests):
        part(scale)
