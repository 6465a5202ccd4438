"""One look for every plot, set on the axes and never in matplotlib's global settings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import Bbox

from bqcp.inputs.text import percent
from bqcp.plots.series import once

# Okabe and Ito's colours. Lines also differ in their dashes, so that they survive a grey print.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE = "#56B4E9", "#CC79A7"
INK, GREY, FAINT = "#22272E", "#6B7280", "#E5E7EB"
CYCLE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK)
COLORMAP = "viridis"

MEAN_RULE: dict[str, Any] = {"linestyle": "-", "linewidth": 1.8}
CONFIDENCE_RULE: dict[str, Any] = {"linestyle": "--", "linewidth": 1.8}
TARGET: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1.2}
BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}
INFINITE: dict[str, Any] = {"color": RED, "label": "infinite"}
LAST = ("infinite", "target")
"""The entries that end a legend, whichever call drew them."""


def styled(ax: Axes | None, xlabel: str = "", ylabel: str = "") -> Axes:
    """`ax`, or the axes of a new pyplot figure, with a light frame and any missing labels."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
        ax.set_prop_cycle(color=CYCLE)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    ax.set_xlabel(ax.get_xlabel() or literal(xlabel))
    ax.set_ylabel(ax.get_ylabel() or literal(ylabel))
    return ax


def target(ax: Axes, value: float, upright: bool = True) -> None:
    """A dotted line at the level that was asked for."""
    (ax.axvline if upright else ax.axhline)(value, label=once(ax, "target"), **TARGET)


def legend(ax: Axes, columns: int = 3) -> None:
    """One legend for all that the axes hold: above them, where it covers nothing."""
    entries = list(zip(*ax.get_legend_handles_labels(), strict=True))
    if not entries:
        return
    handles, labels = zip(*sorted(entries, key=lambda entry: entry[1] in LAST), strict=True)
    if ax.get_legend() is None:
        # matplotlib lifts a title over inset axes, but not over a legend.
        spacer = ax.inset_axes((0, 1, 1, 0.01), visible=False, in_layout=False)
        spacer.set_axes_locator(partial(_legend_box, ax))
    ax.legend(
        handles,
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=_columns_that_fit(ax, labels, columns),
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
    )


def _legend_box(ax: Axes, _: Axes, renderer: Any) -> Bbox:
    box = (ax.get_legend() or ax).get_window_extent(renderer)
    return box.padded(3).transformed(ax.figure.transSubfigure.inverted())


def _columns_that_fit(ax: Axes, labels: Sequence[str], most: int) -> int:
    """Widths are in font sizes: about a half for a letter, and four for a handle and its gaps."""
    room = 72 * ax.bbox.width / ax.figure.dpi / FontProperties(size="small").get_size_in_points()
    widths = [4 + 0.52 * len(label) for label in labels]
    for columns in range(min(most, len(labels)), 1, -1):
        if sum(map(max, np.array_split(widths, columns))) <= room + 2:
            return columns
    return 1


def in_percent(axis: Axis) -> None:
    """Label the ticks of an axis of shares as percentages."""
    axis.set_major_formatter(FuncFormatter(lambda share, _: percent(share)))


def literal(label: Any) -> str:
    """A user's label, such that matplotlib does not read its dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
