"""What a predictor's rows add to the statement of its posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.evaluation.rules import Both
from bqcp.predictors.base import Predictor
from bqcp.predictors.keeping import kept_rows
from bqcp.reporting.checks import examination, samples
from bqcp.reporting.checks.results import held_out_results
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.findings import audit, marks
from bqcp.reporting.findings.about import About, skill_of
from bqcp.reporting.findings.given import Given
from bqcp.reporting.findings.held_out import checked
from bqcp.reporting.findings.predictions import are_calibration_rows, predictions_on
from bqcp.reporting.findings.set_sizes import mean_sizes
from bqcp.reporting.findings.summary import Findings
from bqcp.weighting.base import Context


def with_test_rows(
    found: Findings,
    predictor: Predictor,
    given: Given,
    outputs: NDArray[Any],
    context: Context | None,
) -> tuple[Findings, Sample]:
    """With the sizes of the test rows' sets and their results; and those rows, for the checks."""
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


def with_checks(
    found: Findings, predictor: Predictor, known: Sample, test: Sample | None
) -> Findings:
    """`known` is the sample of the calibration rows."""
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
    sets = found.sets or marks.outcomes_by_probability(known)
    found = replace(found, about=about, outcomes=outcomes, sets=sets)
    return replace(found, checks=checks + more, parts=parts)
