"""Risk against the threshold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.rules import law_under
from bqcp.inputs.arrays import as_vector
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.series import Series, once
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior, rule_lines

POINTS = 30


def risk_curve(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    thresholds: Any = None,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The posterior mean of the risk's upper bound, L+, at each threshold, in a band.

    At any one threshold, risk is below the band's upper edge with probability `confidence`, or
    95%. The curve joins its values at `thresholds`: by default some 30 of the candidates.

    >>> import bqcp
    >>> errors = np.linspace(0, 2, 200)
    >>> risk = bqcp.RiskPosterior(lambda t: np.clip(errors - t, 0, 1), np.arange(201) / 100)
    >>> ax = bqcp.plots.risk_curve(risk, alpha=0.1, confidence=0.95)
    """
    posterior = one_posterior(source, "risk")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    rules, mass = drawn_rules(posterior, confidence), confidence or 0.95
    chosen = np.array([law_under(posterior, alpha, rule)[0] for rule, _, _ in rules])
    at = posterior.landmarks(POINTS) if thresholds is None else as_vector(thresholds, "thresholds")
    at = np.union1d(at, chosen[np.isfinite(chosen)])

    ax = style.styled(ax, "threshold", "risk")
    series, position = Series(ax, label, keywords), with_infinity(ax.xaxis, [*at, *chosen])
    if len(at):
        law, name = posterior.risk(at, alpha), series.name("posterior mean")
        line = series.marks(name, color=series.color_or(style.INK), linewidth=1.5)
        (mean,) = ax.plot(at, law.mean(), **line)
        mean.sticky_edges.y.append(0)
        edges, band = law.ppf([[1 - mass], [mass]]), once(ax, f"{percent(mass)} bounds")
        ax.fill_between(at, *edges, color=series.color_or(style.GREY), label=band, alpha=0.3, lw=0)
        ax.update_datalim([(at[0], 0)])
    for threshold, line in zip(chosen, rule_lines(series, rules, main=False), strict=True):
        ax.axvline(position(threshold), **line)
    style.target(ax, alpha, upright=False)
    style.legend(ax)
    return ax
