"""The results of cross-validating several rules on one sample, gathered one rule at a time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from spherelearn.evaluation.candidates import Candidate, describe_fallback, why_unsuited
from spherelearn.evaluation.folds import Folds, has_revisits, known_location_folds
from spherelearn.evaluation.sample import Sample
from spherelearn.evaluation.scoring import Rule, Scores, cross_validate
from spherelearn.runtime.arrays import Floats, Integers

KNOWN = "at_known_locations"
BLOCKS = "in_spatial_blocks"

# With fewer locations than this, each visited several times, new rows will revisit them too.
_FEW_LOCATIONS = 10
_SEVERAL_VISITS = 3
# An error rate from fewer repeated rows would mislead, unless they are much of a small table.
_FEWEST_REPEATS = 20
_MOST_SCORED = 50_000
# Every rule's held-out probabilities are kept, so many classes mean fewer rows.
_MOST_PROBABILITIES = 2**22


class Comparison:
    """What `spherelearn.compare` found.

    Attributes
    ----------
    classes : array
        The class of each class number.
    scheme : str
        How the rows were divided.
    left_out : dict
        The reason for each model that is not in the table.
    """

    def __init__(self, sample: Sample, folds: Folds, n_rows: int, rng: np.random.Generator) -> None:
        if not folds.splits or not folds.splits[0][0].size:
            raise ValueError(
                "Nothing can be held out, because every row has the same group, block or time. "
                "Use a column with several values, or none."
            )
        self.classes, self.scheme = sample.classes, folds.description
        self.left_out: dict[str, str] = {}
        self._rules: dict[str, Rule] = {}
        self._most_scored = min(_MOST_SCORED, _MOST_PROBABILITIES // len(sample.classes))
        self._sample, self._n_rows, self._rng = sample, n_rows, rng
        self._folds = folds.capped(self._most_scored, rng)
        self._scores: dict[str, Scores] = {}
        self._rows: dict[str, dict[str, float]] = {}
        self._fallbacks: list[str] = []
        self._further: dict[str, Folds] = {}
        count, self._known = sample.locations.count, None
        if has_revisits(sample) and len(sample) - count >= min(_FEWEST_REPEATS, len(sample) / 10):
            self._known = known_location_folds(sample, 5, rng)
        self._by_known = (
            folds.target == "at new locations"
            and count < _FEW_LOCATIONS
            and len(sample) >= _SEVERAL_VISITS * count
        )

    def add(self, name: str, forms: Sequence[Rule]) -> None:
        """Cross-validate the first of `forms` that can be fitted, or record why none can."""
        if why := why_unsuited(name, self._sample):
            return self.leave_out(name, why)
        failures = []
        for rule in forms:
            try:
                self._scores[name] = cross_validate(rule, self._sample, self._folds)
            except ValueError as failure:
                failures.append(str(failure))
                continue
            self._rules[name], self._rows[name] = rule, dict(self._scores[name].measures)
            if failures and isinstance(rule, Candidate):
                self._fallbacks.append(describe_fallback(name, rule, failures[0]))
            if self._by_known:
                self.add_known_locations(name)
            return None
        return self.leave_out(name, failures[-1])

    def leave_out(self, name: str, why: str) -> None:
        """Keep a model out of the table."""
        self.left_out[name] = why
        for record in (self._rules, self._rows, self._scores):
            record.pop(name, None)

    def add_folds(self, name: str, suffix: str, folds: Folds) -> None:
        """Score a rule of the table under other folds too, in columns that end with `suffix`."""
        if name not in self._rows or f"error_{suffix}" in self._rows[name]:
            return
        if suffix not in self._further:
            self._further[suffix] = folds.capped(self._most_scored, self._rng)
        try:
            measures = cross_validate(
                self._rules[name], self._sample, self._further[suffix]
            ).measures
        except ValueError:
            measures = {}
        for measure in ("error", "log_loss"):
            self._rows[name][f"{measure}_{suffix}"] = measures.get(measure, math.nan)

    def add_known_locations(self, name: str) -> None:
        """Where rows repeat, score a rule of the table at locations that it was trained on."""
        if self._known is not None:
            self.add_folds(name, KNOWN, self._known)

    def measure(self, name: str, column: str) -> float:
        """One cell of the table, or NaN if there is no such cell."""
        return self._rows.get(name, {}).get(column, math.nan)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and baseline, indexed by name and with the least log-loss first.

        The columns are ``error``, ``log_loss`` and ``brier``, each with a standard error
        (``error_se`` and so on), and ``seconds`` to fit and predict one fold. Where they apply,
        ``error_at_known_locations`` and ``error_in_spatial_blocks`` follow, with their log-losses.
        """
        names = pd.Index(self._ordered(), name="model")
        return pd.DataFrame([self._rows[name] for name in names], index=names)

    @property
    def models(self) -> dict[str, Candidate]:
        """The models, without the baselines, best first."""
        rules = {name: self._rules[name] for name in self._ordered()}
        return {name: rule for name, rule in rules.items() if isinstance(rule, Candidate)}

    @property
    def best(self) -> str:
        """The model with the least log-loss."""
        if not self.models:
            reasons = " ".join(f"{name}: {why}" for name, why in self.left_out.items())
            raise ValueError(f"No model can be cross-validated on these data. {reasons}")
        return next(iter(self.models))

    @property
    def reason(self) -> str:
        """Why `best` was chosen, and which kind of test rows it went by."""
        loss = self._criterion(self.best)
        if math.isinf(loss):
            return f"There are too few rows to compare models, so {self.best} is taken."
        target = "at known locations" if self._by_known else self._folds.target
        rivals = "".join(f", against {self._criterion(n):.4f} for {n}" for n in [*self.models][1:2])
        reason = f"{self.best} has the least cross-validated log-loss {target}: {loss:.4f}{rivals}."
        if self._by_known:
            reason += f" The rows revisit only {self._sample.locations.count} locations."
        return reason

    @property
    def shortcuts(self) -> list[str]:
        """Those of the `notes` that tell of rows left unused."""
        notes = []
        if len(self._sample) < self._n_rows:
            notes.append(
                f"To save time, cross-validation drew {len(self._sample):,} of the "
                f"{self._n_rows:,} rows at random. Kernel models do better with all of them."
            )
        if self._folds.n_scored < len(self._sample):
            notes.append(f"The scores are those of {self._folds.n_scored:,} held-out rows.")
        return notes

    @property
    def notes(self) -> list[str]:
        """Sentences to read with the table."""
        notes = [f"Cross-validation used {self.scheme}.", *self.shortcuts]
        notes += [
            f"Scores {folds.target} are from {folds.description} ({folds.n_scored:,} rows)."
            for folds in self._further.values()
        ]
        if self._sample.priors is not None:
            notes.append("Held-out rows are weighted so that the classes follow the priors.")
        if unseen := max((scores.n_unseen for scores in self._scores.values()), default=0):
            notes.append(
                f"The class of {unseen:,} held-out row(s) was missing from their training rows. "
                "They count as errors, and not towards the log-loss."
            )
        left_out = [f"{name} is left out: {why}" for name, why in self.left_out.items()]
        return notes + self._fallbacks + left_out

    def held_out(self, name: str) -> tuple[Integers, Floats]:
        """The true class numbers of the held-out rows, and the probabilities a model gave them."""
        if name not in self._scores:
            raise ValueError(f"{name!r} is not in the table, which has {', '.join(self._scores)}.")
        return self._scores[name].labels, self._scores[name].probabilities

    def to_dict(self) -> dict[str, Any]:
        """The results as plain values."""
        return {
            "best": self.best if self.models else None,
            "reason": self.reason if self.models else None,
            "scheme": self.scheme,
            "models": {name: dict(self._rows[name]) for name in self._ordered()},
            "left_out": dict(self.left_out),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4f}".format)
        return "\n".join([table, "", *([self.reason] if self.models else []), *self.notes])

    def _criterion(self, name: str) -> float:
        loss = self.measure(name, f"log_loss_{KNOWN}" if self._by_known else "log_loss")
        return math.inf if math.isnan(loss) else loss

    def _ordered(self) -> list[str]:
        return sorted(self._rows, key=self._criterion)
