"""Fitting a table model: one member on each of a few folds, which are then averaged."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spherelearn.models.stored_rows import training_rows
from spherelearn.models.tabular.base import HeldOutScores, TableModel
from spherelearn.models.tabular.boosting import (
    Fold,
    Inputs,
    Lesson,
    Member,
    Start,
    averaged,
    boost,
    import_lightgbm,
    is_better,
)
from spherelearn.models.tabular.columns import ColumnCoding
from spherelearn.models.tabular.folds import distinct_rows, fold_plans, table_observations
from spherelearn.models.tabular.forest import Forest
from spherelearn.models.tabular.surroundings import Surroundings
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.runtime.progress import track
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.independence import find_observations
from spherelearn.samples.locations import pair_numbers
from spherelearn.samples.rows import Rows
from spherelearn.samples.several import find_in_product

# A large table may have few different rows, and still say much about each.
_FEWEST_ROWS, _SMALL_TABLE = 20, 100
_MOST_LINEAR_COLUMNS = 16
# Directions that alone remove less of the loss than this must prove their use to the trees.
_CLEAR_GAIN = 0.02
_SHUFFLED_ROWS = 2000


@dataclass(frozen=True)
class _Known:
    """The direction scores and the surroundings of some rows."""

    scores: Floats
    near: Floats

    def take(self, rows: Any) -> "_Known":
        return _Known(self.scores[rows], self.near[rows])


@dataclass(frozen=True)
class _Training:
    """The training rows, whose `groups` are their observations, and the model being fitted."""

    model: TableModel
    rows: Rows
    outcomes: Floats
    table: Floats
    surroundings: Surroundings

    def known(self, plan: Integers, points: Floats, own_folds: Integers) -> _Known:
        """At each point, from the taught rows outside its own inner fold."""
        model, taught = self.model, np.flatnonzero(plan >= 0)
        sources = replace(self.rows.take(taught), groups=plan[taught])
        targets = Rows(points, np.zeros_like(own_folds), np.ones(len(points)), own_folds)
        scores = np.empty((len(points), model.loss.outputs))
        for chosen, asked in ((own_folds >= 0, targets), (own_folds < 0, targets.ungrouped())):
            if chosen.any():
                some = asked.take(np.flatnonzero(chosen))
                scores[chosen] = model.scores_leaving_out(sources, self.outcomes[taught], some)
        stretched, members, parts = model.stretched(points), [], []
        for fold in np.unique(own_folds):
            members.append(np.flatnonzero(own_folds == fold))
            others = self.surroundings.take(taught[plan[taught] != fold])
            parts.append(others.describe(stretched[members[-1]], model.n_jobs))
        return _Known(scores, np.vstack(parts)[np.concatenate(members).argsort()])

    def inputs(self, table: Floats, points: Floats, known: _Known, directed: bool) -> Inputs:
        if directed:
            return self.model.inputs(table, points, known.scores, known.near)
        return self.model.inputs(table, points, np.zeros_like(known.scores), None)

    def fold(self, plan: Integers, known: _Known, directed: bool) -> Fold:
        def lesson(chosen: Integers) -> Lesson:
            rows = self.rows.take(chosen)
            assert rows.groups is not None
            inputs = self.inputs(self.table[chosen], rows.points, known.take(chosen), directed)
            return Lesson(
                inputs, self.outcomes[chosen], self.surroundings.weights[chosen], rows.groups
            )

        return Fold(lesson(np.flatnonzero(plan >= 0)), lesson(np.flatnonzero(plan < 0)))

    def boost(self, folds: list[Fold]) -> list[Member]:
        model = self.model
        return boost(folds, model.loss, model.base_scores, model.coding_.categorical, model.n_jobs)

    def rises(
        self, plan: Integers, known: _Known, member: Member, directed: bool, count: int
    ) -> Floats:
        """The weighted rise in held rows' loss as each direction, then each column, is shuffled."""
        model, rng = self.model, own_stream("contributions")
        rows = rng.permutation(np.flatnonzero(plan < 0))[:count]
        donors, outputs = np.roll(rows, 1), model.loss.outputs
        start, forest = averaged([member], outputs)

        def total(table: Floats, points: Floats, known: _Known) -> float:
            inputs = self.inputs(table, points, known, directed)
            scores = start.at(inputs) + forest.totals(inputs.features, outputs, model.n_jobs)
            return float(model.loss.each(scores, self.outcomes[rows]) @ self.rows.weights[rows])

        table, points, own = self.table[rows], self.rows.points[rows], known.take(rows)
        if (directions := model.directions) is None:
            totals = [total(table, self.rows.points[donors], known.take(donors))]
        else:
            moved = np.tile(points, (len(directions.coordinates), 1, 1))
            for each, columns in zip(moved, directions.product.columns.values(), strict=True):
                each[:, columns] = self.rows.points[donors, columns]
            there = self.known(plan, np.vstack(list(moved)), np.full(moved[..., 0].size, -1))
            places = np.arange(len(there.scores)).reshape(len(moved), -1)
            totals = [total(table, p, there.take(k)) for p, k in zip(moved, places, strict=True)]
        for place in range(table.shape[1]):
            shuffled = table.copy()
            shuffled[:, place] = self.table[donors, place]
            totals.append(total(shuffled, points, own))
        return np.asarray(np.array(totals) - total(table, points, own))


