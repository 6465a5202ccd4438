"""Rows that sum up other rows. One in a calibration set would pass for a huge error."""

import numpy as np

from bqcp.inputs.arrays import Floats

FEWEST_ROWS = 5
ROUNDING = 0.01


@np.errstate(all="ignore")
def find_totals(values: Floats) -> list[int]:
    """The subtotals of (rows, columns) `values`, and a first or last row that sums the rest."""
    if len(values) < FEWEST_ROWS:
        return []
    last, subtotals = len(values) - 1, _subtotals(values)
    if subtotals and subtotals[-1] == last:
        return subtotals
    if subtotals and subtotals[-1] == last - 1 and is_sum(values[last], values[subtotals]):
        return [*subtotals, last]
    ends = {0: values[1:], last: values[:last]}
    return [row for row, others in ends.items() if is_sum(values[row], others)]


@np.errstate(all="ignore")
def is_sum(own: Floats, others: Floats, earlier_sums: Floats | float = 0.0) -> bool:
    gap = np.abs((earlier_sums + others.sum(axis=0)) / own - 1)
    # Small whole numbers are often a sum by chance, but seldom in every column or as extremes.
    close = (gap <= ROUNDING) & ((own > others).all(axis=0) | (own < others).all(axis=0))
    return bool(2 * close.sum() >= len(own) or (len(own) > 1 and (gap <= 1e-9).all()))


def _subtotals(values: Floats) -> list[int]:
    """From the top, the rows that each sum the run of 2 to 10,000 rows above them."""
    found = [-1]
    while len(run := values[found[-1] + 1 :][:10_001]) > 2:
        sums, terms = np.cumsum(run, axis=0)[1:-1], np.cumsum(run != 0, axis=0)[1:-1]
        if not (ends := ((np.abs(run[2:] / sums - 1) < 1e-4) & (terms > 1)).all(axis=1)).any():
            break
        found.append(found[-1] + 3 + int(ends.argmax()))
    return found[1:] if len(found) > 2 else []
