"""What the Kent, Fisher and Bingham discriminants share: each is a function of class statistics."""

import copy
import logging
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, fdtri, ndtri
from sklearn.utils.validation import check_is_fitted

from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.framed import FramedDistribution
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.geometry.coordinates import from_points
from spherelearn.models.base import (
    DirectionalClassifier,
    ExampleRows,
    ProbabilityInterval,
    all_or_nothing,
    encode_labels,
    require_range,
    require_shape,
    softmax,
)
from spherelearn.models.quadratic import QuadraticForms
from spherelearn.models.summarising import FitsSummaries
from spherelearn.runtime.arrays import Booleans, Floats, Integers, Seed
from spherelearn.runtime.progress import track
from spherelearn.runtime.streams import own_stream
from spherelearn.samples.checks import check_weights, encode, unite_classes
from spherelearn.samples.rows import Rows

_FAR_LEVEL = 0.999
_RESAMPLES = 100
_MOST_SIMULATED_ROWS = 300
_MOST_NAMES = 5
_LARGEST_TOTAL = 1e154


@dataclass(frozen=True)
class NamedStatistics:
    """The statistics of a batch of rows, with the class of each entry."""

    classes: NDArray[Any]
    statistics: ClassStatistics

    def merge(self, other: "NamedStatistics") -> "NamedStatistics":
        """The statistics of both batches, whose classes may differ."""
        classes = unite_classes(self.classes, other.classes)
        return NamedStatistics(classes, self.among(classes).merge(other.among(classes)))

    def among(self, classes: NDArray[Any]) -> ClassStatistics:
        """With an entry for each of `classes`, which include these."""
        return self.statistics.placed(np.searchsorted(classes, self.classes), len(classes))


def name_classes(classes: NDArray[Any]) -> str:
    """The first few classes, for a message."""
    names = ", ".join(repr(name) for name in classes[:_MOST_NAMES].tolist())
    rest = f" and {len(classes) - _MOST_NAMES} more" if len(classes) > _MOST_NAMES else ""
    return f"{'class' if len(classes) == 1 else 'classes'} {names}{rest}"


def report_borrowing(classes: NDArray[Any]) -> None:
    """Say which classes take their spread from the others."""
    if classes.size:
        logging.getLogger("spherelearn").warning(
            "Too few distinct rows to measure the spread of %s; the average spread is used.",
            name_classes(classes),
        )


def require_unit_rows(name: str, value: Floats, *shape: int) -> None:
    """For `check_state`: raise ValueError unless `value` holds unit rows, in this shape."""
    require_shape(name, value, *shape)
    require_range(name, value, -2, 2)
    require_range(name, np.vecdot(value, value), 1 - 1e-9, 1 + 1e-9)


