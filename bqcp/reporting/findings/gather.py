"""From a predictor or a bare posterior to a report's findings."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.evaluation.rules import Both, Levels, rule_of
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.base import Predictor
from bqcp.predictors.keeping import kept_rows
from bqcp.reporting.checks import examination, samples, support
from bqcp.reporting.checks.check import Check, Promise
from bqcp.reporting.checks.results import held_out_results
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.findings import audit, marks
from bqcp.reporting.findings.about import About, skill_of
from bqcp.reporting.findings.dependence import dependence_of
from bqcp.reporting.findings.focus import Focus, focus_of_posterior, focus_of_predictor
from bqcp.reporting.findings.given import Given
from bqcp.reporting.findings.held_out import checked
from bqcp.reporting.findings.plan import plan_for_coverage, plan_for_risk
from bqcp.reporting.findings.predictions import are_calibration_rows, predictions_on
from bqcp.reporting.findings.sensitivity import sensitivity_of
from bqcp.reporting.findings.set_sizes import mean_sizes, sizes_from_thresholds
from bqcp.reporting.findings.summary import Findings
from bqcp.weighting.base import Context, Weighting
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
            found, test = _with_test_rows(found, predictor, given, outputs, context)
        found = _examined(found, predictor, *given.with_features(known, test))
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


def _with_test_rows(
    found: Findings,
    predictor: Predictor,
    given: Given,
    outputs: NDArray[Any],
    context: Context | None,
) -> tuple[Findings, Sample]:
    y, focus, posterior = given.y, found.focus, found.focus.posteriors.mean_rule
    predictions = predictions_on(predictor, outputs, y, context, found.levels)
    usual, confident = predictions
    sha256 = found.sha256 | {"test": audit.digest([[one.sha256 for one in predictions], context])}
    found = replace(found, predictions=predictions, sha256=sha256)
    if usual.sizes is not None and confident.sizes is not None:
        sizes = mean_sizes(Both(usual.sizes, confident.sizes), usual.measure, "test rows")
        found = replace(found, sizes=sizes)

    kept, losses = kept_rows(predictor, given.X, outputs, y), None
    if usual.outcomes is not None:
        losses = posterior.quantity.of_loss(usual.outcomes.astype(np.float64)) / posterior.bound
    effect = 1.0 if found.dependence is None else found.dependence.design_effect
    rows = samples.rows_of_test(len(outputs), kept, losses, given.units, effect)
    test = samples.unlabelled_sample(kept, rows, context)
    if losses is None:
        return found, test

    outcomes, groups = [one.outcomes for one in predictions], y if context is None else context
    reused = are_calibration_rows(predictor, outputs, y)
    held_out, focus = checked(focus, found.rules, outcomes, rows, groups, reused, focus.n / effect)
    found = replace(found, held_out=held_out, focus=focus)
    if (
        usual.sizes is not None
        and usual.sizes.dtype.kind == "i"
        and len(usual.sizes) == len(losses)
    ):
        found = replace(found, sets=marks.outcomes_by_size(usual.sizes, losses, usual.measure))
    if predictor.calibration.weighting.entries == "place" and context is not None:
        places = predictor.calibration.weigher.places(context)
        if places.shape[1] == 2:
            found = replace(found, misses=marks.losses_by_place(places, losses))
    return found, samples.labelled_sample(test, rows, losses, predictor, outputs, y)


def _examined(
    found: Findings, predictor: Predictor, known: Sample, test: Sample | None
) -> Findings:
    """With all that the rows themselves show."""
    breakdown, promise = found.focus.breakdown, found.promise
    reused = found.held_out is not None and found.held_out.reused
    checks = [
        held_out_results(found.held_out, found.quantity, found.scale),
        *found.checks,
        *examination.of_assumptions(predictor.calibration, known, test, reused, promise),
    ]
    has_own_classes = breakdown is not None and breakdown.unit == "class"
    has_own_classes &= found.kind != "approximate"  # as it is if some are pooled
    more, parts = examination.of_parts(known, test, checks, has_own_classes, promise)
    about = About(
        model=audit.model_name(predictor.model),
        test_rows=None if test is None else test.total,
        skill=skill_of(known.kept, None if test is None else test.kept),
    )
    band = None if found.predictions is None else found.predictions.mean_rule.band
    outcomes = marks.outcomes_by_prediction(test or known, band)
    sets = marks.outcomes_by_probability(known) if test is None else found.sets
    found = replace(found, about=about, outcomes=outcomes, sets=sets)
    return replace(found, checks=checks + more, parts=parts)


def _distinct(warnings: list[CalibrationWarning]) -> tuple[str, ...]:
    """The first on each topic: the test rows and a sample of them give the same ones.

    A calibration warns of dependent rows only once, so a check says that in its place.
    """
    others = [one for one in warnings if one.field != "units"]
    by_topic = {warning.topic: str(warning) for warning in reversed(others)}
    return tuple(by_topic[topic] for topic in dict.fromkeys(one.topic for one in others))
