"""Conditions that a person can read, such as "age under 30", and the rows that meet them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.text import label

LOW_LEVELS = np.array([0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4])
LEVELS = np.concatenate([LOW_LEVELS, [0.5], 1 - LOW_LEVELS[::-1]])
"""The quantiles near which a numeric column is cut."""
SLACK = np.minimum(np.minimum(LEVELS, 1 - LEVELS) / 5, 0.05)
MOST_CODES = 24
"""A column with no more distinct numbers than this may hold the codes of categories."""
MOST_LABELS = 60
"""Only the commonest labels of a column get a condition."""

Condition = tuple[int, int]
"""A column, and one of its conditions."""


class Binned(NamedTuple):
    """Each row's bin in one column, and for each condition the bins that meet it."""

    bins: Ints
    conditions: dict[str, Bools]


@dataclass(frozen=True)
class Conditions:
    cells: Ints
    """(rows, columns): each row's bin, numbered through all the columns."""
    members: Floats
    """(columns, conditions, bins): 1 where the bin meets the condition."""
    texts: list[list[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self | None:
        """None if no column varies."""
        binned = [_binned(label(name), column) for name, column in table.items()]
        if not (binned := [one for one in binned if one.conditions]):
            return None
        tables = [np.array(list(one.conditions.values())) for one in binned]
        members = np.zeros((len(tables), *np.max([one.shape for one in tables], axis=0)))
        for column, one in enumerate(tables):
            members[column, : one.shape[0], : one.shape[1]] = one
        bins = np.column_stack([one.bins for one in binned])
        cells = bins + members.shape[2] * np.arange(len(binned))
        return cls(cells, members, [list(one.conditions) for one in binned])

    def totals(self, rows: Ints, *values: Floats) -> Floats:
        """(values, columns, conditions): each of `values` summed over the `rows` that meet each."""
        columns, _, bins = self.members.shape
        cells = self.cells[rows].reshape(-1)
        sums = [np.bincount(cells, one[rows].repeat(columns), columns * bins) for one in values]
        return np.asarray(self.members @ np.reshape(sums, (len(values), columns, bins, 1)))[..., 0]

    def met(self, *conditions: Condition) -> Bools:
        """Whether each row meets them all."""
        bins = self.members.shape[2]
        each = [self.members[one][self.cells[:, one[0]] - one[0] * bins] for one in conditions]
        return np.asarray(np.all(each, axis=0))

    def text(self, *conditions: Condition) -> str:
        return " and ".join(self.texts[column][which] for column, which in sorted(conditions))


def round_cuts(values: Floats, levels: Floats, slack: Floats | float) -> Floats:
    """The roundest numbers that part `values`, within `slack` of these quantiles' `levels`."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.empty(0)
    low, high = (ordered[(len(ordered) * (levels + one)).astype(int)] for one in (-slack, slack))
    below = np.searchsorted(ordered, high) - 1
    low, high = np.minimum(low, ordered[below])[below >= 0], high[below >= 0]
    powers = np.floor(np.log10(np.maximum(high / 2 - low / 2, 1e-300)))
    steps = 10.0 ** powers[:, None] * [1000, 100, 50, 10, 5, 2, 1]
    candidates = np.floor(high[:, None] / steps + 1e-9) * steps
    first = np.argmax(candidates > low[:, None], axis=1)
    return np.unique([float(f"{one:.14g}") + 0.0 for one in candidates[np.arange(len(low)), first]])


def number(value: float) -> str:
    may_be_year = 1900 <= value <= 2100 and value != 2000
    return f"{value:.12g}" if may_be_year else f"{value:,.12g}"


def _binned(name: str, column: pd.Series) -> Binned:
    missing = column.isna().to_numpy()
    if column.dtype.kind in "iuf":
        bins, conditions = _numbers(name, column.to_numpy(np.float64, na_value=np.nan))
    elif column.dtype.kind == "M":
        bins, conditions = _dates(name, column.dt.tz_localize(None).to_numpy())
    else:
        bins, conditions = _labels(name, column)
    if not missing.any() or missing.all():
        return Binned(bins, conditions)
    last = max(map(len, conditions.values()), default=bins.max() + 1)
    conditions = {text: np.append(one, False) for text, one in conditions.items()}
    conditions[f"{name} is missing"] = np.arange(last + 1) == last
    return Binned(np.where(missing, last, bins), conditions)


def _numbers(name: str, values: Floats) -> Binned:
    distinct = np.unique(values[:200])
    if len(distinct) <= MOST_CODES + 1:
        distinct = np.unique(values[~np.isnan(values)])
    few = len(distinct) <= MOST_CODES and all(float(f"{one:.6g}") == one for one in distinct)
    cuts = distinct[1:] if few else round_cuts(values, LEVELS, SLACK)
    bins, conditions = np.arange(len(cuts) + 1), {}
    if few and len(cuts):
        conditions = {f"{name} is {number(one)}": bins == at for at, one in enumerate(distinct)}
    if not few or len(cuts) > 1:
        for at, cut in enumerate(map(number, cuts)):
            conditions |= {f"{name} under {cut}": bins <= at, f"{name} at least {cut}": bins > at}
    return Binned(np.searchsorted(cuts, values, side="right"), conditions)


def _dates(name: str, values: Any) -> Binned:
    ordered = np.sort(values[~np.isnat(values)])
    if not len(ordered):
        return Binned(np.zeros(len(values), np.intp), {})
    unit = "D" if ordered[-1] - ordered[0] > np.timedelta64(20, "D") else "s"
    cuts = np.unique(ordered[(len(ordered) * LEVELS).astype(int)].astype(f"M8[{unit}]"))
    bins, conditions = np.arange(len(cuts) + 1), dict[str, Bools]()
    for at, cut in enumerate(cuts):
        conditions |= {f"{name} before {cut}": bins <= at, f"{name} from {cut}": bins > at}
    return Binned(np.searchsorted(cuts.astype(values.dtype), values, side="right"), conditions)


def _labels(name: str, column: pd.Series) -> Binned:
    try:
        codes, labels = column.factorize()
    except TypeError:  # cells that hold lists or arrays
        return Binned(np.zeros(len(column), np.intp), {})
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    common = np.argsort(-counts, kind="stable")[:MOST_LABELS]
    # A label that few rows have may be a person's name, and could never show a weak slice.
    common = common[counts[common] >= 10]
    position = np.full(len(labels) + 1, len(common))
    position[common] = np.arange(len(common))
    bins, conditions = np.arange(len(common) + 1), {}
    for at, code in enumerate(common if len(labels) > 1 else ()):
        conditions[f"{name} is {label(labels[code])}"] = bins == at
        if len(labels) > 2:
            conditions[f"{name} is not {label(labels[code])}"] = bins != at
    return Binned(position[codes], conditions)
