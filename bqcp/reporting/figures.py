"""The pictures on a report's page. They show laws and summaries, never a row of data."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bqcp.evaluation.breakdown import Breakdown
from bqcp.plots import style
from bqcp.plots.coverage import draw_laws
from bqcp.plots.fan import calibration_fan
from bqcp.plots.groups import draw_forest
from bqcp.plots.maps import draw_map
from bqcp.plots.predictions import draw_sizes
from bqcp.plots.risk import risk_curve
from bqcp.plots.sources import drawn_rules
from bqcp.plots.thresholds import threshold_posterior
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import level, plural

WIDTH = 4.1
"""In inches: narrow enough that the labels can be read on a phone."""
MOST_GROUPS = 20
SETTINGS = {
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "svg.fonttype": "none",
    "svg.hashsalt": "bqcp",
    "figure.constrained_layout.use": True,
}


class Picture(NamedTuple):
    title: str
    caption: str
    source: str


class _Sketch(NamedTuple):
    section: str
    title: str
    caption: str
    draw: Callable[..., Any]
    height: float = 3.0


def figures(found: Findings) -> dict[str, list[Picture]]:
    """The pictures of each section, the same whatever matplotlib's settings are."""
    pictures: dict[str, list[Picture]] = {}
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # The browser draws the text, in fonts that have the letters of any label.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for sketch in (*_of_rules(found), *_of_breakdown(found), *_of_plan(found)):
            picture = Picture(sketch.title, sketch.caption, _as_address(sketch))
            pictures.setdefault(sketch.section, []).append(picture)
    return pictures


def _as_address(sketch: _Sketch) -> str:
    figure, svg = Figure(figsize=(WIDTH, sketch.height)), io.BytesIO()
    sketch.draw(ax=figure.add_subplot())
    figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _of_rules(found: Findings) -> Iterator[_Sketch]:
    focus, levels, quantity = found.focus.posteriors, found.levels, found.quantity
    if found.rules.mean_rule.threshold == np.inf:
        return

    def laws(ax: Axes) -> None:
        draw_laws(style.styled(ax, quantity, "posterior density"), focus, *levels)

    shading = (
        f"Shading marks the shortest interval that holds {level(levels.confidence)} of each law."
    )
    if is_tied := found.rules.mean_rule.ties is not None:
        shading += " The two rules' laws are guarantees; the law with ties is the better estimate."
    yield _Sketch("rules", f"What {quantity} this calibration set may give", shading, laws)
    sizes = [one.sizes for one in found.predictions or ()]
    if sizes and sizes[0] is not None and _vary(sizes):
        names = [name for _, name, _ in drawn_rules(focus[0], levels.confidence)]
        measure = found.sizes.measure
        draw = partial(draw_sizes, sizes=dict(zip(names, sizes, strict=True)), measure=measure)
        yield _Sketch("rules", f"The price in {measure}", "Each rule on the test rows.", draw)
    elif quantity == "coverage" and not (found.focus.typical_weight or is_tied):
        caption = (
            "Where the threshold that gives just the target may lie, and where each rule puts it."
        )
        draw = partial(threshold_posterior, focus[0], *levels)
        yield _Sketch("rules", "The ideal threshold", caption, draw)
    if quantity == "risk":
        caption = "The confidence rule stops where the band's upper edge falls to the target."
        draw = partial(risk_curve, focus.confidence_rule, *levels)
        yield _Sketch("rules", "Risk at each threshold", caption, draw)


def _vary(sizes: list[Any]) -> bool:
    """Whether rows differ in size by more than rounding."""
    return any(one.max() > one.min() * (1 + 1e-6) for one in sizes)


def _of_breakdown(found: Findings) -> Iterator[_Sketch]:
    breakdown = found.focus.breakdown
    if breakdown is not None and breakdown.at_once is not None:
        title = f"The {plural(breakdown.unit)} side by side"
        caption = "Under the posterior-mean rule. A long line means few calibration rows."
        draw = partial(draw_forest, breakdown=breakdown, levels=found.levels, most=MOST_GROUPS)
        yield _Sketch(
            "breakdown", title, caption, draw, 1.4 + 0.2 * min(breakdown.total, MOST_GROUPS)
        )
    elif breakdown is not None and breakdown.unit == "place":
        yield from _maps(found, breakdown)


def _maps(found: Findings, breakdown: Breakdown) -> Iterator[_Sketch]:
    # The weakest places are drawn last, so that they show where several share a spot.
    table, quantity = breakdown.table[::-1], found.quantity
    places = np.array(table["label"].tolist())

    def draw(ax: Axes, column: str, name: str) -> None:
        values = table[column].to_numpy()
        if column == "bound":
            values = np.where(table["threshold"] < np.inf, values, np.inf)
        bar = draw_map(style.styled(ax), places, values, name)
        if column == "bound" and quantity == "coverage":
            style.in_percent(bar.ax.yaxis)

    bound = f"{quantity.capitalize()} averaged over each neighbourhood"
    sure = f"The bound that holds with probability about {level(found.levels.confidence)}."
    maps = [
        ("threshold", "threshold", "The threshold", "Predictions are wider where it is higher."),
        (
            "n_eff",
            "effective rows",
            "Local evidence",
            "What the nearby calibration rows are worth.",
        ),
        (
            "threshold_std",
            "standard deviation",
            "The threshold's uncertainty",
            "Its posterior spread.",
        ),
        ("bound", "bound", bound, sure),
    ]
    for column, name, title, caption in maps:
        if column in table and places.shape[1] == 2:
            yield _Sketch("breakdown", title, caption, partial(draw, column=column, name=name), 3.2)


def _of_plan(found: Findings) -> Iterator[_Sketch]:
    if found.quantity == "coverage" and found.plan is not None:
        caption = (
            f"Coverage is above the solid line with probability {level(found.levels.confidence)}. "
            "Halving its distance from the target takes about four times the points."
        )
        draw = partial(calibration_fan, *found.levels, n=found.plan.points or None)
        yield _Sketch("plan", "Coverage against the number of points", caption, draw)
