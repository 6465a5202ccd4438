"""What a plot is given to draw."""

from typing import Any

from bqcp.inputs.errors import InputError
from bqcp.plots import style
from bqcp.posterior.levels import as_confidence, as_fraction
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.reporting.findings.focus import Predictor
from bqcp.reporting.findings.rules import AnyPosterior
from bqcp.weighting.geo import GeoKernel

Drawn = tuple[float | None, str, dict[str, Any]]
"""A rule's `confidence`, its name in the legend, and its line."""


def checked_source(source: Any) -> Any:
    if not isinstance(source, Predictor | AnyPosterior):
        raise InputError(
            f"source must be a posterior or a calibrated predictor, not {type(source).__name__}.",
            "For scores, pass Posterior(scores).",
            field="source",
        )
    return source


def one_posterior(source: Any, wanted: type) -> Any:
    """The single posterior of `source`, which must be of the type that the plot can draw."""
    posterior = source
    if isinstance(checked_source(source), Predictor):
        if isinstance(source.weighting, GeoKernel) or callable(source.weighting):
            raise InputError(
                "This plot shows one posterior, and this predictor has one for each place.",
                "Pass predictor.posterior([place]), or see them all with place_map.",
            )
        posterior = source.posterior()
    if not isinstance(posterior, wanted):
        others = "risk_posterior or risk_curve" if wanted is Posterior else "coverage_posterior"
        raise InputError(f"This plot needs a {wanted.__name__}.", f"For this one, use {others}.")
    return _single(posterior)


def checked_levels(posterior: Any, alpha: Any, confidence: Any) -> tuple[float, float | None]:
    return as_fraction(alpha, "alpha", getattr(posterior, "bound", 1.0)), as_confidence(confidence)


def drawn_rules(posterior: Any, confidence: float | None) -> list[Drawn]:
    """The mean rule and, if there is a `confidence`, the confidence rule."""
    classic = "risk control" if isinstance(posterior, RiskPosterior) else "split conformal"
    rules: list[Drawn] = [(None, classic, style.MEAN_RULE)]
    if confidence is not None:
        rules.append((confidence, f"confidence {100 * confidence:.6g}%", style.CONFIDENCE_RULE))
    return rules


def _single(posterior: Any) -> Any:
    if posterior.shape not in ((), (1,)):
        raise InputError(
            f"This plot shows one posterior, not a batch of {posterior.shape[0]}.",
            "Pass posterior[i], or see them all with group_forest or place_map.",
        )
    return posterior[0] if posterior.shape else posterior
