"""Every estimator, test and plot on awkward inputs, at 100, 1e4 and 1e6 rows.

For each size a line gives our seconds, and those as a multiple of the peer's and of the baseline's.
It ends with the growth in time and in peak allocated memory from 1e5 to 1e6 rows. An estimator's
time is a fit plus answers for as many fresh rows, and a map's includes its model's fit.

Slow peers are run on fewer rows and scaled up in proportion, which favours them. Kernels in four or
more dimensions cost time quadratic in the rows, and stop at 1e4.
"""

import io
import logging
import tracemalloc
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import spherelearn as sl
from benchmarks import yardsticks as by
from benchmarks.awkward import INPUTS, Case
from benchmarks.harness import seconds
from spherelearn.plot.figures import offscreen, render

SIZES = (100, 10**4, 10**6)
MOST_ROWS = {
    by.tuned_neighbours: 10**5,
    by.manova: 10**5,
    by.fb8_kent: 10**5,
    by.pmagpy_reversal: 100,
    by.pmagpy_means: 10**4,
}


class Work(NamedTuple):
    ours: Callable
    peer: Callable | None
    baseline: Callable | None = None
    uses_kernels: bool = False


def fit(model, case):
    options = case.groups if hasattr(model, "tol") else {}
    return model.set_params(axial=case.axial).fit(case.X, case.y, case.weights, **options)


def classify(make):
    return lambda case: fit(make(case), case).predict_proba(case.queries)


def density(kappa):
    return lambda case: fit(sl.KernelDensity(kappa or case.kappa), case).score_samples(case.queries)


def on_rows(function, **options):
    return lambda case: function(case.X, case.y, axial=case.axial, **options)


def draw(plot):
    return lambda case: render(plot(case, ax=offscreen()), io.BytesIO(), "png")


def map_of(plot, model, *arguments):
    return draw(lambda case, ax: plot(fit(model(), case), *arguments, ax=ax))


def picture_of_rows(plot):
    return draw(lambda case, ax: on_rows(plot, ax=ax)(case))


def diagnostic(plot, names):
    def picture(case, ax):
        truth = case.y[: len(case.queries)]
        guesses = np.eye(case.y.max() + 1)[np.roll(truth, 1)]
        return plot(truth, guesses, *[np.unique(case.y)] * names, ax=ax)

    return draw(picture)


def reversal(case):
    signs = np.where(np.arange(len(case.X)) % 2, 1, -1)[:, None]
    return sl.reversal_test(case.X * signs)


TUNED = by.tuned_neighbours, by.neighbours_left_out, True
ESTIMATORS = {
    "KernelDensity, fixed": Work(density(None), by.density, by.neighbours, True),
    "KernelDensity": Work(density("likelihood"), by.tuned_density, by.neighbours_left_out, True),
    "KernelClassifier, fixed": Work(
        classify(lambda case: sl.KernelClassifier(case.kappa)), by.neighbours, None, True
    ),
    "KernelClassifier": Work(classify(lambda _: sl.KernelClassifier()), *TUNED),
    "MultiscaleClassifier": Work(classify(lambda _: sl.MultiscaleClassifier()), *TUNED),
    "Kent, shared": Work(classify(lambda _: sl.KentDiscriminant()), by.fb8_kent, by.quadratic),
    "Kent, separate": Work(
        classify(lambda _: sl.KentDiscriminant("separate")), by.fb8_kent, by.quadratic
    ),
    "Fisher": Work(classify(lambda _: sl.FisherDiscriminant()), by.scipy_fisher, by.quadratic),
    "Bingham": Work(classify(lambda _: sl.BinghamDiscriminant()), None, by.quadratic),
}
TESTS = {
    "mean_test": Work(on_rows(sl.mean_test), by.manova, by.anova),
    "distribution_test": Work(on_rows(sl.distribution_test), None, by.permuted_anova),
    "reversal_test": Work(reversal, by.pmagpy_reversal),
    "summarise_groups": Work(on_rows(sl.summarise_groups), by.pmagpy_means, by.anova),
}
MAP = by.neighbours_map, by.scatter
PICTURES = {
    "decision_map": Work(map_of(sl.plot.decision_map, sl.MultiscaleClassifier), *MAP),
    "density_map": Work(map_of(sl.plot.density_map, sl.KernelDensity), *MAP),
    "probability": Work(map_of(sl.plot.probability, sl.MultiscaleClassifier, 0), *MAP),
    "extrapolation": Work(map_of(sl.plot.extrapolation, sl.MultiscaleClassifier), *MAP),
    "boundaries": Work(map_of(sl.plot.boundaries, sl.MultiscaleClassifier), *MAP),
    "contours": Work(map_of(sl.plot.contours, sl.KernelClassifier), *MAP),
    "cross_validation": Work(
        map_of(sl.plot.cross_validation, sl.KernelClassifier), None, by.scatter
    ),
    "scales": Work(map_of(sl.plot.scales, sl.MultiscaleClassifier), None, by.scatter),
    "points": Work(picture_of_rows(sl.plot.points), None, by.scatter),
    "means": Work(picture_of_rows(sl.plot.means), None, by.scatter),
    "confusion": Work(diagnostic(sl.plot.confusion, names=True), None, by.scatter),
    "calibration": Work(diagnostic(sl.plot.calibration, names=False), None, by.scatter),
}


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class Input:
    """One kind of input at any size, and each yardstick's time on it."""

    def __init__(self, name):
        self.case = cache(partial(Case, **INPUTS[name]))
        self.yardstick = cache(self._yardstick)
        self.dimension = self.case(100).X.shape[1]

    def _yardstick(self, function, n):
        rows = min(n, MOST_ROWS.get(function, n))
        try:
            return function(self.case(rows)) * n / rows if function else np.nan
        except (
            ValueError,
            ArithmeticError,
            AssertionError,
            RuntimeError,
        ):  # It cannot take these data.
            return np.nan

    def line(self, work):
        is_large = self.dimension > 100 or (work.uses_kernels and self.dimension > 3)
        cells, costs = [], {}
        for n in SIZES[:2] if is_large else (*SIZES, 10**5):
            ours = partial(work.ours, self.case(n))
            try:
                costs[n] = peak_bytes(ours), seconds(ours, 5, 1)
            except ValueError:  # The model does not take this kind of data.
                costs[n] = np.nan, np.nan
            time = costs[n][1]
            ratios = [
                time / self.yardstick(other, n) if time > 0 and n in SIZES else np.nan
                for other in (work.peer, work.baseline)
            ]
            cells.append(f"{time:10.3g} s {ratios[0]:7.2g} {ratios[1]:6.2g}")
        if np.isnan(list(costs.values())).all():
            return None
        if is_large:
            return "".join(cells)
        memory, time = np.divide(costs[10**6], costs[10**5])
        return "".join(cells[:3]) + f"{time:7.1f}{memory:7.1f}"


def table(works, names):
    logging.getLogger("spherelearn").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    sizes = "".join(f"{f'{n:,}':>12}    peer   base" for n in SIZES)
    print(f"{'':<40}{sizes}   time memory")
    for name in names:
        data = Input(name)
        for title, work in works.items():
            if line := data.line(work):
                print(f"{f'{name}: {title}':<40}{line}".replace("nan", "  -"), flush=True)


def estimators():
    table(ESTIMATORS, INPUTS)


def tests():
    table(TESTS, INPUTS)


def pictures():
    table(PICTURES, ["coastline", "one street", "300 classes", "axial", "d = 2"])


def run():
    estimators()
    tests()
    pictures()
