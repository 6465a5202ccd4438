"""Whether the test rows look like the calibration rows, once those are weighted."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bqcp.inputs.arrays import Floats, ratio
from bqcp.inputs.labels import encode, factorize
from bqcp.reporting.checks.check import FALSE_DOUBTS, NO_OUTCOMES, Check
from bqcp.reporting.checks.conditions import Conditions
from bqcp.reporting.checks.counting import RowWorth, chance_of_gap
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.numbers import share
from bqcp.weighting.base import Entries

SMALLEST_GAP = 0.05
"""Two shares that are closer than this are no shift, however many rows show it."""
FEWEST_ROWS = 20
LOCAL = "each row is compared with its own neighbours, so the tables may differ"


class Gap(NamedTuple):
    """A condition that the two tables meet at different rates."""

    condition: str
    calibration: float
    test: float

    def __str__(self) -> str:
        return (
            f"{share(self.test)} of them have {self.condition}, against {share(self.calibration)} "
            "of the calibration rows"
        )


def scores_shift(calibration: Sample, test: Sample | None, entries: Entries) -> Check:
    name = "test scores"
    if test is None or test.scores is None:
        return Check.not_run(name, NO_OUTCOMES)
    if why := _obstacle(calibration, test, entries):
        return Check.not_run(name, why)
    tables = [pd.DataFrame({"a score": one.scores}) for one in (calibration, test)]
    gap = _largest_gap(tables, _matched(calibration, test, entries), FALSE_DOUBTS[name])
    if gap is None:
        return Check.passed(name, "they are spread as the calibration scores are")
    return Check.failed(
        name,
        f"The test rows' errors are unlike those at calibration: {gap}",
        "calibrate on rows like the new ones, and make sure that the model was trained on neither",
    )


def inputs_shift(calibration: Sample, test: Sample | None, entries: Entries) -> Check:
    name = "test inputs"
    if test is None:
        return Check.not_run(name, "there are no test rows")
    if entries == "class":
        return Check.not_run(name, "the classes' shares may change, and the inputs with them")
    if why := _obstacle(calibration, test, entries):
        return Check.not_run(name, why)
    tables = [_inputs(one, calibration.kept.classes) for one in (calibration, test)]
    names = [column for column in tables[0] if column in tables[1]]
    if not names:
        return Check.not_run(name, "the calibration holds no predictions or features")
    rows = _matched(calibration, test, entries)
    gap = _largest_gap([table[names] for table in tables], rows, FALSE_DOUBTS[name])
    if gap is None:
        has_features = calibration.features.columns.isin(names).any()
        what = "features and predictions" if has_features else "predictions"
        return Check.passed(name, f"their {what} are spread as at calibration")
    remedy = "weight the calibration rows with DensityRatio.fit (--weights), or label some new rows"
    return Check.failed(
        name,
        f"The test rows' inputs are unlike those at calibration: {gap}",
        "the weights do not close that gap, so label some new rows"
        if entries == "weight"
        else remedy,
    )


def _obstacle(calibration: Sample, test: Sample, entries: Entries) -> str | None:
    if entries in ("place", "row"):
        return LOCAL
    return "there are too few rows" if min(len(calibration), len(test)) < FEWEST_ROWS else None


def _inputs(sample: Sample, classes: tuple[Any, ...]) -> pd.DataFrame:
    kept, columns = sample.kept, dict(sample.features.items())
    if kept.likeliest is not None and classes:
        names = pd.Series(list(classes), dtype=object).take(kept.likeliest).to_numpy()
        columns |= {"the likeliest class": names, "the top probability": kept.predicted}
    elif kept.predicted is not None:
        columns["the prediction"] = kept.predicted
    return pd.DataFrame(columns)


def _matched(calibration: Sample, test: Sample, entries: Entries) -> tuple[RowWorth, RowWorth]:
    """Groups may change their shares, so calibration rows are weighted to the test rows' shares."""
    if entries not in ("group", "class"):
        return calibration.rows, test.rows
    known, labels = factorize(calibration.context, "context")
    positions = {one: code for code, one in enumerate(labels)}
    codes = encode(test.kept.observed if entries == "class" else test.context, positions, "context")
    ratios = np.bincount(codes[codes >= 0], minlength=len(labels)) / np.bincount(known)
    weights = ratios[known], (codes >= 0).astype(np.float64)
    return replace(calibration.rows, weights=weights[0]), replace(test.rows, weights=weights[1])


def _largest_gap(
    tables: list[pd.DataFrame], rows: tuple[RowWorth, RowWorth], level: float
) -> Gap | None:
    """The condition that the tables differ on most clearly, if chance does not explain it."""
    conditions = Conditions.of(pd.concat(tables, ignore_index=True))
    weights = np.concatenate([one.weights for one in rows])
    if conditions is None or not all(one.weights.any() for one in rows):
        return None
    sides = np.split(np.arange(len(weights)), [len(tables[0])])
    inside, squares = np.swapaxes(
        [conditions.totals(one, weights, weights**2) for one in sides], 0, 1
    )
    total, all_squares = (
        np.reshape([one[side].sum() for side in sides], (2, 1, 1)) for one in (weights, weights**2)
    )
    shares = inside / total
    worth = _worth(shares.mean(axis=0), total, squares, all_squares)
    chances = np.where(abs(shares[0] - shares[1]) >= SMALLEST_GAP, chance_of_gap(shares, worth), 2)
    # Of a condition and its opposite, the one that the test rows meet more often reads better.
    chances *= np.where(shares[1] > shares[0], 1, 1.001)
    column, which = map(int, np.unravel_index(chances.argmin(), chances.shape))
    met = conditions.met((column, which))
    effects = [one.effect(met[side]) for one, side in zip(rows, sides, strict=True)]
    chance = chance_of_gap(shares[:, column, which], worth[:, column, which] / effects)
    tests = max(sum(map(len, conditions.texts)) / 2, 1)
    if chances[column, which] > 1 or chance * tests >= level:
        return None
    return Gap(f'"{conditions.text((column, which))}"', *shares[:, column, which].tolist())


def _worth(common: Floats, total: Floats, squares: Floats, all_squares: Floats) -> Floats:
    """Kish's number of rows, or fewer where the heavy rows lie on the condition's rare side."""
    variance = squares * (1 - common) ** 2 + (all_squares - squares) * common**2
    return np.minimum(ratio(common * (1 - common) * total**2, variance), total**2 / all_squares)
