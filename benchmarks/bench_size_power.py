"""Seeded size and power of the tests of equal means: percent rejected at the 5% level.

Nothing here is timed. The statistics are those behind `mean_test`, computed for many simulated
data sets at once.
"""

from itertools import product

import numpy as np
from scipy.stats import chi2

from benchmarks.harness import check
from spherelearn import Bingham, Kent, TwoGroupKent, VonMisesFisher, mean_test
from spherelearn.distributions.mean_directions import MeanDirections
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.inference import mean_statistics

LEVEL = 0.05
ROWS_AT_ONCE = 500_000

# Each group is (rows, kappa).
UNEQUAL_SPREADS = [
    [(15, 10), (60, 100)],
    [(60, 10), (15, 100)],
    [(10, 50), (10, 50)],
    [(100, 2), (100, 50)],
    [(30, 1.5), (30, 1.5)],
    [(25, 50), (5, 50)],
]
SEVERAL_GROUPS = [
    [(10, 50)] * 3,
    [(5, 50)] * 3,
    [(15, 10), (30, 30), (60, 100)],
    [(30, 2), (30, 10), (30, 50)],
    [(10, 10), (10, 20), (20, 50), (40, 100), (80, 200)],
    [(10, 50)] * 10,
    [(30, 20)] * 30,
]
OTHER_DIMENSIONS = [
    (2, [(5, 50), (25, 50)]),
    (2, [(15, 10), (60, 100)]),
    (2, [(30, 2), (30, 10), (30, 50)]),
    (5, [(9, 50), (45, 50)]),
    (5, [(15, 20), (60, 200)]),
    (10, [(19, 100), (95, 100)]),
    (10, [(30, 50), (60, 200), (120, 500)]),
]
# Each group is (rows, Bingham concentrations).
AXES = [
    [(5, (25, 25)), (25, (25, 25))],
    [(15, (5, 20)), (60, (50, 50))],
    [(30, (3, 3)), (30, (3, 30))],
    [(100, (1, 20)), (100, (1, 20))],
    [(30, (0.2, 20)), (30, (0.2, 20))],
    [(15, (5, 5)), (30, (10, 40)), (60, (50, 50))],
]


