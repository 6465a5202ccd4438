"""The design effect of any outcomes, for everything that counts them."""

from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_vector
from bqcp.inputs.columns import require_aligned
from bqcp.posterior.dependence.design import column_of, stated_or_tested
from bqcp.posterior.dependence.sums import Sums, sums_of_values
from bqcp.posterior.dependence.units import Units


def design_effect(values: Any, units: Any = None) -> float:
    """How many of these hits or losses, in row order, count as one independent row.

    It is the variance of their mean over that of independent rows: at least 1, and on the high
    side where few units leave it uncertain. `units` is a label for each row, `Serial` or
    "independent". With None the row order is tested, unless the values themselves are sorted.

    >>> hits = np.repeat(np.random.default_rng(0).random(400) < 0.9, 5)
    >>> print(f"{design_effect(hits, units=np.repeat(range(400), 5)):.1f}")
    5.0
    """
    require_aligned(values=values, units=column_of(units))
    outcomes = as_vector(values, "values")
    outcomes = outcomes / (np.abs(outcomes).max() or 1)  # so that their squares stay in range
    return effect_of(as_units(units, outcomes), outcomes)


def as_units(units: Any, values: Floats, groups: Ints | None = None) -> Units | None:
    """The units of the rows with these values, or None if each is independent.

    With ``units=None`` the row order is tested, within `groups`.
    """
    stated = stated_or_tested(units, len(values))
    return next(iter(stated.found(values[None], groups)), None)


def effect_of(units: Units | None, values: Floats) -> float:
    """`design_effect`, for what `as_units` returned."""

    def summed(some: Units) -> Sums:
        return sums_of_values(some.codes, some.count, values[None, None], np.ones((1, len(values))))

    return 1.0 if units is None else float(units.effects(summed, weighted=False)[0, 0])


def effect_of_tail(units: Units | None, scores: Floats, level: float) -> float:
    """That of whether each score lies above their quantile at `level`."""
    tail = scores > np.quantile(scores, level, method="lower")
    return effect_of(units, tail.astype(np.float64))
