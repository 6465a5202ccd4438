"""What stands above the statement: the verdict, and what the report is about."""

from bqcp.inputs.text import printable
from bqcp.reporting.contents import Contents
from bqcp.reporting.findings.about import Skill
from bqcp.reporting.numbers import amount, counted


def verdict_in_words(found: Contents) -> str:
    """What follows the verdict's own word."""
    if found.verdict == "contradicted":
        return "The test rows disagree with the statement."
    ran = sum(check.result != "not run" for check in found.checks)
    if found.verdict == "doubtful":
        failed = f"{len(found.reasons)} of {counted(ran, 'check')} failed"
        return f"{failed}. Settle that before relying on the statement."
    text = f"{counted(ran, 'check')} found nothing against the statement"
    if ran < len(found.checks):
        text += f", and {len(found.checks) - ran} could not run"
    return f"{text}." + " No test rows with outcomes were given." * (not found.tested)


def facts(found: Contents) -> list[list[str]]:
    """Names and values, for those that are known."""
    about, rows = found.about, f"{found.rows:,} for calibration"
    if found.independent_rows is not None:
        rows += f" (worth {amount(found.independent_rows, 3)} independent ones)"
    if about.test_rows is not None:
        rows += f", {about.test_rows:,} for testing"
    known = {"Model": about.model, "Date": about.date, "Files": ", ".join(about.sources)}
    known["Rows"] = rows
    if about.skill is not None:
        known["Accuracy" if about.skill.measure == "accuracy" else "Error"] = _skill(about.skill)
    return [[name, printable(value)] for name, value in known.items() if value]


def _skill(skill: Skill) -> str:
    rows = counted(skill.n, f"{skill.rows} row")
    if skill.measure == "accuracy":
        return f"{skill.value:.1%} on {rows} (the commonest class alone: {skill.constant:.1%})"
    error, constant = amount(skill.value, 3), amount(skill.constant, 3)
    return f"mean absolute {error} on {rows} (the median alone: {constant})"
