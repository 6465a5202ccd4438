"""Whether the test rows' outcomes bear the statement out."""

from bqcp.inputs.text import label
from bqcp.reporting.checks.check import HELD_OUT, NO_OUTCOMES, RECALIBRATE, SAME_ROWS, Check
from bqcp.reporting.findings.held_out import HeldOut
from bqcp.reporting.numbers import Scale

MOST_NAMES = 8


def held_out_results(held_out: HeldOut | None, quantity: str, scale: Scale) -> Check:
    if held_out is None:
        return Check.not_run(HELD_OUT, NO_OUTCOMES)
    if held_out.reused:
        return Check.not_run(HELD_OUT, SAME_ROWS)
    for rule, result in zip(
        ("split conformal", "the confidence rule"), held_out.rules, strict=True
    ):
        if result.verdict == "far worse":
            problem = (
                f"Do not rely on this statement: under {rule}, the test rows' {quantity} is "
                f"{scale.nearest(result.value)}, where {scale.span(result.range)} was predicted"
            )
            return Check.failed(HELD_OUT, problem, RECALIBRATE)
    if failing := held_out.failing:
        names = ", ".join(f'"{label(one)}"' for one in failing[:MOST_NAMES])
        rest = f" and {len(failing) - MOST_NAMES:,} more" * (len(failing) > MOST_NAMES)
        problem = f"The test rows contradict the statement for {names}{rest}"
        return Check.failed(HELD_OUT, problem, RECALIBRATE)
    seen = f"{quantity} is {scale.nearest(held_out.rules.mean_rule.value)} on the test rows"
    return Check.passed(HELD_OUT, f"{seen}, which does not contradict the statement")
