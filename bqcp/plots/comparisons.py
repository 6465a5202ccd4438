"""Methods side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.rows import named_rows
from bqcp.plots.series import next_color

MEASURES = ("coverage", "risk", "failure_rate", "size", "interval_score")
SHARES = ("coverage", "failure_rate", "infinite")
MARKERS = "osD^vPX"


def comparison(
    table: Any, columns: Sequence[str] | None = None, *, by: str = "confidence", axes: Any = None
) -> Figure:
    """The `table` of `compare`, or some of its rows: means, with bars of two standard errors.

    There is a row of panels for each alpha and a panel for each of `columns`, and `axes` may give
    that grid. The values of the column `by`, which may be one that you added, differ in colour and
    marker. Dotted lines are the targets.

    >>> import bqcp
    >>> from scipy import stats
    >>> design = bqcp.SimulatedScores(stats.expon(), n=100)
    >>> result = bqcp.compare({"conformal": "kish"}, design, 0.1, [None, 0.9], rng=0)
    >>> figure = bqcp.plots.comparison(result.table, ["coverage", "size"])
    """
    table = getattr(table, "table", table)
    columns = [name for name in MEASURES if name in table] if columns is None else list(columns)
    needed = ["method", "alpha", by, *columns, *(f"{name}_se" for name in columns)]
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"table has no column {listed(missing)}.", field="table")
    table = table.assign(series=table[by].map(_rule if by == "confidence" else style.literal))
    alphas = table.groupby("alpha", sort=False)
    grid = _grid(axes, len(alphas), len(columns), table["method"].nunique())
    colors = {one: next_color(grid[0, 0]) for one in table["series"].unique()}
    for panels, (alpha, rows) in zip(grid, alphas, strict=True):
        for ax, column in zip(panels, columns, strict=True):
            style.styled(ax, column.replace("_diff", ", less the baseline's").replace("_", " "))
            _draw(ax, rows, column, colors)
            _draw_targets(ax, rows, column, colors)
            ax.tick_params(labelleft=ax is panels[0])
        panels[0].set_ylabel(rf"$\alpha$ = {alpha:g}")
    figure: Figure = grid[0, 0].get_figure(root=True)
    if len(colors) > 1 and not figure.legends:
        entries = grid[0, 0].get_legend_handles_labels()
        figure.legend(
            *entries, loc="outside lower center", ncols=min(len(colors), 4), frameon=False
        )
    return figure


def _rule(confidence: float) -> str:
    return "no confidence" if np.isnan(confidence) else f"confidence {percent(confidence)}"


def _grid(axes: Any, rows: int, columns: int, methods: int) -> Any:
    if axes is None:
        from matplotlib import pyplot

        size = 1.3 + 2.1 * columns, 0.3 + rows * (0.8 + 0.35 * methods)
        axes = pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1]
        np.ravel(axes)[0].set_prop_cycle(color=style.CYCLE)
    if np.size(axes) != rows * columns:
        raise InputError(f"axes must be {rows} by {columns}, not {np.shape(axes)}.", field="axes")
    return np.reshape(axes, (rows, columns))


def _draw(ax: Axes, table: Any, column: str, colors: dict[str, Any]) -> None:
    means, reach = table[column].to_numpy(), 2 * table[f"{column}_se"].fillna(0).to_numpy()
    ends = np.array([means - reach, means + reach])
    ends = ends.clip(0, 1) if column in SHARES else ends
    position = with_infinity(ax.xaxis, ends)

    methods = table.groupby("method", sort=False)
    rows = named_rows(ax, table["method"].unique(), longest=40)[methods.ngroup()]
    within, counts = methods.cumcount().to_numpy(), methods["method"].transform("size").to_numpy()
    heights = rows + 0.8 * (within - (counts - 1) / 2) / counts
    for index, (name, color) in enumerate(colors.items()):
        chosen = (table["series"] == name).to_numpy() & ~np.isnan(means)
        marks = {"color": color, "marker": MARKERS[index % len(MARKERS)], "markersize": 4}
        ax.hlines(heights[chosen], *position(ends[:, chosen]), color=color)
        ax.plot(position(means[chosen]), heights[chosen], linestyle="none", label=name, **marks)
    ax.grid(axis="y", color=style.FAINT)
    ax.set_axisbelow(True)
    if not np.isinf(means).any():
        ax.locator_params(axis="x", nbins=4)
    if column in SHARES:
        style.in_percent(ax.xaxis)


def _draw_targets(ax: Axes, table: Any, column: str, colors: dict[str, Any]) -> None:
    alpha = table["alpha"].iloc[0]
    targets = {"coverage": 1 - alpha, "risk": alpha} | ({column: 0} if "_diff" in column else {})
    if column in targets:
        ax.axvline(targets[column], **style.TARGET)
    if column == "failure_rate" and "confidence" in table:
        for confidence in table["confidence"].dropna().unique():
            color = colors.get(_rule(confidence), style.INK)
            ax.axvline(1 - confidence, **style.TARGET | {"color": color})
