"""From a predictor or a bare posterior to a report's findings."""

from dataclasses import replace
from typing import Any

import numpy as np

from bqcp.evaluation.rules import Both, Levels, rule_of
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.base import Predictor
from bqcp.reporting.findings import audit
from bqcp.reporting.findings.focus import (
    Focus,
    focus_of_posterior,
    focus_of_predictor,
)
from bqcp.reporting.findings.held_out import checked
from bqcp.reporting.findings.plan import plan_for_coverage, plan_for_risk
from bqcp.reporting.findings.predictions import Predictions, are_calibration_rows, predictions_on
from bqcp.reporting.findings.set_sizes import mean_sizes, sizes_from_thresholds
from bqcp.reporting.findings.summary import Findings
from bqcp.weighting.base import Weighting
from bqcp.weighting.choice import Unweighted
from bqcp.weighting.groups import Groups


def of_posterior(posterior: BasePosterior, alpha: Any, confidence: Any, margin: Any) -> Findings:
    levels = _levels(alpha, confidence, posterior.bound)
    weighting = Weighting() if posterior.kind == "approximate" else Unweighted()
    weighting = weighting if posterior.labels is None else Groups()
    with collected_warnings() as noted:
        focus = focus_of_posterior(posterior, levels)
        found = _findings(posterior, focus, weighting, "threshold", levels, margin)
    sha256 = {"calibration": audit.digest(posterior.arrays())}
    return replace(found, sha256=sha256, warnings=_distinct(noted))


def of_predictor(
    predictor: Predictor, X: Any, y: Any, alpha: Any, confidence: Any, context: Any, margin: Any
) -> Findings:
    calibration = predictor.calibration
    levels = _levels(alpha, confidence, calibration.evidence.bound)
    if X is None and y is not None:
        raise InputError(
            "y was given without X.", "Pass the test rows as X, and their outcomes as y.", field="y"
        )
    require_aligned(X=X, y=y, context=context)
    sha256 = {"calibration": audit.digest([*calibration.evidence.arrays(), calibration.context])}
    with collected_warnings() as noted:
        outputs = None if X is None else predictor.outputs(X)
        rows = None if outputs is None else len(outputs)
        test = None if X is None and context is None else calibration.read(context, X, rows)
        predictions = (
            None if outputs is None else predictions_on(predictor, outputs, y, test, levels)
        )
        focus = focus_of_predictor(predictor, levels, test)
        measure = predictor.threshold_measure
        found = _findings(predictor, focus, calibration.weighting, measure, levels, margin)
        if predictions is not None:
            found = _with_predictions(found, predictions)
            sha256["test"] = audit.digest([[one.sha256 for one in predictions], test])
        if predictions is not None and outputs is not None and y is not None:
            outcomes, groups = [one.outcomes for one in predictions], y if test is None else test
            reused = are_calibration_rows(predictor, outputs, y)
            held_out, focus = checked(focus, found.rules, outcomes, groups, reused)
            found = replace(found, held_out=held_out, focus=focus)
    return replace(found, sha256=sha256, warnings=_distinct(noted))


def _levels(alpha: Any, confidence: Any, bound: float) -> Levels:
    if confidence is None:
        raise InputError(
            "A report sets split conformal beside a confidence rule, so it needs a confidence.",
            "Try 0.95.",
        )
    return Levels(as_fraction(alpha, "alpha", bound), as_fraction(confidence, "confidence"))


def _findings(
    source: Any, focus: Focus, weighting: Weighting, measure: str, levels: Levels, margin: Any
) -> Findings:
    posterior, rules = (
        focus.posteriors.mean_rule,
        Both(*map(rule_of, focus.posteriors, [levels] * 2, levels.rules)),
    )
    for one, confidence, rule in zip(focus.posteriors, levels.rules, rules, strict=True):
        if rule.threshold == np.inf and focus.breakdown is None:
            one.threshold(levels.alpha, confidence)  # warns, with the reason
    is_risk, n_eff = posterior.quantity.name == "risk", float(posterior.n_eff)
    if margin is not None:
        margin = as_fraction(margin, "margin", posterior.bound if is_risk else 1 - levels.alpha)
    return Findings(
        posterior.quantity.name,
        levels,
        n_eff,
        weighting.averages_over,
        weighting.assumes,
        rules,
        sizes_from_thresholds(rules, focus.breakdown, measure),
        (plan_for_risk if is_risk else plan_for_coverage)(rules.mean_rule, n_eff, levels, margin),
        focus,
        audit.settings(source),
        sha256={},
    )


def _with_predictions(found: Findings, predictions: Both[Predictions]) -> Findings:
    usual, confident = predictions
    if usual.sizes is None or confident.sizes is None:
        return replace(found, predictions=predictions)
    sizes = mean_sizes(Both(usual.sizes, confident.sizes), usual.measure, "test rows")
    return replace(found, predictions=predictions, sizes=sizes)


def _distinct(warnings: list[CalibrationWarning]) -> tuple[str, ...]:
    """The first on each topic: the test rows and a sample of them give the same ones."""
    by_topic = {warning.topic: str(warning) for warning in reversed(warnings)}
    return tuple(by_topic[topic] for topic in dict.fromkeys(one.topic for one in warnings))
