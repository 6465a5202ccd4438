"""Rows that were covered and rows that were missed: by prediction, by size of set or by place."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.plots import style
from bqcp.reporting.findings.marks import Dots, Stacks


def draw_outcomes(ax: Axes, dots: Dots) -> None:
    style.styled(ax, "prediction", "outcome")
    _draw_dots(ax, dots, "missed")
    if dots.band is not None:
        predictions, ends = dots.band[0], dots.band[1:]
        shown = np.concatenate([dots.points[:, 1], predictions, ends[np.isfinite(ends)]])
        # An infinite end runs to the picture's edge.
        low, high = shown.min() - 0.04 * np.ptp(shown), shown.max() + 0.04 * np.ptp(shown)
        fill = {"color": style.BLUE, "label": "interval", "zorder": 0, **style.BAND}
        ax.fill_between(predictions, *np.clip(ends, low, high), **fill)
        ax.set_ylim(low, high)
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


def draw_misses(ax: Axes, dots: Dots, missed: str) -> None:
    _draw_dots(style.styled(ax), dots, missed)
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=4)
    style.legend(ax, 2)


def _draw_dots(ax: Axes, dots: Dots, missed: str) -> None:
    marks: list[tuple[Any, dict[str, Any]]] = [
        (~dots.missed, {"marker": ".", "color": style.GREY, "alpha": 0.5, "label": "covered"}),
        (dots.missed, {"marker": "x", "color": style.RED, "label": missed}),
    ]
    for rows, mark in marks:
        if rows.any():
            ax.plot(*np.unique(dots.points[rows], axis=0).T, linestyle="", markersize=3.5, **mark)
