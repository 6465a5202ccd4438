"""Results for each group, place or row of a batch, with the weakest first."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bqcp.evaluation.rules import (
    Both,
    Levels,
    law_under,
    lifted_by_ties,
)
from bqcp.inputs.arrays import Floats
from bqcp.inputs.errors import InputError
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.quantity import Quantity

Unit = Literal["group", "class", "place", "row"]
PREFIXES = Both("", "confident_")
"""What the names of each rule's columns begin with."""


@dataclass(frozen=True)
class AtOnce:
    """What holds in all groups together.

    Their rows are disjoint, so their laws are independent unless they share units or times. Their
    chances of failing are then added up.
    """

    bound: float
    """Under the mean rule, this holds in every group with the report's confidence."""
    probability_of_target: float
    """That the confidence rule meets the target in every group."""
    confidence_needed: float
    """The confidence for each group, at which all meet it with the report's confidence."""


@dataclass(frozen=True)
class Breakdown:
    """`table` is indexed by position in the batch, and may hold only a sample of the `total`."""

    unit: Unit
    total: int
    table: pd.DataFrame
    at_once: AtOnce | None = None
    batch: BasePosterior | None = None
    """The groups' posteriors."""

    @property
    def bounded(self) -> pd.DataFrame:
        """The rows with a finite threshold under the mean rule."""
        return self.table[self.table["threshold"] < np.inf]

    def weakest(self, most: int) -> pd.DataFrame:
        """The first rows, of which those with infinite thresholds take a quarter at most."""
        bounded = self.bounded
        room = min(len(self.table) - len(bounded), max(-(-most // 4), most - len(bounded)))
        return pd.concat([self.table.head(room), bounded.head(most - room)])


def by_group(batch: BasePosterior, levels: Levels, unit: Unit = "group") -> Breakdown:
    if not batch.shape:
        raise InputError("This is one posterior, not a batch with one for each group.")
    columns, labels = batch_columns(batch, levels), batch.labels or range(batch.shape[0])
    columns.insert(0, "label", pd.Series(list(labels), dtype=object))
    if batch.units is None:
        del columns["n_eff"]
    gaps = (batch.weighted.tails.total + batch.weighted.test_weight) / batch.weighted.kish.unit
    columns.insert(1, "n", np.rint(gaps - 1).astype(np.intp))
    at_once = _at_once(batch, levels, columns)
    return Breakdown(unit, len(columns), weakest_first(columns, batch.quantity), at_once, batch)


def batch_columns(batch: BasePosterior, levels: Levels) -> pd.DataFrame:
    """Each entry's threshold and law, under both rules."""
    columns = {"n_eff": batch.n_eff}
    for prefix, confidence in zip(PREFIXES, levels.rules, strict=True):
        threshold, law = law_under(batch, levels.alpha, confidence)
        found = {"threshold": threshold, "mean": law.mean(), "std": law.std()}
        found["bound"] = batch.quantity.bound(law, levels.confidence)
        if batch.quantity.name == "coverage":
            counted = batch.law_at(threshold, levels.alpha)
            lifted = lifted_by_ties(law, counted)
            found["mean_with_ties"] = np.where(lifted, counted.mean(), found["mean"])
            found["std_with_ties"] = np.where(lifted, counted.std(), found["std"])
        columns |= {prefix + name: values for name, values in found.items()}
    return pd.DataFrame(columns)


def weakest_first(table: pd.DataFrame, quantity: Quantity) -> pd.DataFrame:
    """Infinite thresholds, which cover everything and say nothing, and then the worst bounds."""
    safety = table["bound"] if quantity.higher_is_safer else -table["bound"]
    return table.iloc[np.lexsort((safety, table["threshold"] < np.inf))]


def _at_once(batch: BasePosterior, levels: Levels, table: pd.DataFrame) -> AtOnce:
    from scipy.optimize import brentq

    quantity = batch.quantity
    usual, confident = (law_under(batch, levels.alpha, rule) for rule in levels.rules)

    def all_hold(rule: tuple[Floats, Any], bound: float) -> float:
        # An infinite threshold misses nothing.
        each = quantity.probability_within(rule[1], bound)[rule[0] < np.inf]
        return float(each.prod() if batch.units is None else max(1 - (1 - each).sum(), 0))

    # All together are no better than the weakest alone.
    bounds = table["bound"][table["threshold"] < np.inf].to_numpy()
    bound, worst = (
        quantity.of_loss(quantity.of_loss(bounds).max(initial=0)),
        quantity.of_loss(batch.bound),
    )
    if all_hold(usual, bound) < levels.confidence:
        bound = brentq(lambda at: all_hold(usual, at) - levels.confidence, bound, worst)
    probability = all_hold(confident, quantity.target(levels.alpha))
    needed = levels.confidence ** (1 / len(table))
    if batch.units is not None:
        needed = 1 - (1 - levels.confidence) / len(table)
    return AtOnce(float(bound), probability, needed)
