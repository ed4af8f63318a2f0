"""Choosing the kappa of one density estimate."""

from dataclasses import replace
from functools import partial

import numpy as np

from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.runtime.arrays import Floats
from spherelearn.samples.holding_out import HeldOutSample
from spherelearn.samples.rows import Rows
from spherelearn.selection.curve import Columns
from spherelearn.selection.least_squares import LeastSquares
from spherelearn.selection.search import minimise, minimise_on, plan_search
from spherelearn.smoothing.asymptotics import rule_of_thumb
from spherelearn.smoothing.scales import Scales
from spherelearn.smoothing.smoother import Smoother, weight_remaining
from spherelearn.summation import Block

DENSITY_SELECTORS = ("likelihood", "least-squares", "rule-of-thumb")


class Likelihood:
    """Minus the mean log density of each row, estimated without it (Hall, Watson and Cabrera)."""

    def __init__(self, smoother: Smoother, targets: Rows) -> None:
        assert targets.groups is not None
        self.smoother, self.shares = smoother, targets.weights / targets.weights.sum()
        self.blocks = smoother.sums.blocks(targets.points, targets.groups)
        remaining = weight_remaining(smoother.sources, targets.groups)
        self.log_remaining = float((self.shares * np.log(remaining)).sum())

    def __call__(self, kappas: Floats) -> Columns:
        def weighted_logs(block: Block) -> list[float]:
            ladder, shares = block.ladder(kappas), self.shares[block.rows]
            return [(shares * ladder(level).log_total()).sum() for level in range(len(kappas))]

        logs = np.sum(self.smoother.sums.map(weighted_logs, self.blocks), axis=0)
        constants = self.smoother.kernel.log_constant(self.smoother.dimension, kappas)
        return {"loss": self.log_remaining - logs - constants}


def _rule_of_thumb(smoother: Smoother, sample: HeldOutSample) -> float:
    """The kappa that would be best if the data were von Mises-Fisher (García-Portugués 2013)."""
    points, weights = sample.sources.points, sample.sources.weights
    if smoother.axial:
        principal = np.linalg.eigh((points.T * weights) @ points)[1][:, -1]
        points = np.where((points @ principal < 0)[:, None], -points, points)
    concentration = VonMisesFisher.fit(points, weights).kappa
    effective_rows = min(weights.sum() ** 2 / (weights**2).sum(), sample.independent_rows)
    if sample.grid_step is not None:
        effective_rows = sample.independent_rows
    kappa = rule_of_thumb(smoother.dimension, concentration, effective_rows)
    return float(smoother.kernel.equivalent_kappa(smoother.dimension, kappa))


def select_for_density(
    selector: str, smoother: Smoother, sample: HeldOutSample, scales: Scales
) -> tuple[float, Columns | None]:
    """The chosen kappa, and the criterion at each kappa tried."""
    if not sample.can_leave_out or sample.n_locations < 2:
        raise ValueError(
            "A width cannot be chosen from 1 sample, location or group. Give kappa as a number."
        )
    step, dimension = sample.grid_step, smoother.dimension
    cap = np.inf
    if step is not None:  # Narrower than half a grid step, the rounding would show as spikes.
        cap = float(smoother.kernel.equivalent_kappa(dimension, 4 / step**2))
    if selector == "rule-of-thumb":
        return min(_rule_of_thumb(smoother, sample), cap), None

    # At the best likelihood, (d - 1) / kappa is a mean of squared distances to the other rows.
    gap = scales.gaps.mean() if selector == "likelihood" else np.quantile(scales.gaps, 0.02)
    low, high = (dimension - 1) / scales.extent, (dimension - 1) / float(gap)
    # In many dimensions no row is close, and that formula overstates the best kappa.
    low *= 2 if dimension <= 3 else 0.5
    plan = plan_search(smoother, low, high, len(sample.targets.points), cap)
    if selector == "likelihood":
        return minimise_on(sample.targets, partial(Likelihood, smoother), "loss", plan)
    criterion = LeastSquares(smoother, sample.targets)
    kappa, columns = minimise(criterion, "arcsinh", replace(plan, in_one_pass=False))
    del columns["arcsinh"]
    return kappa, columns
