"""Intervals, and the sizes of sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.metrics import as_predictions, covered, sizes_of
from bqcp.inputs.arrays import as_count, as_vector, require_same_length
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.series import Series, next_color, once

BINS = 20
HIT: dict[str, Any] = {"marker": ".", "color": style.INK, "markersize": 3}
MISS: dict[str, Any] = {"marker": "x", "color": style.RED, "markersize": 4}
HATCHES = ("", "////", "....", "xxxx")


def intervals(
    predictions: Any,
    y: Any = None,
    *,
    x: Any = None,
    most: int = 300,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """Intervals (m, 2) as vertical lines, with each observed `y` marked as covered or missed.

    They stand at `x`, or in the order of their midpoints. Of more than `most` rows an even
    selection is drawn, with unbounded ones among them if there are any.

    >>> import bqcp
    >>> ax = bqcp.plots.intervals([[0, 2], [1, 4], [-np.inf, np.inf]], y=[1, 5, 3])
    """
    require_aligned(predictions=predictions, y=y, x=x)
    sizes = _one_level(predictions)
    if sizes.dtype.kind != "f":
        raise InputError(
            "predictions holds sets, not intervals.", "Use set_sizes.", field="predictions"
        )
    ends, unbounded = as_predictions(predictions).astype(np.float64), np.isinf(sizes)
    hits = None if y is None else covered(y, ends)
    at = np.where(unbounded[:, None], np.inf, ends).sum(axis=1) if x is None else as_vector(x, "x")
    require_same_length(predictions=ends, x=at)
    # With the unbounded rows last, an even selection always includes one.
    order = np.lexsort((at, unbounded))
    picks = np.linspace(0, len(ends) - 1, min(len(ends), as_count(most, "most", 2)))
    rows = order[picks.round().astype(np.intp)]
    at, ends, unbounded = (
        np.arange(len(rows)) if x is None else at[rows],
        ends[rows],
        unbounded[rows],
    )
    observed = np.empty(0) if y is None else as_vector(y, "y")[rows]

    some = f" ({len(rows):,} of {len(order):,} rows)" if len(rows) < len(order) else ""
    ax = style.styled(ax, ("rows, by midpoint" if x is None else "x") + some, "y")
    series = Series(ax, label, keywords)
    ends = with_infinity(ax.yaxis, np.append(ends, observed))(ends)
    lines = series.marks(series.name("interval"), linewidth=1, alpha=0.55)
    ax.vlines(at[~unbounded], *ends[~unbounded].T, **lines)
    if unbounded.any():
        infinite = {"color": series.color_or(style.RED), "label": once(ax, "infinite")}
        ax.vlines(at[unbounded], *ends[unbounded].T, lw=1, linestyle=":", **infinite)
    if hits is not None:
        for name, chosen, mark in (("covered", hits[rows], HIT), ("missed", ~hits[rows], MISS)):
            ax.plot(at[chosen], observed[chosen], linestyle="none", label=once(ax, name), **mark)
    style.legend(ax, 4)
    return ax


def set_sizes(
    predictions: Any,
    *,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The share of rows with each size of set (m, K), or each width of interval (m, 2).

    A dict from names to up to four such arrays sets them side by side.

    >>> import bqcp
    >>> ax = bqcp.plots.set_sizes([[True, False, False], [True, True, False]])
    """
    named = predictions if isinstance(predictions, Mapping) else {"": predictions}
    if not 1 <= len(named) <= len(HATCHES):
        raise InputError(f"Pass 1 to {len(HATCHES)} sets of predictions, not {len(named)}.")
    sizes = {str(name): _one_level(one) for name, one in named.items()}
    are_widths = next(iter(sizes.values())).dtype.kind == "f"
    ax = style.styled(ax)
    return draw_sizes(ax, sizes, "width" if are_widths else "set size", Series(ax, label, keywords))


def draw_sizes(ax: Axes, sizes: dict[str, Any], measure: str, series: Series | None = None) -> Axes:
    pooled = np.concatenate(list(sizes.values()))
    finite = pooled[np.isfinite(pooled)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    ax, series = style.styled(ax, measure, "share of rows"), series or Series(ax)
    if pooled.dtype.kind == "f":
        margin = 0 if high - low > 1e-6 * high else 0.05 * high or 0.5  # widths may all be equal
        edges = np.linspace(low - margin, high + margin, BINS + 1)
    else:
        step = (high - low) // BINS + 1
        edges = np.arange(low, high + step + 1, step) - 0.5
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ends = [np.inf] * (len(finite) < len(pooled))
    centres = with_infinity(ax.xaxis, [*edges, *ends])([*(edges[1:] + edges[:-1]) / 2, *ends])
    width = 0.85 * (edges[1] - edges[0]) / len(sizes)
    for index, (name, values) in enumerate(sizes.items()):
        counts = [*np.histogram(values, edges)[0], *(np.sum(values == end) for end in ends)]
        offset = (index - (len(sizes) - 1) / 2) * width
        fill = series.marks(
            series.name(style.literal(name), only=not name),
            color=next_color(ax) if index else series.color,
            alpha=1 if series.alone else 0.6,  # another call's bars must show through
            hatch=HATCHES[index],
            edgecolor="white",
            linewidth=0,
        )
        ax.bar(centres + offset, np.divide(counts, len(values)), width, **fill)
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax


def _one_level(predictions: Any) -> Any:
    sizes = sizes_of(predictions)
    if sizes.ndim > 1:
        raise InputError(f"Pass one alpha at a time, not shape {np.shape(predictions)}.")
    return sizes
