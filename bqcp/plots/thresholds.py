"""Pictures on the scale of the scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.rules import law_under
from bqcp.inputs.arrays import Seed, as_count
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior

MOST_STEPS = 300
MOST_STEMS = 60


def quadrature(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    draws: int = 25,
    rng: Seed = None,
    ax: Axes | None = None,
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
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    draws, generator = as_count(draws, "draws", 0), np.random.default_rng(rng)
    ranks = np.unique(np.linspace(1, posterior.n, MOST_STEPS).round().astype(np.intp))
    scores = np.append(posterior.threshold_at(ranks), np.inf)
    ax = style.styled(ax, "share of scores covered", "score")
    position = with_infinity(ax.yaxis, scores)
    heights = position(np.append(scores[0], scores))

    def staircase(covered: Any, **line: Any) -> None:
        ax.step(np.concatenate([[0], covered, [1]]), heights, where="pre", **line)

    band = posterior.band(confidence or 0.95)
    # Between two of the scores drawn, coverage is within the bounds at both.
    lower, upper = band.at(scores[:-1])[0], band.at(np.nextafter(scores, -np.inf))[1]
    shade = {"color": style.GREY, "label": f"{100 * band.confidence:g}% band", **style.BAND}
    ax.fill_betweenx(heights[1:], np.append(0, lower), upper, step="pre", **shade)
    for draw in range(draws):
        covered = posterior.sample(1, generator, alpha)[0].cumsum()[ranks - 1]
        label = None if draw else "posterior draws"
        staircase(covered, color=style.SKY, alpha=0.4, linewidth=0.7, label=label)
    mean = posterior.coverage_at(scores[:-1], alpha).mean()
    staircase(mean, color=style.INK, linewidth=1.5, label="posterior mean")
    for rule, name, line in drawn_rules(posterior, confidence):
        ax.axhline(position(law_under(posterior, alpha, rule)[0]), label=name, **line)
    ax.axvline(1 - alpha, label="target", **style.TARGET)
    style.in_percent(ax.xaxis)
    style.legend(ax, 3)
    return ax


def threshold_posterior(
    source: Any, alpha: float = 0.1, confidence: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """The law of the ideal threshold, whose coverage is just 1 - alpha, beside the rules' own.

    >>> import bqcp
    >>> ax = bqcp.plots.threshold_posterior(bqcp.Posterior(range(40)), confidence=0.95)
    """
    posterior = one_posterior(source, "coverage")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    law, rules = posterior.threshold_distribution(alpha), drawn_rules(posterior, confidence)
    chosen = [law_under(posterior, alpha, rule)[0] for rule, _, _ in rules]
    (first, last), scores = law.ppf([5e-4, 1 - 5e-4]), posterior.scores
    likely = np.unique(scores[(first <= scores) & (scores <= last) & (scores < np.inf)])

    ax = style.styled(ax, "threshold", "posterior probability")
    position = with_infinity(ax.xaxis, [*likely, last, *chosen])
    if len(likely) <= MOST_STEMS or first == -np.inf:
        ax.vlines(position(likely), 0, law.pmf(likely), color=style.GREY, lw=3.5, alpha=0.45)
    else:
        edges = np.linspace(np.nextafter(first, -np.inf), likely[-1], 31)
        ax.stairs(np.diff(law.cdf(edges)), edges, fill=True, color=style.GREY, alpha=0.45)
    if last == np.inf:
        mass, label = law.p_infinite, f"infinite: {100 * law.p_infinite:.3g}%"
        ax.plot([position(last)] * 2, [0, mass], "-o", markevery=[1], color=style.INK, label=label)
    for threshold, (_, name, line) in zip(chosen, rules, strict=True):
        ax.axvline(position(threshold), label=name, **line)
    ax.set_ylim(bottom=0)
    style.in_percent(ax.yaxis)
    style.legend(ax)
    return ax
