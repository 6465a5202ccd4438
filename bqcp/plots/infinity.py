"""A place on an axis for infinite values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

GAP = 0.18
"""How far past the finite values infinity stands, as a share of their range."""


def with_infinity(axis: Axis, values: Any) -> Callable[[Any], Any]:
    """Give `axis` a tick at each infinity among `values`, and return where to draw any value."""
    values = np.asarray(values, dtype=np.float64)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    gap = GAP * ((high - low) or abs(high) or 1.0)
    if len(finite) < values.size:
        ticks = MaxNLocator(5).tick_values(low, high) if high > low else finite[:1]
        names = {tick: f"{tick:.8g}" for tick in ticks if low <= tick <= high}
        ends = ((-np.inf, low - gap, "\N{MINUS SIGN}∞"), (np.inf, high + gap, "∞"))
        names |= {position: name for end, position, name in ends if end in values}
        axis.set_ticks(list(names), list(names.values()))
    return lambda some: np.nan_to_num(some, neginf=low - gap, posinf=high + gap)