class ParametricClassifier(FitsSummaries, DirectionalClassifier):
    """A classifier with one distribution for each class.

    Attributes
    ----------
    statistics_ : dict of arrays
        The fields of the `ClassStatistics` of all rows seen. No row is kept.
    log_peaks_ : array of shape (classes,)
        The log density of each class at its mode.
    """

    schema = DirectionalClassifier.schema.plus("statistics_", "log_peaks_")

    _needs_matrices: ClassVar[bool] = True

    statistics_: dict[str, Floats]
    log_peaks_: Floats

    @abstractmethod
    def _check_settings(self, dimension: int) -> None:
        """Refuse parameters, or a kind of data, that the model does not take."""

    @abstractmethod
    def _check_classes(self, classes: NDArray[Any], statistics: ClassStatistics) -> None:
        """Refuse or report classes, all with data, that the model cannot fit as they are."""

    @abstractmethod
    def _estimate(self, statistics: ClassStatistics, rows: Integers) -> None:
        """Set the parameters from the classes with data. Class c takes entry ``rows[c]``."""

    @abstractmethod
    def _forms(self) -> QuadraticForms:
        """The fitted log densities, less `log_peaks_`."""

    @property
    @abstractmethod
    def distributions_(self) -> Sequence[FramedDistribution | VonMisesFisher]:
        """The distribution of each class. That of a class without data is a placeholder."""

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows `X` with classes `y`. Weights act as repeat counts."""
        self.__dict__.pop("log_peaks_", None)
        self.__dict__.pop("statistics_", None)
        points, labels, weights = self._training_data(X, y, sample_weight)
        statistics = self.statistics_at(points, labels, len(self.classes_), weights)
        self._fit(self.classes_, statistics)
        return self

    @all_or_nothing
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add a batch of rows. The result is that of `fit` on all the batches so far.

        New classes may appear in any batch; `classes` gives them their columns in advance. The
        model predicts once it has seen two classes, and two different rows in some class.
        """
        is_first = not hasattr(self, "statistics_")
        points = self._points(X, reset=is_first)
        names, labels = encode_labels(y, len(points))
        weights = check_weights(sample_weight, len(points))
        summary = self.summarise(Rows(points, labels, weights, None), names, math.inf)
        if not is_first:
            summary = NamedStatistics(self.classes_, self._statistics()).merge(summary)
        names = summary.classes
        if classes is not None:
            names = unite_classes(names, np.asarray(classes))
        statistics = summary.among(names)
        if np.count_nonzero(statistics.weights) > 1 and _has_spread(statistics):
            return self.fit_statistics(names, statistics)
        self.classes_, self.statistics_ = names, statistics.arrays()
        return self

    def summarise(self, rows: Rows, classes: NDArray[Any], memory: float) -> NamedStatistics:
        statistics = self.statistics_at(rows.points, rows.labels, len(classes), rows.weights)
        return NamedStatistics(classes, statistics)

    def fit_summary(self, summary: NamedStatistics) -> Self:
        return self.fit_statistics(summary.classes, summary.statistics)

    def statistics_at(
        self, points: Floats, labels: Integers, n_classes: int, weights: Floats | None = None
    ) -> ClassStatistics:
        """Summarise unit rows with class numbers `labels`, as `fit_statistics` needs them."""
        self._check_settings(points.shape[1])
        return ClassStatistics.of(
            points, labels, n_classes, weights, matrices=self._needs_matrices, axial=self.is_axial
        )

    @all_or_nothing
    def fit_statistics(self, classes: ArrayLike, statistics: ClassStatistics) -> Self:
        """Fit from the merged results of `statistics_at`, whose entries belong to `classes`."""
        self._check_settings(statistics.dimension)
        names, positions = encode(classes, len(statistics.weights), "class")
        if len(names) < len(positions) or not statistics.weights.any():
            raise ValueError("The statistics must hold some rows, and name each class once.")
        if (statistics.axial, statistics.has_matrices) != (self.is_axial, self._needs_matrices):
            raise ValueError("The statistics suit another model; use this one's statistics_at.")
        statistics = statistics.placed(positions, len(names))
        self._set_classes(names, statistics.weights, round(statistics.sizes.sum()))
        self._fit(names, statistics)
        self.dimension_ = statistics.dimension
        self.n_features_in_ = from_points(statistics.means[:1], self.coordinates).shape[1]
        return self

    def _fit(self, classes: NDArray[Any], statistics: ClassStatistics) -> None:
        if not _has_spread(statistics):
            raise ValueError(
                f"Within {name_classes(classes)} all rows are the same direction, so kappa would "
                "be infinite. Add rows, or use KernelClassifier with a fixed kappa."
            )
        present = statistics.weights > 0
        self._check_classes(classes[present], statistics[present])
        self._refit(statistics)

    def _refit(self, statistics: ClassStatistics) -> None:
        present = statistics.weights > 0
        self._estimate(statistics[present], np.maximum(present.cumsum() - 1, 0))
        self.statistics_ = statistics.arrays()

    def _statistics(self) -> ClassStatistics:
        return ClassStatistics(**self.statistics_, axial=self.is_axial)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "log_peaks_")

    def example_rows(self, count: int, rng: np.random.Generator) -> ExampleRows:
        densities = self.class_densities()
        size = max(count // len(densities), 20)
        points = np.concatenate([each.sample(size, rng=rng) for each in densities.values()])
        labels = np.repeat(list(densities), size)
        return ExampleRows(points, labels, self.class_weights_[labels] / size, simulated=True)

    def class_densities(self) -> dict[int, Any]:
        distributions = self.distributions_
        return {k: distributions[k] for k in np.flatnonzero(self.class_weights_).tolist()}

    def _refuse_axes(self) -> None:
        if self.is_axial:
            raise ValueError(
                f"{type(self).__name__} averages vectors, which is wrong for axes. "
                "Use BinghamDiscriminant (--model bingham)."
            )

    def _log_scores(self, points: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self._forms().scores(points, self.log_peaks_ + np.log(self.priors_))

    def _far_falls(self) -> Floats:
        """The fall in log density beyond which a row is far from each class; a 2-D normal's."""
        return self._rare_falls(1.0, 1.0)

    def _rare_falls(self, mean: Floats | float, shape: Floats | float) -> Floats:
        """What a new row's fall rarely exceeds, if falls have this mean and gamma shape."""
        n = np.maximum(self._statistics().sizes, 3)
        ratio = fdtri(2 * shape, 2 * shape * (n - 1), _FAR_LEVEL)
        return np.asarray(mean * (n + 1) / (n - 1) * ratio)

    def is_far_at(self, points: Floats) -> Booleans:
        """Whether each unit row is outside the region holding about 99.9% of every class.

        The regions are those of a prediction, so they are wider for classes with few rows.
        """
        limits = np.where(self.class_weights_ > 0, self._far_falls(), -np.inf)
        return np.asarray(self._forms().scores(points, limits).max(axis=1) < 0)

    def interval_at(self, points: Floats, level: float, rng: Seed) -> ProbabilityInterval:
        """A parametric bootstrap, with normal intervals for the log-odds of each class."""
        usable = self.priors_ > 0
        scores = self._log_scores(points)
        probability = softmax(scores.copy())
        if usable.sum() == 1:
            return ProbabilityInterval(probability, 0 * probability, probability, probability)
        scores = scores[:, usable]
        log_odds = _log_odds(scores)
        sums = np.zeros((2, 2, *scores.shape))
        for change in self._resampled_changes(points, own_stream("intervals", rng)):
            odds = _log_odds(scores + change[:, usable])
            deviations = np.array([odds - log_odds, expit(odds) - probability[:, usable]])
            sums[0] += deviations
            sums[1] += deviations**2
        errors = np.sqrt(np.maximum(sums[1] - sums[0] ** 2 / _RESAMPLES, 0) / (_RESAMPLES - 1))
        margin = ndtri((1 + level) / 2) * errors[0]
        fields = np.zeros((3, *probability.shape))
        fields[:, :, usable] = errors[1], expit(log_odds - margin), expit(log_odds + margin)
        error, lower, upper = fields
        return ProbabilityInterval(
            probability, error, np.minimum(lower, probability), np.maximum(upper, probability)
        )

    def _resampled_changes(self, points: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        """How the log-scores change when the model is refitted to rows drawn from itself.

        A large class is simulated with fewer rows, and its change scaled down to its true size.
        """
        sizes = np.maximum(self._statistics().sizes, 2)
        counts = np.minimum(sizes.round(), _MOST_SIMULATED_ROWS).astype(np.int64)
        counts[self.class_weights_ == 0] = 0
        labels = np.repeat(np.arange(len(counts)), counts)
        distributions = self.distributions_
        fitted = self._forms().scores(points, self.log_peaks_)
        replica = copy.copy(self)
        for _ in track(range(_RESAMPLES), "Resampling", _RESAMPLES):
            pairs = zip(distributions, counts, strict=True)
            rows = np.concatenate([each.sample(count, rng) for each, count in pairs])
            replica._refit(self.statistics_at(rows, labels, len(counts)))
            change = replica._forms().scores(points, replica.log_peaks_) - fitted
            change *= np.sqrt(counts / sizes)
            if self.priors is None:  # The class shares were estimated too.
                change += rng.standard_normal(len(sizes)) / np.sqrt(sizes)
            yield change

    def check_state(self) -> None:
        """Raise ValueError unless the fitted attributes are consistent, as after loading a file."""
        check_is_fitted(self)
        count, dimension = len(self.classes_), self.dimension_
        self._check_settings(dimension)
        side = dimension if self._needs_matrices else 1
        shapes = {
            "weights": (),
            "squared_weights": (),
            "centres": (dimension,),
            "scatters": (side, side),
        }
        if not isinstance(self.statistics_, dict) or set(self.statistics_) != set(shapes):
            raise ValueError(f"statistics_ must hold exactly {', '.join(shapes)}.")
        for name, shape in shapes.items():
            require_shape(name, self.statistics_[name], count, *shape)
        for name in ("log_peaks_", "priors_", "class_weights_"):
            require_shape(name, getattr(self, name), count)
        for name in ("priors_", "class_weights_"):
            require_range(name, getattr(self, name), 0, _LARGEST_TOTAL)
        if abs(self.priors_.sum() - 1) > 1e-9 or not self.class_weights_[self.priors_ > 0].all():
            raise ValueError("priors_ must add up to one over the classes that have data.")
        require_range("log_peaks_", self.log_peaks_)
        require_range("weights", self.statistics_["weights"], 0, _LARGEST_TOTAL)
        require_range("squared_weights", self.statistics_["squared_weights"], 0, np.inf)
        for name in ("centres", "scatters"):
            require_range(name, self.statistics_[name], -2, 2)
        # Each distribution checks its own parameters.
        if len(self.distributions_) != count:
            raise ValueError("There must be one distribution for each class.")


def _has_spread(statistics: ClassStatistics) -> bool:
    return bool((statistics.spreads >= NEGLIGIBLE_SPREAD).any())


def _log_odds(scores: Floats) -> Floats:
    """``log(p / (1 - p))`` for each class, finite even where p rounds to 0 or 1."""
    best = np.arange(len(scores)), scores.argmax(axis=1)
    relative = scores - scores[best][:, None]
    relative[best] = -np.inf
    runner_up = relative.max(axis=1, keepdims=True)
    log_rest = runner_up + np.log(np.exp(relative - runner_up).sum(axis=1, keepdims=True))
    odds = relative - np.log1p(np.exp(log_rest) - np.exp(relative))
    odds[best] = -log_rest[:, 0]
    return np.asarray(odds)
