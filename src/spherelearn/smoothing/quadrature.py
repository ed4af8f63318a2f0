"""Integrals over the sphere of functions of the angle from a centre, in any dimension."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.polynomial.legendre import leggauss

from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.runtime.arrays import Floats

Function: TypeAlias = Callable[[Floats], Floats]

_NODES, _WEIGHTS = leggauss(16)
_HALVINGS = 2.0 ** -np.arange(1, 41)
# In high dimensions the mass gathers at the outer end; with heavy tails, at the inner one.
_FIRST_EDGES = np.unique([*np.linspace(0, 1, 33), *_HALVINGS, *(1 - _HALVINGS[:16])])
_TOLERANCE = 1e-13
_MOST_PANELS = 2000
_MOST_HALVINGS = 40
_CELLS_A_PANEL = 64
# Beyond this many standard deviations from a right angle, an azimuth has no mass.
_AZIMUTH_DEVIATIONS = 6.0


def haversine(angle: Floats | float) -> Floats:
    """``(1 - cos(angle)) / 2``, without cancellation."""
    return np.asarray(np.sin(angle / 2) ** 2)


def angle_of(haversines: Floats | float) -> Floats:
    """The inverse of `haversine`; values outside [0, 1] give 0 or pi."""
    return np.asarray(2 * np.arcsin(np.sqrt(np.clip(haversines, 0, 1))))


def _gauss(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Nodes and weights for each interval, along a new last axis."""
    half = (high - low)[..., None] / 2
    return low[..., None] + half * (1 + _NODES), half * _WEIGHTS


def _log_ring(dimension: int, angles: Floats) -> Floats:
    """Log of the area of the ring at each angle from a centre."""
    sines = np.maximum(np.sin(angles), np.finfo(np.float64).tiny)
    return np.asarray(log_sphere_area(dimension - 1) + (dimension - 2) * np.log(sines))


class RadialMass:
    """The mass of ``exp(log_height(angle))`` on the cap of angular radius `reach`.

    Panels are halved until their Gauss sums settle, which also copes with steps and kinks.
    """

    def __init__(self, log_height: Function, dimension: int, reach: float) -> None:
        self._log_height, self._dimension = log_height, dimension
        edges = reach * _FIRST_EDGES
        for _ in range(_MOST_HALVINGS):
            finer = np.sort(np.append(edges, (edges[:-1] + edges[1:]) / 2))
            halves = self._log_masses(finer)
            self.log_total = float(np.logaddexp.reduce(halves))
            shares = np.exp(halves - self.log_total).reshape(-1, 2).sum(axis=1)
            change = np.abs(shares - np.exp(self._log_masses(edges) - self.log_total))
            unsettled = change > _TOLERANCE * dimension
            if not unsettled.any() or edges.size > _MOST_PANELS:
                break
            edges = np.sort(np.append(edges, finer[1::2][unsettled]))
        self._edges = finer

    def _log_masses(self, edges: Floats) -> Floats:
        angles, weights = _gauss(edges[:-1], edges[1:])
        logs = self._log_height(angles) + _log_ring(self._dimension, angles)
        peaks = np.maximum(logs.max(axis=1), np.finfo(np.float64).min)
        with np.errstate(divide="ignore"):
            return np.asarray(peaks + np.log((weights * np.exp(logs - peaks[:, None])).sum(axis=1)))

    def quantiles(self, levels: Floats, cells_a_panel: int = _CELLS_A_PANEL) -> Floats:
        """The angles within which these shares of the mass lie."""
        steps = np.arange((self._edges.size - 1) * cells_a_panel + 1) / cells_a_panel
        edges = np.interp(steps, np.arange(self._edges.size), self._edges)
        shares = np.append(0, np.exp(self._log_masses(edges) - self.log_total).cumsum())
        return np.asarray(np.interp(levels * shares[-1], shares, edges))


def overlap(
    log_height: Function, dimension: int, reach: float, edges: Floats, separations: Floats
) -> Floats:
    """Logs of the integral of the product of two copies of a function, `separations` apart.

    `log_height` takes the haversine of the angle from its centre, and vanishes beyond the angle
    `reach`. `edges` are angles that divide its mass into smooth pieces. The integral is twice that
    over the points nearer the first centre, where the second copy has no sharp peak.
    """
    apart = separations[:, None]
    corners = [apart / 2, np.pi - apart / 2, np.abs(reach - apart), 2 * np.pi - reach - apart]
    breaks = np.sort(np.hstack([np.tile(edges, apart.shape), *corners]).clip(edges[0], edges[-1]))
    angles, weights = (
        part.reshape(len(apart), -1) for part in _gauss(breaks[:, :-1], breaks[:, 1:])
    )
    # The law of haversines: the second centre is at nearest + swing * haversine(azimuth).
    own, nearest = haversine(angles), haversine(angles - apart)
    swing = np.maximum(np.sin(angles) * np.sin(apart), 1e-300)
    if dimension == 2:
        other = nearest[..., None] + swing[..., None] * np.array([0.0, 1.0])
        shares = (other >= own[..., None]) / 2
    else:
        margin = min(np.pi / 2, _AZIMUTH_DEVIATIONS / math.sqrt(dimension - 2))
        limits = angle_of((np.stack([own, np.full_like(own, haversine(reach))]) - nearest) / swing)
        azimuths, shares = _gauss(*limits.clip(np.pi / 2 - margin, np.pi / 2 + margin))
        shares *= np.exp(_log_ring(dimension - 1, azimuths) - log_sphere_area(dimension - 1))
        other = nearest[..., None] + swing[..., None] * haversine(azimuths)
    logs = (log_height(own) + _log_ring(dimension, angles))[..., None] + log_height(other)
    peak = logs.max()
    terms = np.exp(logs - peak) * shares * weights[..., None]
    with np.errstate(divide="ignore"):
        return np.asarray(peak + np.log(2 * terms.sum(axis=(1, 2))))
