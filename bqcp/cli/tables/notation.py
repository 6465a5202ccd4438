"""Numbers as people write them. Most have one reading: 1,5 or 1,234.5 or 1 234. Those like 1.234
have two, and follow the decimal mark of the table's other numbers."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bqcp.inputs.arrays import Floats

SPACERS = " \u00a0\u202f\u2009'\u2019"


def as_numbers(cells: pa.Array, mark: Callable[[], str | None]) -> Floats:
    """NaN for a cell that is no number, or has two readings while the decimal `mark` is None."""
    with suppress(pa.ArrowInvalid):
        values = np.asarray(cells.cast(pa.float64()), float)
        if not pc.any(pc.match_substring(cells, ".")).as_py() or mark() == ".":
            return values
    point, comma = _read(cells, ".", ","), _read(cells, ",", ".")
    values = np.fmax(point, comma)
    if (both := values > np.fmin(point, comma)).any():
        values[both] = {".": point[both], ",": comma[both], None: np.nan}[mark()]
    return values


def decimal_mark(blocks: Iterable[list[pa.Array]], given: str | None, usual: bool) -> str | None:
    """What the columns show, or else what is `given`, or else a point where that is `usual`."""
    for columns in blocks:
        cells = pa.chunked_array(columns, pa.string())
        point, comma = np.isfinite(_read(cells, ".", ",")), np.isfinite(_read(cells, ",", "."))
        if shown := {"." if is_point else "," for is_point in np.unique(point[point != comma])}:
            return shown.pop() if len(shown) == 1 else given
        # A program that pads 2.4 to 2.400 would also pad 950.
        padded = any(_has(x, r"\.\d\d0\b") and _has(x, r"^[^.]+$") for x in columns)
        usual = usual and not padded and not _has(cells, ",")
    return given or ("." if usual else None)


def _read(cells: pa.Array, decimal: str, thousands: str) -> Floats:
    is_wide = pc.match_substring_regex(cells, "^[\uff0b-\uff19]+$")  # as typed in East Asia
    cells = pc.if_else(is_wide, pc.utf8_normalize(cells, "NFKC"), cells)
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), "\N{MINUS SIGN}", "-")
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands}{SPACERS}]\d\d\d)+"
    number = rf"(?i)^[-+]?((({whole})([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, None)
    cells = pc.replace_substring_regex(cells, f"[{thousands}{SPACERS}]", "")
    return np.asarray(pc.replace_substring(cells, decimal, ".").cast(pa.float64()), float)


def _has(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
