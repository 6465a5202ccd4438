"""A value at each place."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar

from bqcp.inputs.arrays import Floats, as_vector, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed
from bqcp.plots import style
from bqcp.weighting.coordinates import as_coordinates

NAMES = {
    "n_eff": "effective sample size",
    "threshold_std": "posterior spread of the threshold",
    "size": "set size",
}


def place_map(places: Any, frame: Any, column: str = "width", *, ax: Axes | None = None) -> Axes:
    """One column of `predict_frame` on a map: "width", "n_eff", "threshold_std" or any other.

    `places` is the frame's context: (m, 2) coordinates, or a GeoSeries of points.

    >>> import bqcp
    >>> rng = np.random.default_rng(0)
    >>> places, zeros = rng.random((500, 2)), np.zeros(500)
    >>> reg = bqcp.ConformalRegressor(weighting=bqcp.GeoKernel())
    >>> reg = reg.calibrate(zeros, rng.normal(scale=places[:, 0]), context=places)
    >>> ax = bqcp.plots.place_map(places, reg.predict_frame(zeros, context=places), "n_eff")
    """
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
    draw_map(ax, points, values, name)
    return ax


def draw_map(ax: Axes, points: Floats, values: Floats, name: str) -> Colorbar:
    finite, (x, y) = np.isfinite(values), points.T[:2]
    marks: dict[str, Any] = {"s": np.clip(16_000 / len(x), 1, 36), "rasterized": len(x) > 500}
    marks["antialiased"] = not marks["rasterized"]  # soft edges would triple an SVG's size
    dots = ax.scatter(x[finite], y[finite], c=values[finite], cmap=style.COLORMAP, lw=0, **marks)
    # An inset keeps the colour bar beside the map, whatever lays out the figure.
    bar = ax.figure.colorbar(dots, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
    bar.set_label(style.literal(name), fontsize="small")
    bar.ax.tick_params(labelsize="small", color=style.GREY)
    bar.ax.spines[:].set_visible(False)
    if not finite.any():
        bar.set_ticks([])
    if not finite.all():
        marks["s"] = max(marks["s"], 12)
        ax.scatter(x[~finite], y[~finite], marker="x", lw=0.9, **marks, **style.INFINITE)
        style.legend(ax)
    ax.set_aspect("equal", adjustable="datalim")
    ax.locator_params(nbins=4)
    ax.ticklabel_format(style="plain", useOffset=False)
    return bar
