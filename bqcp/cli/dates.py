"""Dates as people write them, turned into the ISO form that the library reads."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.cli.tables.table import Batch, Table

YEAR_LAST = re.compile(r"\s*(\d\d?)([./-])(\d\d?)\2(\d{4})\b(.*)")
WITH_MONTH = re.compile(r"\s*(\d\d?[ -][A-Za-z]{3,9}[ -]|[A-Za-z]{3,9} \d\d?, )\d{4}\s*")
MONTH_NAMED = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


def holds_dates(batch: Batch, name: str) -> bool:
    """Whether any of the column's first cells is a date that ends in its year."""
    cells = batch.distinct(name)[1][:100]
    return any(YEAR_LAST.fullmatch(cell) or WITH_MONTH.fullmatch(cell) for cell in cells)


def read_dates(batch: Batch, name: str) -> NDArray[Any]:
    """The column as text, with each cell that is a date in ISO form."""
    codes, cells = batch.distinct(name)
    dates = [cell.strip() for cell in cells]
    for code, date in enumerate(dates):
        if found := YEAR_LAST.fullmatch(date):
            first, mark, second, year, time = found.groups()
            if (day_first := mark == "." or _is_day_first(batch.table, name)) is None:
                fault = f"{date!r} may start with its day or its month. Write dates as 2025-01-31."
                batch.refuse(np.argmax(codes == code), name, fault)
            day, month = (first, second) if day_first else (second, first)
            dates[code] = f"{year}-{month:0>2}-{day:0>2}{time}"
        elif not date[:4].isdigit():
            for form in MONTH_NAMED:
                with suppress(ValueError):
                    dates[code] = datetime.strptime(date, form).isoformat()
    return np.array(dates, object)[codes]


@lru_cache(maxsize=1)
def _is_day_first(table: Table, name: str) -> bool | None:
    """What the column's first day beyond 12 shows."""
    for batch in table.batches():
        for found in filter(None, map(YEAR_LAST.fullmatch, batch.distinct(name)[1])):
            if max(int(found[1]), int(found[3])) > 12:
                return int(found[1]) > 12
    return None
