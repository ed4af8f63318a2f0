"""Sets without labels: how often they are right, and their speed beside scikit-learn's."""

import contextlib
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GroupKFold

import spherelearn as sl
from benchmarks.harness import check, data_folder, faster, seconds, slower
from benchmarks.simulated_sets import fisher_sets, joint_sets
from spherelearn.geometry.coordinates import from_planes, to_planes
from spherelearn.mixtures.fitted import FittedMixture


def joints(runs=100):
    """The number of sets, the rows' sets and the cones, on simulated axes."""
    right, gaps, covered = [], [], []
    for seed in range(1000, 1000 + runs):
        X, labels, truth = joint_sets(np.random.default_rng(seed))
        model = sl.Mixture(axial=True).fit(X)
        right.append(model.n_components_ == len(truth.shares))
        ideal = adjusted_rand_score(labels, truth.log_parts_at(X).argmax(axis=0))
        gaps.append(ideal - adjusted_rand_score(labels, model.predict(X)))
        poles = np.array([part.mean for part in truth.distributions])
        for found in model.summarise(X):
            cone = np.radians(found.cone or 90)
            covered.append(np.abs(poles @ found.mean).max() >= np.cos(cone))
    check("Joint sets: runs with the right number", np.mean(right), at_least=0.9)
    detail = f"within 0.03 in {np.mean(np.array(gaps) <= 0.03):.0%} of {runs} runs"
    check(
        "Joint sets: Rand index below the true model's", np.mean(gaps), at_most=0.03, detail=detail
    )
    check("Joint sets: 95% cones that hold a true mean", np.mean(covered), at_least=0.93)


def uniform(runs=20):
    """How often sets are found where there are none."""
    rng, found = np.random.default_rng(0), []
    for dimension in (2, 3):
        for rows in (30, 300):
            for run in range(runs):
                model = sl.Mixture(coordinates="vectors", axial=run % 2 == 1)
                found.append(model.fit(rng.standard_normal((rows, dimension))).n_components_ > 0)
    check("Uniform rows: runs with any set", np.mean(found), at_most=0.05)


def _kmeans_with_watson(points, count):
    """mplstereonet's centres, with a Watson distribution fitted to the axes nearest to each.

    It fails when a centre is left with no rows, and is then started again.
    """
    import mplstereonet

    dip_directions, dips = to_planes(points)
    np.random.seed(0)  # noqa: NPY002  It draws from the global stream.
    centres = None
    while centres is None:
        with contextlib.suppress(np.linalg.LinAlgError), warnings.catch_warnings(action="ignore"):
            centres = mplstereonet.kmeans(dip_directions - 90, dips, num=count)
    strikes, dips = mplstereonet.geographic2pole(*zip(*centres, strict=True))
    labels = np.abs(points @ from_planes(strikes + 90, dips).T).argmax(axis=1)
    sets = [sl.Watson.fit(points[labels == label]) for label in range(count)]
    return FittedMixture(sets, np.bincount(labels) / len(labels), 0.0, len(labels), 3)


def planes():
    """Ten folds of real fractures; the copies of an orientation are held out together."""
    if (folder := data_folder()) is None:
        return
    X = sl.read_table(folder / "unlabelled" / "tsanfleuron_planes.csv").X
    points = from_planes(*X.T)
    same = (np.abs(points @ points.T) > 1 - 1e-12).argmax(axis=1)
    ours, matched, peers = 0.0, 0.0, dict.fromkeys(range(2, 7), 0.0)
    for train, test in GroupKFold(10, shuffle=True, random_state=0).split(X, groups=same):
        model = sl.Mixture(coordinates="planes").fit(X[train])
        ours += model.score(X[test]) / len(X)
        for count in peers:
            peer = _kmeans_with_watson(points[train], count)
            score = peer.log_density_at(points[test]).sum() / len(X)
            peers[count] += score
            matched += score * (count == max(model.n_components_, 2))
    check("Tsanfleuron: held-out likelihood over k-means, as many sets", ours - matched, at_least=0)
    detail = f"ours {ours:.3f}; " + ", ".join(f"{k} sets {v:.3f}" for k, v in peers.items())
    gain = ours - max(peers.values())
    check(
        "Tsanfleuron: held-out likelihood over k-means at its best", gain, at_least=0, detail=detail
    )


def sphere():
    """Five Fisher sets, in a million rows."""
    rng = np.random.default_rng(0)
    truth = fisher_sets(rng, 5, 3, (20, 100))
    X, fresh = truth.draw(10**6, rng)[0], truth.draw(10**5, rng)[0]
    model = sl.Mixture(5)
    ours = seconds(lambda: model.fit(X))
    faster(
        "Five sets, 1e6 rows", ours, seconds(lambda: GaussianMixture(5, random_state=0).fit(X)), 5
    )
    gap = np.mean(truth.log_density_at(fresh) - model.score_samples(fresh))
    check("Five sets: held-out likelihood below the true model's", gap, at_most=0.01)


def embeddings():
    """Fifty sets in 384 dimensions."""
    rng = np.random.default_rng(0)
    X, labels = fisher_sets(rng, 50, 384, (150, 400)).draw(50_000, rng)
    model, peer = sl.Mixture(50), KMeans(50, random_state=0)
    slower("50 sets, d = 384", seconds(lambda: model.fit(X)), seconds(lambda: peer.fit(X)), 1.5)
    ours, theirs = (adjusted_rand_score(labels, each.predict(X)) for each in (model, peer))
    detail = f"ours {ours:.3f}, peer {theirs:.3f}"
    check("50 sets: Rand index above k-means", ours - theirs, at_least=0, detail=detail)


def run():
    for part in (joints, uniform, planes, sphere, embeddings):
        part()
