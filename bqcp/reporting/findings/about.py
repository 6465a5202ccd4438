"""What a reviewer looks for first: which model, when, on which data, and how good it is."""

import datetime
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bqcp.calibration.kept import KeptRows


@dataclass(frozen=True)
class Skill:
    """How well the model alone does on `n` rows, beside the best constant guess."""

    measure: Literal["accuracy", "mean absolute error"]
    value: float
    constant: float
    rows: Literal["calibration", "test"]
    n: int


@dataclass(frozen=True)
class About:
    title: str = "Calibration report"
    model: str | None = None
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())
    sources: tuple[str, ...] = ()
    test_rows: int | None = None
    skill: Skill | None = None


def skill_of(calibration: KeptRows, test: KeptRows | None) -> Skill | None:
    """On the test rows, if they have outcomes."""
    kept = calibration if test is None or test.observed is None else test
    rows: Literal["calibration", "test"] = "calibration" if kept is calibration else "test"
    if (y := kept.observed) is None or kept.predicted is None or not len(y):
        return None
    if kept.classes:
        right, commonest = np.mean(kept.likeliest == y), np.bincount(y).max() / len(y)
        return Skill("accuracy", float(right), float(commonest), rows, len(y))
    error, of_median = (np.abs(y - guess).mean() for guess in (kept.predicted, np.median(y)))
    return Skill("mean absolute error", float(error), float(of_median), rows, len(y))
