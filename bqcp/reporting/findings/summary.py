"""Everything that a report states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bqcp.evaluation.rules import Both, Levels, Rule
from bqcp.posterior.distributions.coverage import Kind
from bqcp.reporting.checks.check import Check, Promise
from bqcp.reporting.checks.parts import Parts
from bqcp.reporting.findings.about import About
from bqcp.reporting.findings.dependence import Dependence
from bqcp.reporting.findings.focus import Focus
from bqcp.reporting.findings.held_out import HeldOut
from bqcp.reporting.findings.marks import Cells, Dots, Stacks
from bqcp.reporting.findings.plan import Plan
from bqcp.reporting.findings.predictions import Predictions
from bqcp.reporting.findings.sensitivity import Sensitivity
from bqcp.reporting.findings.set_sizes import MeanSizes
from bqcp.reporting.numbers import Scale


@dataclass(frozen=True)
class Findings:
    """`rules`, `n_eff` and `plan` are those of the focus."""

    quantity: Literal["coverage", "risk"]
    levels: Levels
    n_eff: float
    averaged_over: str
    assumes: str
    rules: Both[Rule]
    sizes: MeanSizes
    plan: Plan | None
    focus: Focus
    settings: dict[str, str]
    sha256: dict[str, str]
    about: About
    dependence: Dependence | None
    sensitivity: Sensitivity | None
    checks: list[Check]
    parts: Sequence[Parts] = ()
    outcomes: Dots | None = None
    """Each outcome against its prediction."""
    sets: Stacks | None = None
    misses: Cells | None = None
    """The test rows' results on a map."""
    held_out: HeldOut | None = None
    predictions: Both[Predictions] | None = None
    notices: tuple[str, ...] = ()
    """The warnings that predicting would give."""

    @property
    def promise(self) -> Promise:
        posterior = self.focus.posteriors.mean_rule
        return Promise(posterior.quantity, self.levels, posterior.bound)

    @property
    def weighted(self) -> bool:
        return not self.focus.posteriors.mean_rule.weighted.equal

    @property
    def kind(self) -> Kind:
        """The weakest statement that any group makes."""
        groups = None if self.focus.breakdown is None else self.focus.breakdown.batch
        return self.rules.mean_rule.kind if groups is None else groups.kind

    @property
    def target(self) -> float:
        return self.levels.alpha if self.quantity == "risk" else 1 - self.levels.alpha

    @property
    def scale(self) -> Scale:
        return Scale.of(self.quantity == "risk", self.levels.alpha, self.rules.mean_rule.std)
