"""The report on a `ConformalOutliers`."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats, require_same_length
from bqcp.inputs.errors import collected_warnings
from bqcp.posterior.dependence.design_effect import as_units, effect_of
from bqcp.posterior.levels import as_confidence, as_fraction
from bqcp.predictors.outliers import ConformalOutliers, fewest_flags, largest_discovery
from bqcp.reporting import numbers
from bqcp.reporting.checks.check import HELD_OUT, NO_OUTCOMES, RECALIBRATE, Check
from bqcp.reporting.checks.counting import chance_of_gap
from bqcp.reporting.contents import Contents
from bqcp.reporting.figures.pictures import Sketch
from bqcp.reporting.findings.given import require_rows
from bqcp.reporting.sections.blocks import Section, Table
from bqcp.reporting.selections import shared

TABLE_SIZES = (100, 1000, 10_000, 100_000)
CHECKED_LEVELS = np.array([0.001, 0.01, 0.1])


@dataclass(frozen=True)
class Flags:
    """What is flagged in a table. The last two need its outcomes."""

    rows: int
    flagged: int
    cutoff: float
    """The largest p-value that is flagged, or 0."""
    false: int | None = None
    sought: int | None = None


def of_outliers(
    outliers: ConformalOutliers,
    X: Any,
    y: Any,
    fdr: float,
    confidence: float | None,
    context: Any,
    units: Any,
) -> Contents:
    require_rows(X, y, context, units)
    fdr, confidence = as_fraction(fdr, "fdr"), as_confidence(confidence)
    with collected_warnings():  # the check of independence says the same
        smallest, kind = outliers.smallest_p_value(confidence), outliers.kind
        p_values = None if X is None else outliers.p_values(X, confidence, context)

    flags, sketches = None, list[Sketch]()
    held_out = Check.not_run(HELD_OUT, NO_OUTCOMES)
    if p_values is not None:
        flagged = p_values <= (cutoff := largest_discovery(p_values, fdr))
        flags = Flags(len(flagged), int(flagged.sum()), cutoff)
        caption = "Rows are flagged up to the last one under the limit."
        sketches = [Sketch("The p-values", caption, partial(_draw, p_values, fdr))]
        if y is not None:
            require_same_length(X=p_values, y=(sought := outliers.is_sought(y)))
            counts = int(np.sum(flagged & ~sought)), int(sought.sum())
            flags = Flags(flags.rows, flags.flagged, cutoff, *counts)
            held_out = _held_out(outliers, p_values, sought, units)

    said = shared.Statement(
        "Outlier report" if outliers.cut is None else "Selection report",
        _headline(outliers, flags, kind, fdr, confidence),
        kind,
        {"fdr": fdr, "confidence": confidence},
        len(outliers.calibration),
        None if flags is None else flags.rows,
        y is not None,
    )
    sections = [*_flagged(outliers, flags), _reach(smallest, flags, fdr)]
    figures = {"quantity": "false_discovery_rate", "smallest_p_value": smallest, "flags": flags}
    checks = [held_out, _enough_rows(smallest, fdr)]
    return shared.assembled(outliers, said, checks, sections, sketches, figures)


def _headline(
    outliers: ConformalOutliers, flags: Flags | None, kind: str, fdr: float, confidence: Any
) -> str:
    false = "normal" if outliers.cut is None else f"not above {outliers.cut:g}"
    about = "about " * (kind == "approximate")
    promise = f"on average at most {about}{numbers.level(fdr)} of the flagged rows are {false}"
    if confidence is None:
        promise = f"Over new tables and calibration sets, {promise}."
    else:
        sure = f"With probability {numbers.level(confidence)}"
        promise = f"{sure}, this calibration set is such that {promise}."
    if flags is None:
        return promise
    return f"Flagged: {flags.flagged:,} of {numbers.counted(flags.rows, 'row')}. {promise}"


def _flagged(outliers: ConformalOutliers, flags: Flags | None) -> list[Section]:
    if flags is None or flags.false is None:
        return []
    found, name = flags.flagged - flags.false, "Outliers" if outliers.cut is None else "Rows above"
    rows = [
        ["False flags", f"{flags.false:,} of {flags.flagged:,}"],
        [f"{name} found", f"{found:,} of {flags.sought:,}"],
    ]
    text = "The rate is an average, so the share of false flags in one table may be higher."
    return [Section("held_out", "Results on the test rows", [text, Table([], rows, prose=True)])]


def _reach(smallest: float, flags: Flags | None, fdr: float) -> Section:
    sizes = sorted({*TABLE_SIZES, flags.rows if flags else TABLE_SIZES[0]})
    needed = {size: fewest_flags(smallest, size, fdr) for size in sizes}
    rows = [[f"{size:,}", f"{few:,}" if few <= size else "none"] for size, few in needed.items()]
    text = (
        f"No p-value is below {smallest:.2g}, however high the score. So rows are flagged only if "
        "enough of them stand out together. Twice the calibration rows halve that number."
    )
    table = Table(["rows in the table", "fewest flags"], rows)
    return Section("plan", "What this calibration set can find", [text, table])


def _enough_rows(smallest: float, fdr: float) -> Check:
    if smallest <= fdr:
        return Check.passed("enough rows", "a p-value can be small enough for a flag")
    problem = f"Nothing can be flagged, since no p-value is below {smallest:.2g}"
    return Check.failed("enough rows", problem, "use more calibration rows or a larger fdr")


def _held_out(outliers: ConformalOutliers, p_values: Floats, sought: Bools, units: Any) -> Check:
    """Rows that should not be flagged must have small p-values no more often than by chance."""
    calibration, null = outliers.calibration, np.where(sought, 1, p_values)
    rows = np.flatnonzero(~sought) if outliers.cut is None else np.arange(len(sought))
    found = as_units(units, -null)
    if not len(rows):
        return Check.not_run(HELD_OUT, "no test row is normal")
    small = (null[rows] <= CHECKED_LEVELS[:, None]).astype(np.float64)
    effects = np.array([effect_of(found and found.take(rows), one) for one in small])
    shares, known = small.mean(axis=1), calibration.weigher.effective_size
    worth = len(rows) / effects, known / calibration.design_effect()
    chances = np.where(shares > CHECKED_LEVELS, chance_of_gap((shares, CHECKED_LEVELS), worth), 1)
    failed = chances.min() < shared.FALSE_ALARMS / len(chances)
    at, whose = chances.argmin() if failed else -1, "normal test rows have"
    whose = whose if outliers.cut is None else "test rows miss the cut and yet have"
    seen = f"{numbers.share(shares[at])} of the {whose} a p-value of at most {CHECKED_LEVELS[at]:g}"
    if failed:
        return Check.failed(HELD_OUT, f"Do not rely on this statement: {seen}", RECALIBRATE)
    return Check.passed(HELD_OUT, f"{seen}, which the statement allows")


def _draw(p_values: Floats, fdr: float, ax: Any) -> None:
    from bqcp.plots.selections import draw_discoveries

    draw_discoveries(ax, p_values, fdr)
