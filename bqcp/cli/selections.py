"""What the commands need for decisions and outliers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.table import Batch
from bqcp.inputs.arrays import Floats
from bqcp.inputs.labels import listed

MARKS = {"0": 0, "false": 0, "1": 1, "true": 1, "-1": -1}


def positive_among(classes: Sequence[Any], given: str | None) -> Any:
    """The class that --positive names; by default 1 or true, beside 0, -1 or false."""
    spelt = {spelling(label): label for label in classes}
    if given is None:
        is_pair = len(spelt) == 2 and spelt.keys() <= MARKS.keys()
        return spelt.get("1", spelt.get("true")) if is_pair else None
    if spelling(given) not in spelt:
        raise ValueError(f"--positive {given} is none of the classes {listed(classes)}.")
    return spelt[spelling(given)]


def read_marks(batch: Batch, column: str) -> Floats:
    """The column that says which rows are outliers."""
    codes, cells = batch.distinct(column)
    marks = np.array([MARKS.get(spelling(cell), np.nan) for cell in cells], np.float64)[codes]
    if (unknown := np.isnan(marks)).any():
        fault = "is no mark. Write 1 or true for an outlier, and 0 or false for a normal row."
        batch.refuse(unknown.argmax(), column, f"{cells[codes[unknown.argmax()]]!r} {fault}")
    return marks