def _linear_places(model: TableModel, table: Floats, rows: Rows) -> Integers:
    """The numeric columns or, of many, those whose means differ most between labels."""
    places = model.coding_.numeric
    if len(places) <= _MOST_LINEAR_COLUMNS:
        return places
    sizes = np.maximum(np.bincount(rows.labels), 1)
    scores = (model.coding_.normal_scores(table, places[[k]])[:, 0] for k in range(len(places)))
    between = [(np.bincount(rows.labels, z - z.mean()) ** 2 / sizes).sum() for z in scores]
    return np.sort(places[np.argsort(between)[-_MOST_LINEAR_COLUMNS:]])


def _direction_names(model: TableModel) -> list[str]:
    parts = [slice(None)] if model.directions is None else model.directions.columns
    return [", ".join(model.direction_columns_[part]) for part in parts]


def _held_out(model: TableModel, folds: list[Fold], *scores: list[Floats]) -> list[Floats]:
    """The loss and the error of each kind of scores, on all the held rows."""
    outcomes = np.concatenate([fold.held.outcomes for fold in folds])
    weights = np.concatenate([fold.held.weights for fold in folds])
    return [model.loss_and_error(np.vstack(each), outcomes, weights) for each in scores]


def _fit_members(training: _Training, plans: list[Integers]) -> Floats:
    """Sets the start, the forest and the held-out scores. Returns the contributions."""
    model, points = training.model, training.rows.points
    steps = track(plans, "Holding out observations", len(plans))
    pairs = [(plan, training.known(plan, points, plan)) for plan in steps]
    folds, directed = [training.fold(*pair, directed=True) for pair in pairs], True
    members = training.boost(folds)
    alone = [model.base_scores + fold.held.inputs.scores for fold in folds]
    blind = [np.broadcast_to(model.base_scores, each.shape) for each in alone]
    direction_loss, baseline_loss = (pair[0] for pair in _held_out(model, folds, alone, blind))
    if direction_loss > (1 - _CLEAR_GAIN) * baseline_loss and model.n_other_columns:
        plain = training.boost([training.fold(*pair, directed=False) for pair in pairs])
        losses = [
            [model.loss.each(m.scores, f.held.outcomes) for m, f in zip(each, folds, strict=True)]
            for each in (members, plain)
        ]
        if not is_better(losses[0], losses[1], folds):
            members, directed = plain, False
    model.start_, model.forest_ = averaged(members, model.loss.outputs)
    model.surroundings_ = training.surroundings if directed else None
    if not directed:
        model.start_ = replace(model.start_, trust=0.0)
    loss, error = _held_out(model, folds, [member.scores for member in members])[0].tolist()
    scored = sum(len(member.scores) for member in members)
    model.held_out_ = HeldOutScores(
        scored, loss, float(direction_loss), float(baseline_loss), error
    )
    count = _SHUFFLED_ROWS // len(plans)
    rises = [training.rises(*p, m, directed, count) for p, m in zip(pairs, members, strict=True)]
    shares = np.maximum(np.sum(rises, axis=0), 0)
    gain = max(1 - loss / baseline_loss, 0.0) if baseline_loss else 0.0
    return np.asarray(shares / (shares.sum() or 1.0) * gain)


def counted_rows(model: TableModel, directions: Any, y: Any, weights: Floats, groups: Any) -> Rows:
    """Fit `direction_model_`. Return the rows that carry weight, labelled by their positions."""
    import_lightgbm()
    names = ("coordinates", "period", "axial", "independent", "n_jobs")
    inner = model.direction_kind(**{name: getattr(model, name) for name in names})
    model.direction_model_ = inner.fit(directions, y, weights, groups)
    return training_rows(inner._query_points(directions), np.arange(len(y)), weights, groups)


def fit_table(model: TableModel, rows: Rows, outcomes: Floats, others: Any) -> None:
    """Fit all but `direction_model_`. A regressor's rows are labelled by bands of its values."""
    model.dimension_, loss = model.direction_model_.dimension_, model.loss
    if (directions := model.directions) is None:
        settings = model.is_axial, model.independent
        found = find_observations(rows.points, rows.labels, rows.weights, *settings)
    else:
        found = find_in_product(directions.product, rows, model.independent, outcomes)
    distinct = distinct_rows(found, others)
    observations, model.independent_ = table_observations(
        found, distinct, rows.groups, model.independent
    )
    model.coding_ = ColumnCoding.of(others, observations)
    table, names = model.coding_.encode(others), _direction_names(model) + model.other_columns_
    model.linear_places_ = _linear_places(model, table, rows)
    if len(table) < _SMALL_TABLE and pair_numbers(distinct, rows.labels).max() + 1 < _FEWEST_ROWS:
        logging.getLogger("spherelearn").warning(
            f"With under {_FEWEST_ROWS} different rows, only the directions are used."
        )
        slopes = np.zeros((1 + 2 * len(model.linear_places_), loss.outputs))
        slopes[0] = model.base_scores
        model.start_, model.forest_ = Start(1.0, slopes), Forest.read([], loss.outputs)
        model.surroundings_, model.held_out_, model.contributions_ = None, None, {}
        return
    # Among equally near rows the first are taken, so their order must say nothing.
    order = own_stream("table rows").permutation(len(table))
    plans = [plan[order] for plan in fold_plans(observations, rows.labels)]
    rows = replace(rows, groups=observations).take(order)
    table, outcomes = table[order], outcomes[order]
    values = model.coding_.normal_scores(table, model.linear_places_)
    values = values if loss.n_classes else np.column_stack([values, outcomes])
    points, axial = model.stretched(rows.points), model.direction_model_.is_axial
    surroundings = Surroundings(points, rows.weights / rows.weights.mean(), values, axial)
    training = _Training(model, rows, outcomes, table, surroundings)
    model.contributions_ = dict(zip(names, _fit_members(training, plans).tolist(), strict=True))
