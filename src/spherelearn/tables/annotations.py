"""The columns that accompany the directions: labels, groups and weights."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spherelearn.runtime.arrays import Floats, Integers
from spherelearn.tables.angles import Notation, is_no_value, numbers_among, parse_angles
from spherelearn.tables.cells import (
    INVISIBLE,
    Batch,
    CellError,
    as_text,
    is_numeric,
    listed,
    quoted,
)

CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_MOST_LOOKALIKES = 5
_MOST_UNQUESTIONED_CODES = 20
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_SPACING = re.compile(r"[^\S\r\n]+")


def tidy_label(text: str) -> str:
    """Spacing that cannot be seen, and the two ways that Unicode has to write é, do not count."""
    return _SPACING.sub(" ", _INVISIBLE.sub("", unicodedata.normalize("NFC", text))).strip()


@dataclass(frozen=True)
class Labels:
    """Text as typed: `codes` index `names`, where the empty name stands for no label."""

    names: NDArray[Any]
    codes: Integers

    @classmethod
    def read(cls, cells: pa.Array) -> "Labels":
        """Read any column, with each cell as `tidy_label` leaves it."""
        is_coded = cells.type == CODED_TEXT and not (
            cells.null_count or cells.dictionary.null_count
        )
        typed = cells if is_coded else as_text(cells).fill_null("").dictionary_encode()
        tidy = [tidy_label(name) for name in typed.dictionary.to_pylist()]
        merged = pa.array(tidy, pa.string()).dictionary_encode()
        codes = typed.indices.to_numpy().astype(np.int64)
        if len(merged.dictionary) < len(tidy):
            codes = merged.indices.to_numpy().astype(np.int64).take(codes)
        return cls(np.array(merged.dictionary.to_pylist(), dtype=object), codes)

    @property
    def is_blank(self) -> NDArray[np.bool_]:
        """Which rows have no label."""
        blank = self.names == ""
        return blank.take(self.codes) if blank.any() else np.zeros(len(self.codes), np.bool_)


def lookalike_notes(classes: list[str]) -> list[str]:
    """Point out labels that were probably meant to be one."""
    spellings = defaultdict(list)
    for name in classes:
        key = unicodedata.normalize("NFKC", name).casefold().removesuffix(".0").rstrip(".")
        spellings[" ".join(key.split())].append(name)
    return [
        f"Warning: the labels {listed(sorted(alike))} differ only by case or punctuation, "
        "and are kept as separate classes."
        for alike in spellings.values()
        if len(alike) > 1
    ][:_MOST_LOOKALIKES]


def check_classes(y: NDArray[Any], name: str) -> None:
    """Refuse labels, read as text, that are measurements rather than the codes of classes."""
    counted = pa.array(y, pa.string()).value_counts()
    classes, counts = counted.field("values"), counted.field("counts").to_numpy()
    if len(classes) <= _MOST_UNQUESTIONED_CODES:
        return
    numbers = numbers_among(classes)
    if not all(map(is_no_value, classes.filter(np.isnan(numbers)).to_pylist())):
        return
    if 2 * len(classes) > len(y) or ((numbers % 1 > 0).any() and counts.min() == 1):
        raise ValueError(
            f"{quoted(name)} looks like a measurement: it has {len(classes):,} different numbers "
            f"in {len(y):,} rows. --label needs classes. To predict the number, give it to fit, "
            "compare or report with --value. If the numbers are codes, put a letter before each."
        )


def _refuse_thousands(cells: pa.Array, mark: str) -> None:
    """1,250 is ambiguous, unless a cell such as 0,5 shows the mark to be a decimal one."""
    grouped = pc.match_substring_regex(cells, rf"^\s*[1-9]\d?\d?[{mark}]\d\d\d\s*$")
    if pc.any(grouped).as_py() and grouped.equals(pc.match_substring(cells, mark)):
        row = pc.index(grouped, True).as_py()
        raise CellError(row, "may have a decimal mark or a thousands separator")


def _has_decimal_commas(angles: pa.Array) -> bool:
    """Whether a column of angles shows the comma to be the table's decimal mark."""
    return bool(pc.any(pc.match_substring(as_text(angles[:1000]), ",")).as_py())


def read_numbers(
    batch: Batch, name: str, direction: str, advice: str, missing: Collection[str] = ()
) -> Floats:
    """A column of numbers, with NaN for a gap. `direction` names a column of angles."""
    cells = batch.column(name)
    with batch.blaming(name, advice):
        if not is_numeric(cells):
            thousands = "." if _has_decimal_commas(batch.column(direction)) else ","
            _refuse_thousands(as_text(cells), thousands)
        return parse_angles(cells, Notation.NUMBER, missing).values


def read_weights(batch: Batch, name: str, direction: str) -> Floats:
    """`read_numbers` for weights."""
    advice = "Write each weight as a plain number, 0 or more."
    weights = read_numbers(batch, name, direction, advice)
    with batch.blaming(name, advice):
        if (weights < 0).any():
            raise CellError(int((weights < 0).argmax()), "is negative")
    return weights


def _is_evenly_spaced(values: Floats) -> bool:
    """Gaps of whole steps are allowed, as where a grid covers only the land."""
    gaps = np.diff(np.unique(values))
    if not gaps.size:
        return True
    steps = gaps / np.median(gaps)
    return bool(np.mean(np.abs(steps - 1) < 0.05) >= 0.5)


def area_weights(X: Floats) -> Floats:
    """The area of each cell of a regular grid of latitudes and longitudes, scaled to mean 1."""
    latitudes, longitudes = np.unique(X[:, 0]), np.unique(X[:, 1])
    is_shared = len(latitudes) < len(X) and len(longitudes) < len(X)
    if not (is_shared and _is_evenly_spaced(latitudes) and _is_evenly_spaced(longitudes)):
        raise ValueError(
            "--weight area needs a regular grid of latitudes and longitudes, and these points "
            "are not on one. Give a column of weights instead."
        )
    half_step = np.median(np.diff(latitudes)) / 2 if len(latitudes) > 1 else 0.5
    north, south = (np.radians(np.clip(X[:, 0] + side * half_step, -90, 90)) for side in (1, -1))
    areas = np.sin(north) - np.sin(south)
    return np.asarray(areas / areas.mean())
