"""What the two kernel classifiers share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spherelearn.models.base import Batch, DirectionalClassifier, require_shape
from spherelearn.models.kernel_base import training_rows, with_stored_rows
from spherelearn.models.kernel_batches import BatchKernelEstimator
from spherelearn.models.kernel_density import KernelDensity
from spherelearn.models.probing import rows_of
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.checks import total_by
from spherelearn.samples.rows import Rows


class KernelRule(BatchKernelEstimator, DirectionalClassifier):
    """A classifier whose sums carry the priors, so that `tol` applies to its probabilities.

    Attributes
    ----------
    class_sizes_ : array of shape (classes,)
        The number of equally weighted rows that each class is worth.
    """

    schema = with_stored_rows(DirectionalClassifier.schema).plus("class_sizes_")

    def _rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Rows:
        """The rows that count. Sets the attributes that describe the classes."""
        self._check_settings()
        points, labels, weights = self._training_data(X, y, sample_weight)
        rows = training_rows(points, labels, weights * (self.priors_ > 0)[labels], groups)
        squares = total_by(
            rows.labels, (rows.weights / self.class_weights_[rows.labels]) ** 2, len(self.classes_)
        )
        self.class_sizes_ = 1 / np.where(squares > 0, squares, 1.0)
        return rows

    def _set_totals(self, classes: NDArray[Any], totals: Floats) -> None:
        rows, weights, squares = totals
        self._set_classes(
            classes, weights, round(rows.sum()), more_may_come=self._fixed_kappa() is not None
        )
        if (self.priors_ == 0)[weights > 0].any():
            raise ValueError("A summary cannot leave out a class whose prior is 0. Drop its rows.")
        self.class_sizes_ = np.divide(
            weights**2, squares, out=np.ones_like(rows), where=squares > 0
        )

    def _class_factors(self) -> Floats:
        return np.asarray(self.priors_ / np.where(self.class_weights_ > 0, self.class_weights_, 1))

    def class_densities(self) -> dict[int, KernelDensity]:
        rows, name = rows_of(self), self._settings()[0]

        def fit(kappa: Any, chosen: Any) -> KernelDensity:
            density = KernelDensity(kappa, kernel=name, axial=self.is_axial)
            return density.fit(rows.points[chosen], sample_weight=rows.weights[chosen])

        kappas = [width.kappa for width in self.kernel_widths() if width.importance is None]
        kappas = kappas or [fit("likelihood", slice(None)).kappa_]
        present = np.flatnonzero(self.class_weights_).tolist()
        return {k: fit(kappas[k % len(kappas)], rows.labels == k) for k in present}

    def _batches(self, points: Floats, size: int) -> Sequence[Batch]:
        return self._smoother().sums.batches(points, size)

    def check_state(self) -> None:
        for name in ("priors_", "class_weights_", "class_sizes_"):
            values = getattr(self, name)
            require_shape(name, values, len(self.classes_))
            if values.min() < 0 or not values.any():
                raise ValueError(f"{name} are out of range.")
        if abs(self.priors_.sum() - 1) > 1e-9:
            raise ValueError("priors_ do not add up to one.")
        super().check_state()
        shares = np.abs(self.weights_ * self._class_factors()[self.labels_])
        if not (shares.all() and shares.sum() < 1e6):
            raise ValueError("weights_ do not match class_weights_.")
