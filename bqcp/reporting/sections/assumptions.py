"""What the statement rests on, and which of that was checked."""

import math
from collections import defaultdict
from collections.abc import Sequence

from bqcp.reporting.checks.check import Check, failures
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import amount, share
from bqcp.reporting.sections.blocks import Section, Table

NEW_ROWS = {"units": "new units", "series": "later times"}
UNSEEN = (
    "No check can show that those rows played no part in training or choosing the model, the score "
    "or the levels."
)


def checks_table(checks: Sequence[Check]) -> Table:
    """Those that failed, those that passed, and the rest by what they lacked."""
    failed, lacking = [check.name for check in failures(checks)], defaultdict(list)
    rows = [["FAILED", f"{', '.join(failed).capitalize()}: see the verdict."]] * bool(failed)
    for check in checks:
        if check.result == "passed":
            rows.append([check.name.capitalize(), f"Passed: {check.detail}."])
        elif check.result == "not run":
            lacking[check.detail].append(check.name)
    rows += [
        ["Not run", f"{', '.join(names).capitalize()}: {why}."] for why, names in lacking.items()
    ]
    return Table([], rows, True, [0] * bool(failed))


def assumptions_section(found: Findings) -> Section:
    assumed = f"{found.assumes} {_independence(found)} {UNSEEN}"
    blocks = [f"Kind of statement: {found.kind}. {_kind(found)}", assumed]
    return Section("checks", "Assumptions and checks", [*blocks, checks_table(found.checks)])


def _kind(found: Findings) -> str:
    if found.kind == "exact":
        return "Coverage follows the stated law."
    if found.kind == "at least" and found.quantity == "risk":
        return "The stated law is of an upper bound, so the risk is no higher."
    if found.kind == "at least":
        why = "Some scores are tied, so coverage" if found.dependence is None else "Coverage"
        return f"{why} is no lower than the stated law, and may be higher."
    causes = ["the rows have unequal weights"] * found.weighted
    causes += ["the rows' dependence is estimated"] * (found.dependence is not None)
    cause = " and ".join(causes) or "this method has no exact law"
    text = f"Its probabilities are not guarantees, because {cause}."
    unseen = found.focus.posteriors.confidence_rule.terms.unseen
    if unseen is not None and found.rules.confidence_rule.threshold < math.inf:
        text += (
            " The calibration set may lack the heaviest rows, so the confidence rule clips the "
            f"ratio, and counts the {share(float(unseen.share))} of the target that this cuts off "
            "as missed."
        )
    if found.rules.confidence_rule.kind == "at least":
        text += (
            " The confidence rule's promise holds even so, if the ratio and its bound are right."
        )
    return text


def _independence(found: Findings) -> str:
    if (dependence := found.dependence) is None:
        return "The calibration rows are taken to be independent."
    text = f"The calibration rows are not independent, since {dependence.reason}"
    if dependence.design_effect < 1.05:
        return f"{text}, but their errors differ as much as independent ones would."
    return (
        f"{text}: {amount(dependence.design_effect, 2)} of them count as one, so the "
        f"{found.focus.n:,} are worth {amount(dependence.independent_rows, 3)}. "
        f"{found.quantity.capitalize()} is over the rows of "
        f"{NEW_ROWS.get(dependence.basis, 'new units or later times')}."
    )
