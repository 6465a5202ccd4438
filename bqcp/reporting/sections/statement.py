"""The statement in plain words."""

import math

from bqcp.evaluation.breakdown import Breakdown
from bqcp.inputs.text import label, printable
from bqcp.reporting import numbers
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import counted, level, plural
from bqcp.reporting.sections.blocks import Alert, Block


def headline(found: Findings) -> str:
    """What split conformal gives with this calibration set, and what more certainty costs."""
    scale, usual = found.scale, found.rules.mean_rule
    target, confidence = scale.target(found.target), level(found.levels.confidence)
    if usual.threshold == math.inf:
        goal = f"a risk of {target}" if scale.is_risk else f"{target} coverage"
        return (
            f"This calibration set cannot support {goal}: the threshold is infinite, so "
            "predictions rule nothing out."
        )
    mean, breakdown = usual.mean, found.focus.breakdown
    if breakdown is not None and breakdown.at_once is not None:
        mean = breakdown.bounded["mean"].agg("max" if scale.is_risk else "min")
    side = "at most" if scale.is_risk else "at least"
    average = f"{side} {scale.safely(mean)}"
    if usual.kind == "approximate":
        average = f"about {scale.safely(mean)}" + (" or more" if _tied(found) else "")
        confidence = f"about {confidence}"
    elif usual.kind == "exact" and breakdown is None:
        average = scale.safely(mean)
    return (
        f"{_subject(found)} is {average} on average, and {side} {scale.safely(usual.bound)} with "
        f"probability {confidence}; for {target} with probability "
        f"{level(found.levels.confidence)}, {_remedy(found)}."
    )


def caveats(found: Findings) -> list[Block]:
    """What the reader must know about the headline, beyond the verdict."""
    blocks: list[Block] = []
    if found.held_out is not None and found.held_out.is_unlucky:
        blocks.append(
            "The test rows did worse than predicted. Chance does that one time in 40, so check it "
            "on more rows before drawing a conclusion."
        )
    if found.rules.mean_rule.ties is not None:
        blocks.append(_ties(found))
    elif (count := _tied(found)) and (breakdown := found.focus.breakdown):
        blocks.append(
            f"Expect more in {count:,} of the {plural(breakdown.unit)}: many of their calibration "
            "scores are tied at the threshold, and a threshold covers all that tie with it. The "
            "table shows their coverage with ties."
        )
    return blocks + [Alert(printable(warning)) for warning in found.notices]


def focus_name(found: Findings) -> str:
    """Which of many posteriors the figures are about, or "" if there is one."""
    breakdown = found.focus.breakdown
    if breakdown is None:
        return "a row of median weight" if found.focus.typical_weight else ""
    table, position = breakdown.table, found.focus.position
    name = label(table["label"][position])
    if breakdown.at_once is None:
        unit = breakdown.unit
        return f"row {name}, a typical one" if unit == "row" else f"a typical {unit}, {name}"
    return f'the weakest {breakdown.unit}, "{name}" ({counted(table["n"][position], "row")})'


def _subject(found: Findings) -> str:
    breakdown, quantity = found.focus.breakdown, found.quantity
    if breakdown is None:
        over = found.averaged_over
        return quantity.capitalize() + ("" if over == "all rows" else f" over {over}")
    if breakdown.at_once is not None:
        return f"In {_supported(breakdown)}, {quantity}"
    if breakdown.unit == "place":
        return f"At a typical place, {quantity} averaged over its neighbourhood"
    weighted = found.weighted
    return (
        f"For a typical {breakdown.unit}, {quantity}" + " over its weighted population" * weighted
    )


def _supported(breakdown: Breakdown) -> str:
    count, groups = len(breakdown.bounded), counted(breakdown.total, breakdown.unit)
    if count < breakdown.total:
        return f"each {breakdown.unit} with enough rows ({count:,} of {breakdown.total:,})"
    return f"each of the {groups}" if count > 1 else f"the one {breakdown.unit}"


def _remedy(found: Findings) -> str:
    (usual, confident), breakdown = found.rules, found.focus.breakdown
    call = f"confidence={found.levels.confidence:.12g}"
    if breakdown is not None and breakdown.at_once is not None:
        short = int((breakdown.table["confident_threshold"] == math.inf).sum())
        if short == breakdown.total:
            return f"every {breakdown.unit} is too small"
        are = "is" if short == 1 else "are"
        but = f", though {short:,} of the {plural(breakdown.unit)} {are} too small for it"
        return f"use {call}, which {_cost(found)}{but if short else ''}"
    if confident.threshold == math.inf:
        is_map = breakdown is not None and breakdown.unit == "place"
        return "the kernel must take in more rows" if is_map else "more data are needed"
    if not found.focus.one_threshold:
        return f"use {call}, which {_cost(found)}"
    threshold = numbers.threshold(confident.threshold)
    if confident.threshold == usual.threshold:
        return f"the same threshold, {threshold}, is enough"
    return f"use the threshold {threshold} ({call}), which {_cost(found)}"


def _cost(found: Findings) -> str:
    price = found.sizes
    usual, confident = price.mean_rule, price.confidence_rule
    if not math.isfinite(usual + confident):
        return "leaves predictions unbounded"
    rises, change = confident > usual, numbers.amount(abs(confident - usual), 3)
    if price.measure == "threshold":
        if confident == usual:
            return "changes no threshold"
        if found.focus.one_threshold:
            return f"is {'up' if rises else 'down'} from {numbers.threshold(usual)}"
        return (
            f"moves the mean threshold from {numbers.amount(usual)} to {numbers.amount(confident)}"
        )
    if price.measure.endswith(" bound"):
        moves = f"{'raises' if rises else 'lowers'} the {price.measure} by {change} on average"
        return moves if confident != usual else f"leaves the {price.measure} where it is"
    if confident == usual:
        return "adds no width" if "width" in price.measure else "makes sets no larger"
    if price.ratio is not None:
        change = numbers.share(abs(price.ratio - 1))
    if "width" in price.measure:
        verb = "is" if found.focus.one_threshold else "makes intervals"
        return f"{verb} {change} {'wider' if rises else 'narrower'}"
    return f"makes sets {change} {'larger' if rises else 'smaller'}"


def _tied(found: Findings) -> int:
    """In how many posteriors ties lift coverage."""
    breakdown = found.focus.breakdown
    if breakdown is None or "mean_with_ties" not in breakdown.table:
        return int(found.rules.mean_rule.ties is not None)
    return int((breakdown.table["mean_with_ties"] > breakdown.table["mean"]).sum())


def _ties(found: Findings) -> str:
    scale, rule, focus = found.scale, found.rules.mean_rule, focus_name(found)
    assert rule.ties is not None
    return (
        f"Expect more, about {scale.safely(rule.ties.mean)}{focus and ' for ' + focus}: "
        f"{rule.ties.tied:,} of {found.focus.posteriors.mean_rule.n:,} calibration scores are tied "
        f"at the threshold, {numbers.threshold(rule.threshold)}, and a threshold covers all that "
        "tie with it. The statement counts ranks alone."
    )
