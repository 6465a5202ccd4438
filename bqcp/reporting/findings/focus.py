"""Which posterior a report is about.

Groups and places have a posterior each. A report then looks closely at one of them, its focus, and
lists the rest in a breakdown.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bqcp.evaluation.breakdown import (
    PREFIXES,
    Breakdown,
    Unit,
    batch_columns,
    by_group,
    weakest_first,
)
from bqcp.evaluation.rules import Both, Levels
from bqcp.inputs.labels import factorize
from bqcp.inputs.sampling import random_rows
from bqcp.posterior.base import BasePosterior
from bqcp.predictors.base import Predictor
from bqcp.reporting.findings.places import (
    MOST_PLACES,
    MOST_SLOW_PLACES,
    coarse,
    place_columns,
)
from bqcp.weighting.base import Context


@dataclass(frozen=True)
class Focus:
    """The posterior that is examined under each rule, among the `breakdown` if there are many."""

    posteriors: Both[BasePosterior]
    """The two differ only where a density ratio's bound is the confidence rule's test weight."""
    n: int
    breakdown: Breakdown | None = None
    position: int | None = None
    """The focus's index in the breakdown's table."""
    typical_weight: bool = False
    """Whether the focus is that of a test row with the median weight."""

    @property
    def one_threshold(self) -> bool:
        """Whether the focus's threshold is every row's."""
        return self.breakdown is None and not self.typical_weight


def focus_of_posterior(posterior: BasePosterior, levels: Levels) -> Focus:
    """The posterior itself or, of a batch, its weakest group or a typical row."""
    if not posterior.shape:
        return Focus(Both(posterior, posterior), int(posterior.n))
    if posterior.labels is not None:
        return _focus_of_groups(posterior, levels)
    most = MOST_PLACES if posterior.quantity.name == "coverage" else MOST_SLOW_PLACES
    rows = random_rows(posterior.shape[0], most)
    sample = posterior[rows]
    table = weakest_first(_labelled(batch_columns(sample, levels), rows), sample.quantity)
    focus = sample[position := _typical(table)]
    breakdown = Breakdown("row", posterior.shape[0], table)
    return Focus(Both(focus, focus), int(focus.n), breakdown, position)


def focus_of_predictor(predictor: Predictor, levels: Levels, test: Context | None) -> Focus:
    """`test` is the test rows' context, as the weighting has read it."""
    calibration = predictor.calibration
    entries = calibration.weighting.entries
    if entries == "group" or entries == "class":
        batch = calibration.at_level(levels.alpha, None).posterior()
        return replace(_focus_of_groups(batch, levels, entries), n=len(calibration))
    if entries == "place" or entries == "row":
        context = np.asarray(calibration.context if test is None else test)
        return _focus_of_places(predictor, context, levels, entries)
    # At most the test weight differs between rows, so the median row stands for them all.
    if (typical := calibration.weigher.typical(test)) is None:
        return focus_of_posterior(calibration.posterior(), levels)
    focus = [calibration.posterior(typical, confident, test)[0] for confident in (False, True)]
    return Focus(Both(*focus), len(calibration), typical_weight=True)


def _focus_of_groups(batch: BasePosterior, levels: Levels, unit: Unit = "group") -> Focus:
    breakdown = by_group(batch, levels, unit)
    batch.threshold(*levels)  # warns, naming the groups that are too small
    position = int((breakdown.bounded if len(breakdown.bounded) else breakdown.table).index[0])
    focus = batch[position]
    return Focus(Both(focus, focus), int(breakdown.table["n"].sum()), breakdown, position)


def _focus_of_places(predictor: Predictor, context: Context, levels: Levels, unit: Unit) -> Focus:
    calibration = predictor.calibration
    quantity = calibration.evidence.quantity
    slow = calibration.law == "scaled" or quantity.name == "risk"
    rows, names = np.arange(len(context)), None
    if (groups := calibration.weigher.group_labels(context)) is not None:
        # Each group's last row stands for it.
        codes, names = factorize(groups, "context")
        rows, unit = len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1], "group"
    chosen = random_rows(len(rows), MOST_SLOW_PLACES if slow else MOST_PLACES)
    places = context[rows[chosen]]
    labels = list[Any](chosen) if names is None else [names[one] for one in chosen]
    if unit == "place":
        labels = list(map(tuple, coarse(calibration.weigher.places(places)).tolist()))
    columns = place_columns(predictor, places, levels)
    position = _typical(columns.sort_values("bound", kind="stable"))
    focus = calibration.posterior(places[[position]])[0]
    table = weakest_first(_labelled(columns, labels), quantity)
    breakdown = Breakdown(unit, len(rows), table)
    return Focus(Both(focus, focus), len(calibration), breakdown, position)


def _labelled(table: pd.DataFrame, labels: Any) -> pd.DataFrame:
    return table.assign(label=labels)[["label", *table]]


def _typical(table: pd.DataFrame) -> int:
    """The middle entry, if possible of those whose own weights suffice for both rules."""
    for prefix in PREFIXES:
        fell_back = table.get(prefix + "fallback", np.False_)
        suffices = (table[prefix + "threshold"] < np.inf) & ~fell_back
        table = table[suffices] if suffices.any() else table
    return int(table.index[(len(table) - 1) // 2])
