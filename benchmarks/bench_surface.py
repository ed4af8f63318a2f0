"""Every estimator, test and plot on awkward inputs, at 100, 1e4 and 1e6 rows.

Each line gives our time as a multiple of a peer's at each size, then the growth from 1e5 to 1e6
rows. Times are a fit plus answers for as many fresh rows. The peers:

- a fixed kappa: 15 nearest neighbours, on all cores;
- a chosen smoothing: the same, after the leave-one-out query by which k would be chosen;
- parametric models: quadratic discriminant analysis;
- tests: SciPy's `f_oneway` on each component, permuted 999 times for the permutation tests;
- plots: a Matplotlib scatter plot of the rows.

Kernels in four or more dimensions cost time quadratic in the rows, and stop at 1e4.
"""

import io
import logging
import warnings

import numpy as np
from scipy.stats import f_oneway
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import spherelearn as sl
from benchmarks import samples
from benchmarks.harness import seconds
from spherelearn.plot.figures import offscreen, render
from tests import referee

SIZES = (100, 10**4, 10**6)
# The probabilities of 300 classes at 1e6 rows would take 2.4 GB.
MOST_VALUES = 3 * 10**7


def coastline(rng, n):
    along = rng.uniform(0, 40, n)
    wiggles = sum(np.sin(along * 3**k + k) / 2**k for k in range(7))
    return sl.from_latlon(20 + 4 * wiggles + 1e-3 * rng.normal(size=n), along)


def regular_grid(rng, n):
    side = int((n / 2) ** 0.5) + 1
    lat, lon = np.divmod(rng.permutation(2 * side**2)[:n], 2 * side)
    return sl.from_latlon((lat + 0.5) * 180 / side - 90, lon * 180 / side)


def in_dimension(d):
    return lambda rng, n: samples.embeddings(rng, n, d, 5)[0]


INPUTS = {
    "great circle": {"make": referee.great_circle},
    "coastline": {"make": coastline},
    "one street": {"make": referee.one_street},
    "regular grid": {"make": regular_grid},
    "heavy ties": {"make": referee.with_ties},
    "300 classes": {"n_classes": 300},
    "1000:1": {"rare": True},
    "weights": {"weighted": True},
    "groups": {"grouped": True},
    "axial": {"axial": True},
    "d = 2": {"make": in_dimension(2)},
    "d = 3": {"make": in_dimension(3)},
    "d = 4": {"make": in_dimension(4)},
    "d = 10": {"make": in_dimension(10)},
    "d = 768": {"make": in_dimension(768)},
}


