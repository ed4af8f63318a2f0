"""A linear start and boosted trees, each kept only as far as held-out observations bear it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy.optimize import minimize

from spherelearn.models.tabular.forest import Forest
from spherelearn.models.tabular.losses import Loss
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.runtime.streams import own_stream
from spherelearn.runtime.threads import thread_count

_MOST_ROUNDS, _PATIENCE, _ROUNDS_A_LOOK = 1500, 20, 5
_LEAST_GAIN, _NEARLY_SOLVED = 3e-4, 0.1
_MOST_LINEAR_ROWS, _FEWEST_ROWS_FOR_THREADS = 30_000, 20_000
# Both in rows.
_RIDGE, _PULL_TO_TRUST = 5.0, 0.5
_RANDOM_TREES = {"extra_trees": True, "num_leaves": 48, "min_data_in_leaf": 5, "lambda_l2": 2.0}
# Beyond this, the first kind of trees are large enough, and their noise is small.
_MOST_ROWS_FOR_RANDOM_TREES = 50_000
_BLENDS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Inputs:
    """What is known of some rows.

    Attributes
    ----------
    scores : array of shape (n, outputs)
        The direction model's, less those that ignore the directions.
    design : array of shape (n, terms)
        For the linear start. The first term is 1.
    features : array of shape (n, features)
        For the trees.
    """

    scores: Floats
    design: Floats
    features: Floats


@dataclass(frozen=True)
class Start:
    """The scores that the trees correct: ``trust * scores + design @ slopes``."""

    trust: float
    slopes: Floats

    def at(self, inputs: Inputs) -> Floats:
        """Shape (n, outputs)."""
        return np.asarray(self.trust * inputs.scores + inputs.design @ self.slopes)


@dataclass(frozen=True)
class Lesson:
    """Inputs with their outcomes, weights and observations."""

    inputs: Inputs
    outcomes: Floats
    weights: Floats
    observations: Integers


@dataclass(frozen=True)
class Fold:
    """No outcome of the `held` rows has entered any input of either."""

    taught: Lesson
    held: Lesson


@dataclass(frozen=True)
class Member:
    """What was learnt on one fold, and its `scores` for that fold's held rows.

    Its `trees` are LightGBM's texts, each with the factor on its leaves.
    """

    start: Start
    trees: list[tuple[str, float]]
    scores: Floats


def import_lightgbm() -> Any:
    """The library, or an error that says how to get it."""
    try:
        return import_module("lightgbm")
    except (ImportError, OSError) as error:
        raise ImportError(
            f"Fitting to other columns needs LightGBM, which did not load ({error}). Run "
            "`pip install lightgbm`. It also needs OpenMP: `brew install libomp` on macOS, or "
            "`apt install libgomp1` on Debian and Ubuntu."
        ) from None


def is_better(losses: Sequence[Floats], than: Sequence[Floats], folds: Sequence[Fold]) -> bool:
    """Whether held rows' losses are lower by more than a standard error, over observations."""
    weights = np.concatenate([fold.held.weights for fold in folds])
    observations = np.concatenate([fold.held.observations for fold in folds])
    gains = np.concatenate(than) - np.concatenate(losses)
    mean = np.average(gains, weights=weights)
    deviations = np.bincount(observations, weights * (gains - mean))
    return bool(mean * weights.sum() > np.linalg.norm(deviations))


