"""Fitting Kent distributions whose shape is shared by parallel transport (Kent and Mardia, s. 4).

Statistics here have shape (problems, groups). The groups of a problem share a shape, and the
problems are solved side by side; a single Kent distribution is a problem with one group.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from spherelearn.distributions.concentration import NEGLIGIBLE_SPREAD
from spherelearn.distributions.kent_shape import kent_log_peaks, shapes_for
from spherelearn.distributions.secants import Secants
from spherelearn.distributions.statistics import ClassStatistics
from spherelearn.geometry.transport import (
    exponential,
    frame_at,
    in_frame,
    intrinsic_mean,
    length,
    logarithm,
    outer,
    transport,
)
from spherelearn.runtime.arrays import Booleans, Floats

_MOST_STEPS = 300
_LONGEST_STEP = 0.5
_DOUBTFUL_STRIDE, _SHORTEST_STRIDE = 0.1, 1e-6
# The search ends when the next step promises less log-likelihood a row than this.
_NEGLIGIBLE_GAIN = 1e-13
# A variance this much smaller than the largest is rounding error.
_THINNEST = 1e-14


class KentFit(NamedTuple):
    """The estimates, with one leading entry for each problem."""

    omega: Floats  # The frame at the central mean direction.
    frames: Floats  # Its transport to the mode of each group.
    kappa: Floats
    beta: Floats
    log_peak: Floats
    log_likelihood: Floats  # Per unit of weight.


class _Alignment(NamedTuple):
    """The best frames for given modes, and the data as seen in them."""

    omega: Floats
    frames: Floats
    offsets: Floats  # Each group's mean of z = (x1, x2, x3 - 1).
    products: Floats  # Each group's mean of z z'.
    moments: Floats  # Pooled, as `shapes_for` takes them.


def check_method(method: str) -> None:
    """Raise ValueError unless `method` names a way to fit."""
    if method not in ("ml", "moments"):
        raise ValueError(f'method must be "ml" or "moments", not {method!r}.')


def lacks_shape(statistics: ClassStatistics) -> Booleans:
    """Three distinct points on a sphere are never in line, so rank one means at most two."""
    variances = np.linalg.eigvalsh(statistics.scatters)
    return np.asarray(variances[:, 1] <= 1e-13 * variances[:, 2] + NEGLIGIBLE_SPREAD)


def fit_kent(statistics: ClassStatistics, method: str, modes: Floats | None = None) -> KentFit:
    """Fit by moments, then for "ml" climb from there. `modes` replaces the mean directions."""
    alignment = _align(statistics, statistics.means if modes is None else modes)
    shapes = shapes_for(alignment.moments)
    if method == "ml":
        _climb(statistics, alignment, shapes)
    log_peak = kent_log_peaks(shapes)
    slack, beta = shapes.T
    log_likelihood = log_peak - np.vecdot(shapes, alignment.moments)
    return KentFit(
        alignment.omega, alignment.frames, slack + 2 * beta, beta, log_peak, log_likelihood
    )


def _align(statistics: ClassStatistics, modes: Floats) -> _Alignment:
    """Pool the groups at their central direction, and turn the axes there to fit the pool."""
    shares = statistics.shares
    centre = intrinsic_mean(modes)
    omega = frame_at(centre)
    frames = transport(centre[:, None], modes) @ omega[:, None]
    frames[..., 2] = modes
    pool = np.einsum("pg,pgij->pij", shares, statistics.second_moments(frames, modes))
    twist = np.arctan2(2 * pool[:, 0, 1], pool[:, 0, 0] - pool[:, 1, 1]) / 2
    turn = np.zeros_like(omega)
    turn[:, 0, 0] = turn[:, 1, 1] = np.cos(twist)
    turn[:, 1, 0], turn[:, 0, 1], turn[:, 2, 2] = np.sin(twist), -np.sin(twist), 1
    frames = frames @ turn[:, None]

    products = statistics.second_moments(frames, modes)
    squares = np.einsum("pg,pgii->pi", shares, products)
    versine = squares.sum(axis=1) / 2
    narrow = np.maximum(squares[:, 2] + 2 * squares[:, 1], _THINNEST * versine)
    offsets = in_frame(statistics.centres - modes, frames)
    return _Alignment(omega @ turn, frames, offsets, products, np.stack([versine, narrow], axis=1))


def _climb(statistics: ClassStatistics, alignment: _Alignment, shapes: Floats) -> None:
    """Maximise the likelihood in place over the modes, with the best axes and shape for each."""
    active, strides = np.arange(len(shapes)), np.ones(len(shapes))
    gradients, leeways = _slopes(alignment, shapes, statistics.shares)
    secants = Secants(*gradients.shape)
    for _ in range(_MOST_STEPS):
        steps = secants.steps(active, gradients[active], partial(_respond, leeways[active]))
        gains = np.abs(np.vecdot(steps, gradients[active])) / 2
        unfinished = (gains > _NEGLIGIBLE_GAIN) & (strides[active] > _SHORTEST_STRIDE)
        if not unfinished.any():
            return
        active, steps = active[unfinished], steps[unfinished]
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        modes = alignment.frames[active, ..., 2]
        tangents = (steps * strides[active, None]).reshape(modes.shape)
        tangents -= np.vecdot(tangents, modes)[..., None] * modes
        trial = _align(statistics[active], exponential(modes, tangents))
        trial_shapes = shapes_for(trial.moments, shapes[active])
        # The shapes are the slopes of the loss in the moments, so this is the trapezoid rule.
        change = np.vecdot(shapes[active] + trial_shapes, trial.moments - alignment.moments[active])
        better = change < 0
        strides[active] = np.minimum(strides[active] * np.where(better, 2, 0.25), 1)
        moved = active[better]
        secants.forget(active[strides[active] < _DOUBTFUL_STRIDE])
        if not moved.size:
            continue
        trial = _Alignment(*(field[better] for field in trial))
        for field, values in zip((*alignment, shapes), (*trial, trial_shapes[better]), strict=True):
            field[moved] = values
        before = gradients[moved]
        gradients[moved], leeways[moved] = _slopes(trial, shapes[moved], statistics.shares[moved])
        moves = (trial.frames[..., 2] - modes[better]).reshape(before.shape)
        secants.remember(moved, moves, before - gradients[moved])


def _respond(leeways: Floats, gradients: Floats) -> Floats:
    """Newton's step for each mode, as if the other modes and the shape were fixed."""
    return in_frame(gradients.reshape(leeways.shape[:-1]), leeways).reshape(gradients.shape)


