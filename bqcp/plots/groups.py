"""A forest plot of groups."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.breakdown import by_group
from bqcp.evaluation.rules import Levels
from bqcp.inputs.arrays import as_count
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.rows import named_rows
from bqcp.plots.series import Series, once
from bqcp.plots.sources import checked_levels, posterior_of
from bqcp.posterior.levels import as_fraction

DOTS: dict[str, Any] = {"marker": "o", "markersize": 5, "linestyle": "none"}
OFFSETS = (0, 0.2, -0.2, 0.4, -0.4)
"""Where in its row each call draws."""


def group_forest(
    source: Any,
    alpha: float = 0.1,
    confidence: float = 0.95,
    *,
    most: int = 20,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """Each group's coverage, or risk, under split conformal: its mean and HDI, weakest on top.

    `source` is a batch of posteriors, or a predictor with `Groups` or `ByClass`. Up to `most`
    groups are drawn, and the axis says how many there are. A later call uses the same rows.

    >>> import bqcp
    >>> posterior = bqcp.Posterior.by_group(range(300), ["a"] * 250 + ["b"] * 45 + ["c"] * 5)
    >>> ax = bqcp.plots.group_forest(posterior)
    """
    batch = posterior_of(source)
    levels = Levels(checked_levels(batch, alpha, None)[0], as_fraction(confidence, "confidence"))
    breakdown = by_group(batch, levels)
    shown, is_risk = breakdown.weakest(as_count(most, "most")), batch.quantity.name == "risk"
    laws = [batch[group].law_under(levels.alpha, None) for group in shown.index]
    ends = np.array([law.hdi(levels.confidence) for law in laws])
    bounded = (shown["threshold"] < np.inf).to_numpy()
    some = f"weakest {len(shown)} of {breakdown.total:,}" if len(shown) < breakdown.total else ""

    ax = style.styled(ax, "risk" if is_risk else "realized coverage", some)
    series = Series(ax, label, keywords)
    rows = named_rows(ax, shown["label"]) + OFFSETS[len(ax.collections) % len(OFFSETS)]
    name = series.name(f"mean and {percent(levels.confidence)} HDI")
    ax.hlines(rows[bounded], *ends[bounded].T, color=series.color)
    ax.plot(shown["mean"][bounded], rows[bounded], **series.marks(name, **DOTS))
    if not bounded.all():
        infinite = {"color": series.color_or(style.RED), "label": once(ax, "infinite")}
        ax.plot(shown["mean"][~bounded], rows[~bounded], "X", **infinite)
    style.target(ax, batch.quantity.target(levels.alpha))
    if not is_risk:
        style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax
