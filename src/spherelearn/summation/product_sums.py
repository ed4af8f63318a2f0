"""Many sums at one kappa over several directions: by a grid where that pays, and else by boxes."""

import numpy as np

from spherelearn.geometry.product import Product
from spherelearn.runtime.arrays import Floats
from spherelearn.summation.boxes import BoxSums
from spherelearn.summation.torus import TorusGrid

# Each grid reaches fainter sums than the last. Two kernels' product must not underflow.
_DEPTHS = (15.0, 45.0, 120.0, 300.0)
_MOST_NODES = 2**23
_PAIRS_A_NODE = 30
_SMALLEST_TOL_ON_A_GRID = 1e-10
_PROBES = 64


def _angles(points: Floats) -> Floats:
    return np.asarray(np.arctan2(points.T[1::2], points.T[::2], order="C"))


def product_log_sums(
    product: Product,
    points: Floats,
    weights: Floats,
    targets: Floats,
    kappa: float,
    tol: float,
    n_jobs: int | None,
) -> Floats:
    """`KernelSums.log_sums` for rows that `product` joined from two or more directions."""
    boxes, logs = BoxSums(points, weights, kappa, tol), np.empty(len(targets))
    waiting = np.arange(len(targets))
    is_torus = product.dimension == 4 and tol >= _SMALLEST_TOL_ON_A_GRID
    for depth in _DEPTHS if is_torus else ():
        probes = targets[waiting[:: len(waiting) // _PROBES + 1]]
        probed, pairs = boxes.log_sums(probes, 1)
        reached = np.mean(probed > np.log(weights.sum()) - depth)
        worth = min(pairs / len(probes) * reached * len(waiting) / _PAIRS_A_NODE, _MOST_NODES)
        kappas = kappa * np.array(product.shares)[product.used]
        grid = TorusGrid.plan(_angles(points), _angles(targets[waiting]), kappas, depth, tol)
        if grid is None or grid.size > _MOST_NODES:
            break
        if grid.size < worth:
            logs[waiting] = grid.log_sums(weights, n_jobs)
            waiting = waiting[np.isnan(logs[waiting])]
        if not waiting.size:
            return logs
    logs[waiting] = boxes.log_sums(targets[waiting], n_jobs)[0]
    return logs
