"""Page-wide panels, and the marks that many studies share."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAGE_WIDTH = 7.0
N_EFF = r"$n_\mathrm{eff}$"


def panels(rows: int = 1, columns: int = 1, height: float = 2.4, **options: Any) -> tuple[Any, Any]:
    """A figure and its axes; `height` is each row's, in inches. `options` go to `subplots`."""
    figure = Figure(figsize=(PAGE_WIDTH, rows * height))
    return figure, figure.subplots(rows, columns, **options)


def target(axes: Axes, value: float, vertical: bool = False) -> None:
    """A dashed line at the level that was asked for."""
    line = axes.axvline if vertical else axes.axhline
    line(value, color="0.35", linestyle="--", linewidth=0.8, zorder=1.5)


def legend_below(figure: Figure, axes: Axes, columns: int | None = None) -> None:
    """The legend of `axes`, for the whole figure."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=columns or len(labels))


def density(axes: Axes, bins: pd.DataFrame, column: str, filled: bool = True, **style: Any) -> None:
    """One group of a `histogram` table, as steps."""
    centres = bins[column].to_numpy()
    half = (centres[1] - centres[0]) / 2
    edges = np.append(centres - half, centres[-1] + half)
    axes.stairs(bins.density, edges, fill=filled, alpha=0.55 if filled else 1, **style)


def mosaic(layout: str, height: float, **options: Any) -> tuple[Figure, dict[str, Axes]]:
    """A figure of this total height, and its axes by the letters of `layout`."""
    figure = Figure(figsize=(PAGE_WIDTH, height))
    return figure, figure.subplot_mosaic(layout, **options)
