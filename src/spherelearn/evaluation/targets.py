"""The two things that can be predicted, and how the errors of each are judged and written."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

TargetName: TypeAlias = Literal["label", "value"]


@dataclass(frozen=True)
class Target:
    """A label or a value.

    Attributes
    ----------
    name : "label" or "value"
    baseline : str
        The learner that ignores the directions.
    criterion : str
        The measure by which models are ranked.
    """

    name: TargetName
    baseline: str
    criterion: str
    baseline_phrase: str
    criterion_phrase: str
    error_phrase: str
    loss_phrase: str

    def error_from(self, mean_miss: float) -> float:
        """The error, given the mean of the rows' misses: 0 or 1 for a label, or else squares."""
        return math.sqrt(mean_miss) if self.name == "value" else mean_miss

    def written(self, error: float, like: float | None = None) -> str:
        """A percentage, or a value's error to the fourth digit of itself or of `like`."""
        if self.name == "label":
            return f"{error:.2%}"
        size = error if like is None else like
        if not 1e-4 <= size < 1e12:
            return f"{error:.4g}"
        return f"{error:,.{max(3 - math.floor(math.log10(size)), 0)}f}"


_RMS = "root mean square error"
LABEL = Target(
    "label", "majority", "log_loss", "the majority rule", "log-loss", "error", "log-loss"
)
VALUE = Target("value", "mean", "error", "the mean", _RMS, _RMS, "squared error")


def target_named(name: str) -> Target:
    """`LABEL` or `VALUE`."""
    if name not in ("label", "value"):
        raise ValueError(f'target must be "label" or "value", not {name!r}.')
    return LABEL if name == "label" else VALUE
