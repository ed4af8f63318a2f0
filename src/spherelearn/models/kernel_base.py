"""What the kernel estimators share: their training rows, and the sums over them."""

import math
from abc import abstractmethod
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from spherelearn.geometry.widths import Width
from spherelearn.models.base import DirectionalEstimator, ExampleRows, require_range, require_shape
from spherelearn.models.schema import Schema
from spherelearn.runtime.arrays import Booleans, Floats, Integers
from spherelearn.runtime.threads import thread_count
from spherelearn.samples.checks import encode
from spherelearn.samples.holding_out import HeldOutSample
from spherelearn.samples.independence import Independence, Independent, check_independent
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import Columns
from spherelearn.smoothing.kernels import Kernel, get_kernel
from spherelearn.smoothing.scales import Scales, measure_scales
from spherelearn.smoothing.smoother import Smoother
from spherelearn.summation.signed import Noise

Kappa: TypeAlias = float | Width | str

# A width of 1e-12 radians is near the rounding of the coordinates themselves.
MAX_KAPPA = 1e24
MAX_ROWS = 2**29
_NEGLIGIBLE_WEIGHT = 1e-100


def fixed_kappa(value: object, selectors: tuple[str, ...]) -> float:
    """The concentration meant by a number, a `Width`, or text such as ``"100 km"``."""
    width = Width.parse(value) if isinstance(value, str) else value
    kappa = width.kappa if isinstance(width, Width) else width
    if isinstance(kappa, bool) or not isinstance(kappa, Real) or not 0 <= float(kappa) <= MAX_KAPPA:
        names = ", ".join(f'"{name}"' for name in selectors)
        raise ValueError(
            f'kappa must be a number from 0 to {MAX_KAPPA:g}, a width such as "100 km" or '
            f'"2 deg", or one of {names}; not {value!r}.'
        )
    return float(kappa)


def require_kappas(name: str, value: object, *shape: int) -> None:
    """For `check_state`: raise ValueError unless `value` holds concentrations of this shape."""
    kappas = np.asarray(value)
    require_shape(name, kappas, *shape)
    require_range(name, kappas, 0, MAX_KAPPA)


def training_rows(
    points: Floats, labels: Integers, weights: Floats, groups: ArrayLike | None
) -> Rows:
    """The rows that carry weight, with their groups as numbers."""
    if len(points) > MAX_ROWS:
        raise ValueError(f"The limit in memory is {MAX_ROWS:,} rows; use spherelearn.dask.")
    numbers = None if groups is None else encode(groups, len(points), "group")[1]
    rows, kept = (
        Rows(points, labels, weights, numbers),
        weights > weights.max() * _NEGLIGIBLE_WEIGHT,
    )
    if not kept.all():
        rows = rows.take(np.flatnonzero(kept))
    if rows.groups is not None and rows.groups.min() == rows.groups.max():
        raise ValueError("All rows are in one group, so none can be left out. Omit the groups.")
    return rows


def with_stored_rows(schema: Schema) -> Schema:
    """`schema`, extended by what every kernel model saves."""
    return schema.plus(
        *("points_", "labels_", "weights_", "summary_", "far_gap_"),
        records={"independent_": Independence},
        from_format={1: lambda state: state.fitted.update(independent_=None)},
    )


