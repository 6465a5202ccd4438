"""One look at labelled outcomes: is coverage high enough?"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bqcp.evaluation.shares import clopper_pearson, design_effects
from bqcp.inputs.arrays import Bools
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.text import percent
from bqcp.online.arguments import as_hits
from bqcp.posterior.dependence.design import column_of
from bqcp.posterior.levels import as_fraction


@dataclass(frozen=True, eq=False)
class GateResult:
    """A verdict and the figures behind it. It equals its `verdict`, and is true only for "pass".

    `lower` and `upper` are one-sided Clopper-Pearson bounds on true coverage, each at `confidence`.
    They count `design_effect` outcomes as one, and are approximate if that is above 1.
    """

    covered: int
    n: int
    lower: float
    upper: float
    minimum: float
    confidence: float
    design_effect: float = 1.0

    @property
    def coverage(self) -> float:
        """The share of the outcomes that were covered; NaN if there are none."""
        return self.covered / self.n if self.n else np.nan

    @property
    def verdict(self) -> Literal["pass", "fail", "undecided"]:
        if self.lower >= self.minimum:
            return "pass"
        return "fail" if self.upper < self.minimum else "undecided"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return self.verdict == other
        return vars(self) == getattr(other, "__dict__", None)

    def __hash__(self) -> int:
        return hash(self.verdict)

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    def __str__(self) -> str:
        if not self.n:
            return "undecided: there are no outcomes yet."
        lower, upper = self._apart(self.lower), self._apart(self.upper)
        minimum = f"the minimum of {percent(self.minimum, 10)}"
        finding = {
            "pass": f"coverage is at least {lower}, which meets {minimum}",
            "fail": f"coverage is at most {upper}, which is below {minimum}",
            "undecided": f"the bounds {lower} and {upper} lie on either side of {minimum}",
        }[self.verdict]
        worth = round(self.n / self.design_effect)
        allowance = f" Being dependent, they count as about {worth:,}." if worth < self.n else ""
        return (
            f"{self.verdict}: {self.covered:,} of {self.n:,} outcomes were covered "
            f"({self.coverage:.1%}); at {percent(self.confidence, 10)} confidence, {finding}."
        ) + allowance

    def _apart(self, bound: float) -> str:
        """`bound` with enough digits to show which side of the minimum it is on."""
        gap = abs(bound - self.minimum)
        return f"{bound:.{next((d for d in range(1, 8) if gap > 10.0 ** -(d + 2)), 8)}%}"


def coverage_gate(
    hits: Any, minimum: float = 0.88, confidence: float = 0.95, *, units: Any = None
) -> GateResult:
    """Decide from outcomes whether true coverage is at least `minimum`.

    `hits` says for each row whether it was covered, as `covered` returns it. A wrong "pass" and a
    wrong "fail" each have probability at most ``1 - confidence``. That holds for one look: to watch
    a stream, use `CoverageMonitor.drifted`.

    `units` says which rows hang together: a label for each row, `Serial` or "independent". With
    None the row order is tested. For dependent rows the probabilities are approximate.

    >>> gate = coverage_gate([True] * 920 + [False] * 80, minimum=0.88)
    >>> gate == "pass"
    True
    >>> print(gate)
    pass: 920 of 1,000 outcomes were covered (92.0%); at 95% confidence, coverage is at least
    90.4%, which meets the minimum of 88%.
    """
    require_aligned(hits=hits, units=column_of(units))
    return judge(as_hits(hits), minimum, confidence, units)


def judge(hits: Bools, minimum: float, confidence: float, units: Any) -> GateResult:
    """The gate on outcomes that are already checked. There may be none."""
    minimum, confidence = as_fraction(minimum, "minimum"), as_fraction(confidence, "confidence")
    if confidence <= 0.5:
        raise InputError(
            f"confidence must be above 0.5, not {confidence:g}, or the same outcomes could both "
            "pass and fail.",
            "Try 0.95.",
            field="confidence",
        )
    covered, n = int(np.count_nonzero(hits)), len(hits)
    effect = float(design_effects(hits, np.zeros(n, np.intp), units)[0]) if n else 1.0
    lower, upper = clopper_pearson(covered / effect, n / effect, 2 * confidence - 1)
    return GateResult(covered, n, float(lower), float(upper), minimum, confidence, effect)
