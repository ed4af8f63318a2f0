"""How a model declares that it can be fitted to batches of rows, one at a time."""

from abc import ABC, abstractmethod
from typing import Any, Self

from numpy.typing import NDArray

from spherelearn.samples.rows import Rows


class FitsSummaries(ABC):
    """A model that needs only a summary of each batch. Two summaries ``merge`` into one."""

    @property
    def needs_sample(self) -> bool:
        """Whether `fit` must first see a random sample, on which it chooses its smoothing."""
        return False

    @abstractmethod
    def summarise(self, rows: Rows, classes: NDArray[Any], memory: float) -> Any:
        """What the model needs to know of rows labelled by `classes`, in `memory` bytes."""

    @abstractmethod
    def fit_summary(self, summary: Any) -> Self:
        """Fit to the merged results of `summarise`."""
