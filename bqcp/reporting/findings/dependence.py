"""How many independent rows a calibration table is worth, and why."""

from dataclasses import dataclass, replace
from typing import Self

from bqcp.calibration.calibration import Calibration
from bqcp.posterior.dependence.units import Basis
from bqcp.reporting.findings.focus import Focus


@dataclass(frozen=True)
class Dependence:
    basis: Basis
    reason: str
    design_effect: float
    """How many rows count as one."""
    independent_rows: float

    def across_groups(self, effect: float) -> Self:
        """A unit may have one row in each group, so only the whole table shows its `effect`."""
        rows = self.independent_rows * self.design_effect
        effect = max(effect, self.design_effect)
        return replace(self, design_effect=effect, independent_rows=rows / effect)


def dependence_of(focus: Focus, alpha: float, calibration: Calibration | None) -> Dependence | None:
    """None for independent rows."""
    posterior = focus.posteriors.confidence_rule
    if posterior.units is None:
        return None
    groups = None if focus.breakdown is None else focus.breakdown.batch
    if groups is not None:
        worth = float((groups.n / groups.design_effect(alpha)).sum())
    elif focus.breakdown is not None and calibration is not None:
        worth = focus.n / calibration.design_effect(alpha)
    else:
        worth = focus.n / float(posterior.design_effect(alpha))
    return Dependence(posterior.units.basis, str(posterior.units), focus.n / worth, worth)
