"""Charts of how a model was chosen and how far it can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, PercentFormatter
from numpy.typing import ArrayLike
from scipy.special import betaincinv
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from spherelearn.geometry.widths import Width
from spherelearn.plot.figures import given_or_new
from spherelearn.plot.style import INK, PALETTE, SMALL, literal, shorten, tidy
from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.samples.checks import check_weights

_SCORES = {
    "brier": "Brier score",
    "log_loss": "Log-loss",
    "error": "Share misclassified",
    "loss": "Loss",
}
_MOST_CLASSES_SHOWN = 20
_MOST_CLASSES_WITH_NUMBERS = 10
_CALIBRATION_BINS = 10


def cross_validation(model: Any, score: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot a kernel model's held-out `score` against the width, and mark the width chosen.

    `score` names a column of ``cv_results_``; by default the one that chose the width.
    """
    check_is_fitted(model)
    results = model.selection_curve()
    if results is None:
        raise ValueError("This model did not choose one width by cross-validation.")
    scores = [name for name in _SCORES if name in results]
    if score is None:
        by_likelihood = "log_loss" in scores and str(model.kappa) == "likelihood"
        score = "log_loss" if by_likelihood else scores[0]
    if score not in scores:
        raise ValueError(f"score must be one of {', '.join(scores)}, not {score!r}.")
    order = np.argsort(results["kappa"])
    widths, unit = _widths(model, np.asarray(results["kappa"])[order])
    values = np.asarray(results[score])[order]
    ax = given_or_new(ax)
    ax.plot(widths, values, color=PALETTE[0], marker="o", markersize=2.5, linewidth=1.2)
    key = {}
    if "rows" in results:
        scouted = np.asarray(results["rows"])[order] < np.max(results["rows"])
        (key["Estimated from fewer rows"],) = ax.plot(
            widths[scouted],
            values[scouted],
            "o",
            color=PALETTE[0],
            markerfacecolor="white",
            markersize=4,
        )
    chosen = _widths(model, np.unique([kernel.kappa for kernel in model.kernel_widths()]))[0]
    label = f"Chosen: {_number(chosen[0])} {unit}" if len(chosen) == 1 else "Chosen, by class"
    lines = [ax.axvline(width, color=PALETTE[1], linewidth=1, linestyle="--") for width in chosen]
    key = {label: lines[0]} | key
    ax.legend(key.values(), key, frameon=False, fontsize=SMALL, loc=(0, 1), ncols=2)
    # Far too narrow a kernel scores so badly that it would flatten the rest of the curve.
    best, typical = np.nanmin(values), np.nanmedian(values)
    if best < typical and np.nanmax(values) > best + 6 * (typical - best):
        ax.set_ylim(best - 0.3 * (typical - best), best + 6 * (typical - best))
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _number(value)))
    tidy(ax, f"Kernel width ({unit})", f"{_SCORES[score]} on held-out rows")
    return ax


