"""Rows that were covered and rows that were missed: by prediction, by size of set or by place."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, TwoSlopeNorm
from matplotlib.ticker import NullFormatter, ScalarFormatter

from bqcp.plots import style
from bqcp.reporting.checks.check import Promise
from bqcp.reporting.findings.marks import Cells, Dots, Stacks

FEW_TO_MANY = LinearSegmentedColormap.from_list("misses", [style.SKY, "#C9CDD2", "#B03600"])


def draw_outcomes(ax: Axes, dots: Dots) -> None:
    style.styled(ax, "prediction", "outcome")
    marks: list[tuple[Any, dict[str, Any]]] = [
        (~dots.missed, {"marker": ".", "color": style.GREY, "alpha": 0.5, "label": "covered"}),
        (dots.missed, {"marker": "x", "color": style.RED, "label": "missed"}),
    ]
    for rows, mark in marks:
        if rows.any():
            ax.plot(*np.unique(dots.points[rows], axis=0).T, linestyle="", markersize=3.5, **mark)
    if dots.band is not None:
        predictions, ends = dots.band[0], dots.band[1:]
        drawable = np.isfinite(ends) & (ends > (predictions / 10 if dots.in_logs else -np.inf))
        shown = np.concatenate([dots.points[:, 1], predictions, ends[drawable]])
        # Any other end runs to the picture's edge.
        fill: dict[str, Any] = {"color": style.BLUE, "label": "interval", "zorder": 0}
        lower, upper = ends.clip(shown.min(), shown.max())
        ax.fill_between(predictions, lower, upper, **fill, **style.BAND)
    if dots.in_logs:
        ax.loglog()
        for axis in (ax.xaxis, ax.yaxis):
            axis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    style.legend(ax, 3)


def draw_stacks(ax: Axes, stacks: Stacks, missed: str) -> None:
    style.styled(ax, stacks.measure, "share of rows")
    edges, (covered, lost) = stacks.edges, stacks.shares
    centres, width = (edges[1:] + edges[:-1]) / 2, 0.8 * (edges[1] - edges[0])
    ax.bar(centres, lost, width, color=style.RED, label=missed)
    ax.bar(centres, covered, width, bottom=lost, color=style.SKY, label="covered")
    ax.locator_params(axis="x", integer=edges[-1] > 1)
    style.in_percent(ax.yaxis)
    style.legend(ax, 2)


def draw_cells(ax: Axes, cells: Cells, promise: Promise) -> None:
    """Grey is the target. A dot grows with its rows, so that chance results stay small."""
    worst = min(4 * promise.loss, 1)
    norm = TwoSlopeNorm(promise.loss, 0, worst)
    areas = 4 + 80 * np.sqrt(cells.rows / cells.rows.max())
    colours: dict[str, Any] = {"c": cells.losses, "cmap": FEW_TO_MANY, "norm": norm}
    x, y = cells.centres.T
    dots = style.styled(ax).scatter(x, y, areas, lw=0, **colours)
    bar = ax.figure.colorbar(dots, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    ticks = [0, promise.loss, worst]
    bar.set_ticks(ticks, labels=[promise.scale.target(promise.value(one)) for one in ticks])
    bar.set_label(f"realized {promise.quantity.name}")
    bar.ax.spines[:].set_visible(False)
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=4)
