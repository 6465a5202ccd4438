"""Risk against the threshold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.rules import law_under
from bqcp.inputs.arrays import as_vector
from bqcp.plots import style
from bqcp.plots.infinity import with_infinity
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior

POINTS = 30


def risk_curve(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    thresholds: Any = None,
    ax: Axes | None = None,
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
    position = with_infinity(ax.xaxis, [*at, *chosen])
    if len(at):
        law = posterior.risk(at, alpha)
        ax.plot(at, law.mean(), color=style.INK, linewidth=1.5, label="posterior mean")
        edges, label = law.ppf([[1 - mass], [mass]]), f"{100 * mass:.6g}% bounds"
        ax.fill_between(at, *edges, color=style.GREY, label=label, alpha=0.3, linewidth=0)
    for threshold, (_, name, line) in zip(chosen, rules, strict=True):
        ax.axvline(position(threshold), label=name, **line)
    ax.axhline(alpha, label="target", **style.TARGET)
    ax.set_ylim(bottom=0)
    style.legend(ax)
    return ax
