"""Which pictures a page has. They show laws, summaries and rounded samples, never a row itself."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.breakdown import Breakdown
from bqcp.plots import style
from bqcp.plots.coverage import draw_laws
from bqcp.plots.maps import draw_map
from bqcp.plots.predictions import draw_sizes
from bqcp.plots.risk import risk_curve
from bqcp.plots.sources import drawn_rules
from bqcp.plots.thresholds import threshold_posterior
from bqcp.reporting.figures.marks import draw_cells, draw_outcomes, draw_stacks
from bqcp.reporting.figures.pictures import Picture, Sketch, drawn
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import level


def figures(found: Findings) -> dict[str, list[Picture]]:
    """The pictures of each section. The first two stand on the first screen."""
    general, breakdown = [*_of_predictions(found), *_of_rules(found)], found.focus.breakdown
    sketches = {"opening": general[:2], "rules": general[2:]}
    if breakdown is not None and breakdown.unit == "place":
        sketches["breakdown"] = list(_maps(found, breakdown))
    return drawn(sketches)


def _of_predictions(found: Findings) -> Iterator[Sketch]:
    rows = "calibration" if found.predictions is None else "test"
    if (dots := found.outcomes) is not None:
        caption = f"A sample of the {rows} rows, rounded, under the posterior-mean rule."
        caption += " The band joins typical intervals." * (dots.band is not None)
        yield Sketch("The intervals", caption, partial(draw_outcomes, dots=dots))
    if (stacks := found.sets) is not None:
        rows = "calibration" if found.held_out is None else "test"
        caption = f"The {rows} rows by {stacks.measure}, under the posterior-mean rule."
        draw = partial(draw_stacks, stacks=stacks, missed=_missed(found))
        yield Sketch("The sets", caption, draw)


def _missed(found: Findings) -> str:
    return "missed" if found.quantity == "coverage" else "with some loss"


def _of_sizes(found: Findings) -> Iterator[Sketch]:
    sizes, measure = [one.sizes for one in found.predictions or ()], found.sizes.measure
    if not sizes or measure.endswith(" bound") or not any(map(_vary, sizes)):
        return
    rules = drawn_rules(found.focus.posteriors.mean_rule, found.levels.confidence)
    named = dict(zip([name for _, name, _ in rules], sizes, strict=True))
    draw = partial(draw_sizes, sizes=named, measure=measure)
    yield Sketch(f"The {measure} under each rule", "On the test rows.", draw)


def _vary(sizes: Any) -> bool:
    """Whether rows differ in size by more than rounding."""
    return sizes is not None and bool(sizes.max() > sizes.min() * (1 + 1e-6))


def _of_rules(found: Findings) -> Iterator[Sketch]:
    posteriors, levels, quantity = found.focus.posteriors, found.levels, found.quantity
    usual = found.rules.mean_rule
    if usual.threshold == np.inf:
        return

    def laws(ax: Axes) -> None:
        draw_laws(style.styled(ax, quantity, "posterior density"), posteriors, *levels)

    caption = (
        f"Shading marks the shortest interval that holds {level(levels.confidence)} of each law."
    )
    if usual.kind == "at least":
        caption += f" The true {quantity} is this good or better."
    yield Sketch(f"What {quantity} this calibration set may give", caption, laws)
    yield from _of_sizes(found)
    if quantity == "risk":
        caption = "The confidence rule stops where the band's upper edge falls to the target."
        draw = partial(risk_curve, posteriors.confidence_rule, *levels)
        yield Sketch("Risk at each threshold", caption, draw)
    elif usual.kind == "exact" and found.outcomes is None and found.sets is None:
        caption = "Where the threshold that just meets the target may lie, and each rule's own."
        draw = partial(threshold_posterior, posteriors.mean_rule, *levels)
        yield Sketch("The ideal threshold", caption, draw)


def _maps(found: Findings, breakdown: Breakdown) -> Iterator[Sketch]:
    # The weakest places are drawn last, so that they show where several share a spot.
    table, quantity = breakdown.table[::-1], found.quantity
    places = np.array(table["label"].tolist())
    if places.shape[1] != 2:
        return

    def draw(ax: Axes, column: str, name: str) -> None:
        values = table[column].to_numpy()
        if column == "bound":
            values = np.where(table["threshold"] < np.inf, values, np.inf)
        bar = draw_map(style.styled(ax), places, values, name)
        if column == "bound" and quantity == "coverage":
            style.in_percent(bar.ax.yaxis)

    if found.misses is not None:
        caption = "Red is worse than the target, and a large dot holds many rows."
        misses = partial(draw_cells, cells=found.misses, promise=found.promise)
        yield Sketch("Where test rows were missed", caption, misses)
    bound = f"{quantity.capitalize()} averaged over each neighbourhood"
    sure = f"The bound that holds with probability about {level(found.levels.confidence)}."
    for column, name, title, caption in [
        ("threshold", "threshold", "The threshold", "Predictions are wider where it is higher."),
        ("n_eff", "effective rows", "Local evidence", "What nearby calibration rows are worth."),
        ("bound", "bound", bound, sure),
    ]:
        yield Sketch(title, caption, partial(draw, column=column, name=name))