def _fit_start(lesson: Lesson, loss: Loss, base: Floats, terms: int) -> Start:
    """A ridge fit on the first `terms` of the design, pulled towards the scores `base`."""
    rows = own_stream("linear start").permutation(len(lesson.weights))[:_MOST_LINEAR_ROWS]
    scores, design = lesson.inputs.scores[rows], lesson.inputs.design[rows, :terms]
    outcomes, shares = lesson.outcomes[rows], lesson.weights[rows] / lesson.weights[rows].sum()
    penalties = np.append(_PULL_TO_TRUST, np.full(terms * loss.outputs, _RIDGE)) / len(rows)
    origin = np.eye(1, len(penalties))[0]

    def objective(x: Floats) -> tuple[float, Floats]:
        linear = base + x[0] * scores + design @ x[1:].reshape(terms, -1)
        losses, slopes = loss.with_slopes(linear, outcomes)
        slopes, pull = slopes * shares[:, None], penalties * (x - origin)
        gradient = np.append((slopes * scores).sum(), design.T @ slopes)
        return shares @ losses + pull @ (x - origin) / 2, gradient + pull

    bounds = [(0, 1.5), *[(None, None)] * (len(origin) - 1)]
    options = {"maxiter": 60, "ftol": 1e-6}
    x = minimize(objective, origin, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    slopes = np.zeros((lesson.inputs.design.shape[1], loss.outputs))
    slopes[:terms] = x[1:].reshape(terms, -1)
    slopes[0] += base
    return Start(float(x[0]), slopes)


def _choose_starts(folds: Sequence[Fold], loss: Loss, base: Floats) -> list[Start]:
    plain, full = (
        [_fit_start(fold.taught, loss, base, terms) for fold in folds]
        for terms in (1, folds[0].taught.inputs.design.shape[1])
    )
    before, after = (
        [loss.each(s.at(f.held.inputs), f.held.outcomes) for s, f in zip(each, folds, strict=True)]
        for each in (plain, full)
    )
    return full if is_better(after, before, folds) else plain


def _settings(rows: int, n_jobs: int | None) -> dict[str, Any]:
    """More rows bear larger trees and longer steps."""
    return {
        "learning_rate": float(np.clip(0.12 * (rows / 5e4) ** 0.25, 0.12, 0.25)),
        "num_leaves": int(np.clip(rows**0.5 / 10, 4, 63)),
        "min_data_in_leaf": int(np.clip(rows / 20, 2, 20)),
        "min_data_per_group": int(np.clip(rows / 20, 2, 50)),
        "lambda_l2": 15.0,
        "max_delta_step": 4.0,
        "feature_fraction": 0.5,
        "max_bin": 127,
        "metric": "None",
        "force_col_wise": True,
        "deterministic": True,
        "feature_pre_filter": False,
        "num_threads": thread_count(n_jobs) if rows > _FEWEST_ROWS_FOR_THREADS else 1,
        "verbose": -1,
    }


def boost(
    folds: Sequence[Fold], loss: Loss, base: Floats, categorical: list[int], n_jobs: int | None
) -> list[Member]:
    """Blend small trees that correct the start with large, randomised ones that have none.

    The first suit smooth effects and sharp thresholds, and the second suit interactions.
    """
    rows, starts = len(folds[0].taught.weights), _choose_starts(folds, loss, base)
    settings = _settings(rows, n_jobs) | loss.objective
    small = _grow_in_step(folds, starts, loss, settings, categorical)
    if rows > _MOST_ROWS_FOR_RANDOM_TREES:
        return small
    blind = Start(0.0, np.eye(len(starts[0].slopes), 1) * base)
    large = _grow_in_step(folds, [blind] * len(folds), loss, settings | _RANDOM_TREES, categorical)
    blends = ([_blend(*two, share) for two in zip(small, large, strict=True)] for share in _BLENDS)
    return min(blends, key=lambda members: _held_loss([m.scores for m in members], folds, loss))


def _held_loss(scores: Sequence[Floats], folds: Sequence[Fold], loss: Loss) -> float:
    pairs = zip(scores, folds, strict=True)
    return sum(float(loss.each(s, fold.held.outcomes) @ fold.held.weights) for s, fold in pairs)


def _blend(first: Member, second: Member, share: float) -> Member:
    """`share` of the second, and the rest of the first."""
    parts = [(member, part) for member, part in ((first, 1 - share), (second, share)) if part]
    trust = sum(part * member.start.trust for member, part in parts)
    slopes = np.sum([part * member.start.slopes for member, part in parts], axis=0)
    trees = [(text, part * factor) for member, part in parts for text, factor in member.trees]
    scores = np.sum([part * member.scores for member, part in parts], axis=0)
    return Member(Start(trust, slopes), trees, scores)


def _grow_in_step(
    folds: Sequence[Fold],
    starts: Sequence[Start],
    loss: Loss,
    settings: dict[str, Any],
    categorical: list[int],
) -> list[Member]:
    """Grow trees on every fold, until their held rows together stop gaining."""
    lightgbm, boosters = import_lightgbm(), []
    for seed, (fold, start) in enumerate(zip(folds, starts, strict=True)):
        own, taught = settings | {"seed": seed}, fold.taught
        rows = lightgbm.Dataset(
            taught.inputs.features,
            taught.outcomes,
            weight=taught.weights,
            init_score=start.at(taught.inputs).ravel(order="F"),
            categorical_feature=categorical,
            params=own,
        )
        boosters.append(lightgbm.Booster(own, rows))
    scores = [start.at(fold.held.inputs) for start, fold in zip(starts, folds, strict=True)]
    first = _held_loss(scores, folds, loss)
    least, best_rounds, best_scores = first, 0, [held.copy() for held in scores]
    looks = range(0, _MOST_ROUNDS + 1, _ROUNDS_A_LOOK)
    for rounds in track(looks, "Growing trees", len(looks)):
        total = _held_loss(scores, folds, loss)
        # Where a column gives the answer away, the loss would shrink by the same share for ever.
        if total < least - _LEAST_GAIN * (least if least > _NEARLY_SOLVED * first else 10 * first):
            least, best_rounds, best_scores = total, rounds, [held.copy() for held in scores]
        if rounds >= min(best_rounds + _PATIENCE, _MOST_ROUNDS):
            break
        for booster, fold, held in zip(boosters, folds, scores, strict=True):
            held += _grow(booster, fold.held.inputs.features).reshape(held.shape)
    trees = [[(each.model_to_string(best_rounds), 1.0)] if best_rounds else [] for each in boosters]
    return list(map(Member, starts, trees, best_scores))


def _grow(booster: Any, features: Floats) -> Floats:
    """Add a few rounds, and return what they add to the scores of these rows."""
    first = booster.current_iteration()
    for _ in range(_ROUNDS_A_LOOK):
        booster.update()
    if booster.current_iteration() == first:  # No split was left to make.
        return np.zeros(len(features) * booster.num_model_per_iteration())
    threads = booster.params["num_threads"]
    return np.asarray(booster.predict(features, first, raw_score=True, num_threads=threads))


def averaged(members: Sequence[Member], outputs: int) -> tuple[Start, Forest]:
    """The mean of the members' scores, as one start and one forest."""
    trust = float(np.mean([member.start.trust for member in members]))
    slopes = np.mean([member.start.slopes for member in members], axis=0)
    texts = [(text, share / len(members)) for member in members for text, share in member.trees]
    return Start(trust, slopes), Forest.read(texts, outputs)
