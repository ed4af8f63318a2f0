"""Kernel density estimation on the sphere."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin

from spherelearn.distributions.von_mises_fisher import scatter_around
from spherelearn.geometry.coordinates import Coordinates, from_points
from spherelearn.geometry.widths import Width
from spherelearn.models.base import DirectionalEstimator, KernelWidth, all_or_nothing
from spherelearn.models.kernel_base import (
    Kappa,
    fixed_kappa,
    require_kappas,
    training_rows,
    with_stored_rows,
)
from spherelearn.models.kernel_batches import BatchKernelEstimator, needs_fixed_kappa
from spherelearn.runtime.arrays import Floats, Seed
from spherelearn.samples.checks import check_weights
from spherelearn.samples.holding_out import HeldOutSample, hold_out
from spherelearn.samples.independence import Independent
from spherelearn.samples.rows import Rows
from spherelearn.selection.density_selection import DENSITY_SELECTORS, select_for_density
from spherelearn.smoothing.kernels import KernelLike
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.smoother import Smoother


class KernelDensity(DensityMixin, BatchKernelEstimator):
    """The mean of kernels centred on the rows, as a density with respect to surface area.

    Parameters
    ----------
    kappa : float, Width or str
        The kernel's concentration; a width such as ``"100 km"`` or ``"2 deg"``; or a selector:
        ``"likelihood"``, ``"least-squares"`` (time quadratic in the rows) or ``"rule-of-thumb"``
        (for one mode only).
    kernel : str or callable
        ``"vmf"``, ``"epanechnikov"``, ``"uniform"``, ``"half-gaussian"``, or a function L of
        ``t = kappa (1 - x.mu)``.
    coordinates : str
        What the columns of X are.
    period : float
        The full turn, for ``coordinates="angle"``.
    axial : bool
        Whether x and -x are the same. The density then integrates to one over the whole sphere.
    independent : "auto", "rows" or "locations"
        Which rows are one observation, and so are held out together when kappa is chosen.
        ``"auto"`` finds copies, near-copies and tracks. `groups` overrides it.
    tol : float
        The largest error in any log density; 0 asks for the plain sum.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    kappa_ : float
    width_ : Width
    independent_ : Independence or None
        What counted as one observation; None if kappa was given, since nothing was held out.
    cv_results_ : dict or None
        The ``"loss"`` at each ``"kappa"`` that the selector tried. For a large sample,
        ``"rows"`` says how many rows each was scored on.

    Examples
    --------
    >>> model = KernelDensity(50, coordinates="latlon").fit([[0, 0], [0, 0], [0, 10]])
    >>> model.score_samples([[0, 2]]).round(4)
    array([1.9135])
    """

    schema = with_stored_rows(DirectionalEstimator.schema).plus("kappa_", "cv_results_")

    def __init__(
        self,
        kappa: Kappa = "likelihood",
        *,
        kernel: KernelLike = "vmf",
        coordinates: Coordinates = "unit",
        period: float = 360,
        axial: bool = False,
        independent: Independent = "auto",
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self.kappa = kappa
        self.kernel = kernel
        self.coordinates = coordinates
        self.period = period
        self.axial = axial
        self.independent = independent
        self.tol = tol
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Keep the rows and choose kappa. Rows of one group are left out together; y is ignored."""
        rows, kappa = self._rows(X, sample_weight, groups, reset=True), self._fixed_kappa()
        if kappa is None:
            self._fit_held_out(hold_out(rows, self.is_axial, independent=self.independent))
        else:
            self._fit_fixed(rows, kappa)
        return self

    @needs_fixed_kappa
    @all_or_nothing
    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows to a summary, whose size is bounded. It needs a fixed kappa."""
        rows = self._rows(X, sample_weight, None, reset=not hasattr(self, "points_"))
        return self._add_batch(rows, np.zeros(1, np.int64))

    def _rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None, reset: bool
    ) -> Rows:
        self._check_settings()
        points = self._points(X, reset=reset)
        weights = check_weights(sample_weight, len(points))
        return training_rows(points, np.zeros(len(points), np.int64), weights, groups)

    def _fixed_kappa(self) -> float | None:
        if isinstance(self.kappa, str) and self.kappa in DENSITY_SELECTORS:
            return None
        return fixed_kappa(self.kappa, DENSITY_SELECTORS)

    def _choose_smoothing(
        self, smoother: Smoother, sample: HeldOutSample, scales: Scales, **options: Any
    ) -> None:
        self.kappa_, self.cv_results_ = select_for_density(
            str(self.kappa), smoother, sample, scales
        )

    @property
    def width_(self) -> Width:
        """`kappa_` as a width."""
        return Width.from_kappa(self.kappa_)

    def kernel_widths(self) -> list[KernelWidth]:
        return [KernelWidth(self.kappa_)]

    def selection_curve(self) -> dict[str, Floats] | None:
        return self.cv_results_

    def log_density_at(self, points: Floats) -> Floats:
        """`score_samples` for unit rows."""
        smoother = self._smoother()
        logs = smoother.sums.log_sums(points, self.kappa_)
        logs += smoother.kernel.log_constant(self.dimension_, self.kappa_)
        return logs

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density at each row, per unit of area (per radian on the circle)."""
        return self.log_density_at(self._query_points(X))

    def score(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """The total log density of the rows, each counted as often as its weight says."""
        logs = self.score_samples(X)
        weights = check_weights(sample_weight, len(logs))
        return float(logs[weights > 0] @ weights[weights > 0])

    def sample(self, n: int = 1, rng: Seed = None) -> Floats:
        """Draw `n` rows from the estimate, in the model's coordinates."""
        smoother, generator = self._smoother(), np.random.default_rng(rng)
        shares, drawn = np.abs(self.weights_), np.empty((0, self.dimension_))
        while len(drawn) < n:
            count = n - len(drawn)
            centres = self.points_[generator.choice(len(shares), count, p=shares / shares.sum())]
            if self.is_axial:
                centres *= generator.choice([-1.0, 1.0], (count, 1))
            versines = smoother.kernel.sample_versines(
                self.dimension_, self.kappa_, count, generator
            )
            points = scatter_around(centres, versines, generator)
            if smoother.noise is not None:  # Negative weights take some of the draws back.
                signed, unsigned = (
                    sums.log_sums(points, self.kappa_)
                    for sums in (smoother.sums, smoother.sums.magnitudes)
                )
                points = points[generator.exponential(size=count) > unsigned - signed]
            drawn = np.vstack([drawn, points])
        return from_points(drawn, self.coordinates, self.period)

    def check_state(self) -> None:
        super().check_state()
        require_kappas("kappa_", self.kappa_)
