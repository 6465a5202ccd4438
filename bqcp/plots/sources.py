"""What a plot is given to draw."""

from typing import Any

from bqcp.inputs.errors import InputError
from bqcp.inputs.text import percent
from bqcp.plots import style
from bqcp.plots.series import Series, once
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.levels import as_confidence, as_fraction
from bqcp.predictors.calibrated import Calibrated

Drawn = tuple[float | None, str, dict[str, Any]]
"""A rule's `confidence`, its name in the legend, and its line."""


def posterior_of(source: Any) -> BasePosterior:
    """The posterior that `source` is, or that all of a predictor's rows or groups share."""
    if isinstance(source, BasePosterior):
        return source
    if not isinstance(source, Calibrated):
        raise InputError(
            f"source must be a posterior or a calibrated predictor, not {type(source).__name__}.",
            "For scores, pass Posterior(scores).",
            field="source",
        )
    calibration = source.calibration
    if calibration.weighting.entries in ("place", "row"):
        raise InputError(
            "This predictor has a posterior for each place.",
            "Pass predictor.posterior([place]), or see them all with place_map.",
            field="source",
        )
    return calibration.posterior()


def one_posterior(source: Any, quantity: str) -> Any:
    """The single posterior of `source`, which must be about the quantity that the plot draws."""
    posterior = posterior_of(source)
    if posterior.quantity.name != quantity:
        wanted, others = {
            "coverage": ("Posterior", "risk_posterior or risk_curve"),
            "risk": ("RiskPosterior", "coverage_posterior"),
        }[quantity]
        raise InputError(f"This plot needs a {wanted}.", f"For this one, use {others}.")
    return single(posterior)


def checked_levels(
    posterior: BasePosterior, alpha: Any, confidence: Any
) -> tuple[float, float | None]:
    return as_fraction(alpha, "alpha", posterior.bound), as_confidence(confidence)


def drawn_rules(posterior: Any, confidence: float | None) -> list[Drawn]:
    """The mean rule and, if there is a `confidence`, the confidence rule."""
    classic = "risk control" if posterior.quantity.name == "risk" else "split conformal"
    rules: list[Drawn] = [(None, classic, style.MEAN_RULE)]
    if confidence is not None:
        rules.append((confidence, f"confidence {percent(confidence)}", style.CONFIDENCE_RULE))
    return rules


def rule_lines(series: Series, rules: list[Drawn], main: bool = True) -> list[dict[str, Any]]:
    """Keywords for each rule's line, which takes the series' name and keywords if it is `main`."""
    lines = []
    for index, (_, name, dashes) in enumerate(rules):
        line = dashes | {"color": series.another_color() if index else series.color}
        if main:
            lines.append(series.marks(series.name(name, only=len(rules) == 1), **line))
        else:
            lines.append(line | {"label": once(series.ax, name)})
    return lines


def single(posterior: Any) -> Any:
    if posterior.shape not in ((), (1,)):
        raise InputError(
            f"This plot shows one posterior, not a batch of {posterior.shape[0]}.",
            "Pass posterior[i], or see them all with ridge, group_forest or place_map.",
        )
    return posterior[0] if posterior.shape else posterior
