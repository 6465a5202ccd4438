"""One look for every plot, set on the axes and never in matplotlib's global settings."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

# Okabe and Ito's colours. Lines also differ in their dashes, so that they survive a grey print.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE = "#56B4E9", "#CC79A7"
INK, GREY, FAINT = "#22272E", "#6B7280", "#E5E7EB"
COLORMAP = "viridis"

MEAN_RULE: dict[str, Any] = {"color": BLUE, "linestyle": "-", "linewidth": 1.8}
CONFIDENCE_RULE: dict[str, Any] = {"color": RED, "linestyle": "--", "linewidth": 1.8}
TARGET: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1.2}
BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}
INFINITE: dict[str, Any] = {"color": RED, "label": "infinite"}


def styled(ax: Axes | None, xlabel: str = "", ylabel: str = "") -> Axes:
    """`ax`, or the axes of a new pyplot figure, with a light frame and these labels."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize="small")
    ax.set_xlabel(literal(xlabel))
    ax.set_ylabel(literal(ylabel))
    return ax


def legend(ax: Axes, columns: int = 2) -> None:
    """Put the legend above the axes, where it covers nothing."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1.01),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
    )


def in_percent(axis: Axis) -> None:
    """Label the ticks of an axis of shares as percentages."""
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))


def literal(label: Any) -> str:
    """A user's label, such that matplotlib does not read its dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
