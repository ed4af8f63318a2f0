"""Expectation-maximisation (Dempster, Laird and Rubin 1977) for sets over a uniform background.

Arrays have the shape (sets, rows). Axes before those number mixtures that are fitted side by side.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.mixtures.evidence import Evidence
from spherelearn.runtime.arrays import Floats
from spherelearn.runtime.threads import map_in_threads

# No membership is smaller than this, so that no set is ever quite empty, nor any sum subnormal.
SMALLEST_LOG = -200.0
_SMALLEST_SINGLE_LOG = -80.0


class Totals(NamedTuple):
    """What the rows give to each set."""

    masses: Floats
    sizes: Floats  # Kish's effective number of observations.
    sums: list[Any]  # From `Shape.summarise`, for each block of rows.

    def means(self) -> Floats:
        """The sums over all blocks, for each unit of mass."""
        return np.asarray(sum(self.sums) / self.masses[..., None])


class Shape(ABC):
    """How the sets of one family are fitted to weighted rows, all at once."""

    @abstractmethod
    def summarise(self, rows: Evidence, masses: Floats, guides: Floats) -> Any:
        """What `fit` needs of a block of rows. `guides` are where the sets lay before."""

    @abstractmethod
    def fit(self, totals: Totals, evidence: Evidence) -> tuple[Floats, Any]:
        """The sets' centres, and their parameters in any form that `log_densities` takes."""

    @abstractmethod
    def log_densities(self, parameters: Any, rows: Evidence) -> Floats:
        """A new array of shape (sets, rows)."""


@dataclass(frozen=True)
class Sets:
    """A mixture. Its `shares` and its `background`, which is 0 if it has none, add up to one."""

    shape: Shape
    centres: Floats
    parameters: Any
    shares: Floats
    background: float
    sizes: Floats
    log_likelihood: Any = -math.inf

    def __len__(self) -> int:
        return int(self.shares.shape[-1])

    def log_parts(self, rows: Evidence) -> Floats:
        """Each set's log density, plus the log of its share."""
        logs = self.shape.log_densities(self.parameters, rows)
        logs += np.log(self.shares)[..., None]
        return logs

    def with_background(self, share: float) -> "Sets":
        """The same sets over another background."""
        return replace(self, shares=self.shares * (1 - share) / self.shares.sum(), background=share)


class Memberships(NamedTuple):
    """The probability that each row belongs to each set or to the background, and its density."""

    sets: Floats
    background: Floats
    log_densities: Floats


def _exponentiate(logs: Floats, single: bool) -> Floats:
    if not single:
        return np.exp(np.maximum(logs, SMALLEST_LOG, out=logs), out=logs)
    short = np.maximum(logs, _SMALLEST_SINGLE_LOG, out=logs).astype(np.float32)
    logs[...] = np.exp(short, out=short)
    return logs


def share_out(
    log_parts: Floats, background: float, dimension: int, single: bool = False
) -> Memberships:
    """The E step, from `Sets.log_parts`, which is overwritten.

    With `single` the exponentials have seven digits, which is much quicker and ample for a fit.
    """
    level = math.log(background) - log_sphere_area(dimension) if background else -math.inf
    peaks = log_parts.max(axis=-2, initial=level)
    log_parts -= peaks[..., None, :]
    parts = _exponentiate(log_parts, single)
    total, rest = parts.sum(axis=-2), np.zeros(peaks.shape)
    if background:
        rest = _exponentiate(level - peaks, single)
        total += rest
    inverse = 1 / total
    parts *= inverse[..., None, :]
    return Memberships(parts, rest * inverse, peaks + np.log(total))


def expect(sets: Sets, rows: Evidence) -> Memberships:
    """The E step."""
    return share_out(sets.log_parts(rows), sets.background, rows.dimension)


class _Tally(NamedTuple):
    masses: Floats
    loads: Floats
    sums: Any


def _tally(shape: Shape, rows: Evidence, memberships: Floats, guides: Floats) -> _Tally:
    masses = memberships * rows.counts[..., None, :]
    loads = (masses @ rows.loads[..., None])[..., 0]
    return _Tally(masses.sum(axis=-1), loads, shape.summarise(rows, masses, guides))


def _from_tallies(shape: Shape, evidence: Evidence, tallies: list[_Tally], rest: float) -> Sets:
    masses, loads, sums = zip(*tallies, strict=True)
    mass = np.add.reduce(masses)
    totals = Totals(mass, mass * (mass / sum(loads)), list(sums))
    total = mass.sum(axis=-1, keepdims=True) + rest
    background = rest and rest / total.item()
    return Sets(shape, *shape.fit(totals, evidence), mass / total, background, totals.sizes)


def maximise(
    shape: Shape, evidence: Evidence, memberships: Floats, guides: Floats, rest: float = 0.0
) -> Sets:
    """The M step. `rest` is the background's mass, and `guides` are near the sets' centres."""
    return _from_tallies(shape, evidence, [_tally(shape, evidence, memberships, guides)], rest)


def improve(
    sets: Sets, evidence: Evidence, steps: int, tolerance: float = 0.0, n_jobs: int | None = 1
) -> Sets:
    """Take EM steps, until one changes the log-likelihood by less than `tolerance`.

    The result's `log_likelihood` is that from which its last step began.
    """

    def survey(part: slice) -> tuple[_Tally, float, Floats]:
        rows = evidence.take(part)
        found = share_out(sets.log_parts(rows), sets.background, rows.dimension, single=True)
        rest = float(found.background @ rows.counts) if sets.background else 0.0
        tally = _tally(sets.shape, rows, found.sets, sets.centres)
        return tally, rest, np.vecdot(found.log_densities, rows.counts)

    before: Any = -math.inf
    for _ in range(steps):
        surveys = map_in_threads(survey, evidence.parts(), n_jobs, "Fitting sets")
        tallies, rests, likelihoods = zip(*surveys, strict=True)
        now = sum(likelihoods)
        sets = _from_tallies(sets.shape, evidence, list(tallies), sum(rests))
        if tolerance and np.abs(now - before).max() < tolerance:
            break
        before = now
    return replace(sets, log_likelihood=now)