def _slopes(alignment: _Alignment, shapes: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The gradient in the modes, (problems, 3 groups), and each mode's inverse curvature."""
    slack, beta = shapes.T[..., None, None]
    products = alignment.products
    squares = products.diagonal(axis1=-2, axis2=-1)
    versine = squares.sum(axis=-1, keepdims=True) / 2
    signed_beta = 2 * beta * np.array([-1, 1])
    stiffness = slack + 4 * beta * np.array([0, 1])
    slopes = stiffness * alignment.offsets[..., :2] + signed_beta * products[..., :2, 2]
    curvatures = stiffness * (1 - versine) - signed_beta * (
        versine - squares[..., 2:] + squares[..., :2]
    )
    if shares.shape[1] > 1:
        torques = 4 * beta[..., 0] * shares * products[..., 0, 1]
        slopes += _twist_slopes(alignment, torques) / shares[..., None]
    # Away from a maximum the curvature may have either sign, or vanish.
    limits = np.maximum(np.abs(curvatures), np.abs(slopes) / _LONGEST_STEP)
    limits = np.where(limits > 0, limits, 1) * shares[..., None]
    axes = alignment.frames[..., :2]
    gradients = in_frame(slopes * shares[..., None], axes.mT).reshape(len(shapes), -1)
    return gradients, axes / limits[..., None, :] @ axes.mT


def _twist_slopes(alignment: _Alignment, torques: Floats) -> Floats:
    """The part of the gradient that comes from the curvature of the sphere.

    Moving either end of the arc from the centre to a mode twists that group's axes by the area
    that the arc sweeps, and moving any mode moves the centre. `torques` are the derivatives of
    the log-likelihood with respect to those twists.
    """
    omega = alignment.omega[:, None]
    arcs = in_frame(logarithm(omega[..., 2], alignment.frames[..., 2]), omega)[..., :2]
    angles = length(arcs)
    sideways = arcs[..., ::-1] * [-1, 1] / np.where(angles > 0, angles, 1)
    direct = -torques[..., None] * np.tan(angles / 2) * sideways

    # Implicit differentiation of the centre's definition: the arcs sum to zero.
    across = outer(sideways, sideways)
    stretch = 1 / np.sinc(np.minimum(angles, 3) / np.pi)[..., None]
    firmness = np.maximum(stretch * np.cos(angles)[..., None], -1)
    resistance = (np.eye(2) + (firmness - 1) * across).sum(axis=1)
    pull = np.linalg.pinv(resistance, hermitian=True) @ direct.sum(axis=1)[..., None]
    return np.asarray(direct + ((np.eye(2) + (stretch - 1) * across) @ pull[:, None])[..., 0])
