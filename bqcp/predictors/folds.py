"""Dividing rows so that those which resemble each other stay together."""

from typing import Any, TypeAlias

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_array, as_count
from bqcp.inputs.errors import InputError
from bqcp.posterior.dependence.design import StatedUnits, as_stated
from bqcp.posterior.dependence.design_effect import as_units
from bqcp.posterior.dependence.sorting import is_grouped, is_sorted
from bqcp.scores.adaptive import FEWEST_ROWS, MOST_ROWS
from bqcp.scores.features import Features

Split: TypeAlias = tuple[Ints, Ints]
"""The rows to learn from, and the rows that are held out."""

RUNS = 12
"""A series is cut into this many runs of consecutive steps."""
FEWEST_CALIBRATING, ENOUGH_CALIBRATING = 60, 200
"""Learning leaves at least the fewest. It takes half of the rows, or two thirds if enough stay."""


def blocks_of(units: Any, X: Any, points: Floats, y: Floats) -> Ints:
    """A code for each row, the same for rows that may be alike. A gap in `y` is NaN.

    Without `units`, runs of rows stay together if the residuals show that the order matters.
    """
    is_tested = units is None and not (is_sorted(y) or is_sorted(points))
    if is_tested and as_units(None, np.nan_to_num(y - points)):
        return natural_runs(X, len(y), RUNS)
    stated = as_stated(units, len(y))
    codes = stated.codes_for(len(y))
    return _runs(codes, RUNS) if stated.basis == "series" else codes


def natural_runs(X: Any, rows: int, count: int) -> Ints:
    """About equal runs of rows, cut where most columns of X change, as they do at a new subject."""
    table = Features.fit(X, np.arange(min(rows, MOST_ROWS))).read(X, rows)
    changes, length = np.count_nonzero(table[1:] != table[:-1], axis=1), rows / min(count, rows)
    # Each cut has a stretch to choose from, and of equal changes takes the one nearest its middle.
    places = np.arange(1, rows) / length
    nearest = np.floor(places + 0.5)
    order = np.lexsort((np.abs(places - nearest), -changes, nearest))
    stretches, best = np.unique(nearest[order], return_index=True)
    cuts = order[best[(stretches > 0) & (stretches < min(count, rows))]] + 1
    return cuts.searchsorted(np.arange(rows), "right")


def neighbours_are_alike(X: Any, y: Floats, are_classes: bool) -> bool:
    """Whether the row order shows subjects or times, and not just a sort by y or by a lone x.

    Residuals cannot tell: a model that has seen a row's twins leaves nothing of what they share.
    """
    if are_classes and is_grouped(y.__getitem__, len(y)):
        return False
    has_lone_x = getattr(X, "shape", ())[1:] == (1,) and not hasattr(X, "tocsr")
    if has_lone_x and (x := as_array(X)).dtype.kind == "f" and is_sorted(x[:, 0]):
        return False
    return as_units(None, y) is not None


def learning_and_calibrating(blocks: Ints, in_time: bool, rng: np.random.Generator) -> Split:
    """The rows that learn a scale, and the others. A series learns from its start."""
    count, rows = int(blocks.max()) + 1, len(blocks)
    turns = blocks if in_time else rng.permutation(count)[blocks]
    sizes = np.bincount(turns)
    wanted = np.clip(rows - ENOUGH_CALIBRATING, rows // 2, 2 * rows // 3)
    wanted = min(wanted, rows - FEWEST_CALIBRATING, max(MOST_ROWS, sizes.max()))
    learns = sizes.cumsum()[turns] <= (wanted if wanted >= FEWEST_ROWS else 0)
    return np.sort(rng.permutation(np.flatnonzero(learns))[:MOST_ROWS]), np.flatnonzero(~learns)


def dealt_folds(
    cv: Any, stated: StatedUnits, rows: int, rng: np.random.Generator, strata: Ints | None
) -> list[Split]:
    """`cv` folds of whole units at random, or of consecutive times. Rows may come in `strata`."""
    count, codes = as_count(cv, "cv", minimum=2), stated.codes_for(rows)
    if (units := int(codes.max()) + 1) < count:
        what = f"there are n_samples={rows}" if units == rows else f"units has {units}"
        raise InputError(f"cv={count} needs as many units or rows, and {what}.", field="cv")
    if stated.basis == "series":
        folds = _runs(codes, count)
    else:
        order = rng.permutation(units)
        if strata is not None and stated.codes is None:
            order = order[np.argsort(strata[order], kind="stable")]
        folds = (np.argsort(order) % count)[codes]
    return [(np.flatnonzero(folds != one), np.flatnonzero(folds == one)) for one in range(count)]


def splitter_folds(splitter: Any, stated: StatedUnits, X: Any, y: Any, rows: int) -> list[Split]:
    """The folds of a scikit-learn splitter, which gets the units as its groups."""
    routing = getattr(splitter, "get_metadata_routing", None)
    wants_groups = routing is None or routing().consumes("split", ["groups"])
    if routing is not None and wants_groups and stated.basis == "independent":
        raise InputError(
            f"{type(splitter).__name__} needs groups, some of several rows.",
            "Pass each row's group to fit, as units=.",
            field="units",
        )
    every, codes = np.arange(rows), stated.codes_for(rows)
    groups = codes if wants_groups and stated.basis != "independent" else None
    folds = [(every[train], every[test]) for train, test in splitter.split(X, y, groups)]
    together = codes if stated.basis == "units" else every
    for train, test in folds:
        for row in test[np.isin(together[test], together[train])][:1]:
            what = "rows of its unit" if stated.basis == "units" else "that very row"
            raise InputError(
                f"cv tests row {row} on a model that is trained on {what}.",
                "Pass a number of folds, or a splitter such as GroupKFold.",
                field="cv",
                row=int(row),
            )
    if not any(len(test) for _, test in folds):
        raise InputError("cv holds out no rows.", "A generator serves only once.", field="cv")
    return folds


def _runs(steps: Ints, most: int) -> Ints:
    count = int(steps.max()) + 1
    return steps * min(most, count) // count
