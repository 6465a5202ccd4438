"""Results for each group, place or row of a batch, with the weakest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bqcp.inputs.arrays import Floats
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.reporting.findings.rules import (
    AnyPosterior,
    Both,
    Levels,
    law_under,
    lifted_by_ties,
    safe_bound,
)

Unit = Literal["group", "class", "place", "row"]
PREFIXES = Both("", "confident_")
"""What the names of each rule's columns begin with."""


@dataclass(frozen=True)
class AtOnce:
    """What holds in all groups together. Their rows are disjoint, so their laws are independent."""

    bound: float
    """Under the mean rule, this holds in every group with the report's confidence."""
    probability_of_target: float
    """That the confidence rule meets the target in every group."""
    confidence_needed: float
    """Šidák's confidence for each group, at which all meet it with the report's confidence."""


@dataclass(frozen=True)
class Breakdown:
    """`table` is indexed by position in the batch, and may hold only a sample of the `total`."""

    unit: Unit
    total: int
    table: pd.DataFrame
    at_once: AtOnce | None = None
    pieces: Sequence[AnyPosterior] = ()
    """The groups' posteriors: one batch of them all, or a batch of one for each."""

    @property
    def bounded(self) -> pd.DataFrame:
        """The rows with a finite threshold under the mean rule."""
        return self.table[self.table["threshold"] < np.inf]

    def weakest(self, most: int) -> pd.DataFrame:
        """The first rows, of which those with infinite thresholds take a quarter at most."""
        bounded = self.bounded
        room = min(len(self.table) - len(bounded), max(-(-most // 4), most - len(bounded)))
        return pd.concat([self.table.head(room), bounded.head(most - room)])

    def group(self, position: int) -> AnyPosterior:
        return self.pieces[position][0] if len(self.pieces) > 1 else self.pieces[0][position]


def by_group(pieces: Sequence[AnyPosterior], labels: Any, unit: Unit, levels: Levels) -> Breakdown:
    columns = pd.concat([batch_columns(piece, levels) for piece in pieces], ignore_index=True)
    columns.insert(0, "label", pd.Series(list(labels), dtype=object))
    columns.insert(1, "n", np.rint(columns.pop("n_eff") - 1).astype(np.intp))
    at_once = _at_once(pieces, levels, columns)
    return Breakdown(unit, len(columns), weakest_first(columns, pieces[0]), at_once, pieces)


def batch_columns(batch: AnyPosterior, levels: Levels) -> pd.DataFrame:
    """Each entry's threshold and law, under both rules."""
    columns = {"n_eff": batch.n_eff}
    for prefix, confidence in zip(PREFIXES, levels.rules, strict=True):
        threshold, law = law_under(batch, levels.alpha, confidence)
        found = {"threshold": threshold, "mean": law.mean(), "std": law.std()}
        found["bound"] = safe_bound(batch, law, levels.confidence)
        if isinstance(batch, Posterior):
            counted = batch.coverage_at(threshold, levels.alpha)
            lifted = lifted_by_ties(law, counted)
            found["mean_with_ties"] = np.where(lifted, counted.mean(), found["mean"])
            found["std_with_ties"] = np.where(lifted, counted.std(), found["std"])
        columns |= {prefix + name: values for name, values in found.items()}
    return pd.DataFrame(columns)


def weakest_first(table: pd.DataFrame, like: AnyPosterior) -> pd.DataFrame:
    """Infinite thresholds, which cover everything and say nothing, and then the worst bounds."""
    worse = -table["bound"] if isinstance(like, RiskPosterior) else table["bound"]
    return table.iloc[np.lexsort((worse, table["threshold"] < np.inf))]


def _at_once(pieces: Sequence[AnyPosterior], levels: Levels, table: pd.DataFrame) -> AtOnce:
    from scipy.optimize import brentq

    is_risk = isinstance(pieces[0], RiskPosterior)
    usual, confident = (
        [law_under(piece, levels.alpha, rule) for piece in pieces] for rule in levels.rules
    )

    def all_hold(rules: list[tuple[Floats, Any]], bound: float) -> float:
        thresholds, below = np.hstack([(threshold, law.cdf(bound)) for threshold, law in rules])
        # An infinite threshold misses nothing.
        return float(np.prod(below if is_risk else 1 - below, where=thresholds < np.inf))

    # All together are no better than the weakest alone.
    bounds = table["bound"][table["threshold"] < np.inf].to_numpy()
    best, worst = (0.0, getattr(pieces[0], "bound", 1.0)) if is_risk else (1.0, 0.0)
    bound = bounds.max(initial=best) if is_risk else bounds.min(initial=best)
    if all_hold(usual, bound) < levels.confidence:
        bound = brentq(lambda at: all_hold(usual, at) - levels.confidence, bound, worst)
    probability = all_hold(confident, levels.alpha if is_risk else 1 - levels.alpha)
    return AtOnce(float(bound), probability, levels.confidence ** (1 / len(table)))
