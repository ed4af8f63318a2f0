"""What the surface suite compares with. Each function gives the seconds taken on one case.

A peer is the quickest other tool that does the same job. A baseline does a smaller one, and shows
how near the floor we are.
"""

import io
from itertools import combinations

import numpy as np
from scipy.stats import f_oneway, vonmises_fisher
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity, KNeighborsClassifier

import spherelearn as sl
from benchmarks.harness import seconds
from spherelearn.plot.figures import offscreen, render

# The size of our world map.
PIXELS = 1320, 660


def _best(work):
    return seconds(work, 5, 1)


def _with_best_threads(work, case):
    """Starting scikit-learn's threads takes longer than a small job does."""
    choices = (1, -1) if len(case.X) <= 10**4 else (-1,)
    return min(_best(lambda n_jobs=n_jobs: work(n_jobs)) for n_jobs in choices)


def _classes(case, labels=None):
    labels = case.y if labels is None else labels
    return np.split(case.X[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum()[:-1])


def neighbours(case, leave_out=False):
    def work(n_jobs):
        model = KNeighborsClassifier(15, n_jobs=n_jobs).fit(case.X, case.y)
        return model.predict_proba(case.queries), leave_out and model.kneighbors()

    return _with_best_threads(work, case)


def neighbours_left_out(case):
    """15 neighbours, after one leave-one-out query. Nothing is scored or chosen."""
    return neighbours(case, leave_out=True)


def tuned_neighbours(case):
    def work(n_jobs):
        choices = {"n_neighbors": [5, 15, 50]}
        search = GridSearchCV(KNeighborsClassifier(n_jobs=n_jobs), choices, cv=KFold(3))
        return search.fit(case.X, case.y).predict_proba(case.queries)

    return _with_best_threads(work, case)


def _density(case, n_queries):
    """Scaled up from 100 queries, and shared between two cores."""
    model = KernelDensity(bandwidth=case.kappa**-0.5, rtol=1e-6)
    fit = _best(lambda: model.fit(case.X))
    each = _best(lambda: model.score_samples(case.queries[:100])) / 100
    return fit + each * n_queries / (2 if n_queries > 100 else 1)


def density(case):
    return _density(case, len(case.queries))


def tuned_density(case):
    """Five widths scored on every row, each taken to be as quick as the case's narrow one."""
    return 5 * _density(case, len(case.X)) + density(case)


def quadratic(case):
    model = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01, tol=0)
    return _best(lambda: model.fit(case.X, case.y).predict_proba(case.queries))


def scipy_fisher(case):
    def work():
        fits = [vonmises_fisher.fit(rows) for rows in _classes(case)]
        return [vonmises_fisher.logpdf(case.queries, *fit) for fit in fits]

    return _best(work)


def fb8_kent(case):
    """The fit of the largest class alone, times the number of classes of that size."""
    from sphere.distribution import fb8_mle

    rows = max(_classes(case), key=len)
    return _best(lambda: fb8_mle(rows, warning="none", fb5_only=True)) * len(case.X) / len(rows)


def anova(case):
    return _best(lambda: f_oneway(*_classes(case)))


def manova(case):
    """The overall test and, as we do among up to 50 groups, that of each pair."""
    from statsmodels.multivariate.manova import MANOVA

    def test(chosen):
        rows = np.isin(case.y, chosen)
        design = np.column_stack([np.ones(rows.sum()), case.y[rows, None] == chosen[1:]])
        return MANOVA(case.X[rows], design).mv_test([("groups", np.eye(len(chosen))[1:])])

    groups = np.unique(case.y)
    pairs = combinations(groups, 2) if 2 < len(groups) <= 50 else ()
    sets = [groups, *map(np.array, pairs)]
    return _best(lambda: [test(chosen) for chosen in sets])


def permuted_anova(case):
    """999 times, scaled up from one."""
    rng = np.random.default_rng(0)
    return 999 * _best(lambda: f_oneway(*_classes(case, rng.permutation(case.y))))


def pmagpy_reversal(case):
    """Scaled up from 50 simulations."""
    from pmagpy import ipmag

    sides = np.array_split(np.column_stack(sl.to_decinc(case.X)), 2)
    return 100 * _best(lambda: ipmag.common_mean_watson(*sides, 50, print_result=False))


def pmagpy_means(case):
    from pmagpy import pmag

    return _best(
        lambda: [pmag.fisher_mean(np.column_stack(sl.to_decinc(rows))) for rows in _classes(case)]
    )


def _draw(case, image=None):
    ax = offscreen()
    if image is not None:
        ax.imshow(image, extent=(-1, 1, -1, 1))
    ax.scatter(case.X[:, 0], case.X[:, 1], c=case.y, s=2)
    render(ax, io.BytesIO(), "png")


def scatter(case):
    return seconds(lambda: _draw(case), 2, 1)


def neighbours_map(case):
    """Rows drawn over an image of 15 neighbours' votes, scaled up from a tenth of its pixels."""
    model = KNeighborsClassifier(15, n_jobs=-1)
    pixels = np.resize(case.queries, (np.prod(PIXELS) // 10, case.X.shape[1]))
    image = np.resize(case.y, PIXELS[::-1])
    fit = seconds(lambda: (model.fit(case.X, case.y), _draw(case, image)), 2, 1)
    return fit + 10 * seconds(lambda: model.predict_proba(pixels), 1)
