"""The law of realized coverage, or of risk."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from bqcp.evaluation.agreement import CoverageCheck
from bqcp.evaluation.rules import law_under, lifted_by_ties
from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.plots.series import Series
from bqcp.plots.sources import checked_levels, drawn_rules, one_posterior, rule_lines
from bqcp.posterior.distributions.predictive import PredictiveLaw

POINTS = 81
TIES: dict[str, Any] = {"linestyle": "-.", "linewidth": 1.8}


def coverage_posterior(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    check: CoverageCheck | None = None,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """The density of realized coverage under split conformal, and under `confidence` if given.

    `source` is a `Posterior` or a calibrated predictor. The shading is the HDI, of `confidence` or
    95%. `check`, from `simulate_coverage`, lays its Monte Carlo draws underneath.

    >>> import bqcp
    >>> from scipy import stats
    >>> check = bqcp.simulate_coverage(stats.expon(), n=200, rng=0)
    >>> ax = bqcp.plots.coverage_posterior(bqcp.Posterior(range(200)), check=check, label="200")
    >>> ax = bqcp.plots.coverage_posterior(bqcp.Posterior(range(800)), label="800", lw=1, ax=ax)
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
    series = Series(ax, label, keywords)
    if check is not None:
        _draw_check(series, check)
    return draw_laws(ax, [posterior, posterior], alpha, confidence, series)


def risk_posterior(
    source: Any,
    alpha: float = 0.1,
    confidence: float | None = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
    **keywords: Any,
) -> Axes:
    """`coverage_posterior` for a `RiskPosterior`: the density of the risk's upper bound, L+."""
    posterior = one_posterior(source, "risk")
    alpha, confidence = checked_levels(posterior, alpha, confidence)
    ax = style.styled(ax, "risk", "posterior density")
    return draw_laws(ax, [posterior, posterior], alpha, confidence, Series(ax, label, keywords))


def draw_laws(
    ax: Axes, posteriors: Any, alpha: float, confidence: float | None, series: Series | None = None
) -> Axes:
    """The law under each rule, from that rule's posterior."""
    series, is_risk = series or Series(ax), posteriors[0].quantity.name == "risk"
    rules, mass = drawn_rules(posteriors[0], confidence), confidence or 0.95
    lines = rule_lines(series, rules)
    for posterior, (rule, _, _), line in zip(posteriors, rules, lines, strict=False):
        threshold, law = law_under(posterior, alpha, rule)
        line["label"] += " (infinite)" if threshold == np.inf else ""
        _draw_density(ax, law, mass, line)
        if rule is None and not is_risk:
            counted = posterior.coverage_at(threshold, alpha)
            if lifted_by_ties(law, counted):
                name, color = series.name("with ties", only=False), series.another_color()
                _draw_density(ax, counted, mass, series.marks(name, color=color) | TIES)
    style.target(ax, posteriors[0].quantity.target(alpha))
    if not is_risk:
        style.in_percent(ax.xaxis)
    style.legend(ax)
    return ax


class Curve(NamedTuple):
    """A density where nearly all its mass is. It can be unbounded, and so pass its `height`."""

    x: Floats
    density: Floats
    height: float
    in_hdi: Bools


def curve_of(law: Any, mass: float) -> Curve | None:
    """None if the law is certain of one value."""
    first, *bulk, last = law.ppf([2e-4, 0.1, 0.9, 1 - 2e-4])
    if first == last:
        return None
    lower, upper = law.hdi(mass)
    x = np.union1d(np.linspace(first, last, POINTS), [lower, upper, *bulk])
    density = law.pdf(x)
    height = min(density.max(), 1.5 * density[(bulk[0] <= x) & (x <= bulk[1])].max(), 1e12)
    return Curve(x, np.minimum(density, 2 * height), float(height), (lower <= x) & (x <= upper))


def _draw_density(ax: Axes, law: Any, mass: float, line: dict[str, Any]) -> None:
    curve, tallest = curve_of(law, mass), ax.dataLim.y1
    if curve is None:
        ax.axvline(law.mean(), **line)
        ax.update_datalim([(law.mean(), 0), (law.mean(), 1)])
    else:
        (drawn,) = ax.plot(curve.x, curve.density, **line)
        drawn.sticky_edges.y.append(0)
        ax.fill_between(curve.x, curve.density, 0, curve.in_hdi, color=line["color"], **style.BAND)
        ax.dataLim.y1 = max(tallest, curve.height)
    ax.autoscale_view()


def _draw_check(series: Series, check: CoverageCheck) -> None:
    ax, color = series.ax, series.color_or(style.GREY)
    bins: Any = np.histogram_bin_edges(check.draws, 30)
    if isinstance(check.law, PredictiveLaw):
        # Draws from a finite test set lie on a lattice, and are wider than the coverage law.
        rows = check.law.n_test
        first, last = np.rint(rows * np.array([check.draws.min(), check.draws.max()]))
        step = (last - first) // 30 + 1
        bins = (np.arange(first, last + step + 1, step) - 0.5) / rows
        expected = np.diff(check.law.cdf(bins)) / np.diff(bins)
        label = series.name(f"predicted for {rows:,} test rows", only=False)
        ax.stairs(expected, bins, color=color, label=label)
    label = series.name(f"{len(check.draws):,} simulated calibrations", only=False)
    density, bins = np.histogram(check.draws, bins, density=True)
    ax.stairs(density, bins, fill=True, color=color, alpha=0.3, label=label, zorder=0)
