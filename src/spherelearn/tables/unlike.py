"""Palaeomagnetic rows that must not be averaged: other frames of reference, other components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spherelearn.runtime.arrays import Booleans
from spherelearn.tables import conventions
from spherelearn.tables.annotations import Labels
from spherelearn.tables.cells import Batch, listed, quoted
from spherelearn.tables.columns import Request, Selection
from spherelearn.tables.names import named_like
from spherelearn.tables.where import chosen_by_value


def _values(batch: Batch, name: str) -> np.ndarray:
    labels = Labels.read(batch.column(name))
    return np.array([text.removesuffix(".0") for text in labels.names], object)[labels.codes]


@dataclass(frozen=True)
class Variants:
    """The columns that give each row's frame and component, unless the user has dealt with them."""

    frame: str | None = None
    component: str | None = None

    @classmethod
    def find(cls, selection: Selection, names: Sequence[str], request: Request) -> "Variants":
        """A column that is the label, or whose values --where names, is the user's affair."""
        if selection.coordinates != "decinc" and not named_like("(?:vgp|pole).*", selection.names):
            return cls()
        chosen = chosen_by_value(request.where, names)
        free = [name for name in request.free(names) if name not in chosen]
        patterns = conventions.FRAME, conventions.COMPONENT
        return cls(*(next(iter(named_like(pattern, free)), None) for pattern in patterns))

    @property
    def names(self) -> list[str]:
        """The columns that `alike` needs."""
        return list(filter(None, [self.frame, self.component]))

    def alike(self, batch: Batch, usable: Booleans) -> tuple[Booleans, list[str]]:
        """The usable rows of one frame, and a sentence that names it. Refuses mixed components."""
        notes = []
        if self.frame:
            frames = _values(batch, self.frame)
            if present := sorted(set(frames[usable]) - {""}):
                best = next((code for code in conventions.FRAMES if code in present), present[0])
                others = usable & (frames != best)
                usable = usable & ~others
                notes.append(_frame_note(self.frame, best, present, int(others.sum())))
        if self.component:
            components = sorted(set(_values(batch, self.component)[usable]) - {""})
            if len(components) > 1:
                example = quoted(f"{self.component}={components[0]}")
                raise ValueError(
                    f"The rows mix the components {listed(components)}, which must not be "
                    f"averaged. Choose one, as in --where {example}. To take several as one, "
                    "give --where for each."
                )
        return usable, notes


def _frame_note(name: str, frame: str, present: list[str], left_out: int) -> str:
    meaning = conventions.FRAMES.get(frame, "partly untilted")
    note = f"Directions are in the {meaning} frame ({name}={frame})."
    if left_out:
        note += f" Left out {left_out:,} row{'s' * (left_out > 1)} in another frame or none."
    if others := [code for code in present if code != frame]:
        note += f" Choose another with --where {name}={others[0]}."
    return note