class KernelEstimator(DirectionalEstimator):
    """An estimator that keeps its training rows.

    Attributes
    ----------
    points_ : array of shape (rows, d)
        The training directions as unit rows. Copies may have been merged.
    labels_ : array of shape (rows,)
        Their class numbers.
    weights_ : array of shape (rows,)
    summary_ : dict or None
        Set by `partial_fit` and `spherelearn.dask.fit`, which replace the rows in crowded cells by
        proxy points with signed weights.
    """

    tol: float
    independent: Independent
    n_jobs: int | None
    points_: Floats
    labels_: Integers
    weights_: Floats
    summary_: dict[str, Any] | None
    far_gap_: float | None
    independent_: Independence | None
    cv_results_: Columns | None

    @abstractmethod
    def _fixed_kappa(self) -> float | Floats | None:
        """The kappa or kappas that the settings give, or None if they are to be chosen."""

    @abstractmethod
    def _choose_smoothing(
        self, smoother: Smoother, sample: HeldOutSample, scales: Scales, **options: Any
    ) -> None:
        """Set the fitted attributes that depend on held-out rows."""

    def distance_to_data(self, X: ArrayLike) -> Floats:
        """The angle in degrees from each row to the nearest training row."""
        squared = self._smoother().sums.nearest(self._query_points(X))
        return np.asarray(np.degrees(2 * np.arcsin(np.sqrt(squared) / 2)))

    def example_rows(self, count: int, rng: np.random.Generator) -> ExampleRows:
        if self.weights_.min() > 0:
            return ExampleRows(self.points_, self.labels_, self.weights_, simulated=False)
        shares = np.maximum(self.weights_, 0.0)  # Proxy points are not observations.
        drawn = rng.choice(len(shares), 10 * count, p=shares / shares.sum())
        return ExampleRows(self.points_[drawn], self.labels_[drawn], np.ones(len(drawn)), True)

    def is_far_at(self, points: Floats) -> Booleans:
        smoother = self._smoother()
        is_far = smoother.sums.nearest(points) > (self.far_gap_ or smoother.far_gap)
        if smoother.noise is not None and hasattr(self, "kappa_"):
            kappa = float(np.max(self.kappa_))
            is_far |= smoother.sums.log_sums(points, kappa) < math.log(smoother.floor(kappa))
        return is_far

    def _fit_fixed(self, rows: Rows, kappa: Any, summary: dict[str, Any] | None = None) -> None:
        self.kappa_, self.cv_results_, self.far_gap_, self.summary_ = kappa, None, None, summary
        self.independent_ = None
        self._keep(rows.ungrouped())

    def _fit_held_out(
        self, sample: HeldOutSample, summary: dict[str, Any] | None = None, **options: Any
    ) -> None:
        self.summary_, self.independent_ = summary, sample.independence
        smoother = self._keep(sample.sources)
        scales = measure_scales(smoother.sums, sample.targets, sample.locations.grid_step)
        self._choose_smoothing(smoother, sample, scales, **options)
        self.far_gap_ = None
        if sample.by_location and sample.locations.count > 1:
            # Proxy points stand in for the nearest rows, and leave gaps of their own.
            self.far_gap_ = max(scales.far_gap(self.dimension_), 1 / sample.largest_kappa)

    def _settings(self) -> tuple[Any, bool, float, int | None]:
        return getattr(self, "kernel", "vmf"), self.is_axial, self.tol, self.n_jobs

    def _kernel(self) -> Kernel:
        return get_kernel(self._settings()[0])

    def _noise(self) -> Noise | None:
        if self.summary_ is None or not self.summary_["heaviest"]:
            return None
        heaviest = self.summary_["heaviest"] * self._class_factors().max()
        return Noise(self.summary_["level"], self.summary_["order"], heaviest)

    def check_state(self) -> None:
        self._check_settings()
        count = np.size(self.weights_)
        require_shape("points_", self.points_, count, self.dimension_)
        require_shape("labels_", self.labels_, count)
        require_shape("weights_", self.weights_, count)
        kinds = [array.dtype.name for array in (self.points_, self.labels_, self.weights_)]
        if kinds != ["float64", "int64", "float64"] or not 0 < count <= MAX_ROWS:
            raise ValueError("The training rows are missing or of the wrong type.")
        with np.errstate(over="ignore"):
            lengths = np.einsum("ij,ij->i", self.points_, self.points_)
        if self.dimension_ < 2 or np.abs(lengths - 1).max() > 1e-12:
            raise ValueError("points_ are not unit vectors.")
        if self.labels_.min() < 0 or self.labels_.max() >= len(self._class_factors()):
            raise ValueError("labels_ are not class numbers.")
        if not 0 < self.weights_.sum() < math.inf or not self.weights_.all():
            raise ValueError("weights_ are out of range.")
        if self.far_gap_ is not None and not 0 <= self.far_gap_ < math.inf:
            raise ValueError("far_gap_ is out of range.")
        if self.summary_ is not None:
            sizes = self.summary_.get("level", 0), self.summary_.get("order", 0)
            if (
                any(size not in range(64) for size in sizes)
                or not 0 <= self.summary_["heaviest"] < math.inf
            ):
                raise ValueError("summary_ is out of range.")
            require_shape("summary_", self.summary_["totals"], 3, len(self._class_factors()))
        noise = self._noise()
        if self.weights_.min() < 0 if noise is None else not (noise.at(1.0) > 0 and self.tol > 0):
            raise ValueError("weights_ do not match summary_.")

    def __getstate__(self) -> dict[str, Any]:
        # The trees are quicker to rebuild than to store.
        return {
            name: value
            for name, value in super().__getstate__().items()
            if not name.startswith("_cache")
        }

    def _check_settings(self) -> None:
        if not isinstance(self.tol, Real) or not 0 <= self.tol <= 0.1:
            raise ValueError(f"tol must be a number from 0 to 0.1, not {self.tol!r}.")
        thread_count(self.n_jobs)
        check_independent(self.independent)
        self._kernel()

    def _class_factors(self) -> Floats:
        """What each class's weights are multiplied by in the sums."""
        return np.array([1 / self.weights_.sum()])

    def _keep(self, rows: Rows) -> Smoother:
        """Make `rows` the training data."""
        self.points_, self.labels_, self.weights_ = rows.points, rows.labels, rows.weights
        factors = self._class_factors()
        weights = rows.weights * (factors[rows.labels] if len(factors) > 1 else factors)
        sources = Rows(rows.points, rows.labels, weights, rows.groups)
        self._cached_for = self._settings()
        self._cache = Smoother(
            sources, len(factors), self._kernel(), *self._cached_for[1:], self._noise()
        )
        return self._cache

    def _smoother(self) -> Smoother:
        smoother: Smoother | None = getattr(self, "_cache", None)
        if smoother is None or self._cached_for != self._settings():
            check_is_fitted(self)
            self._check_settings()
            smoother = self._keep(Rows(self.points_, self.labels_, self.weights_, None))
        return smoother
