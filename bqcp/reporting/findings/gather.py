"""From a predictor or a bare posterior to a report's findings."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from bqcp.inputs.errors import CalibrationWarning, InputError
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.predictors.multilabel import ConformalMultilabel
from bqcp.predictors.regressor import ConformalRegressor
from bqcp.reporting.findings import audit
from bqcp.reporting.findings.focus import (
    Predictor,
    Scope,
    scope_of_posterior,
    scope_of_predictor,
    weighted_rows,
)
from bqcp.reporting.findings.held_out import checked
from bqcp.reporting.findings.plan import plan_for_coverage, plan_for_risk
from bqcp.reporting.findings.predictions import Trial, are_calibration_rows, trials_of
from bqcp.reporting.findings.rules import AnyPosterior, Both, Levels, rule_of
from bqcp.reporting.findings.set_sizes import price_of, price_of_thresholds
from bqcp.reporting.findings.summary import Findings
from bqcp.scores.regression import as_score


def of_posterior(posterior: AnyPosterior, alpha: Any, confidence: Any, margin: Any) -> Findings:
    levels = _levels(alpha, confidence, getattr(posterior, "bound", 1.0))
    over = "the weighted population" if posterior.kind == "approximate" else "all rows"
    over = over if getattr(posterior, "labels", None) is None else "its group"
    with _noting() as noted:
        found = _findings(posterior, scope_of_posterior(posterior, levels), over, levels, margin)
    sha256 = {"calibration": audit.digest(posterior.arrays())}
    return replace(found, sha256=sha256, warnings=tuple(noted))


def of_predictor(
    predictor: Predictor, X: Any, y: Any, alpha: Any, confidence: Any, context: Any, margin: Any
) -> Findings:
    rows = weighted_rows(predictor)
    bound = predictor.losses_.bound if isinstance(predictor, ConformalMultilabel) else 1.0
    levels = _levels(alpha, confidence, bound)
    if X is None and y is not None:
        raise InputError(
            "y was given without X.", "Pass the test rows as X, and their outcomes as y.", field="y"
        )
    sha256 = {"calibration": audit.digest(audit.inputs_of_predictor(predictor))}
    with _noting() as noted:
        trials = None if X is None else trials_of(predictor, X, y, context, levels)
        test = None if X is None and context is None else rows._test_context(context, X, None)
        scope = scope_of_predictor(predictor, levels, test)
        found = _findings(predictor, scope, rows.coverage_of, levels, margin)
        if trials is not None:
            found = _with_trials(found, trials)
            sha256["test"] = audit.digest([[one.sha256 for one in trials], test])
        if trials is not None and y is not None:
            outcomes, groups = [one.outcomes for one in trials], y if test is None else test
            reused = are_calibration_rows(predictor, X, y)
            held_out, scope = checked(scope, found.rules, outcomes, groups, reused)
            found = replace(found, held_out=held_out, scope=scope)
    return replace(found, sha256=sha256, warnings=tuple(noted))


def _levels(alpha: Any, confidence: Any, bound: float) -> Levels:
    if confidence is None:
        raise InputError(
            "A report sets split conformal beside a confidence rule, so it needs a confidence.",
            "Try 0.95.",
        )
    return Levels(as_fraction(alpha, "alpha", bound), as_fraction(confidence, "confidence"))


def _findings(source: Any, scope: Scope, over: str, levels: Levels, margin: Any) -> Findings:
    focus, rules = (
        scope.focus.mean_rule,
        Both(*map(rule_of, scope.focus, [levels] * 2, levels.rules)),
    )
    for posterior, confidence, rule in zip(scope.focus, levels.rules, rules, strict=True):
        if rule.threshold == np.inf and scope.breakdown is None:
            posterior.threshold(levels.alpha, confidence)  # warns, with the reason
    is_risk, n_eff = isinstance(focus, RiskPosterior), float(focus.n_eff)
    if margin is not None:
        margin = as_fraction(margin, "margin", focus.bound if is_risk else 1 - levels.alpha)
    score = as_score(source.score) if isinstance(source, ConformalRegressor) else None
    return Findings(
        "risk" if is_risk else "coverage",
        levels,
        n_eff,
        over,
        rules,
        price_of_thresholds(rules, scope.breakdown, score),
        (plan_for_risk if is_risk else plan_for_coverage)(rules.mean_rule, n_eff, levels, margin),
        scope,
        audit.settings(source),
        sha256={},
    )


def _with_trials(found: Findings, trials: Both[Trial]) -> Findings:
    usual, confident = trials
    if usual.sizes is None or confident.sizes is None:
        return replace(found, trials=trials)
    price = price_of(Both(usual.sizes, confident.sizes), usual.measure, "test rows")
    return replace(found, trials=trials, price=price)


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collect each `CalibrationWarning` once, for the report to state. Others pass as usual."""
    noted: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", CalibrationWarning)
        show = warnings.showwarning

        def note(message: Any, category: Any, *rest: Any) -> None:
            if not issubclass(category, CalibrationWarning):
                show(message, category, *rest)
            elif _gist(message) not in map(_gist, noted):
                noted.append(str(message))

        warnings.showwarning = note  # type: ignore[assignment]
        yield noted


def _gist(warning: Any) -> str:
    """Without its count of rows, which differs between the test rows and a sample of them."""
    return re.sub(r"[\d,]+ of [\d,]+", "", str(warning))
