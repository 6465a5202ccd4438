"""The report on a `ConformalDecision`."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bqcp.calibration.question import KINDS
from bqcp.calibration.selections import Selections
from bqcp.inputs.arrays import Bools
from bqcp.inputs.errors import CalibrationWarning, collected_warnings
from bqcp.inputs.sampling import spaced_rows
from bqcp.inputs.text import label
from bqcp.posterior.dependence.design_effect import as_units, effect_of
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.decision import ConformalDecision
from bqcp.reporting import numbers
from bqcp.reporting.checks.check import HELD_OUT, NO_OUTCOMES, RECALIBRATE, SAME_ROWS, Check
from bqcp.reporting.checks.counting import chance_of_at_least
from bqcp.reporting.contents import Contents
from bqcp.reporting.figures.pictures import Sketch
from bqcp.reporting.findings.given import require_rows
from bqcp.reporting.sections.blocks import Block, Section, Table
from bqcp.reporting.selections import shared
from bqcp.scores.decisions import Control

MOST_DRAWN, MOST_SAMPLED = 4, 200


@dataclass(frozen=True)
class Entry:
    """A threshold, and the posterior of the rate there. Without a threshold, it has none."""

    label: Any
    threshold: float
    mean: float | None
    bound: float | None


@dataclass(frozen=True)
class Outcome:
    """What the decision does to some rows. The rates need their outcomes."""

    rows: int
    selected: int
    rate: float | None = None
    price: float | None = None


def of_decision(
    decision: ConformalDecision,
    X: Any,
    y: Any,
    alpha: float,
    confidence: float,
    context: Any,
    units: Any,
) -> Contents:
    require_rows(X, y, context, units)
    alpha, confidence = as_fraction(alpha, "alpha"), as_fraction(confidence, "confidence")
    rate, seen = decision.controlled, decision.seen_
    with collected_warnings() as caught:
        entries, kind = _entries(decision, alpha, confidence)
        selected = None if X is None else decision.select(X, alpha, confidence, context)

    outcomes, held_out = {}, Check.not_run(HELD_OUT, NO_OUTCOMES)
    if len(entries) == 1:
        outcomes["calibration"] = _outcome(rate, seen.values >= entries[0].threshold, seen)
    if selected is not None:
        test = None if y is None else decision.scores(decision.outputs(X), y)
        outcomes["test"] = _outcome(rate, selected, test)
        if test is not None and np.array_equal(test.values, seen.values):
            held_out = Check.not_run(HELD_OUT, SAME_ROWS)
        elif test is not None:
            held_out = _held_out(rate, selected, test, alpha, units)

    said = shared.Statement(
        "Decision report",
        _headline(decision, entries, kind, alpha, confidence),
        kind,
        {"alpha": alpha, "confidence": confidence},
        len(seen),
        None if selected is None else len(selected),
        y is not None,
    )
    figures = {"quantity": decision.control, "thresholds": entries, "outcomes": outcomes}
    return shared.assembled(
        decision,
        said,
        [held_out, _qualifying(caught)],
        partial(_sections, rate, entries, outcomes, alpha, confidence),
        _sketches(decision, entries, alpha, confidence),
        figures | {"price": rate.price},
    )


def _entries(
    decision: ConformalDecision, alpha: float, confidence: float
) -> tuple[list[Entry], str]:
    """One for all rows, or for each group; under other weights, the range over a sample."""
    calibration, rate = decision.calibration, decision.controlled
    question, context = decision.question(alpha, confidence, diagnose=True), calibration.context
    if context is None or calibration.weighting.entries == "group":
        answers = decision.answers(question, None)
        labels = calibration.posterior(None, True).labels or [calibration.weighting.averages_over]
        named = dict(enumerate(labels))
    else:
        answers = decision.answers(question, context[spaced_rows(len(context), MOST_SAMPLED)])
        thresholds = rate.sign * answers["threshold"][:, 0]
        named = {int(thresholds.argmin()): "the lowest", int(thresholds.argmax()): "the highest"}
        named = named if len(named) > 1 else {0: calibration.weighting.averages_over}

    def entry(row: int, name: Any) -> Entry:
        threshold, mean, bound = (float(answers[x][row, 0]) for x in ("threshold", "mean", "bound"))
        law = [rate.rate(1 - one) if threshold < np.inf else None for one in (mean, bound)]
        return Entry(name, rate.sign * threshold, *law)

    entries = [entry(row, name) for row, name in named.items()]
    return sorted(entries, key=lambda one: -rate.sign * one.threshold), KINDS[answers["kind"].max()]


def _outcome(rate: Control, selected: Bools, rows: Selections | None) -> Outcome:
    size, count = len(selected), int(selected.sum())
    if rows is None:
        return Outcome(size, count)
    right = ~rows.wrong
    errors = (selected != right)[rate.counted(selected, right)]
    price = float(rate.paid(np.sum(selected & right), count, right.sum(), size))
    return Outcome(size, count, float(rate.rate(errors.mean())) if len(errors) else None, price)


def _held_out(rate: Control, selected: Bools, test: Selections, alpha: float, units: Any) -> Check:
    rows = np.flatnonzero(rate.counted(selected, ~test.wrong))
    found = as_units(units, test.largest)
    if not len(rows):
        return Check.not_run(HELD_OUT, f"no test row counts towards the {rate.name}")
    errors = (selected == test.wrong)[rows].astype(np.float64)
    effect = effect_of(found and found.take(rows), errors)
    seen = f"{rate.name} is {rate.rate(errors.mean()):.1%} on {len(rows):,} of the test rows"
    if chance_of_at_least(errors.sum() / effect, len(rows) / effect, alpha) < shared.FALSE_ALARMS:
        return Check.failed(HELD_OUT, f"Do not rely on this statement: {seen}", RECALIBRATE)
    return Check.passed(HELD_OUT, f"{seen}, which the statement allows")


def _qualifying(caught: list[CalibrationWarning]) -> Check:
    if shortage := next((one for one in caught if one.field is None), None):
        return Check("a threshold", "failed", str(shortage))
    return Check.passed("a threshold", "one qualifies wherever it is needed")


def _headline(
    decision: ConformalDecision, entries: list[Entry], kind: str, alpha: float, confidence: float
) -> str:
    rate, found = decision.controlled, [one for one in entries if one.mean is not None]
    side = "at most" if rate.counts_errors else "at least"
    sure = f"probability {'about ' * (kind == 'approximate')}{numbers.level(confidence)}"
    promise = f"{rate.name} is {side} {numbers.level(rate.rate(alpha))} with {sure}"
    if not found:
        effect = "every row is" if rate.among else "no row is"
        return f"No threshold shows that {promise}, so {effect} selected."
    value = "score" if decision.logits else "probability"
    if decision.positive_ is None:
        action = f"Answer where the likeliest class's {value}"
    else:
        action = f'Select the rows whose {value} of "{label(decision.positive_class)}"'
    if len(entries) == 1 and found[0].threshold == -np.inf:
        return f"{'Answer' if rate.answers else 'Select'} every row: then {promise}."
    if len(entries) == 1:
        return f"{action} is {_threshold(rate, found[0].threshold)}: then {promise}."
    if decision.calibration.weighting.entries != "group":
        over = decision.calibration.weighting.averages_over
        return f"{action} reaches its own threshold: then {promise}, over {over}."
    return (
        f"{action} reaches its group's threshold, which {len(found):,} of {len(entries):,} groups "
        f"have: then in each one of them, {promise}."
    )


def _threshold(rate: Control, value: float) -> str:
    """In words, and rounded to the safe side."""
    if np.isinf(value):
        return "no row" if value > 0 else "every row"
    if rate.among:
        return f"at least {-float(numbers.threshold(-value)) + 0:.12g}"
    return f"above {numbers.threshold(np.nextafter(value, -np.inf))}"


def _sections(
    rate: Control,
    entries: list[Entry],
    outcomes: dict[str, Outcome],
    alpha: float,
    confidence: float,
    most: int,
) -> list[Section]:
    def percent(value: float | None) -> str:
        return "-" if value is None else numbers.Scale.of(False, alpha, 0).nearest(value)

    rows = [
        [label(one.label), _threshold(rate, one.threshold), percent(one.mean), percent(one.bound)]
        for one in entries[:most]
    ]
    text = f"The posterior of the {rate.name}, allowing for the choice of the threshold."
    if rate.among is not None:
        text += f" It rests on the {'positive' if rate.among else 'negative'} rows alone."
    header = ["", "selects", "mean", f"{numbers.level(confidence)} bound"]
    blocks: list[Block] = [text, Table(header, rows)]
    if len(entries) > most:
        blocks.append(f"The JSON form has all {len(entries):,} groups.")
    sections = [Section("rules", "The threshold", blocks)]
    if outcomes:
        rows = [
            [name, f"{one.rows:,}", f"{one.selected:,}", percent(one.rate), percent(one.price)]
            for name, one in outcomes.items()
        ]
        table = Table(["", "rows", "selected", rate.name, rate.price], rows)
        note = f"Only the {rate.name} is controlled; the {rate.price} is its price."
        sections.append(Section("held_out", "What it selects", [note, table]))
    return sections


def _sketches(
    decision: ConformalDecision, entries: list[Entry], alpha: float, confidence: float
) -> list[Sketch]:
    # The pictures are drawn later, perhaps after another calibration, and need no model.
    decision = copy.copy(decision)
    decision.model = None
    draw = partial(_draw, decision, alpha, confidence)
    title = f"The {decision.controlled.name} at each threshold"
    caption = "From the calibration rows. The band holds at any one threshold."
    if decision.weighting is None:
        return [Sketch(title, caption, partial(draw, None))]
    groups = entries[:MOST_DRAWN] if decision.calibration.weighting.entries == "group" else []
    return [
        Sketch(f"{title}: {label(one.label)}", caption, partial(draw, [one.label]))
        for one in groups
    ]


def _draw(
    decision: ConformalDecision, alpha: float, confidence: float, context: Any, ax: Any
) -> None:
    from bqcp.plots.selections import decision_curve

    decision_curve(decision, alpha, confidence, context, ax=ax)
