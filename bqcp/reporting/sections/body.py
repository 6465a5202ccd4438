"""The body of a report."""

import math
from collections.abc import Callable

from bqcp.evaluation.rules import Rule
from bqcp.reporting import numbers
from bqcp.reporting.findings.audit import versions
from bqcp.reporting.findings.predictive import RANGE
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import amount, counted, level
from bqcp.reporting.sections.assumptions import assumptions_section
from bqcp.reporting.sections.blocks import Block, Section, Table
from bqcp.reporting.sections.breakdown import breakdown_section
from bqcp.reporting.sections.parts import parts_section
from bqcp.reporting.sections.statement import focus_name


def sections(found: Findings, most_rows: int) -> list[Section]:
    """Every section that has something to say. A breakdown lists up to `most_rows`."""
    parts = [
        parts_section(found, most_rows),
        _held_out(found),
        breakdown_section(found, most_rows),
        assumptions_section(found),
        _rules(found),
        _sensitivity(found),
        _plan(found),
        audit_section(found.levels._asdict(), found.settings, found.sha256),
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

    # Where the law is only a bound, so is each figure that is read from it.
    is_bound = found.rules.mean_rule.kind == "at least"
    mean, chance = (f", {words}" * is_bound for words in (side.lower(), "at least"))
    rows = [
        ["Threshold", *(numbers.threshold(rule.threshold) for rule in found.rules)],
        row(f"Mean {quantity}{mean}", lambda rule: scale.safely(rule.mean)),
        row(f"{side}, with probability {confidence}", lambda rule: scale.safely(rule.bound)),
        row(
            f"Probability of {'staying ' * scale.is_risk}{reaches} {target}{chance}",
            lambda rule: numbers.probability(rule.probability_of_target),
        ),
    ]
    if not is_bound:
        name = f"Shortest {confidence} interval (HDI)"
        rows.insert(3, row(name, lambda rule: scale.span(rule.hdi)))
    if any(rule.ties for rule in found.rules):
        rows += [
            row("Counting ties, about", lambda rule: scale.safely((rule.ties or rule).mean)),
            row("Counting ties, at least", lambda rule: scale.safely((rule.ties or rule).bound)),
        ]
    classic = rule_names(found)[0]
    blocks: list[Block] = [
        f"{classic} is the posterior-mean rule: it meets the target on average over calibration "
        "sets. The confidence rule meets it for this set with "
        f"probability {confidence}." + (focus and f" These figures are for {focus}."),
        Table(["", *rule_names(found)], rows),
    ]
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
    scale, focus, usual = found.scale, focus_name(found), found.rules.mean_rule
    is_met = not scale.is_risk and usual.threshold < math.inf and usual.bound >= found.target
    if is_met and len(found.plan.steps) > 1:  # a margin that was asked for is one step
        return None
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
    if found.weighted:
        now = f"The bound is now that of about {points}, independent and of equal weight"
        now += (focus and f", for {focus}") + ", and the table counts in those."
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
    if found.dependence is not None and not found.weighted:
        text += " New rows are taken to be as dependent as these."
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
    text = (
        "The predicted range allows for the luck of the calibration set and of the "
        f"{counted(held_out.n, 'test row')}"
    )
    if held_out.design_effect >= 1.05:
        text += (
            f", which are worth {amount(held_out.n / held_out.design_effect, 3)} independent ones"
        )
    verdicts, usual = {one.verdict for one in results}, found.rules.mean_rule
    notes = [f"{text}."]
    if usual.kind == "approximate":
        notes.append("It is open on the side where the law errs, which is the safe one.")
    if usual.ties and found.focus.breakdown is None:
        notes.append("It counts the scores that tie at the threshold.")
    if "better" in verdicts:
        chance = "comes by chance one time in 40" if usual.kind == "exact" else "is no surprise"
        notes.append(f"A better result {chance}.")
    blocks: list[Block] = [" ".join(notes), Table(["", *rule_names(found)], rows)]
    return Section("held_out", "Results on the test rows", blocks)


def _sensitivity(found: Findings) -> Section | None:
    if (sensitivity := found.sensitivity) is None:
        return None
    scale, focus = found.scale, focus_name(found)
    factor = numbers.rounded_down(sensitivity.critical_factor)
    room = f"holds while each weight is right within a factor of {factor}"
    if sensitivity.critical_factor < 1.01:
        room = "has no room for any error in the weights"
    text = (
        f"The confidence rule's promise {room}. The table gives the worst that an error can do"
        f"{focus and ' for ' + focus}, at probability {level(found.levels.confidence)}, and the "
        "alpha that would allow for it."
    )
    rows = [
        [f"{one.factor:g}", scale.safely(one.bound), numbers.rounded_down(one.alpha, 2)]
        for one in sensitivity.cases
    ]
    bound = f"{found.quantity.capitalize()} {'at most' if scale.is_risk else 'at least'}"
    table = Table(["Wrong by a factor of", bound, "Alpha to ask for"], rows)
    return Section("sensitivity", "If the weights are wrong", [text, table])


def audit_section(
    levels: dict[str, float | None], settings: dict[str, str], sha256: dict[str, str]
) -> Section:
    rows = [
        ["Levels", ", ".join(f"{name}={one:.12g}" for name, one in levels.items() if one)],
        ["Settings", ", ".join(f"{name}={value}" for name, value in settings.items())],
        ["Versions", ", ".join(f"{name} {number}" for name, number in versions().items())],
        *([f"SHA-256, {name}", digest] for name, digest in sha256.items()),
    ]
    return Section("audit", "Audit", [Table([], rows, prose=True)])
