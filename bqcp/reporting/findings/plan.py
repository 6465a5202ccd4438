"""How many more calibration points would buy a given margin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bqcp.evaluation.rules import Levels, Rule
from bqcp.posterior.planning import required_calibration_size

STEPS = 4


@dataclass(frozen=True)
class Step:
    """With `needed` points, the mean rule is within `margin` of the target with the confidence."""

    margin: float
    needed: int
    more: int


@dataclass(frozen=True)
class Plan:
    points: int
    """What the calibration set is worth now, in equally weighted points."""
    steps: list[Step]

    def in_rows(self, rows: int, design_effect: float) -> "Plan":
        """The same for a table of so many dependent `rows`."""
        sizes = [math.ceil(step.needed * design_effect) for step in self.steps]
        pairs = zip(self.steps, sizes, strict=True)
        return Plan(rows, [Step(step.margin, size, max(size - rows, 0)) for step, size in pairs])


def plan_for_coverage(rule: Rule, n_eff: float, levels: Levels, margin: float | None) -> Plan:
    # The guarded and scaled laws can be wider than n_eff suggests, so count what the law is worth.
    gaps = rule.mean * (1 - rule.mean) / rule.std**2 - 1 if rule.std else n_eff
    needed = partial(required_calibration_size, *levels)
    return _plan(max(round(gaps) - 1, 0), needed, min(levels.alpha, 1 - levels.alpha), margin)


def plan_for_risk(rule: Rule, n_eff: float, levels: Levels, margin: float | None) -> Plan | None:
    """An estimate: the bound's distance from the mean falls with the square root of n."""
    if rule.threshold == math.inf or (margin is None and rule.bound <= levels.alpha):
        return None

    def needed(margin: float) -> int:
        room = max(levels.alpha - rule.mean, 0) + margin
        return max(math.ceil(n_eff * (max(rule.bound - rule.mean, 0) / room) ** 2), 1)

    return _plan(round(n_eff) - 1, needed, levels.alpha, margin)


def _plan(points: int, needed: Callable[[float], int], below: float, margin: float | None) -> Plan:
    """`margin` alone or, of 5, 2, 1, 0.5, ... points, the last that is met and the next few."""

    def step(margin: float) -> Step:
        size = needed(margin)
        return Step(margin, size, max(size - points, 0))

    if margin is not None:
        return Plan(points, [step(margin)])
    top = math.floor(math.log10(below))
    ladder = (float(f"{digit}e{power}") for power in range(top, top - 7, -1) for digit in (5, 2, 1))
    steps: list[Step] = []
    for one in map(step, (margin for margin in ladder if margin < below)):
        steps = [*steps, one] if one.more else [one]
        if len(steps) == STEPS:
            break
    return Plan(points, steps)
