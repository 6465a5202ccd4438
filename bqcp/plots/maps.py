"""A value at each place."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import PathCollection
from matplotlib.colorbar import Colorbar

from bqcp.inputs.arrays import Floats, as_vector, require_same_length
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.plots import style
from bqcp.plots.series import once
from bqcp.weighting.coordinates import as_coordinates

NAMES = {
    "n_eff": "effective sample size",
    "threshold_std": "posterior spread of the threshold",
    "size": "set size",
}


def place_map(
    places: Any,
    frame: Any,
    column: str = "width",
    *,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """One column of `predict_frame` on a map: "width", "n_eff", "threshold_std" or any other.

    `places` is the frame's context: (m, 2) coordinates, or a GeoSeries of points. `label` names
    the colour bar, which later calls share, and `keywords` go to `scatter`.

    >>> import bqcp
    >>> rng = np.random.default_rng(0)
    >>> places, zeros = rng.random((500, 2)), np.zeros(500)
    >>> reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel())
    >>> reg = reg.calibrate(zeros, rng.normal(scale=places[:, 0]), context=places)
    >>> ax = bqcp.plots.place_map(places, reg.predict_frame(zeros, context=places), "n_eff")
    """
    require_aligned(places=places, frame=frame)
    points = as_coordinates(places)
    if points.shape[1] < 2:
        raise InputError(f"A map needs two coordinates, but places has shape {points.shape}.")
    if "alpha" in frame and frame["alpha"].nunique() > 1:
        raise InputError(
            "frame holds several alphas.", "Pass one: frame[frame.alpha == 0.1].", field="frame"
        )
    if column == "width" and "width" not in frame and "upper" in frame:
        values = frame["upper"] - frame["lower"]
    elif column in frame:
        values = frame[column]
    else:
        raise InputError(
            f"frame has no column {column!r}.", f"It has {listed(list(frame), 20)}.", field="frame"
        )
    values = as_vector(values, column, allow_infinite=True)
    require_same_length(places=points, frame=values)
    name = NAMES.get(column, column)
    if column in ("coverage_mean", "coverage_lower") and "coverage_of" in frame:
        name += f", over {frame['coverage_of'].iloc[0]}"
    ax = style.styled(ax)
    draw_map(ax, points, values, name, **keywords).set_label(label or style.literal(name))
    return ax


def draw_map(ax: Axes, points: Floats, values: Floats, name: str, **keywords: Any) -> Colorbar:
    finite, (x, y) = np.isfinite(values), points.T[:2]
    marks: dict[str, Any] = {"s": np.clip(16_000 / len(x), 1, 36), "rasterized": len(x) > 500}
    marks["antialiased"] = not marks["rasterized"]  # soft edges would triple an SVG's size
    own: dict[str, Any] = {"cmap": style.COLORMAP, "linewidth": 0}
    own |= normalize_kwargs(keywords, PathCollection)
    dots = ax.scatter(x[finite], y[finite], c=values[finite], **marks | own)
    bar = _shared_bar(ax, dots) or _new_bar(ax, dots, name)
    if not finite.any():
        bar.set_ticks([])
    if not finite.all():
        marks |= style.INFINITE | {"s": max(marks["s"], 12), "label": once(ax, "infinite")}
        ax.scatter(x[~finite], y[~finite], marker="x", lw=0.9, **marks)
        style.legend(ax)
    ax.set_aspect("equal", adjustable="box" if _shares_an_axis(ax) else "datalim")
    ax.locator_params(nbins=4)
    ax.ticklabel_format(style="plain", useOffset=False)
    return bar


def _new_bar(ax: Axes, dots: PathCollection, name: str) -> Colorbar:
    # An inset keeps the colour bar beside the map, whatever lays out the figure.
    bar = ax.figure.colorbar(dots, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(style.literal(name), fontsize="small")
    bar.ax.tick_params(labelsize="small", color=style.GREY)
    bar.ax.spines[:].set_visible(False)
    return bar


def _shared_bar(ax: Axes, dots: PathCollection) -> Colorbar | None:
    """An earlier call's colour bar, if there is one, with its scale widened to hold `dots`."""
    for earlier in ax.collections:
        if earlier.colorbar is not None:
            ends = [end for end in (*earlier.get_clim(), *dots.get_clim()) if end is not None]
            earlier.set_clim(min(ends), max(ends))
            dots.set(cmap=earlier.get_cmap(), norm=earlier.norm)
            return earlier.colorbar
    return None


def _shares_an_axis(ax: Axes) -> bool:
    groups = ax.get_shared_x_axes(), ax.get_shared_y_axes()
    return any(len(group.get_siblings(ax)) > 1 for group in groups)
