"""A forest plot of groups."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.breakdown import Breakdown, by_group
from bqcp.evaluation.rules import Levels
from bqcp.inputs.arrays import as_count
from bqcp.inputs.text import label
from bqcp.plots import style
from bqcp.plots.sources import checked_levels, posterior_of
from bqcp.posterior.levels import as_fraction


def group_forest(
    source: Any,
    alpha: float = 0.1,
    confidence: float = 0.95,
    *,
    most: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Each group's coverage, or risk, under split conformal: its mean and HDI, weakest on top.

    `source` is a batch of posteriors, or a predictor with `Groups` or `ByClass`. Up to `most`
    groups are drawn, and the axis says how many there are.

    >>> import bqcp
    >>> posterior = bqcp.Posterior.by_group(range(300), ["a"] * 250 + ["b"] * 45 + ["c"] * 5)
    >>> ax = bqcp.plots.group_forest(posterior)
    """
    batch = posterior_of(source)
    levels = Levels(checked_levels(batch, alpha, None)[0], as_fraction(confidence, "confidence"))
    breakdown = by_group(batch, levels)
    return draw_forest(ax, breakdown, levels, as_count(most, "most"))


def draw_forest(ax: Axes | None, breakdown: Breakdown, levels: Levels, most: int) -> Axes:
    assert breakdown.batch is not None
    shown, is_risk = breakdown.weakest(most), breakdown.batch.quantity.name == "risk"
    laws = [breakdown.batch[group].law_under(levels.alpha, None) for group in shown.index]
    ends = np.array([law.hdi(levels.confidence) for law in laws])
    rows, bounded = np.arange(len(shown)), (shown["threshold"] < np.inf).to_numpy()
    some = f"weakest {len(shown)} of {breakdown.total:,}" if len(shown) < breakdown.total else ""

    ax = style.styled(ax, "risk" if is_risk else "realized coverage", some)
    name = f"mean and {100 * levels.confidence:.6g}% HDI"
    ax.hlines(rows[bounded], *ends[bounded].T, color=style.BLUE)
    ax.plot(shown["mean"][bounded], rows[bounded], "o", color=style.BLUE, markersize=5, label=name)
    if not bounded.all():
        ax.plot(shown["mean"][~bounded], rows[~bounded], "X", color=style.RED, label="infinite")
    if "realized" in shown:
        ax.plot(shown["realized"], rows, "D", color=style.ORANGE, markersize=4, label="test rows")
    ax.axvline(levels.alpha if is_risk else 1 - levels.alpha, label="target", **style.TARGET)
    names = [style.literal(label(one, longest=21)) for one in shown["label"]]
    ax.set_yticks(rows, names, usetex=False)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    if not is_risk:
        style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax
