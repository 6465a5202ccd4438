"""What a threshold selects, and which rows of a table stand out."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.inputs.arrays import Ints
from bqcp.inputs.errors import InputError, collected_warnings, require_able
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.selection.ranking import Ranking
from bqcp.predictors.decision import ConformalDecision
from bqcp.predictors.outliers import ConformalOutliers, largest_discovery

POINTS = 150
FEWEST_ROWS = 20
"""A threshold that selects fewer calibration rows shows only noise."""


def decision_curve(
    decision: ConformalDecision,
    alpha: float = 0.1,
    confidence: float = 0.95,
    context: Any = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The controlled rate at each threshold, the threshold that is chosen, and its price.

    At any one threshold, the rate is on the safe side of the band's edge with probability
    `confidence`. Under a weighting, `context` is that of one row, such as ``["north"]``.

    >>> import bqcp
    >>> rng = np.random.default_rng(0)
    >>> p = rng.beta(0.3, 0.6, 2000)
    >>> decision = bqcp.ConformalDecision().calibrate(p, rng.random(2000) < p)
    >>> ax = bqcp.plots.decision_curve(decision, alpha=0.1, confidence=0.95)
    """
    require_able(decision, "controlled", "decision", "a ConformalDecision")
    alpha, confidence = as_fraction(alpha, "alpha"), as_fraction(confidence, "confidence")
    with collected_warnings():  # the legend says if no threshold qualifies
        chosen, rate = np.ravel(decision.threshold(alpha, confidence, context)), decision.controlled
    if len(chosen) > 1:
        remedy = "Pass the context of one row, such as a list with one group."
        raise InputError(f"There are {len(chosen):,} thresholds.", remedy, field="context")
    ranking = Ranking.of(decision.seen_.values, decision.seen_.wrong, None)
    values = ranking.values
    shown = values[min(FEWEST_ROWS, len(values) // 10) :]
    even = np.linspace(shown[-1], shown[0], POINTS)
    at = np.union1d(shown[_spread(len(shown)) - 1], [*even, *chosen[np.isfinite(chosen)]])
    batch = decision.posterior(context, confidence).shape
    law = decision.rate_at(at[None] if batch else at, context)

    ax = style.styled(ax, "threshold")
    ax.plot(at, law.mean().ravel(), label=rate.name, **style.MEAN_RULE)
    edges = [law.ppf(share).ravel() for share in (1 - confidence, confidence)]
    label = f"{percent(confidence)} bounds"
    ax.fill_between(at, *edges, color=style.BLUE, label=label, **style.BAND)
    if decision.weighting is None:
        selected, right = ranking.selected_at(at), len(values) - ranking.errors[-1]
        paid = rate.paid(selected - ranking.errors[selected], selected, right, len(values))
        ax.plot(at, paid, color=style.GREEN, linestyle="-.", linewidth=1.5, label=rate.price)
    ax.axhline(rate.rate(alpha), label="target", **style.TARGET)
    if np.isfinite(chosen[0]):
        ax.axvline(chosen[0], label=f"chosen: {chosen[0]:.3g}", **style.CONFIDENCE_RULE)
    else:
        ax.plot(
            [], [], linestyle="none", label=f"{'nothing' if chosen[0] > 0 else 'all'} is selected"
        )
    ax.set_ylim(-0.02, 1.02)
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax


def discoveries(
    outliers: ConformalOutliers,
    X: Any,
    fdr: float = 0.1,
    confidence: float | None = None,
    context: Any = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The p-values of X in rising order. Rows are flagged up to the last one under the limit.

    >>> import bqcp
    >>> rng = np.random.default_rng(0)
    >>> outliers = bqcp.ConformalOutliers().calibrate(rng.normal(size=2000))
    >>> ax = bqcp.plots.discoveries(outliers, rng.normal([0] * 950 + [3] * 50), fdr=0.1)
    """
    require_able(outliers, "flag", "outliers", "a ConformalOutliers")
    return draw_discoveries(ax, outliers.p_values(X, confidence, context), as_fraction(fdr, "fdr"))


def draw_discoveries(ax: Axes | None, p_values: Any, fdr: float) -> Axes:
    rising, rows = np.sort(p_values), len(p_values)
    count = int(np.count_nonzero(rising <= largest_discovery(rising, fdr)))
    ranks, ends = np.union1d(_spread(rows), [max(count, 1)]), np.array([1, max(rows, 2)])

    ax = style.styled(ax, "rank among the rows", "p-value")
    for some, color, label in [
        (ranks[ranks <= count], style.RED, f"flagged: {count:,}"),
        (ranks[ranks > count], style.BLUE, f"others: {rows - count:,}"),
    ]:
        ax.plot(some, rising[some - 1], ".", color=color, markersize=4, label=label)
    ax.plot(ends, ends / rows, color=style.GREY, linewidth=1, label="if nothing stood out")
    ax.plot(ends, fdr * ends / rows, label=f"limit at fdr={fdr:g}", **style.TARGET)
    ax.set(xscale="log", yscale="log")
    style.legend(ax)
    return ax


def _spread(rows: int) -> Ints:
    """Ranks from 1 to `rows`, closest together at the start."""
    return np.unique(np.geomspace(1, rows, POINTS).round()).astype(np.intp)
