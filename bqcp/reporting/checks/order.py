"""Whether the calibration rows are independent, and alike from the first to the last."""

import numpy as np

from bqcp.inputs.arrays import ratio
from bqcp.posterior.dependence.units import Units
from bqcp.reporting.checks.check import FALSE_DOUBTS, Check, Promise
from bqcp.reporting.checks.counting import chance_of_gap
from bqcp.reporting.checks.samples import Sample, sorted_by
from bqcp.reporting.numbers import share

CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
"""Where early rows are parted from late ones, as shares of the weight."""
FEWEST_ROWS = 50
SMALLEST_CHANGE = 0.3
"""A trend that changes the mean loss by a smaller part of itself does no harm."""


def allowance(units: Units) -> Check:
    """The check of independence, for rows that are known to lack it."""
    name = "independence"
    if units.basis == "row order":
        return Check.failed(
            name,
            f"The calibration rows are not independent, since {units}, and the statement can only "
            "guess what that costs",
            "calibrate with units= set to each row's subject or site (--units), or to "
            "Serial(times) (--time)",
        )
    return Check.passed(name, f"the statement allows for dependent rows: {units}")


def independence(units: Units | None, sample: Sample, is_tested: bool) -> Check:
    """`units` are those that the posterior allows for, and `is_tested` whether it looked."""
    name = "independence"
    if units is not None:
        return allowance(units)
    if sample.total <= FEWEST_ROWS:
        return Check.not_run(name, "there are too few rows")
    if column := sorted_by(sample.kept, sample.scores):
        return Check.not_run(name, f"the rows are sorted by {column}")
    if not is_tested:
        return Check.not_run(name, "the rows lie on a map, or were said to be independent")
    return Check.passed(name, "rows that stand near each other are no more alike than others")


def trend(sample: Sample, promise: Promise) -> Check:
    """Compares the share of hard rows before and after a few points in time."""
    name, hard, losses, times = "trend", sample.hard, sample.losses, sample.times
    assert hard is not None
    assert losses is not None
    assert times is not None
    if column := sorted_by(sample.kept, sample.scores):
        return Check.not_run(name, f"the rows are sorted by {column}")
    if len(sample) <= FEWEST_ROWS or not hard.any():
        return Check.not_run(name, "there are too few rows, or too few misses")
    weights = sample.rows.weights
    cuts = np.quantile(times, CUTS, method="inverted_cdf", weights=weights)
    late = times > cuts[:, None]
    sides = np.stack([~late, late])
    total = sides @ weights
    shares, worth = ratio(sides @ (weights * hard), total), ratio(total**2, sides @ weights**2)
    cut = int(chance_of_gap(shares, worth).argmin())
    before, after = shares[:, cut]
    # Measured around each side's own share, so that a trend does not pass for dependence.
    effect = sample.rows.effect(hard - np.where(late[cut], after, before))
    chance = len(CUTS) * chance_of_gap(shares[:, cut], worth[:, cut] / effect)
    early_loss, late_loss = ratio(sides[:, cut] @ (weights * losses), total[:, cut]).tolist()
    change = (late_loss - early_loss) * np.sign(after - before)
    if chance >= FALSE_DOUBTS[name] or change <= SMALLEST_CHANGE * np.average(
        losses, weights=weights
    ):
        return Check.passed(name, "errors do not clearly grow or shrink down the table")
    return Check.failed(
        name,
        f"Errors {'grow' if after > before else 'shrink'} down the calibration table: "
        f"{promise.quantity.name} is {promise.text(early_loss)} in its first "
        f"{share(1 - late[cut].mean())} and {promise.text(late_loss)} in the rest",
        "if that order is time, calibrate on the latest rows, or give them more weight with "
        "Decay (--half-life)",
    )
