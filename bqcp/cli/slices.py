"""From --slices to the features by which a report slices its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bqcp.cli.dates import read_dates
from bqcp.cli.tables.cells import spelling
from bqcp.cli.tables.notation import as_numbers
from bqcp.cli.tables.table import Batch, Table
from bqcp.inputs.arrays import Ints
from bqcp.inputs.labels import MISSING_SPELLINGS

LIKE_A_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d")


def slice_columns(table: Table, given: Sequence[str]) -> list[str]:
    """The names, with each pattern spelt out. A pattern leaves out outcomes and predictions."""
    table.header.require(given, table.file)
    taken = set(map(table.position, table.summed))
    names = [
        name
        for one in given
        for name in ([one] if table.header.matches(one) else table.header.expanded(one))
        if name == one or table.position(name) not in taken
    ]
    return list(dict.fromkeys(names))


@dataclass(frozen=True)
class Features:
    """Columns of a batch. A report takes only a sample of the rows, so only those are parsed."""

    batch: Batch
    names: list[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.names)

    def __len__(self) -> int:
        return len(self.batch.rows)

    def __getitem__(self, rows: Ints) -> pd.DataFrame:
        whole = self.batch
        batch = Batch(whole.table, whole.columns, whole.cells.take(rows), whole.rows[rows])
        return pd.DataFrame({name: _feature(batch, name) for name in self.names})


def _feature(batch: Batch, name: str) -> Any:
    """Numbers or dates if all filled cells are, and otherwise labels."""
    codes, cells = batch.distinct(name)
    numbers = as_numbers(pa.array(cells, pa.string()), batch.table.decimal_mark)
    others = [cells[at].strip() for at in np.flatnonzero(np.isnan(numbers))]
    if not (others := [cell for cell in others if cell not in MISSING_SPELLINGS]):
        return numbers[codes]
    if all(map(LIKE_A_DATE.match, others)):
        dates = pd.to_datetime(read_dates(batch, name), utc=True, format="ISO8601", errors="coerce")
        if dates.notna().any():
            return dates
    return np.array([spelling(cell) or None for cell in cells], object)[codes]
