"""The sets of a `MetricConformal`: on the line, in the plane, on the sphere and in the triangle."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon
from matplotlib.tri import Triangulation

from bqcp.inputs.arrays import Floats, as_matrix, as_vector, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.inputs.text import percent
from bqcp.metric.spaces import Compositions, Euclidean, Space, Sphere
from bqcp.plots import style
from bqcp.posterior.levels import as_fraction

if TYPE_CHECKING:
    from bqcp.predictors.metric import MetricConformal

DASHES = ("-", "--", "-.", ":")
GUIDE: dict[str, Any] = {"color": style.FAINT, "linewidth": 0.7, "zorder": 0}
TRIANGLE = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])


def line_sets(
    model: "MetricConformal",
    X: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    context: Any = None,
    *,
    column: int = 0,
    observed: tuple[Any, Any] | None = None,
    label: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The intervals at each row of `X` against one `column` of it, over `observed` = (X, y).

    `options` go to matplotlib's `bar`.
    """
    sets = model.predict_intervals(X, as_fraction(alpha, "alpha"), confidence, context)
    x = _column(X, column)
    ax = style.styled(ax, "x", "response")
    if observed is not None:
        _draw_observed(ax, _observed_places(model, observed, column))
    ends = np.concatenate(sets)
    places = np.repeat(x, list(map(len, sets)))
    bounded = np.isfinite(ends).all(axis=1)
    width = np.median(np.diff(np.unique(x))) if np.ptp(x) else 1.0
    lower, upper = ends[bounded].T
    name = f"{percent(1 - alpha)} set" if label is None else style.literal(label)
    bars: dict[str, Any] = {"linewidth": 0, "antialiased": False, "zorder": 0}
    ax.bar(places[bounded], upper - lower, width, lower, label=name, alpha=0.45, **bars | options)
    if not bounded.all():
        full_height = ax.get_xaxis_transform()
        ax.bar(places[~bounded], 1, width, transform=full_height, **bars, **style.INFINITE)
    ax.use_sticky_edges = False
    style.legend(ax, 3)
    return ax


