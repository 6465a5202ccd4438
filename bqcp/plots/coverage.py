"""The law of realized coverage, or of risk."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.agreement import CoverageCheck
from bqcp.evaluation.rules import law_under, lifted_by_ties
from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior
from bqcp.posterior.distributions.predictive import PredictiveLaw

POINTS = 81
TIES = {"color": style.GREEN, "linestyle": "-.", "linewidth": 1.8}


def coverage_posterior(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    check: CoverageCheck | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The density of realized coverage under split conformal, and under `confidence` if given.

    `source` is a `Posterior` or a calibrated predictor. The shading is the HDI, of `confidence` or
    95%. `check`, from `simulate_coverage`, lays its Monte Carlo draws underneath.

    >>> import bqcp
    >>> from scipy import stats
    >>> check = bqcp.simulate_coverage(stats.expon(), n=200, rng=0)
    >>> ax = bqcp.plots.coverage_posterior(bqcp.Posterior(range(200)), check=check)
    """
    posterior = one_posterior(source, "coverage")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    if check is not None and (check.alpha != alpha or check.confidence not in (None, confidence)):
        raise InputError(
            f"check was simulated at alpha={check.alpha:g}, confidence={check.confidence}.",
            "Pass the same levels to the plot.",
            field="check",
        )
    ax = style.styled(ax, "realized coverage", "posterior density")
    tallest = 0.0 if check is None else _draw_check(ax, check)
    return draw_laws(ax, [posterior, posterior], alpha, confidence, tallest)


def risk_posterior(
    source: Any, alpha: float = 0.1, confidence: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """`coverage_posterior` for a `RiskPosterior`: the density of the risk's upper bound, L+."""
    posterior = one_posterior(source, "risk")
    ax = style.styled(ax, "risk", "posterior density")
    return draw_laws(ax, [posterior, posterior], *checked_levels(posterior, alpha, confidence))


def draw_laws(
    ax: Axes, posteriors: Any, alpha: float, confidence: float | None, tallest: float = 0
) -> Axes:
    """The law under each rule, from that rule's posterior, over what stands `tallest` high."""
    is_risk, heights = posteriors[0].quantity.name == "risk", [tallest]
    rules = drawn_rules(posteriors[0], confidence)
    for posterior, (rule, name, line) in zip(posteriors, rules, strict=False):
        threshold, law = law_under(posterior, alpha, rule)
        name += " (infinite)" if threshold == np.inf else ""
        heights.append(_draw_density(ax, law, confidence or 0.95, name, line))
        if rule is None and not is_risk:
            counted = posterior.coverage_at(threshold, alpha)
            if lifted_by_ties(law, counted):
                heights.append(_draw_density(ax, counted, confidence or 0.95, "with ties", TIES))
    ax.axvline(alpha if is_risk else 1 - alpha, label="target", **style.TARGET)
    ax.set_ylim(0, 1.1 * max(heights) or 1)
    if not is_risk:
        style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax


def _draw_density(ax: Axes, law: Any, mass: float, name: str, line: dict[str, Any]) -> float:
    """Returns the height worth showing, since a density can be unbounded at an end."""
    first, *bulk, last = law.ppf([2e-4, 0.1, 0.9, 1 - 2e-4])
    if first == last:
        ax.plot([first, first], [0, 1], transform=ax.get_xaxis_transform(), label=name, **line)
        return 0.0
    lower, upper = law.hdi(mass)
    x = np.union1d(np.linspace(first, last, POINTS), [lower, upper, *bulk])
    density = law.pdf(x)
    height = min(density.max(), 1.5 * density[(bulk[0] <= x) & (x <= bulk[1])].max(), 1e12)
    density = np.minimum(density, 2 * height)
    ax.plot(x, density, label=name, **line)
    inside = (lower <= x) & (x <= upper)
    ax.fill_between(x[inside], density[inside], color=line["color"], **style.BAND)
    return float(height)


def _draw_check(ax: Axes, check: CoverageCheck) -> float:
    """Returns the height of the tallest bar."""
    bins: Any = np.histogram_bin_edges(check.draws, 30)
    if isinstance(check.law, PredictiveLaw):
        # Draws from a finite test set lie on a lattice, and are wider than the coverage law.
        rows = check.law.n_test
        first, last = np.rint(rows * np.array([check.draws.min(), check.draws.max()]))
        step = (last - first) // 30 + 1
        bins = (np.arange(first, last + step + 1, step) - 0.5) / rows
        expected = np.diff(check.law.cdf(bins)) / np.diff(bins)
        ax.stairs(expected, bins, color=style.GREY, label=f"predicted for {rows:,} test rows")
    label = f"{len(check.draws):,} simulated calibrations"
    density, bins = np.histogram(check.draws, bins, density=True)
    ax.stairs(density, bins, fill=True, color=style.GREY, alpha=0.3, label=label, zorder=0)
    return float(density.max())
