"""From a predictor or a bare posterior to a report's findings."""

from dataclasses import replace
from typing import Any

import numpy as np

from bqcp.calibration.calibration import Calibration
from bqcp.evaluation.rules import Both, Levels, rule_of
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.base import Predictor
from bqcp.reporting.checks import samples, support
from bqcp.reporting.checks.check import Check, Promise
from bqcp.reporting.findings import audit
from bqcp.reporting.findings.about import About
from bqcp.reporting.findings.dependence import dependence_of
from bqcp.reporting.findings.focus import Focus, focus_of_posterior, focus_of_predictor
from bqcp.reporting.findings.from_rows import with_checks, with_test_rows
from bqcp.reporting.findings.given import Given
from bqcp.reporting.findings.plan import plan_for_coverage, plan_for_risk
from bqcp.reporting.findings.sensitivity import sensitivity_of
from bqcp.reporting.findings.set_sizes import sizes_from_thresholds
from bqcp.reporting.findings.summary import Findings
from bqcp.weighting.base import Weighting
from bqcp.weighting.choice import Unweighted
from bqcp.weighting.groups import Groups


def of_posterior(posterior: BasePosterior, alpha: Any, confidence: Any, margin: Any) -> Findings:
    levels = _levels(alpha, confidence, posterior.bound)
    weighting = Unweighted() if posterior.weighted.equal else Weighting()
    weighting = weighting if posterior.labels is None else Groups()
    with collected_warnings() as noted:
        focus = focus_of_posterior(posterior, levels)
        found = _statement(posterior, focus, weighting, "threshold", levels, margin)
    rest = Check.not_run("the rows", "a posterior holds only scores, so report on a predictor")
    sha256 = {"calibration": audit.digest(posterior.arrays())}
    return replace(found, checks=[*found.checks, rest], sha256=sha256, notices=_distinct(noted))


def of_predictor(
    predictor: Predictor, given: Given, alpha: Any, confidence: Any, margin: Any
) -> Findings:
    calibration, X = predictor.calibration, given.X
    levels = _levels(alpha, confidence, calibration.evidence.bound)
    with collected_warnings() as noted:
        outputs = None if X is None else predictor.outputs(X)
        context = None
        if X is not None or given.context is not None:
            context = calibration.read(given.context, X, None if outputs is None else len(outputs))
        focus = focus_of_predictor(predictor, levels, context)
        measure = predictor.threshold_measure
        found = _statement(
            predictor, focus, calibration.weighting, measure, levels, margin, calibration
        )
        digest = audit.digest([*calibration.evidence.arrays(), calibration.context])
        found, test = replace(found, sha256={"calibration": digest}), None
        known = samples.calibration_sample(predictor, focus.posteriors.mean_rule, found.promise)
        if found.dependence is not None and focus.breakdown is not None:
            found = replace(found, dependence=found.dependence.across_groups(known.design_effect))
        if outputs is not None:
            found, test = with_test_rows(found, predictor, given, outputs, context)
        found = with_checks(found, predictor, *given.with_features(known, test))
    return replace(found, notices=_distinct(noted))


def _levels(alpha: Any, confidence: Any, bound: float) -> Levels:
    if confidence is None:
        raise InputError(
            "A report sets split conformal beside a confidence rule, so it needs a confidence.",
            "Try 0.95.",
        )
    return Levels(as_fraction(alpha, "alpha", bound), as_fraction(confidence, "confidence"))


def _statement(
    source: Any,
    focus: Focus,
    weighting: Weighting,
    measure: str,
    levels: Levels,
    margin: Any,
    calibration: Calibration | None = None,
) -> Findings:
    """All that the focus's posteriors say by themselves."""
    usual, confident = focus.posteriors
    rules = Both(*map(rule_of, focus.posteriors, [levels] * 2, levels.rules))
    for posterior, confidence, rule in zip(focus.posteriors, levels.rules, rules, strict=True):
        if rule.threshold == np.inf and focus.breakdown is None:
            posterior.threshold(levels.alpha, confidence)  # warns, with the reason
    is_risk, n_eff = usual.quantity.name == "risk", float(usual.n_eff)
    if margin is not None:
        margin = as_fraction(margin, "margin", usual.bound if is_risk else 1 - levels.alpha)
    plan = (plan_for_risk if is_risk else plan_for_coverage)(rules.mean_rule, n_eff, levels, margin)
    if plan is not None and usual.units is not None and usual.weighted.equal:
        plan = plan.in_rows(int(usual.n), float(usual.design_effect(levels.alpha)))
    promise, sensitivity = Promise(usual.quantity, levels, usual.bound), None
    checks = [support.enough_rows(rules.mean_rule.threshold, promise)]
    if usual.weighted.tails.weighted:
        checks.append(support.spread_of_weights(usual, focus.n, promise))
        if rules.confidence_rule.threshold < np.inf:
            sensitivity = sensitivity_of(confident, levels)
    return Findings(
        usual.quantity.name,
        levels,
        n_eff,
        weighting.averages_over,
        weighting.assumes,
        rules,
        sizes_from_thresholds(rules, focus.breakdown, measure),
        plan,
        focus,
        audit.settings(source),
        {},
        About(),
        dependence_of(focus, levels.alpha, calibration),
        sensitivity,
        checks,
    )


def _distinct(warnings: list[CalibrationWarning]) -> tuple[str, ...]:
    """The first on each topic: the test rows and a sample of them give the same ones.

    A calibration warns of dependent rows only once, so a check says that in its place.
    """
    others = [one for one in warnings if one.field != "units"]
    by_topic = {warning.topic: str(warning) for warning in reversed(others)}
    return tuple(by_topic[topic] for topic in dict.fromkeys(one.topic for one in others))
