"""What every form of a report is made from, whatever question it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bqcp.reporting.checks.check import Check, Verdict, failures, verdict_of
from bqcp.reporting.figures.pictures import Picture
from bqcp.reporting.findings.about import About
from bqcp.reporting.sections.blocks import Block, Section


@dataclass(frozen=True)
class Contents:
    about: About
    checks: Sequence[Check]
    headline: str
    caveats: Sequence[Block]
    rows: int
    """Of the calibration set."""
    independent_rows: float | None
    """What those are worth, if they are dependent."""
    tested: bool
    """Whether there were test rows with outcomes."""
    sections: Callable[[int], Sequence[Section]]
    """Given the most rows that a table may show."""
    figures: Callable[[], dict[str, list[Picture]]]
    """The pictures of each section, by its key."""
    record: Callable[[], dict[str, Any]]
    """The figures that only this kind of report has."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.checks)

    @property
    def reasons(self) -> list[str]:
        return [check.detail for check in failures(self.checks)]
