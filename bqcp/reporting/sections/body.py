"""The body of a report."""

import math
from collections.abc import Callable

from bqcp.evaluation.rules import Rule
from bqcp.reporting import numbers
from bqcp.reporting.findings.audit import versions
from bqcp.reporting.findings.predictive import RANGE
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import amount, counted, level
from bqcp.reporting.sections.blocks import Block, Section, Table
from bqcp.reporting.sections.breakdown import breakdown_section
from bqcp.reporting.sections.statement import assumptions, focus_name


def sections(found: Findings, most_rows: int) -> list[Section]:
    """Every section that has something to say. A breakdown lists up to `most_rows`."""
    parts = [
        assumptions(found),
        _rules(found),
        breakdown_section(found, most_rows),
        _plan(found),
        _held_out(found),
        _audit(found),
    ]
    return [part for part in parts if part is not None]


def rule_names(found: Findings) -> list[str]:
    classic = "Conformal risk control" if found.quantity == "risk" else "Split conformal"
    return [classic, "Confidence rule"]


def _rules(found: Findings) -> Section:
    scale, quantity, focus = found.scale, found.quantity, focus_name(found)
    confidence, target = level(found.levels.confidence), scale.target(found.target)
    side, reaches = ("At most", "within") if scale.is_risk else ("At least", "reaching")

    def row(name: str, cell: Callable[[Rule], str]) -> list[str]:
        return [name, *(cell(rule) if rule.threshold < math.inf else "-" for rule in found.rules)]

    rows = [
        ["Threshold", *(numbers.threshold(rule.threshold) for rule in found.rules)],
        row(f"Mean {quantity}", lambda rule: scale.safely(rule.mean)),
        row(f"{side}, with probability {confidence}", lambda rule: scale.safely(rule.bound)),
        row(f"Shortest {confidence} interval (HDI)", lambda rule: scale.span(rule.hdi)),
        row(
            f"Probability of {'staying ' * scale.is_risk}{reaches} {target}",
            lambda rule: numbers.probability(rule.probability_of_target),
        ),
    ]
    if not scale.is_risk and found.kind != "approximate":
        rows.append(row("Calibration rows covered", lambda rule: f"{rule.rows_covered:,}"))
    classic = rule_names(found)[0]
    blocks: list[Block] = [
        f"{classic} is the posterior-mean case: it meets the target on average over calibration "
        "sets, and any one set may fall short. The confidence rule meets it for this set with "
        f"probability {confidence}." + (focus and f" These figures are for {focus}."),
        Table(["", *rule_names(found)], rows),
    ]
    if any(rule.ties for rule in found.rules):
        rows += [
            row("Mean, counting ties", lambda rule: scale.safely((rule.ties or rule).mean)),
            row("At least, counting ties", lambda rule: scale.safely((rule.ties or rule).bound)),
        ]
        blocks.append(
            "The rows that count ties are coverage_at(threshold), which treats the threshold as "
            "fixed beforehand. They are the better estimate; the rows above them are the guarantee."
        )
    blocks += _price(found)
    return Section("rules", "Two rules, and the price of confidence", blocks)


def _price(found: Findings) -> list[Block]:
    price, unbounded = found.sizes, found.sizes.unbounded
    if price.measure == "threshold":
        could = found.predictions is None and "Posterior" not in found.settings["type"]
        advice = "For the price in size, give the report some test rows. They need no labels."
        return [advice] if could else []
    if min(unbounded) == 1:
        return []
    usual, confident = amount(price.mean_rule), amount(price.confidence_rule)
    basis = " on the test rows" if price.source == "test rows" else ""
    text = (
        f"The mean {price.measure}{basis} is {usual} under {rule_names(found)[0].lower()} and "
        f"{confident} under the confidence rule."
    )
    if 0 < max(unbounded) < 1:
        text += f" Both leave out the {numbers.share(max(unbounded))} of rows that are unbounded."
    return [text]


def _plan(found: Findings) -> Section | None:
    if found.plan is None:
        return None
    scale, focus = found.scale, focus_name(found)
    sign, side = (1, "At most") if scale.is_risk else (-1, "At least")
    rows = [
        [
            scale.target(found.target + sign * step.margin),
            f"{step.needed:,}",
            f"{step.more:,}" if step.more else "none",
        ]
        for step in found.plan.steps
    ]
    points = counted(found.plan.points, "point")
    if found.kind == "approximate":
        now = f"The weighted rows are worth about {points} of equal weight"
        now += (focus and f" for {focus}") + ", and the table counts in those."
        if found.averaged_over == "its neighbourhood":
            now += (
                " They must lie within the kernel: with an adaptive one, raise its neighbors too."
            )
    elif focus:
        now = f"The table is for {focus}."
    else:
        now = f"There are {points} now."
    text = (
        f"More calibration points bring the bound of {rule_names(found)[0].lower()}, at "
        f"probability {level(found.levels.confidence)}, closer to the target. {now}"
    )
    if scale.is_risk:
        text += " These sizes are estimates, from the spread of the present losses."
    header = [f"{found.quantity.capitalize()} {side.lower()}", "Points needed", "More"]
    return Section("plan", "What more data would buy", [text, Table(header, rows)])


def _held_out(found: Findings) -> Section | None:
    if (held_out := found.held_out) is None:
        return None
    scale, results = found.scale, held_out.rules
    rows = [
        [f"Realized {found.quantity}", *(scale.nearest(one.value) for one in results)],
        [f"Predicted range ({level(RANGE)})", *(scale.span(one.range) for one in results)],
        ["Result", *(one.verdict for one in results)],
    ]
    blocks: list[Block] = [
        "The predicted range is the posterior predictive: it allows for the luck of both the "
        f"calibration set and the {counted(held_out.n, 'test row')}.",
        Table(["", *rule_names(found)], rows),
    ]
    verdicts, usual = {one.verdict for one in results}, found.rules.mean_rule
    if "worse" in verdicts and "far worse" not in verdicts:
        blocks.append(
            "A result on the wrong side of the range comes by chance about one time in 40. Check "
            "it on more rows before drawing a conclusion."
        )
    if "better" in verdicts and usual.kind == "exact":
        blocks.append(
            "A result above the range comes by chance about one time in 40. Far above it, the test "
            "rows are easier than the calibration rows, or the model has seen them."
        )
    elif "better" in verdicts:
        blocks.append("The statement errs on the safe side, so a better result is no surprise.")
    if usual.kind == "approximate":
        blocks.append("A weighted law errs on the safe side, so the range is open on that side.")
    if usual.ties and found.focus.breakdown is None:
        blocks.append("The range counts the scores that tie at the threshold.")
    return Section("held_out", "Check on the test rows", blocks)


def _audit(found: Findings) -> Section:
    rows = [
        ["Levels", f"alpha={found.levels.alpha:.12g}, confidence={found.levels.confidence:.12g}"],
        ["Calibration rows", f"{found.focus.n:,}"],
        ["Settings", ", ".join(f"{name}={value}" for name, value in found.settings.items())],
        ["Versions", ", ".join(f"{name} {number}" for name, number in versions().items())],
        *([f"SHA-256, {name}", digest] for name, digest in found.sha256.items()),
    ]
    if not math.isclose(found.n_eff, found.focus.n + 1) and found.focus.breakdown is None:
        rows.insert(2, ["Effective size", amount(found.n_eff)])
    return Section("audit", "Audit", [Table([], rows, prose=True)])