def radius_surface(
    model: "MetricConformal",
    X: Any,
    alpha: float | None = None,
    confidence: float | None = None,
    context: Any = None,
    *,
    column: int = 0,
    observed: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The radius of every response and, if `alpha` is given, the edge of the set.

    In the plane `X` is one row, and `observed` is Y. On the line `X` is many rows, drawn against
    its `column`, and `observed` is (X, y).
    """
    points, x = model.grid().points, _column(X, column)
    if points.ndim == 1:
        across, rows = np.unique(x, return_index=True)
        if len(across) < 2:
            raise InputError(
                f"X needs two or more values in column {column} to span a surface.", field="X"
            )
        ax, up = style.styled(ax, "x", "response"), points
    else:
        _require_space(model, Euclidean(), 2, "radius_surface", "numbers or points in the plane")
        if len(x) > 1:
            raise InputError(
                f"X has {len(x)} rows, but a surface over the plane is for one.", field="X"
            )
        across, up, rows = np.unique(points[:, 0]), np.unique(points[:, 1]), np.array([0])
        ax = style.styled(ax, "first response", "second response")
    radii = model.candidate_radii(X, points)

    def as_image(values: Floats) -> Floats:
        return values[rows].reshape(len(across), len(up)).T

    surface = ax.contourf(across, up, as_image(radii), 24, cmap=f"{style.COLORMAP}_r")
    ax.figure.colorbar(surface, ax=ax, label="radius")
    if observed is not None:
        _draw_observed(ax, _observed_places(model, observed, column))
    if alpha is not None:
        excess = as_image(_excess(model, X, radii, alpha, confidence, context))
        if excess.min() < 0 < excess.max():
            ax.contour(across, up, excess, [0], colors=style.INK, linewidths=1.2)
            ax.plot([], color=style.INK, label=f"edge of the {percent(1 - alpha)} set")
            style.legend(ax)
    return ax


def plane_sets(
    model: "MetricConformal",
    X: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    context: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    observed: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The set at each of a few rows of `X`, over `observed` points. Crosses mark the predictions.

    `options`, such as `color`, are those of matplotlib's lines.
    """
    _require_space(model, Euclidean(), 2, "plane_sets", "points in the plane")
    ax = style.styled(ax, "first response", "second response")
    ax.set_aspect("equal")
    if observed is not None:
        _draw_observed(ax, _observed_places(model, observed))
    points = model.grid().points
    excess = _excess(model, X, model.candidate_radii(X, points), alpha, confidence, context)
    return _draw_sets(ax, points, excess, model.predict(X), labels, options)


def sphere_sets(
    model: "MetricConformal",
    X: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    context: Any = None,
    *,
    center: Any = None,
    labels: Sequence[Any] | None = None,
    observed: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The set at each of a few rows of `X`, over `observed` directions.

    The map is Lambert's: it keeps areas, and shows the whole sphere, with the far side in the outer
    ring. It is centred on the predictions, which crosses mark, or on the unit vector `center`: give
    that to draw several models on one map. `options` are those of matplotlib's lines.
    """
    _require_space(model, Sphere(), 3, "sphere_sets", "unit vectors of three coordinates")
    means = model.predict(X)
    viewed = means if center is None else Sphere().encode_like(means, [center], "center")
    frame = _frame_around(Sphere().frechet_mean(viewed))

    def project(directions: Floats) -> Floats:
        turned = directions @ frame.T
        return np.asarray(turned[:, :2] * np.sqrt(2 / np.maximum(1 + turned[:, 2:], 1e-12)))

    ax = _bare(ax)
    ax.add_patch(Circle((0, 0), 2, fill=False, color=style.GREY))
    for circle in _graticule():
        line = project(circle)
        line[1:][np.linalg.norm(np.diff(line, axis=0), axis=1) > 0.3] = np.nan  # round the back
        ax.plot(*line.T, **GUIDE)
    for name, axis in zip("xyz", np.eye(3), strict=True):
        for sign, pole in (("+", axis), ("\N{MINUS SIGN}", -axis)):
            if pole @ frame[2] > -0.95:
                ax.annotate(sign + name, project(pole[None])[0], color=style.GREY, fontsize="small")
    if observed is not None:
        _draw_observed(ax, project(Sphere().encode_like(means, observed, "observed")))
    points = model.grid(20_000).points
    excess = _excess(model, X, model.candidate_radii(X, points), alpha, confidence, context)
    return _draw_sets(ax, project(points), excess, project(means), labels, options)


def ternary_sets(
    model: "MetricConformal",
    X: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    context: Any = None,
    *,
    parts: Sequence[Any] = ("part 1", "part 2", "part 3"),
    labels: Sequence[Any] | None = None,
    observed: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The set at each of a few rows of `X`, over `observed` compositions.

    `parts` names the corners, guides are 20% apart, and crosses mark the predictions.
    `options` are those of matplotlib's lines.
    """
    space = Compositions()
    _require_space(model, space, 3, "ternary_sets", "compositions of three parts")
    if len(parts) != 3:
        raise InputError(f"parts must name the three corners, not {parts!r}.", field="parts")
    ax = _bare(ax)
    if not ax.patches:  # or else an earlier call has drawn it
        _draw_triangle(ax, parts)
    if observed is not None:
        shares = space.decode(space.encode_like(model.responses_, observed, "observed"))
        _draw_observed(ax, shares @ TRIANGLE)
    # Squares of a lattice crowd towards the sides, as the metric does, and reach them.
    steps = np.indices((121, 121)).reshape(2, -1).T
    steps = steps[steps.sum(axis=1) <= 120]
    squares = np.column_stack([steps, 120 - steps.sum(axis=1)]) ** 2
    points = squares / squares.sum(axis=1, keepdims=True)
    excess = _excess(model, X, model.candidate_radii(X, points), alpha, confidence, context)
    return _draw_sets(ax, points @ TRIANGLE, excess, model.predict(X) @ TRIANGLE, labels, options)


def _excess(
    model: "MetricConformal",
    X: Any,
    radii: Floats,
    alpha: float,
    confidence: float | None,
    context: Any,
) -> Floats:
    """How far the (m, G) radii are above each set's limit: negative inside, and always finite."""
    frame = model.predict_frame(X, as_fraction(alpha, "alpha"), confidence, context)
    limits: Floats = frame[["radius"]].to_numpy()
    return np.asarray(radii - np.minimum(limits, 2 * radii.max()))


def _draw_sets(
    ax: Axes,
    places: Floats,
    excess: Floats,
    means: Floats,
    labels: Sequence[Any] | None,
    options: dict[str, Any],
) -> Axes:
    """Shade where each row of `excess`, given at `places` on the page, is negative."""
    labels = [f"row {row}" for row in range(len(means))] if labels is None else list(labels)
    require_same_length(X=means, labels=labels)
    mesh = Triangulation(*places.T)
    for row, (values, mean, label) in enumerate(zip(excess, means, labels, strict=True)):
        look: dict[str, Any] = {"label": style.literal(label), "marker": "+", "linewidth": 1.2}
        look |= {"linestyle": DASHES[row % len(DASHES)]} | normalize_kwargs(options, Line2D)
        [key] = ax.plot(*mean, **look)
        if values.min() < 0:
            colors = [key.get_color()]
            ax.tricontourf(mesh, values, [2 * values.min(), 0], colors=colors, alpha=0.18)
            if values.max() > 0:
                edge = {"linestyles": [look["linestyle"]], "linewidths": look["linewidth"]}
                ax.tricontour(mesh, values, [0], colors=colors, **edge)
    ax.use_sticky_edges = False
    ax.autoscale()
    style.legend(ax, 4)
    return ax


def _draw_observed(ax: Axes, places: Floats) -> None:
    """Dots that are larger the fewer they are."""
    area = np.clip(40 / np.sqrt(len(places)), 2.5, 14)
    across, up = places.T
    ax.scatter(across, up, area, color=style.INK, alpha=0.7, linewidths=0, label="observed")


def _draw_triangle(ax: Axes, parts: Sequence[Any]) -> None:
    ax.add_patch(Polygon(TRIANGLE, fill=False, color=style.GREY))
    for corner, (part, side) in enumerate(zip(parts, ("left", "right", "center"), strict=True)):
        tip, *base = np.roll(TRIANGLE, -corner, axis=0)
        for share in (0.2, 0.4, 0.6, 0.8):
            ax.plot(*(share * tip + (1 - share) * np.array(base)).T, **GUIDE)
        shift = (0, 7 if corner == 2 else -8)
        place: dict[str, Any] = {"textcoords": "offset points", "ha": side, "va": "center"}
        ax.annotate(style.literal(part), tip, shift, fontsize="small", **place)
    ax.update_datalim([(-0.05, -0.05), (1.05, 0.95)])


def _bare(ax: Axes | None) -> Axes:
    ax = style.styled(ax)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _frame_around(center: Floats) -> Floats:
    """Rows that point east, north and at the viewer, for a view from above `center`."""
    longitude = np.arctan2(center[1], center[0])
    east = np.array([-np.sin(longitude), np.cos(longitude), 0])
    return np.array([east, np.cross(center, east), center])


def _graticule() -> list[Floats]:
    """Parallels and meridians, 30 degrees apart."""
    turn = np.linspace(0, 2 * np.pi, 361)
    angles = [np.broadcast_arrays(turn, each) for each in np.radians(np.arange(-60, 61, 30))]
    angles += [np.broadcast_arrays(each, turn) for each in np.radians(np.arange(0, 180, 30))]
    return [
        np.column_stack([np.cos(lon) * np.cos(lat), np.sin(lon) * np.cos(lat), np.sin(lat)])
        for lon, lat in angles
    ]


def _observed_places(model: "MetricConformal", observed: Any, column: int = 0) -> Floats:
    """Across and up the page: (X, y) on the line, and Y in the plane."""
    if model.space_.is_line(model.responses_):
        x, y = _column(observed[0], column), as_vector(observed[1], "observed")
        require_same_length(X=x, observed=y)
        return np.column_stack([x, y])
    return model.space_.encode_like(model.responses_, observed, "observed")


def _column(X: Any, column: int) -> Floats:
    covariates = as_matrix(X, "X")
    if column not in range(covariates.shape[1]):
        raise InputError(
            f"column must be from 0 to {covariates.shape[1] - 1}, not {column!r}.", field="column"
        )
    return covariates[:, column]


def _require_space(model: "MetricConformal", space: Space, size: int, plot: str, of: str) -> None:
    if model.grid(1).points.shape[1:] != (size,) or model.space_ != space:
        raise InputError(f"{plot} draws {of}, which are not this model's responses.")