def scales(model: Any, *, ax: Axes | None = None) -> Axes:
    """Show how much of a multiscale classifier's answer comes from each width."""
    check_is_fitted(model)
    levels = [kernel for kernel in model.kernel_widths() if kernel.importance is not None]
    if not levels:
        raise ValueError(f"This needs a MultiscaleClassifier, not a {type(model).__name__}.")
    kappas, importances = np.array([(level.kappa, level.importance) for level in levels]).T
    widths, unit = _widths(model, kappas)
    names = ["Class shares" if is_classifier(model) else "Overall mean", *map(_number, widths)]
    shares = [max(1 - importances.sum(), 0), *importances]
    ax = given_or_new(ax)
    ax.barh(range(len(names)), shares, color=["0.6", *[PALETTE[0]] * len(widths)])
    every = -(-len(names) // 16)
    ax.set_yticks(range(0, len(names), every), names[::every])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    tidy(ax, "Share of the answer", f"Kernel width ({unit})")
    return ax


def confusion(
    truth: ArrayLike,
    probabilities: ArrayLike,
    classes: Sequence[Any],
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show what share of each true class is given each predicted class.

    `truth` holds positions in `classes`, and `probabilities` has a column for each class, as from
    ``Comparison.held_out``. Past 20 classes, the smallest are gathered as "other".
    """
    actual, table, weights = _held_out(truth, probabilities, sample_weight)
    if table.shape[1] != len(classes):
        raise ValueError(f"There are {len(classes)} classes but {table.shape[1]} probabilities.")
    predicted, names = table.argmax(axis=1), [shorten(label, 22) for label in classes]
    if len(names) > _MOST_CLASSES_SHOWN:
        kept = np.argsort(-np.bincount(actual, weights, len(names)))[: _MOST_CLASSES_SHOWN - 1]
        place = np.full(len(names), len(kept))
        place[kept] = np.arange(len(kept))
        actual, predicted = place[actual], place[predicted]
        names = [*(names[k] for k in kept), f"{len(names) - len(kept)} others"]
    size = len(names)
    counts = np.bincount(actual * size + predicted, weights, size * size).reshape(size, size)
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)

    ax = given_or_new(ax)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    text = literal("".join(names))
    ax.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor", **text)
    ax.set_yticks(range(size), names, **text)
    tidy(ax, "Predicted class", "True class", boxed=True)
    if size > _MOST_CLASSES_WITH_NUMBERS:
        ax.tick_params(labelsize=SMALL - 2)
        bar = ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1))
        bar.ax.tick_params(labelsize=SMALL)
        return ax
    for (row, column), share in np.ndenumerate(shares):
        if share > 0:
            colour, points = "white" if share > 0.6 else INK, min(SMALL, 46 / size)
            ax.text(column, row, _percent(share), ha="center", va="center", c=colour, size=points)
    return ax


def calibration(
    truth: ArrayLike,
    probabilities: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot how often the predicted class is right against the probability it was given.

    The arguments are those of `confusion`. Bars are 95% Jeffreys intervals for independent rows.
    """
    actual, table, weights = _held_out(truth, probabilities, sample_weight)
    sureness, right = table.max(axis=1), table.argmax(axis=1) == actual
    bins = np.minimum(sureness * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    sums = np.stack([np.bincount(bins, weights * part) for part in (1, sureness, right, weights)])
    total, claimed, hits, squares = sums[:, sums[0] > 0]
    claimed, observed, count = claimed / total, hits / total, total**2 / squares
    low, high = betaincinv(count * observed + 0.5, count * (1 - observed) + 0.5, [[0.025], [0.975]])
    errors = np.maximum([observed - low, high - observed], 0)
    ax = given_or_new(ax)
    ax.plot([0, 1], [0, 1], color="0.6", linewidth=0.8, linestyle="--", label="Perfect")
    ax.errorbar(claimed, observed, errors, fmt="o", color=PALETTE[0], markersize=4, linewidth=1)
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03), aspect="equal")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize=SMALL, loc="upper left")
    tidy(ax, "Probability given to the predicted class", "Share that were right")
    return ax


def _held_out(
    truth: ArrayLike, probabilities: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Integers, Floats, Floats]:
    actual, table = np.asarray(truth), np.asarray(probabilities)
    if table.ndim != 2 or actual.shape != table.shape[:1]:
        raise ValueError("probabilities must have one row for each entry of truth.")
    weights = check_weights(sample_weight, len(actual))
    if actual.dtype.kind not in "iu" or actual.min() < 0 or actual.max() >= table.shape[1]:
        raise ValueError("truth must hold class numbers: positions among the columns, from 0.")
    return actual.astype(np.int64), table, weights


def _widths(model: Any, kappas: Floats) -> tuple[Floats, str]:
    """Kernel widths in the unit that suits the data, and its name."""
    widths = [Width.from_kappa(kappa) for kappa in kappas]
    if model.coordinates == "latlon":
        return np.array([width.km for width in widths]), "km"
    degrees = np.array([width.degrees for width in widths])
    if model.coordinates == "angle" and model.period == 24:
        return degrees / 15, "hours"
    return degrees, "degrees"


def _number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.9g}"


def _percent(share: float) -> str:
    """Rounding must not pass for none or all."""
    return "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
