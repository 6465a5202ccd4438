"""Every check that a predictor's calibration rows and test rows allow."""

from dataclasses import replace

from bqcp.calibration.calibration import Calibration
from bqcp.reporting.checks import copies, order, parts, shift, slices
from bqcp.reporting.checks.check import HELD_OUT, NO_PREDICTIONS, Check, Promise, failures
from bqcp.reporting.checks.model import better_than_chance
from bqcp.reporting.checks.parts import Parts
from bqcp.reporting.checks.samples import Sample


def of_assumptions(
    calibration: Calibration, known: Sample, test: Sample | None, reused: bool, promise: Promise
) -> list[Check]:
    entries = calibration.weighting.entries
    is_tested = calibration.stated.basis == "row order" and not calibration.weigher.spatial
    checks = [
        order.independence(calibration.units, known, is_tested),
        order.trend(known, promise),
        copies.duplicates(known),
        copies.shared_rows(known, test, reused),
    ]
    if calibration.evidence.kind == "approximate":
        why = "each calibration row was scored by a model of its own fold"
        checks.append(Check.not_run("test scores", why))
    else:
        checks.append(shift.scores_shift(known, test, entries))
    if test is None or test.scores is None:  # outcomes would show whether a shift does any harm
        checks.append(shift.inputs_shift(known, test, entries))
    return [*checks, better_than_chance(known)]


def of_parts(
    known: Sample,
    test: Sample | None,
    earlier: list[Check],
    has_own_classes: bool,
    promise: Promise,
) -> tuple[list[Check], list[Parts]]:
    """`has_own_classes` says that each class has its own threshold, and is reported as a group."""
    failed = {check.name for check in failures(earlier)}
    samples = {"calibration": known}
    if test is not None and test.losses is not None and "shared rows" not in failed:
        # Tables that are unlike each other have no coverage in common.
        samples = {"test": test} if failed & {HELD_OUT, "test scores"} else samples | {"test": test}
    counted = list(samples.values()), _named(samples)
    by_class = None if has_own_classes else parts.by_class(*counted, promise)
    found = [one for one in (by_class, parts.by_size(*counted, promise)) if one is not None]
    checks = [parts.none_weak(one, promise) for one in found]
    if known.kept.predicted is None:
        checks += [] if found else [Check.not_run("classes or sizes of prediction", NO_PREDICTIONS)]

    sliced = _with_features(samples) or _with_features({"calibration": known})
    if not sliced:
        return [*checks, Check.not_run("slices", "no rows have both features and outcomes")], found
    if sum(map(len, sliced.values())) < slices.FEWEST_ROWS:
        return [*checks, Check.not_run("slices", "there are too few rows")], found
    weakest = slices.weakest_slices(list(sliced.values()), _named(sliced), promise)
    if weakest is None:
        return [*checks, Check.not_run("slices", "no feature varies")], found
    return [*checks, parts.none_weak(weakest, promise)], [*found, weakest]


def _with_features(samples: dict[str, Sample]) -> dict[str, Sample]:
    """Those that have the features of the last one that has any."""
    having = {name: one for name, one in samples.items() if one.features.shape[1]}
    columns = [one.features.columns for one in having.values()]
    return {
        name: replace(one, features=one.features[columns[-1]])
        for name, one in having.items()
        if columns[-1].isin(one.features.columns).all()
    }


def _named(samples: dict[str, Sample]) -> str:
    some = "a sample of " * any(len(one) < one.total for one in samples.values())
    return f"{some}the {' and '.join(samples)} rows"
