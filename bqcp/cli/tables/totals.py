"""Rows that sum up other rows. One in a calibration set would pass for a huge error."""

import re
from collections.abc import Sequence

import numpy as np

from bqcp.cli.tables.table import Table
from bqcp.inputs.errors import warn

TOTAL = r"((grand|sub)[ -]?)?totals?|.* total"
"""Marks any row whose first cell it is."""
SUMMARY = rf"{TOTAL}|totals? .*|totale|totaal|sum|summe|somme|gesamt\w*|average|avg|mean|合计|合計"
"""Marks the last row, in any cell that no row above repeats."""
FEWEST_ROWS = 5
ROUNDING = 0.01


def settle_totals(table: Table, summed: Sequence[str]) -> None:
    """Stop at rows that look like totals, unless --totals says what to do with them.

    They are known by a label, or by holding the sums of the columns `summed`.
    """
    if table.reading.totals == "keep":
        return
    evidence = _by_sum(table, summed) | _by_label(table)
    if not evidence:
        return
    first = min(evidence)
    if table.reading.totals is None:
        raise ValueError(
            f"{table.path}, {table.locate(first)} looks like a totals row: {evidence[first]}. "
            "Give --totals drop to leave it out, or --totals keep if it is an observation."
        )
    more = f" and {len(evidence) - 1:,} more" if len(evidence) > 1 else ""
    warn(f"Left out the totals in {table.path}, {table.locate(first)}{more}.")
    table.drop(np.isin(np.arange(len(table.rows)), list(evidence)))


def _by_label(table: Table) -> dict[int, str]:
    if not (cells := table.text_columns):
        return {}
    sql = table.database.connection.execute
    first_cell = "coalesce(" + ", ".join(f"nullif({cell}, '')" for cell in cells) + ")"
    labelled = f"""SELECT rowid, {first_cell} AS cell FROM {table.name}
        WHERE CASE WHEN contains(lower(cell), 'total') THEN cell ~ ? END"""
    found = dict(sql(labelled, [_as_cell(TOTAL)]).fetchall())
    last = len(table.rows) - 1
    [last_row] = sql(f"SELECT {', '.join(cells)} FROM {table.name} WHERE rowid = {last}").fetchall()
    for cell, value in zip(cells, last_row, strict=True):
        if value and re.fullmatch(_as_cell(SUMMARY), value):
            repeats = f"SELECT count(*) FROM {table.name} WHERE {cell} = ?"
            if sql(repeats, [value]).fetchall() == [(1,)]:
                found[last] = value
    return {row: f"it says {value!r}" for row, value in found.items()}


def _by_sum(table: Table, names: Sequence[str]) -> dict[int, str]:
    """The first or last row, if it holds the sums of the rest."""
    if len(table.rows) < FEWEST_ROWS or not names:
        return {}
    columns, found = table.parse(names).T, {}
    for row, rest in ((0, slice(1, None)), (len(table.rows) - 1, slice(-1))):
        own, others = columns[:, row], columns[:, rest]
        with np.errstate(all="ignore"):
            gap = np.abs(others.sum(axis=1) / own - 1)
        beyond = (own > others.max(axis=1)) | (own < others.min(axis=1))
        # Small whole numbers are often a sum by chance, but seldom in every column or as extremes.
        sums = (gap <= ROUNDING) & beyond | (len(names) > 1 and (gap <= 1e-9).all())
        if sums.any():
            column = int(np.argmax(sums))
            found[row] = f"{own[column]:.10g} in {names[column]!r} is the sum of the other rows"
    return found


def _as_cell(words: str) -> str:
    return rf"(?i)\s*({words}):?\s*"
