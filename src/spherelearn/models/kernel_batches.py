"""Fitting a kernel estimator to batches of rows, through summaries that merge."""

import logging
import math
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from spherelearn.geometry.coordinates import from_points
from spherelearn.geometry.widths import Width
from spherelearn.models.base import Method, all_or_nothing
from spherelearn.models.kernel_base import KernelEstimator, training_rows
from spherelearn.models.summarising import FitsSummaries
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.rows import Rows

if TYPE_CHECKING:
    from spherelearn.smoothing.summary import Recipe, Summary


_logger = logging.getLogger("spherelearn")


def needs_fixed_kappa(method: Method) -> Method:
    """Offer a method only on models whose kappa is given, rather than left to a selector."""

    def is_fixed(model: Any) -> bool:
        return not isinstance(model.kappa, str) or Width.parse(model.kappa) is not None

    return cast(Method, available_if(is_fixed)(method))


class BatchKernelEstimator(FitsSummaries, KernelEstimator):
    """A kernel estimator that can stand on a summary in place of its rows."""

    @property
    def density_floor_(self) -> float:
        """For a summary at one kappa, the total density below which `tol` may not hold."""
        smoother, kappa = self._smoother(), float(np.max(self.kappa_))
        if smoother.noise is None:
            return 0.0
        return smoother.floor(kappa) * math.exp(
            smoother.kernel.log_constant(self.dimension_, kappa)
        )

    def summary_recipe(self, dimension: int, memory: float) -> "Recipe":
        """How to summarise rows for this model within `memory` bytes."""
        from spherelearn.smoothing.summary import Recipe
        from spherelearn.summation.fixed_cells import FixedCells

        self._check_settings()
        kappa, selector = self._fixed_kappa(), getattr(self, "kappa", None)
        if kappa is None and selector in ("least-squares", "rule-of-thumb", "plug-in"):
            raise ValueError(f'kappa="{selector}" needs all the rows in memory. Use "likelihood".')
        cells = None
        if dimension <= 3 and self._kernel().name == "vmf" and self.tol > 0:
            cells = FixedCells() if kappa is None else FixedCells.for_kappa(np.max(kappa), self.tol)
        return Recipe(cells, kappa is not None, self.is_axial, memory)

    def summarise(self, rows: Rows, classes: NDArray[Any], memory: float) -> "Summary":
        from spherelearn.smoothing.summary import Summary

        recipe = self.summary_recipe(rows.points.shape[1], memory)
        return Summary.of(
            training_rows(rows.points, rows.labels, rows.weights, None), classes, recipe
        )

    @all_or_nothing
    def fit_summary(self, summary: "Summary") -> Self:
        """Fit to the merged summaries of batches, made by `summary_recipe`."""
        cells = summary.recipe.cells
        self._set_totals(summary.classes, summary.totals)
        self.dimension_ = summary.rest.points.shape[1]
        self.n_features_in_ = from_points(np.eye(self.dimension_), self.coordinates).shape[1]
        described = {"totals": summary.totals, "heaviest": summary.heaviest}
        described |= {} if cells is None else asdict(cells)
        if summary.recipe.kappa_is_known:
            self._fit_fixed(summary.rest, self._fixed_kappa(), described)
            return self
        sample = summary.held_out_sample()
        self._fit_held_out(sample, described)
        if summary.noise is not None:
            _logger.info(
                "Within %g MB the summary resolves kernel widths down to %.3g degrees.",
                summary.recipe.memory / 1e6,
                Width.from_kappa(sample.largest_kappa).degrees,
            )
        return self

    def _add_batch(self, rows: Rows, classes: NDArray[Any]) -> Self:
        from spherelearn.smoothing.summary import Summary
        from spherelearn.summation.fixed_cells import FixedCells

        recipe = self.summary_recipe(self.dimension_, math.inf)
        summary = Summary.of(rows, classes, recipe)
        if hasattr(self, "points_"):
            kept = Rows(self.points_, self.labels_, self.weights_, None)
            known = getattr(self, "classes_", classes)
            noise = self._noise()
            if noise is not None and recipe.cells != FixedCells(noise.level, noise.order):
                raise ValueError("kappa or tol has changed since the earlier batches. Start again.")
            if self.summary_ is None:
                earlier = Summary.of(kept, known, recipe)
            else:  # The merge compresses these rows again; doing so here too would be wasted.
                earlier = replace(summary, classes=known, totals=self.summary_["totals"], rest=kept)
            summary = earlier.merge(summary)
        return self.fit_summary(summary)

    def _set_totals(self, classes: NDArray[Any], totals: Floats) -> None:
        """Describe the classes, from the number, weight and squared weight of the rows in each."""
