"""Rows whose numbers are not a direction: placeholders, and rows that are marked as bad."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from spherelearn.runtime.arrays import Booleans, Floats
from spherelearn.tables import conventions
from spherelearn.tables.angles import numbers_among
from spherelearn.tables.cells import Batch, by_value, quoted
from spherelearn.tables.columns import FLOW, Request, Selection
from spherelearn.tables.names import named_like, partners, stem
from spherelearn.tables.where import chosen_by_value

# A place this many steps of the recorded precision from (0, 0) makes that a likely place too.
_NEAR_STEPS = 10
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Screen:
    """Rows to leave out. `kind` is the word that --keep takes, and `reason` follows "rows"."""

    kind: str
    reason: str
    names: tuple[str, ...]
    catches: Callable[[Batch, Floats], Booleans]


def _are_zero(names: Sequence[str], batch: Batch, X: Floats) -> Booleans:
    return np.asarray(np.logical_and.reduce([numbers_among(batch.column(n)) == 0 for n in names]))


def _is_zero_bearing(batch: Batch, X: Floats) -> Booleans:
    return np.asarray(X[:, 0] == 0)


def _is_marked(name: str, values: Sequence[str], batch: Batch) -> Booleans:
    return by_value(batch.column(name), lambda text: text.lower().removesuffix(".0") in values) > 0


def _is_flagged(
    name: str, values: Sequence[str], overruling: Sequence[str], batch: Batch, X: Floats
) -> Booleans:
    flagged = _is_marked(name, values, batch)
    for other in overruling:
        flagged &= ~_is_marked(other, conventions.TRUE, batch)
    return flagged


def _is_lone_origin(batch: Batch, X: Floats) -> Booleans:
    """Exactly (0, 0), unless a grid, a transect, rounding or a close neighbour explains it."""
    on_equator = X[:, 0] == 0
    at_origin = on_equator & (X[:, 1] == 0) if on_equator.any() else on_equator
    if not at_origin.any():
        return np.asarray(at_origin)
    rest = X[~at_origin & ~np.isnan(X).any(axis=1)]
    rest[:, 1] = np.where(rest[:, 1] > 180, rest[:, 1] - 360, rest[:, 1])
    on_axes = (rest == 0).sum(axis=0)
    if on_axes.min() >= at_origin.sum() or 2 * on_axes.max() >= len(rest):
        return np.zeros(len(X), bool)
    rounded = (np.mean(rest.round(places) == rest) > 0.75 for places in range(_MOST_DECIMALS))
    decimals = next((places for places, holds in enumerate(rounded) if holds), _MOST_DECIMALS)
    nearest = np.abs(rest).max(axis=1).min()
    is_apart = len(rest) > 2 and nearest > 2 * np.ptp(rest, axis=0).max()
    is_precise = decimals > 0 and nearest > _NEAR_STEPS * 10.0**-decimals
    return np.asarray(at_origin & (is_apart or is_precise))


def _calms(selection: Selection, names: Sequence[str]) -> Iterator[Screen]:
    if selection.roles == FLOW:
        yield Screen("calms", "with no flow", (), partial(_are_zero, selection.names))
    elif selection.roles == ("angle",):
        speeds = [name for name in names if not re.search(conventions.NO_SPEED, stem(name))]
        for _, speed in partners(conventions.SPEEDS, selection.names, speeds):
            reason = f"of calm, where {quoted(speed)} is 0"
            yield Screen("calms", reason, (speed,), partial(_are_zero, [speed]))
            return


def _flags(names: Sequence[str], request: Request) -> Iterator[Screen]:
    chosen = chosen_by_value(request.where, names)
    overruling = named_like(conventions.OVERRULING_FLAG, names)
    for flag in conventions.FLAGS:
        for name in named_like(flag.column, request.free(names)):
            if name not in chosen and named_like(flag.beside, names):
                catches = partial(_is_flagged, name, flag.values, overruling)
                reason = f"marked as bad in {quoted(name)}"
                yield Screen("flagged", reason, (name, *overruling), catches)


def left_out_note(
    reason: str, count: int, first: str | None = None, kind: str = "", verb: str = "Left out"
) -> str:
    """A sentence on rows that were left out, and how to keep those of a `kind` in `KEEPABLE`."""
    place = f" (first at {first})" if first else ""
    remedy = f" To keep such rows, say --keep {kind}." if kind else ""
    return f"{verb} {count:,} row{'s' * (count > 1)} {reason}{place}.{remedy}"


def find_screens(selection: Selection, names: Sequence[str], request: Request) -> list[Screen]:
    """The screens that a table's names call for, less those whose rows are to be kept."""
    screens = [*_flags(names, request), *_calms(selection, names)]
    if selection.roles == ("lat", "lon"):
        screens.append(Screen("zeros", "at exactly (0, 0), far from the rest", (), _is_lone_origin))
    return [screen for screen in screens if not request.keeps(screen.kind)]


def coded_calms(selection: Selection, X: Floats, found: Sequence[Screen]) -> list[Screen]:
    """Weather stations give winds in tens of degrees, with 360 for north and 0 for a calm."""
    is_wind = selection.roles == ("angle",) and named_like(conventions.WIND, selection.names)
    if not is_wind or any(screen.kind == "calms" for screen in found):
        return []
    bearings = X[~np.isnan(X)]
    zero, north, *beside = (np.count_nonzero(bearings == at) for at in (0, 360, 350, 10))
    # Mere rounding would share north's rows equally between 0 and 360.
    is_shared = abs(zero - north) < 3 * np.sqrt(zero + north) and north < 0.4 * sum(beside)
    if not (zero and north) or is_shared or (bearings % 10).any():
        return []
    return [Screen("calms", "of calm, written as 0 where north is 360", (), _is_zero_bearing)]
