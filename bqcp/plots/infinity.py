"""A place on an axis for infinite values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

GAP = 0.18
"""How far past the finite values infinity stands, as a share of their range."""
NAMES = {-np.inf: "\N{MINUS SIGN}∞", np.inf: "∞"}


def with_infinity(axis: Axis, values: Any) -> Callable[[Any], Any]:
    """Give `axis` a tick at each infinity among `values`, and return where to draw any value.

    Earlier calls' infinite marks share that tick, and move outward if these values need the room.
    """
    values, marked = np.asarray(values, dtype=np.float64), _marked(axis)
    wanted = [end for end in NAMES if end in values or end in marked]
    if not wanted:
        return np.asarray
    finite = np.append(values, _finite_range(axis, marked))
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    gap = GAP * ((high - low) or abs(high) or 1.0)
    places = {-np.inf: low - gap, np.inf: high + gap}
    for end, place in marked.items():
        _move(axis, place, places[end], reach=0.3 * GAP * np.ptp(_finite_range(axis, marked)))
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high) if high > low else finite[:1]
    names = {tick: f"{tick:.8g}" for tick in ticks if low <= tick <= high}
    names |= {places[end]: NAMES[end] for end in wanted}
    axis.set_ticks(list(names), list(names.values()))
    axis.set_data_interval(min(names), max(names))
    return lambda some: np.nan_to_num(some, neginf=places[-np.inf], posinf=places[np.inf])


def _marked(axis: Axis) -> dict[float, float]:
    """Where the axis has a tick for each infinity."""
    ticks = axis.get_majorticklocs()
    places = dict(zip(axis.get_major_formatter().format_ticks(list(ticks)), ticks, strict=True))
    return {end: places[name] for end, name in NAMES.items() if name in places}


def _finite_range(axis: Axis, marked: dict[float, float]) -> tuple[float, float]:
    """The range of what is drawn already, short of the gaps before the infinities."""
    low, high = axis.get_data_interval()
    low, high = marked.get(-np.inf, low), marked.get(np.inf, high)
    gap = (high - low) * GAP / (1 + GAP * len(marked)) if marked else 0
    return low + gap * (-np.inf in marked), high - gap * (np.inf in marked)


def _move(axis: Axis, old: float, new: float, reach: float) -> None:
    """Move whatever is drawn within `reach` of `old`, in all the axes that share this axis."""
    along = int(axis is not axis.axes.xaxis)
    shared = axis.axes.get_shared_y_axes() if along else axis.axes.get_shared_x_axes()

    def moved(points: Any) -> Any:
        points = np.array(points, dtype=np.float64)
        points[abs(points[:, along] - old) <= reach, along] += new - old
        return points

    ax: Axes
    for ax in shared.get_siblings(axis.axes):
        spanning = ax.get_xaxis_transform() if along else ax.get_yaxis_transform()
        for line in (one for one in ax.lines if one.get_transform() is not spanning):
            line.set_data(*moved(line.get_xydata()).T)
        for path in (path for one in ax.collections for path in one.get_paths()):
            if not path.readonly:
                path.vertices = moved(path.vertices)
        for bar in (bar for bars in ax.containers for bar in getattr(bars, "patches", ())):
            bar.set_xy(moved([bar.get_xy()])[0])