def simulate(groups, replicates, rng):
    """Batches of (rows, labels, numbers): each replicate of each group has a label of its own."""
    at_once = max(1, ROWS_AT_ONCE // sum(n for n, _ in groups))
    for start in range(0, replicates, at_once):
        count = min(at_once, replicates - start)
        numbers = np.arange(count * len(groups)).reshape(count, -1)
        rows = np.concatenate([each.sample(n * count, rng) for n, each in groups])
        labels = np.concatenate([numbers[:, g].repeat(n) for g, (n, _) in enumerate(groups)])
        yield rows, labels, numbers


def welch_pvalues(directions, axial=False):
    """NaN where `mean_test` withholds the p-value, which is then no rejection."""
    given = mean_statistics.is_confined(directions, axial).all(axis=1)
    return np.where(given, mean_statistics.welch(directions, axial)[1], np.nan)


def rejections(groups, replicates, rng, likelihood=True):
    """Percent rejected by Welch, Watson-Williams, Hotelling, then the raw and corrected ratios."""
    batches = []
    for rows, labels, numbers in simulate(groups, replicates, rng):
        statistics = ClassStatistics.of(rows, labels, numbers.size)[numbers]
        directions = MeanDirections.of_vectors(statistics)
        pvalues = [
            welch_pvalues(directions),
            mean_statistics.watson_williams(statistics)[1],
            mean_statistics.hotelling(directions)[1],
        ]
        if likelihood:
            corrected, pvalue = mean_statistics.likelihood_ratio(statistics)
            total, count = sum(n for n, _ in groups), len(groups)
            raw = corrected * total / (total - 2 - count / 2)
            pvalues += [chi2.sf(raw, 2 * (count - 1)), pvalue]
        batches.append(pvalues)
    return 100 * (np.hstack(batches) <= LEVEL).mean(axis=1)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def rates(values, decimals=1):
    return " / ".join(f"{value:.{decimals}f}" for value in values)


def listed(groups):
    if len(groups) > 2 and len(set(groups)) == 1:
        return f"{len(groups)} of {groups[0]}"
    return ", ".join(map(str, groups))


def fisher_groups(groups, dimension=3):
    return [(n, VonMisesFisher(np.eye(dimension)[-1], kappa)) for n, kappa in groups]


def shared_shape(replicates, rng):
    """The alternatives give Hotelling's test a noncentrality of 8, along one axis."""
    print("\nOne shape. Welch / Watson-Williams / Hotelling / raw ratio / corrected ratio")
    row("kappa", "2 beta / kappa", "rows a group", "size", "power, major axis", "power, minor axis")
    sizes = []
    for kappa, ovalness, n in product((10, 50), (0, 0.5, 0.9), (10, 30, 200)):
        beta = kappa * ovalness / 2
        size = rejections([(n, Kent(kappa, beta))] * 2, replicates, rng)
        x = Kent(kappa, beta).sample(20 * replicates, rng)
        thetas = np.degrees(2 * np.sqrt((x[:, :2] ** 2).mean(axis=0) / n) / x[:, 2].mean())
        powers = []
        for theta, phi in zip(thetas, (0, 90), strict=True):
            groups = [(n, each) for each in TwoGroupKent(kappa, beta, theta, phi).distributions]
            powers.append(rates(rejections(groups, replicates // 4, rng), 0))
        row(kappa, ovalness, n, rates(size), *powers)
        sizes.append(size[0])
    return sizes


def permutation_size(groups, replicates, rng):
    labels = np.repeat(np.arange(len(groups)), [n for n, _ in groups])
    rejected = 0
    for _ in range(replicates):
        rows = np.concatenate([each.sample(n, rng) for n, each in groups])
        test = mean_test(rows, labels, "permutation", n_permutations=39, rng=rng)
        rejected += test.pvalue <= LEVEL
    return 100 * rejected / replicates


def unequal_spreads(replicates, rng):
    print("\nSize with two groups. Welch / Watson-Williams / Hotelling / raw / corrected ratio")
    row("groups (rows, kappa)", "size", "permutation")
    sizes = []
    for groups in UNEQUAL_SPREADS:
        size = rejections(fisher_groups(groups), replicates, rng)
        permuted = permutation_size(fisher_groups(groups), replicates // 5, rng)
        row(listed(groups), rates(size), f"{permuted:.1f}")
        sizes.append(size[0])
    return sizes


def several_groups(replicates, rng):
    print("\nSize with more groups. Welch / Watson-Williams / Hotelling / raw / corrected ratio")
    sizes = []
    for groups in SEVERAL_GROUPS:
        size = rejections(fisher_groups(groups), replicates, rng)
        row(listed(groups), rates(size))
        sizes.append(size[0])
    return sizes


def other_dimensions(replicates, rng):
    print("\nSize in d dimensions. Welch / Watson-Williams / Hotelling")
    sizes = []
    for dimension, groups in OTHER_DIMENSIONS:
        size = rejections(fisher_groups(groups, dimension), replicates, rng, likelihood=False)
        row(dimension, listed(groups), rates(size))
        sizes.append(size[0])
    print("\nSize of the permutation test in 100 dimensions")
    for groups in ([(10, 300), (40, 300)], [(10, 300), (40, 1500)]):
        size = permutation_size(fisher_groups(groups, 100), replicates // 10, rng)
        row(listed(groups), f"{size:.1f}")
    return sizes


def axes(replicates, rng):
    print("\nSize for axes. Welch, then the percent of p-values withheld")
    sizes = []
    for groups in AXES:
        pvalues = []
        binghams = [(n, Bingham(concentrations)) for n, concentrations in groups]
        for rows, labels, numbers in simulate(binghams, replicates, rng):
            statistics = ClassStatistics.of(rows, labels, numbers.size, axial=True)
            directions = MeanDirections.of_axes(statistics, rows, labels, None)[numbers]
            pvalues.append(welch_pvalues(directions, axial=True))
        pvalues = np.concatenate(pvalues)
        size, withheld = 100 * (pvalues <= LEVEL).mean(), 100 * np.isnan(pvalues).mean()
        row(listed(groups), f"{size:.1f}", f"{withheld:.0f}")
        if withheld < 50:  # A test that is mostly withheld cannot reach its level.
            sizes.append(size)
    return sizes


def run(replicates=10_000):
    tables = (shared_shape, unequal_spreads, several_groups, other_dimensions, axes)
    for seed, table in enumerate(tables):
        sizes = table(replicates, np.random.default_rng(seed))
        name = table.__name__.replace("_", " ")
        check(f"Welch's smallest size, {name} (%)", min(sizes), at_least=3.5)
        check(f"Welch's largest size, {name} (%)", max(sizes), at_most=6.5)
