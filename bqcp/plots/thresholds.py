"""Pictures on the scale of the scores."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from bqcp.evaluation.rules import law_under
from bqcp.inputs.arrays import Seed, as_count
from bqcp.inputs.errors import require_able
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.series import Series, once
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior, rule_lines

MOST_STEPS = 300
MOST_STEMS = 60
TAIL = 5e-4
"""The probability that is left out at each end of the finite thresholds."""


def quadrature(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    draws: int = 25,
    rng: Seed = None,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The scores' quantile function, as the posterior sees it.

    Each step is a gap between sorted scores, and its length is the gap's mass. The last step is at
    infinity. Faint lines are posterior draws. The mean line crosses 1 - alpha at split conformal's
    threshold, and each draw leaves a threshold at the coverage that it would realize. The shaded
    band holds the whole true curve with probability `confidence`, or 95% without one.

    >>> import bqcp
    >>> ax = bqcp.plots.quadrature(bqcp.Posterior(np.arange(19) ** 2), alpha=0.2, rng=0)
    """
    posterior = one_posterior(source, "coverage")
    require_able(posterior, "band", "source", "a Posterior of scores")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    draws, generator = as_count(draws, "draws", 0), np.random.default_rng(rng)
    ranks = np.unique(np.linspace(1, posterior.n, MOST_STEPS).round().astype(np.intp))
    scores = np.append(posterior.threshold_at(ranks), np.inf)
    ax = style.styled(ax, "share of scores covered", "score")
    series, position = Series(ax, label, keywords), with_infinity(ax.yaxis, scores)
    heights = position(np.append(scores[0], scores))

    def staircase(covered: Any, **line: Any) -> None:
        ax.step(np.concatenate([[0], covered, [1]]), heights, where="pre", **line)

    band = posterior.band(confidence or 0.95)
    # Between two of the scores drawn, coverage is within the bounds at both.
    lower, upper = band.at(scores[:-1])[0], band.at(np.nextafter(scores, -np.inf))[1]
    name = once(ax, f"{percent(band.confidence)} band")
    shade = {"color": series.color_or(style.GREY), "label": name, **style.BAND}
    ax.fill_betweenx(heights[1:], np.append(0, lower), upper, step="pre", **shade)
    for _ in range(draws):
        covered = posterior.sample(1, generator, alpha)[0].cumsum()[ranks - 1]
        name = once(ax, "posterior draws")
        staircase(covered, color=series.color_or(style.SKY), alpha=0.3, linewidth=0.7, label=name)
    mean, name = posterior.coverage_at(scores[:-1], alpha).mean(), series.name("posterior mean")
    staircase(mean, **series.marks(name, color=series.color_or(style.INK), linewidth=1.5))
    rules = drawn_rules(posterior, confidence)
    for (rule, _, _), line in zip(rules, rule_lines(series, rules, main=False), strict=True):
        ax.axhline(position(law_under(posterior, alpha, rule)[0]), **line)
    style.target(ax, 1 - alpha)
    style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax


def threshold_posterior(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The law of the ideal threshold, whose coverage is just 1 - alpha, beside the rules' own.

    >>> import bqcp
    >>> ax = bqcp.plots.threshold_posterior(bqcp.Posterior(range(40)), confidence=0.95)
    """
    posterior = one_posterior(source, "coverage")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    law, rules = posterior.threshold_distribution(alpha), drawn_rules(posterior, confidence)
    chosen = [law_under(posterior, alpha, rule)[0] for rule, _, _ in rules]
    first, top, last = law.ppf([TAIL, max(1 - law.p_infinite - TAIL, TAIL), 1 - TAIL])
    scores = posterior.scores
    likely = np.unique(scores[(first <= scores) & (scores <= top) & (scores < np.inf)])

    ax = style.styled(ax, "threshold", "posterior probability")
    series = Series(ax, label, keywords)
    position = with_infinity(ax.xaxis, [*likely, last, *chosen])
    bars = partial(series.marks, label, color=series.color_or(style.GREY), alpha=0.45)
    drawn: Artist
    if len(likely) <= MOST_STEMS or first == -np.inf:
        drawn = ax.vlines(position(likely), 0, law.pmf(likely), **bars(linewidth=3.5))
    else:
        edges = np.linspace(np.nextafter(first, -np.inf), likely[-1], 31)
        drawn = ax.stairs(np.diff(law.cdf(edges)), edges, **bars(fill=True))
    drawn.sticky_edges.y.append(0)
    if last == np.inf:
        name = series.name(f"infinite: {100 * law.p_infinite:.3g}%", only=False)
        stem = {"markevery": [1], "color": series.color_or(style.INK), "label": name}
        ax.plot([position(last)] * 2, [0, law.p_infinite], "-o", **stem)
    for threshold, line in zip(chosen, rule_lines(series, rules, main=False), strict=True):
        ax.axvline(position(threshold), **line)
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax
