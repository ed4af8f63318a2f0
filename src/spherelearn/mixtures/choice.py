"""Choosing among mixtures: the number of sets, their family, and a background."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from spherelearn.distributions.base import Distribution
from spherelearn.distributions.normaliser import log_sphere_area
from spherelearn.distributions.von_mises_fisher import VonMisesFisher
from spherelearn.distributions.watson import Watson
from spherelearn.mixtures.descent import (
    FEWEST_OBSERVATIONS_IN_A_SET,
    are_doubtful,
    descend,
    excess_dispersion,
    reshape,
    start,
)
from spherelearn.mixtures.em import Sets, improve
from spherelearn.mixtures.evidence import (
    Evidence,
)
from spherelearn.mixtures.shapes import FamilyShape, shape_for

# How many sets a search may start from, on the circle or sphere and in more dimensions.
_MOST_FOUND, _MOST_FOUND_IN_EMBEDDINGS = 48, 192
_FIRST_COUNT = 12
_FINALISTS = 2
# A descent ends after this many mixtures in a row that are worse than its best.
_PATIENCE = 2
_MOST_STEPS = 200
# With few observations, BIC alone finds sets in uniform data too often.
_LEAST_PRICE_OF_A_PARAMETER = 3.0
# Three times what a needless parameter gains.
_PRICE_AGAINST_A_GIRDLE = 1.5
# An oval set this long reaches right round the sphere; an even girdle has 0.5.
_GIRDLE_VARIANCE = 0.2


@dataclass(frozen=True)
class Choice:
    """The rows that are searched, and what is asked. None leaves a choice to the criterion."""

    evidence: Evidence
    families: Sequence[type[Distribution]]
    n_sets: int | None
    background: bool | None
    distinct: bool
    excess: float = 0.0

    @property
    def parameter_price(self) -> float:
        return max(math.log(self.evidence.size) / 2, _LEAST_PRICE_OF_A_PARAMETER)

    def price(self, sets: Sets) -> float:
        """The log-likelihood that each set must earn."""
        parameters = shape_of(sets).family.count_parameters(self.evidence.dimension)
        return (parameters + 1) * self.parameter_price

    def merit(self, sets: Sets) -> float:
        """Minus half of the Bayesian information criterion (Schwarz 1978).

        With `excess` dispersion it is that of a quasi-likelihood, in which the densities count for
        less beside the shares.
        """
        spared = 0.0 if sets.background else self.parameter_price
        spared -= self.excess * self.evidence.size * entr([*sets.shares, sets.background]).sum()
        return float(
            sets.log_likelihood - len(sets) * self.price(sets) + spared + self.rebate(sets)
        )

    def rebate(self, sets: Sets) -> float:
        """What an oval mixture would save if those of its sets that are round were fitted so.

        Otherwise two round sets would be a cheaper way to describe the one oval set among several.
        """
        variances = shape_of(sets).oval_variances(sets.parameters)
        if variances is None or len(self.families) == 1:
            return 0.0
        # What an observation gains over a round fit, if the set is normal.
        elongations = np.log(variances.mean(axis=1)) - np.log(variances).mean(axis=1)
        gains = np.sort(elongations * sets.shares * self.evidence.size)
        # One set pays in full, and for being the one that was picked.
        return float(np.maximum(2 * self.parameter_price - gains[:-1], 0).sum() - np.log(len(sets)))

    def rank(self, sets: Sets) -> tuple[bool, float]:
        """Higher is better. A mixture with a doubtful set is the last resort."""
        is_free = self.n_sets is None and len(sets) > 1
        is_sound = not (is_free and are_doubtful(sets, self.evidence, self.distinct).any())
        return is_sound, self.merit(sets)

    def path(self, sets: Sets) -> list[Sets]:
        """The mixtures on the way down from `sets`."""
        if self.n_sets is not None:
            return list(descend(sets, self.evidence, self.n_sets, None, self.distinct))
        path: list[Sets] = []
        best, since_best = -math.inf, 0
        for smaller in descend(
            sets, self.evidence, 1, self.price(sets), self.distinct, self.excess
        ):
            path.append(smaller)
            is_sound, merit = self.rank(smaller)
            since_best += merit < best
            if is_sound and merit > best:
                best, since_best = merit, 0
            if since_best == _PATIENCE:
                break
        return path

    def first_path(self, shape: FamilyShape) -> list[Sets]:
        """A descent from plenty of round sets, begun again from more if most of them stay."""
        evidence, background = self.evidence, self.background is not False
        room = min(len(evidence.points), math.ceil(evidence.size / FEWEST_OBSERVATIONS_IN_A_SET))
        if self.n_sets is not None:
            count = max(min(plenty(self.n_sets), room), self.n_sets)
            return self.path(start(shape, evidence, count, background))
        most = min(_MOST_FOUND if evidence.dimension <= 3 else _MOST_FOUND_IN_EMBEDDINGS, room)
        count = min(_FIRST_COUNT, most)
        while True:
            path = self.path(start(shape, evidence, count, background))
            is_enough = 3 * len(max(path, key=self.rank)) < 2 * count
            if not is_enough and count == most < room and self.distinct:
                logging.getLogger("spherelearn").info(
                    "The search starts from %d sets, and these rows may hold more.", most
                )
            if is_enough or count == most:
                return path
            count = min(2 * count, most)

    def path_in(self, shape: FamilyShape, first: list[Sets]) -> list[Sets]:
        """A descent in another family, from a little above the best of the `first` path."""
        if shape is first[0].shape:
            return first
        least = (self.n_sets or len(max(first, key=self.merit))) + 2
        origin = next((sets for sets in reversed(first) if len(sets) >= least), first[0])
        return self.path(reshape(origin, shape, self.evidence))

    def polish(self, sets: Sets) -> Sets:
        """Let the EM converge, with a background and without if that is open."""
        rivals = [converge(sets, self.evidence)]
        if self.background is None:
            bare = improve(rivals[0].with_background(0), self.evidence, 4)
            if self.merit(bare) > self.merit(rivals[0]) - self.price(bare):
                rivals.append(converge(bare, self.evidence))
        best = max(rivals, key=self.rank)
        if self.rank(best)[0]:
            return best
        # A set became doubtful on the way, so either it goes or the EM stops short.
        return max(sets, self.polish(max(self.path(best)[1:], key=self.rank)), key=self.rank)

    def resolve_girdles(self, best: Sets, finalists: list[Sets]) -> Sets:
        """A girdle is a cheap stand-in for a row of sets, so those need less evidence to win."""
        rival = next((sets for sets in finalists if not _has_girdle(sets)), None)
        if rival is None:
            return best
        rival = self.polish(rival)
        further = len(rival) * self.price(rival) - len(best) * self.price(best)
        needed = max(further, 0) * _PRICE_AGAINST_A_GIRDLE / self.parameter_price
        is_better = rival.log_likelihood - best.log_likelihood > needed
        return rival if is_better else best

    def best(self) -> Sets | None:
        """The best mixture, or None if the background alone is better."""
        first = self.first_path(shape_for(Watson if self.evidence.axial else VonMisesFisher))
        if self.distinct and self.n_sets is None and self.evidence.dimension > 3:
            finest = max(first, key=self.rank)
            # Cutting one set across its longest axis about earns the excess once, so ask for twice.
            choice = replace(self, excess=2 * excess_dispersion(finest, self.evidence))
            return choice.best_from(choice.path(finest))
        return self.best_from(first)

    def best_from(self, first: list[Sets]) -> Sets | None:
        """`best`, given a descent of round sets."""
        finalists = []
        for family in self.families:
            path = self.path_in(shape_for(family), first)
            finalists += path[-1:] if self.n_sets else sorted(path, key=self.rank)[-_FINALISTS:]
        finalists.sort(key=self.rank, reverse=True)
        best = self.polish(finalists[0])
        for sets in finalists[1:]:
            # Polishing seldom gains more than a set costs.
            if self.merit(sets) + self.price(sets) > self.merit(best):
                best = max(best, self.polish(sets), key=self.rank)
        if self.distinct and self.n_sets is None and _has_girdle(best):
            best = self.resolve_girdles(best, finalists)
        if self.n_sets or self.background is False:
            return best
        uniform = -self.evidence.size * log_sphere_area(self.evidence.dimension)
        return best if self.merit(best) > uniform else None


def plenty(n_sets: int) -> int:
    """How many sets to start from, to end with `n_sets`."""
    return 2 * n_sets + 4


def shape_of(sets: Sets) -> FamilyShape:
    """The shape of sets that a search made."""
    assert isinstance(sets.shape, FamilyShape)
    return sets.shape


def _has_girdle(sets: Sets) -> bool:
    variances = shape_of(sets).oval_variances(sets.parameters)
    if variances is None:
        return False
    major, minor = variances[:, 0], variances[:, -1]
    return bool(((major > _GIRDLE_VARIANCE) & (major > 2 * minor)).any())


def converge(sets: Sets, evidence: Evidence, n_jobs: int | None = 1) -> Sets:
    """EM steps, until they gain much less than sampling error could."""
    tolerance = evidence.dimension * (0.002 + 3e-6 * evidence.size)
    return improve(sets, evidence, _MOST_STEPS, tolerance, n_jobs)
