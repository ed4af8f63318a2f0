"""The column of numbers to predict."""

import numpy as np

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.annotations import read_numbers
from spherelearn.tables.cells import Batch, quoted
from spherelearn.tables.joint_plan import AnyPlan
from spherelearn.tables.plan import is_sentinel


def read_values(batch: Batch, name: str, plan: AnyPlan) -> Floats:
    """`read_numbers` for the number to predict."""
    advice = "--value needs plain numbers. Give classes with --label, or a code with --missing."
    return read_numbers(batch, name, plan.selection.names[0], advice, plan.missing)


def value_notes(values: Floats, name: str) -> list[str]:
    """The range of the values, and a warning if one end of it looks like a code for no value."""
    notes = [f"Values from {quoted(name)}: {values.min():.6g} to {values.max():.6g}."]
    for code in {values.min(), values.max()}:
        rest = values[values != code]
        if rest.size and is_sentinel(code) and np.abs(rest - code).min() > np.ptp(rest) > 0:
            notes.append(
                f"Warning: {code:g} lies far from the other values. If it means no value, say "
                f"--missing={code:g}."
            )
    return notes
