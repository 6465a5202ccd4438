"""What the reports on decisions and on outliers have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bqcp.predictors.calibrated import Calibrated
from bqcp.reporting.checks.check import Check
from bqcp.reporting.checks.order import allowance
from bqcp.reporting.contents import Contents
from bqcp.reporting.figures.pictures import Sketch, drawn
from bqcp.reporting.findings.about import About
from bqcp.reporting.findings.audit import digest, model_name, settings, versions
from bqcp.reporting.sections.assumptions import UNSEEN, checks_table
from bqcp.reporting.sections.blocks import Section
from bqcp.reporting.sections.body import audit_section

Sections = list[Section] | Callable[[int], list[Section]]
"""As they are, or given the most rows that a table may show."""

FALSE_ALARMS = 0.003
"""How often test rows may contradict a true statement."""


@dataclass(frozen=True)
class Statement:
    title: str
    headline: str
    kind: str
    levels: dict[str, float | None]
    rows: int
    test_rows: int | None
    tested: bool


def assembled(
    source: Calibrated,
    said: Statement,
    checks: list[Check],
    sections: Sections,
    sketches: list[Sketch],
    figures: dict[str, Any],
) -> Contents:
    """Adds the assumptions, the check of independence and the audit."""
    calibration, made = source.calibration, settings(source)
    checks, rows = [*checks, _independence(source)], said.rows
    sha256 = {"calibration": digest([*calibration.evidence.arrays(), calibration.context])}
    meaning = "It holds for independent rows, and the true rate may be safer."
    if said.kind == "exact":
        meaning = "The rate follows the stated law."
    elif said.kind == "approximate":
        meaning = "It is no guarantee, because the rows have unequal weights or are dependent."
    assumed = f"{calibration.weighting.assumes} {UNSEEN}"
    blocks = [f"Kind of statement: {said.kind}. {meaning}", assumed]
    last = [
        Section("checks", "Assumptions and checks", [*blocks, checks_table(checks)]),
        audit_section(said.levels, made, sha256),
    ]
    record = {"kind": said.kind, **said.levels, "n": rows, **figures}
    record["averaged_over"] = calibration.weighting.averages_over
    record["audit"] = {"settings": made, "versions": versions(), "sha256": sha256}
    return Contents(
        About(said.title, model_name(source.model), test_rows=said.test_rows),
        checks,
        said.headline,
        [],
        rows,
        None,
        said.tested,
        partial(_followed_by, sections, last),
        partial(drawn, {"opening": sketches}),
        record.copy,
    )


def _followed_by(first: Sections, last: list[Section], most: int) -> list[Section]:
    return [*(first(most) if callable(first) else first), *last]


def _independence(source: Calibrated) -> Check:
    if (units := source.calibration.units) is not None:
        return allowance(units)
    if source.calibration.stated.basis != "row order" or source.calibration.weigher.spatial:
        why = "the rows are sorted, lie on a map, or were said to be independent"
        return Check.not_run("independence", why)
    return Check.passed("independence", "the order of the rows shows no dependence")
