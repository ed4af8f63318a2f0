"""Whether the kernel classifiers' intervals and probabilities mean what they say."""

from dataclasses import replace

import numpy as np

import spherelearn as sl
from benchmarks.bench_accuracy import folds, log_loss_and_error, places
from benchmarks.harness import check, data_folder
from benchmarks.known_classes import SITUATIONS
from spherelearn.evaluation.folds import spatial_folds
from spherelearn.evaluation.sample import Sample

SAMPLES = {200: 30, 2000: 8, 20_000: 3}
QUERIES, MANY_ROWS = 150, 50_000
SURE, BLOCKS, DEALS, TEST_ROWS = 0.95, 50, 3, 3000


def scores(model, queries, truth):
    """The share of true probabilities inside their 95% intervals, the width, and the error."""
    interval = model.predict_interval(queries)
    inside = (interval.lower <= truth) & (truth <= interval.upper)
    errors = np.abs(interval.probability - truth)
    return inside.mean(), np.mean(interval.upper - interval.lower), errors.mean()


def coverage(situations=SITUATIONS, seed=2):
    """A kappa that is given is 16 times too small, and so much too smooth."""
    rng = np.random.default_rng(seed)
    for name, situation in situations.items():
        for rows, samples in SAMPLES.items():
            found = []
            for _ in range(samples):
                training, queries, truth = situation.simulate(rng, rows, QUERIES)
                multiscale = sl.MultiscaleClassifier(**situation.settings).fit(*training)
                chosen = sl.KernelClassifier(**situation.settings).fit(*training)
                given = sl.KernelClassifier(chosen.kappa_ / 16, **situation.settings).fit(*training)
                found.append([scores(m, queries, truth) for m in (multiscale, chosen, given)])
            means = zip(("multiscale", "kernel", "given"), np.mean(found, axis=0), strict=True)
            for model, (covered, width, error) in means:
                detail = f"width {width:.3f}, mean error {error:.3f}"
                check(f"{name}, {rows:,} rows: {model}", covered, at_least=0.9, detail=detail)


def with_and_without_softening(measure, model, X, y):
    rule, found = model.rule_, measure(model, X, y)
    model.rule_ = replace(rule, reach=None)
    plain, model.rule_ = measure(model, X, y), rule
    return found, plain


def sure_answers(model, X, y):
    """How many rows of a known class get a probability above 0.95, and how many rightly."""
    probabilities = model.predict_proba(X)
    sure = (probabilities.max(axis=1) > SURE) & np.isin(y, model.classes_)
    return sure.sum(), (sure & (model.classes_[probabilities.argmax(axis=1)] == y)).sum()


def calibration():
    """Under the spatial blocks of `compare`, with all the training rows. Small sets are redealt."""
    if (folder := data_folder()) is None:
        return
    for name, X, y in places(folder):
        rng, counts = np.random.default_rng(7), []
        sample = Sample.read(X, y)
        for _ in range(DEALS if len(X) < MANY_ROWS else 1):
            for train, test in spatial_folds(sample, 5, BLOCKS, rng).splits:
                scored = rng.permutation(test)[:TEST_ROWS]
                model, rows = (
                    sl.MultiscaleClassifier().fit(X[train], y[train]),
                    (X[scored], y[scored]),
                )
                counts.append(with_and_without_softening(sure_answers, model, *rows))
        (sure, right), (plain_sure, plain_right) = np.sum(counts, axis=0)
        detail = f"of {sure}; unsoftened {plain_right / max(plain_sure, 1):.3f} of {plain_sure}"
        check(f"{name}: right above {SURE}", right / max(sure, 1), at_least=0.9, detail=detail)
        losses = [
            with_and_without_softening(
                log_loss_and_error, model.fit(X[train], y[train]), X[test], y[test]
            )
            for train, test in folds(len(X))
        ]
        for what, ratio in zip(("log-loss", "error"), np.divide(*np.mean(losses, 0)), strict=True):
            check(f"{name}: {what} in random folds, over unsoftened", ratio, at_most=1.01)


def run():
    coverage()
    calibration()
