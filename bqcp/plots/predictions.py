"""Intervals, and the sizes of sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.metrics import as_predictions, covered, sizes_of
from bqcp.inputs.arrays import as_count, as_vector, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity

BINS = 20
FILLS = [(style.BLUE, ""), (style.RED, "////"), (style.GREEN, "...."), (style.ORANGE, "xxxx")]


def intervals(
    predictions: Any, y: Any = None, *, x: Any = None, most: int = 300, ax: Axes | None = None
) -> Axes:
    """Intervals (m, 2) as vertical lines, with each observed `y` marked as covered or missed.

    They stand at `x`, or in the order of their midpoints. Of more than `most` rows an even
    selection is drawn, with unbounded ones among them if there are any.

    >>> import bqcp
    >>> ax = bqcp.plots.intervals([[0, 2], [1, 4], [-np.inf, np.inf]], y=[1, 5, 3])
    """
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
    ends = with_infinity(ax.yaxis, np.append(ends, observed))(ends)
    ax.vlines(at[~unbounded], *ends[~unbounded].T, color=style.SKY, lw=1, label="interval")
    if unbounded.any():
        ax.vlines(at[unbounded], *ends[unbounded].T, lw=1, linestyle=":", **style.INFINITE)
    if hits is not None:
        inside = hits[rows]
        ax.plot(at[inside], observed[inside], ".", color=style.INK, markersize=3, label="covered")
        ax.plot(at[~inside], observed[~inside], "x", color=style.RED, markersize=4, label="missed")
    style.legend(ax, 4)
    return ax


def set_sizes(predictions: Any, *, ax: Axes | None = None) -> Axes:
    """The share of rows with each size of set (m, K), or each width of interval (m, 2).

    A dict from names to up to four such arrays sets them side by side.

    >>> import bqcp
    >>> ax = bqcp.plots.set_sizes([[True, False, False], [True, True, False]])
    """
    named = predictions if isinstance(predictions, Mapping) else {"": predictions}
    if not 1 <= len(named) <= len(FILLS):
        raise InputError(f"Pass 1 to {len(FILLS)} sets of predictions, not {len(named)}.")
    sizes = {str(name): _one_level(one) for name, one in named.items()}
    are_widths = next(iter(sizes.values())).dtype.kind == "f"
    return draw_sizes(ax, sizes, "width" if are_widths else "set size")


def draw_sizes(ax: Axes | None, sizes: dict[str, Any], measure: str) -> Axes:
    pooled = np.concatenate(list(sizes.values()))
    finite = pooled[np.isfinite(pooled)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    ax = style.styled(ax, measure, "share of rows")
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
    for index, ((name, values), (color, hatch)) in enumerate(
        zip(sizes.items(), FILLS, strict=False)
    ):
        counts = [*np.histogram(values, edges)[0], *(np.sum(values == end) for end in ends)]
        offset = (index - (len(sizes) - 1) / 2) * width
        fill: dict[str, Any] = {"color": color, "hatch": hatch, "edgecolor": "white", "lw": 0}
        ax.bar(
            centres + offset,
            np.divide(counts, len(values)),
            width,
            **fill,
            label=style.literal(name),
        )
    style.in_percent(ax.yaxis)
    if any(sizes):
        style.legend(ax)
    return ax


def _one_level(predictions: Any) -> Any:
    sizes = sizes_of(predictions)
    if sizes.ndim > 1:
        raise InputError(f"Pass one alpha at a time, not shape {np.shape(predictions)}.")
    return sizes
