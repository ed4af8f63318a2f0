"""A settled way to read directions, which applies to any batch of any file with these columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Booleans, Floats
from spherelearn.runtime.threads import map_in_threads
from spherelearn.tables.angles import Angles, Notation, compass_bearing, parse_angles
from spherelearn.tables.cells import Batch, CellError, as_text, is_numeric, listed, quoted
from spherelearn.tables.columns import Selection

_ADVICE = "Correct it, or give it to --missing if it stands for no value."
_ROWS_FOR_THREADS = 50_000
_SMALLEST_PROJECTED = 10_000.0
# A right angle rounded to 1.571 radians is a little over 90 degrees.
_ROUNDING_DEGREES = 0.06
_NINES = [10.0**digits - 10.0**-places for digits in range(2, 9) for places in range(5)]
_SENTINELS = np.round([*_NINES, 990, 998, 999.25, 9998, 888, 8888, 32767, 32768], 4)
_FILL_VALUE = 1e19
_VECTOR_SENTINELS = (-999.0, -9999.0, -99999.0, -999.9, -9999.9, -999.99)
_HEMISPHERE_IN_FULL = r"(?i)([nsew])(?:orth|outh|ast|est)"
_SIDE_AFTER_DIP = r"^(?P<dip>.*[0-9°])\s*(?P<side>[NSEWnsew]{1,3})\s*$"


@dataclass(frozen=True)
class Column:
    """How to read one angle.

    `turn` is a full turn in the unit of its plain numbers, and `sign` is -1 if they count west or
    south. `companions` hold its minutes, seconds or hemisphere.
    """

    name: str
    meaning: str
    notation: Notation
    bounds: tuple[float, float]
    turn: float = 360.0
    sign: float = 1.0
    companions: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def parse(self, batch: Batch, cells: pa.Array | None = None) -> Angles:
        """The numbers as written, with NaN for sentinels such as -999."""
        cells = batch.column(self.name) if cells is None else cells
        advice = _ADVICE
        if self.companions:
            advice = f"It is read together with {listed(self.companions)}, so check each."
            parts = [as_text(batch.column(name)).fill_null("") for name in self.companions]
            parts[-1] = pc.replace_substring_regex(parts[-1], _HEMISPHERE_IN_FULL, r"\1")
            if len(parts) > 1:  # Seconds after empty minutes must not be taken for minutes.
                gap = pc.and_(pc.equal(parts[0], ""), pc.match_substring_regex(parts[1], r"\d"))
                parts[0] = pc.if_else(gap, "0", parts[0])
            whole = as_text(cells)
            has_digits = pc.match_substring_regex(whole, r"\d")
            cells = pc.if_else(has_digits, pc.binary_join_element_wise(whole, *parts, " "), whole)
        with batch.blaming(self.name, advice):
            return parse_angles(cells, self.notation, self.missing)

    def scaled(self, angles: Angles, period: float, batch: Batch) -> Floats:
        """The values in units of which `period` make a turn, checked against their bounds."""
        values = angles.values
        if self.turn != period or (period != 360 and angles.marked.any()):
            values = values * np.where(angles.marked, period / 360, period / self.turn)
        low, high = (bound * period / 360 for bound in self.bounds)
        if self.sign < 0:
            values = np.where(angles.lettered, values, -values)
        outside = (values < low) | (values > high)
        if not outside.any():
            return values
        absent = outside & is_sentinel(angles.values)
        slack = 0.0 if self.turn == 360 else _ROUNDING_DEGREES * period / 360
        wrong = ((values < low - slack) | (values > high + slack)) & ~absent
        if wrong.any():
            row = int(wrong.argmax())
            with batch.blaming(self.name, self._advice(abs(angles.values[row]))):
                low, high = (bound * self.turn / 360 for bound in self.bounds)
                raise CellError(row, f"is outside {low:.6g} to {high:.6g}, as {self.meaning}")
        return np.where(absent, np.nan, np.clip(values, low, high))

    def _advice(self, size: float) -> str:
        if size >= _SMALLEST_PROJECTED and self.notation in (Notation.LATITUDE, Notation.LONGITUDE):
            return "The values look like metres: convert projected coordinates to degrees."
        if self.turn != 360:
            return "Check the unit, and give it with --unit."
        return "Are the columns swapped?" if self.bounds[1] == 90 and size <= 360 else _ADVICE


def is_sentinel(values: Floats) -> Booleans:
    """Whether each value is one of the usual codes for no value, such as -999 or 9999.9."""
    size = np.abs(values)
    # Single precision stores 999.9 inexactly.
    small = np.minimum(size, _FILL_VALUE).astype(np.float32)
    return np.asarray(np.isin(small, _SENTINELS.astype(np.float32)) | (size >= _FILL_VALUE))


def compass_bearings(cells: pa.Array) -> Floats:
    """The bearing of each compass point, and NaN for an empty cell."""
    encoded = pc.utf8_trim_whitespace(as_text(cells).fill_null("")).dictionary_encode()
    codes, bearings = encoded.indices.to_numpy(), []
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        bearings.append(compass_bearing(text) if text.strip("-") else np.nan)
        if bearings[-1] is None:
            raise CellError(int((codes == code).argmax()), "is not a compass point such as NW")
    return np.asarray(np.array(bearings, dtype=np.float64)[codes])


def _components(batch: Batch, name: str, missing: tuple[str, ...]) -> Floats:
    """A column of numbers, or of equally long lists of numbers, as rows."""
    cells = batch.column(name)
    with batch.blaming(name, _ADVICE):
        if not hasattr(cells, "value_lengths"):
            return parse_angles(cells, Notation.NUMBER, missing).values[None]
        lengths = cells.value_lengths().fill_null(0).to_numpy()
        width = lengths.max(initial=0)
        if (uneven := (lengths > 0) & (lengths < width)).any():
            raise CellError(int(uneven.argmax()), f"has fewer than {width} components")
        if not is_numeric(cells.flatten()):
            raise CellError(0, "is not a list of numbers")
    rows = np.full((width, len(cells)), np.nan)
    flat = cells.flatten().to_numpy(zero_copy_only=False)
    rows[:, lengths > 0] = flat.reshape(-1, max(width, 1)).T
    return rows


@dataclass(frozen=True)
class Plan:
    """Which columns hold the directions, and in what units. It holds no data, and pickles."""

    selection: Selection
    columns: tuple[Column, ...] = ()
    quadrant: str | None = None
    period: float = 360.0
    missing: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """Every column that `directions` needs."""
        extra = [name for column in self.columns for name in column.companions]
        return [*self.selection.names, *extra, *filter(None, [self.quadrant])]

    def directions(self, batch: Batch) -> Floats:
        """A row in the plan's coordinates for each row of the batch; NaN where there is none."""
        return self.assemble(self.parse(batch), batch)

    def parse(self, batch: Batch) -> list[Angles]:
        """The first half of `directions`, which does not depend on the units."""
        if self.selection.roles == ("strike", "dip"):
            strike, dip = self.columns
            return [strike.parse(batch), dip.parse(batch, self._dip_and_side(batch)[0])]
        n_jobs = None if len(batch.table) > _ROWS_FOR_THREADS else 1
        return map_in_threads(lambda column: column.parse(batch), self.columns, n_jobs, "Reading")

    def assemble(self, parsed: list[Angles], batch: Batch) -> Floats:
        """The second half of `directions`."""
        if not self.columns:
            parts = [_components(batch, name, self.missing) for name in self.selection.names]
            X = np.concatenate(parts).T
            X[np.isin(X, _VECTOR_SENTINELS).any(axis=1) | ~X.any(axis=1)] = np.nan
            return X
        pairs = zip(self.columns, parsed, strict=True)
        values = [column.scaled(angles, self.period, batch) for column, angles in pairs]
        if self.selection.roles == ("strike", "dip"):
            values[0] = self._dip_direction(values[0], values[1], batch)
        return np.stack(values).T

    def _dip_and_side(self, batch: Batch) -> tuple[pa.Array, pa.Array | None]:
        """The side is in a column of its own, or follows the dip as in ``45SE``."""
        dip = batch.column(self.columns[1].name)
        if self.quadrant is not None:
            return dip, batch.column(self.quadrant)
        parts = pc.extract_regex(as_text(dip), _SIDE_AFTER_DIP)
        if parts.null_count == len(parts):
            return dip, None
        number, side = parts.flatten()
        return pc.coalesce(number, as_text(dip)), side

    def _dip_direction(self, strike: Floats, dip: Floats, batch: Batch) -> Floats:
        right_hand = (strike + 90) % 360
        sides = self._dip_and_side(batch)[1]
        if sides is None:
            return right_hand
        with batch.blaming(self.quadrant or self.columns[1].name):
            agreement = np.cos(np.radians(compass_bearings(sides) - right_hand))
            matters = (dip > 0) & (dip < 90)
            if (along := matters & (np.abs(agreement) < 1e-9)).any():
                name = quoted(self.columns[0].name)
                raise CellError(int(along.argmax()), f"points along the strike in {name}")
        direction = np.where(agreement < 0, (right_hand + 180) % 360, right_hand)
        if self.quadrant is not None:
            direction[matters & np.isnan(agreement)] = np.nan
        return direction


def has_direction(X: Floats) -> Booleans:
    """Which rows of `Plan.directions` are complete."""
    return np.asarray(~np.isnan(X).any(axis=1))
