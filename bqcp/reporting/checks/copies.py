"""Rows that repeat, within the calibration table or between it and the test table.

Discrete data repeat by chance, so each check sets the repeats beside what chance would give.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bqcp.inputs.arrays import Ints
from bqcp.reporting.checks.check import (
    FALSE_DOUBTS,
    NO_OUTCOMES,
    NO_PREDICTIONS,
    Check,
)
from bqcp.reporting.checks.counting import chance_of_at_least
from bqcp.reporting.checks.samples import Sample
from bqcp.reporting.numbers import share

SMALLEST_SHARE = 0.01
"""Fewer copies than this, as a share of a table's rows, change no figure."""


def duplicates(sample: Sample) -> Check:
    """Do two rows with equal inputs have equal outcomes, far more often than near neighbours do?"""
    name, kept, units = "duplicates", sample.kept, sample.rows.units
    if kept.predicted is None or kept.observed is None:
        return Check.not_run(name, NO_PREDICTIONS)
    if len(pd.unique(kept.predicted)) == len(sample):
        return Check.passed(name, "no row repeats")
    inputs = _fingerprints([kept.predicted, kept.likeliest], sample.features)
    if (inputs == inputs[0]).all():
        return Check.not_run(name, "every row has the same inputs")
    keys = [inputs, kept.predicted, *([] if kept.likeliest is None else [kept.likeliest])]
    order = np.lexsort(keys)
    repeats = np.diff(inputs[order]) == 0
    starts = np.flatnonzero(repeats[1:] & ~repeats[:-1]) + 1
    neighbour, first, second = order[starts - 1], order[starts], order[starts + 1]
    y, apart = kept.observed, np.ones(len(first), dtype=bool)
    if units is not None and units.independent:  # copies within a unit are allowed for
        apart = units.codes[first] != units.codes[second]
    copied, alike = ((y[first] == y[other])[apart] for other in (second, neighbour))
    more, fewer = np.sum(copied & ~alike), np.sum(alike & ~copied)
    explained = (more - fewer) / max(np.sum(~alike), 1)
    # Both rows of a pair are in a sample less often than one is.
    copies = min(explained * len(copied) * sample.total / len(sample) ** 2, 0.5)
    rare = chance_of_at_least(more, more + fewer, 0.5) < FALSE_DOUBTS[name]
    if not rare or explained < 0.5 or copies < SMALLEST_SHARE:
        return Check.passed(name, "rows repeat no more than chance explains, or too few to matter")
    return Check.failed(
        name,
        f"About {share(copies)} or more of the calibration rows are copies of others, so the table "
        "is worth fewer rows than it has",
        "remove the copies, or give them one label in units= (--units)",
    )


def shared_rows(calibration: Sample, test: Sample | None, reused: bool) -> Check:
    """Of the rows that occur twice in all, are too many once in each table?"""
    name, remedy = "shared rows", "test on rows that played no part in calibration"
    if test is None or test.scores is None:
        return Check.not_run(name, NO_OUTCOMES)
    if reused:
        problem = "The test rows are the calibration rows, so their results prove nothing"
        return Check.failed(name, problem, remedy)
    samples, names = (calibration, test), calibration.features.columns
    names = names[names.isin(test.features.columns)]
    columns: list[list[Any]]
    if calibration.kept.observed is None or test.kept.observed is None:
        columns = [[one.scores] for one in samples]
    else:
        columns = [[one.kept.predicted, one.kept.likeliest, one.kept.observed] for one in samples]
    prints = [
        _fingerprints(own, one.features[names]) for own, one in zip(columns, samples, strict=True)
    ]
    codes: Ints = pd.factorize(np.concatenate(prints))[0]
    n, m = len(calibration), len(test)
    twice = np.bincount(codes) == 2
    split = int(np.sum(np.bincount(codes[:n], minlength=len(twice))[twice] == 1))
    by_chance = 2 * n * m / ((n + m) * (n + m - 1))
    shared = min((split - by_chance * (twice.sum() - split) / max(1 - by_chance, 0.01)) / m, 1)
    shared *= calibration.total / n
    rare = chance_of_at_least(split, twice.sum(), by_chance) < FALSE_DOUBTS[name]
    if not rare or shared < SMALLEST_SHARE:
        return Check.passed(name, "the two tables share no more rows than chance explains")
    problem = (
        f"About {share(min(shared, 1))} of the test rows are also calibration rows, which "
        "flatters their results"
    )
    return Check.failed(name, problem, remedy)


def _fingerprints(columns: list[Any], features: pd.DataFrame) -> NDArray[np.uint64]:
    """A number for each row, which only equal rows share."""
    own = pd.DataFrame({at: one for at, one in enumerate(columns) if one is not None})
    numeric = features.select_dtypes("number").astype(np.float64)
    table = pd.concat([own, numeric], axis=1) if numeric.shape[1] else own
    return np.asarray(pd.util.hash_pandas_object(table, index=False))