class Case:
    def __init__(self, n, make=samples.clustered, n_classes=3, **flags):
        rng = np.random.default_rng(n)
        self.X, queries = np.split(make(rng, 2 * n), 2)
        n_classes, self.axial = min(n_classes, n // 10), flags.get("axial", False)
        self.queries = queries[: MOST_VALUES // n_classes]
        self.y = samples.labels_for(rng, self.X, 1000 if flags.get("rare") else n_classes)
        if flags.get("rare"):
            self.y = (self.y <= max(np.sort(self.y)[5], 0)).astype(int)
        self.weights = rng.lognormal(size=n) if flags.get("weighted") else None
        self.groups = {"groups": rng.integers(50, size=n)} if flags.get("grouped") else {}
        # A kernel that reaches about 15 rows, as the peer's neighbours do.
        distances = NearestNeighbors(n_neighbors=15).fit(self.X).kneighbors(self.queries[:50])[0]
        self.kappa = min(self.X.shape[1] / max(np.median(distances[:, -1]), 1e-6) ** 2, 1e12)

    def classify(self, model, **options):
        model.set_params(axial=self.axial).fit(self.X, self.y, self.weights, **options)
        return model.predict_proba(self.queries)

    def density(self, kappa):
        model = sl.KernelDensity(kappa, axial=self.axial)
        return model.fit(self.X, None, self.weights, **self.groups).score_samples(self.queries)

    def neighbours(self, tuned):
        model = KNeighborsClassifier(15, n_jobs=-1).fit(self.X, self.y)
        return model.predict_proba(self.queries), tuned and model.kneighbors()

    def quadratic(self):
        model = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01, tol=0)
        return model.fit(self.X, self.y).predict_proba(self.queries)

    def anova(self, repeats=1):
        for _ in range(repeats):
            labels = np.random.default_rng(0).permutation(self.y) if repeats > 1 else self.y
            order = np.argsort(labels, kind="stable")
            f_oneway(*np.split(self.X[order], np.bincount(labels).cumsum()[:-1]))

    def scatter(self):
        ax = offscreen()
        ax.scatter(self.X[:, 0], self.X[:, 1], c=self.y, s=2)
        render(ax, io.BytesIO(), "png")

    def draw(self, function, model):
        model.set_params(axial=self.axial).fit(self.X, self.y)
        render(function(model, ax=offscreen()), io.BytesIO(), "png")


# Name: our work, the peer's name, and whether the work is quadratic in four or more dimensions.
WORK = {
    "KernelDensity, fixed": (lambda c: c.density(c.kappa), "neighbours", True),
    "KernelDensity": (lambda c: c.density("likelihood"), "tuned", True),
    "KernelClassifier, fixed": (
        lambda c: c.classify(sl.KernelClassifier(c.kappa)),
        "neighbours",
        True,
    ),
    "KernelClassifier": (lambda c: c.classify(sl.KernelClassifier(), **c.groups), "tuned", True),
    "MultiscaleClassifier": (
        lambda c: c.classify(sl.MultiscaleClassifier(), **c.groups),
        "tuned",
        True,
    ),
    "KentDiscriminant": (lambda c: c.classify(sl.KentDiscriminant("separate")), "quadratic", False),
    "FisherDiscriminant": (lambda c: c.classify(sl.FisherDiscriminant()), "quadratic", False),
    "BinghamDiscriminant": (lambda c: c.classify(sl.BinghamDiscriminant()), "quadratic", False),
    "mean_test": (lambda c: sl.mean_test(c.X, c.y, axial=c.axial), "anova", False),
    "distribution_test": (
        lambda c: sl.distribution_test(c.X, c.y, axial=c.axial),
        "permuted",
        False,
    ),
}
PICTURES = {
    "decision_map": (
        lambda c: c.draw(sl.plot.decision_map, sl.MultiscaleClassifier()),
        "scatter",
        True,
    ),
    "density_map": (lambda c: c.draw(sl.plot.density_map, sl.KernelDensity()), "scatter", True),
}
PEERS = {
    "neighbours": lambda c: seconds(lambda: c.neighbours(False), 5, 1),
    "tuned": lambda c: seconds(lambda: c.neighbours(True), 5, 1),
    "quadratic": lambda c: seconds(c.quadratic, 5, 1),
    "anova": lambda c: seconds(c.anova, 5, 1),
    "permuted": lambda c: seconds(lambda: c.anova(3), 2, 1) * 333,
    "scatter": lambda c: seconds(c.scatter, 2, 1),
}


def _time(work, case, is_quadratic):
    if is_quadratic and case.X.shape[1] > 3 and len(case.X) > 10**4:
        return np.nan
    try:
        return seconds(lambda: work(case), 5, 1)
    except ValueError:  # The model does not take this kind of data.
        return np.nan


def table(works, inputs):
    logging.getLogger("spherelearn").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    print(f"{'':<40}" + "".join(f"{f'{n:,} rows':>24}" for n in SIZES) + "   growth")
    for name in inputs:
        sizes = SIZES[:2] if name == "d = 768" else (*SIZES, 10**5)
        cases, peers = [Case(n, **INPUTS[name]) for n in sizes], {}
        for title, (work, peer, is_quadratic) in works.items():
            times = [_time(work, case, is_quadratic) for case in cases]
            cells = []
            for case, time in zip(cases[:3], times, strict=False):
                if np.isfinite(time):
                    if (peer, case) not in peers:
                        peers[peer, case] = PEERS[peer](case)
                    cells.append(f"{time:10.3g} s {time / peers[peer, case]:9.2f} x")
            if cells:
                growth = f"{times[2] / times[3]:9.1f}" if len(cells) == 3 else ""
                print(f"{f'{name}: {title}':<41}{' '.join(cells)}{growth}", flush=True)


def estimators():
    table(WORK, INPUTS)


def pictures():
    table(PICTURES, ["coastline", "one street", "300 classes", "axial", "d = 2"])


def run():
    estimators()
    pictures()
