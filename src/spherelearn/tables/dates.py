"""Columns of dates, written year first."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spherelearn.runtime.arrays import Floats
from spherelearn.tables.angles import is_no_value
from spherelearn.tables.cells import Batch, CellError, as_text

# Any offset from UTC is matched and dropped, since habits follow the clock as written.
_DATE = (
    r"^\s*(\d{4})[-/]?(\d\d)[-/]?(\d\d)([T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
    r" ?(?:Z|UTC|[-+]\d\d:?(?:\d\d)?)?\s*$"
)
_SECONDS_A_DAY = 86_400


def are_dates(cells: pa.Array) -> bool:
    """Whether all of these cells of text look like dates."""
    return bool(pc.all(pc.match_substring_regex(cells, _DATE)).as_py())


def read_days(batch: Batch, name: str) -> Floats:
    """Days since the start of 1970, with NaN for a gap."""
    import pandas as pd

    coded = as_text(batch.column(name)).fill_null("").dictionary_encode()
    texts, codes = coded.dictionary, coded.indices.to_numpy()
    plain = pc.replace_substring_regex(texts, _DATE, r"\1-\2-\3\4")
    plain = pc.if_else(pc.match_substring_regex(texts, _DATE), plain, None)
    moments = pd.to_datetime(plain.to_pandas(), format="ISO8601", errors="coerce")
    seconds = (moments.dt.as_unit("s") - pd.Timestamp(0).as_unit("s")).dt.total_seconds().to_numpy()
    with batch.blaming(name, "Write it year first, as in 2020-03-31 or 2020-03-31 13:45."):
        for code in np.flatnonzero(np.isnan(seconds)):
            if not is_no_value(texts[code].as_py()):
                raise CellError(int((codes == code).argmax()), "is not a date")
    return np.asarray(seconds[codes] / _SECONDS_A_DAY)
