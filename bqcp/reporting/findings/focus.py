"""Which posterior a report is about.

Groups and places have a posterior each. A report then looks closely at one of them, its focus, and
lists the rest in a breakdown.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bqcp.inputs.errors import InputError
from bqcp.posterior.posterior import Posterior
from bqcp.predictors.base import ConformalPredictor
from bqcp.predictors.multilabel import ConformalMultilabel
from bqcp.reporting.findings.breakdown import (
    PREFIXES,
    Breakdown,
    Unit,
    batch_columns,
    by_group,
    weakest_first,
)
from bqcp.reporting.findings.places import (
    MOST_PLACES,
    MOST_SLOW_PLACES,
    coarse,
    coverage_columns,
    risk_columns,
    sample_of,
)
from bqcp.reporting.findings.rules import AnyPosterior, Both, Levels
from bqcp.weighting.base import Context
from bqcp.weighting.decay import Decay
from bqcp.weighting.density_ratio import DensityRatio
from bqcp.weighting.geo import GeoKernel
from bqcp.weighting.groups import ByClass, Groups

Predictor = ConformalPredictor | ConformalMultilabel


@dataclass(frozen=True)
class Scope:
    focus: Both[AnyPosterior]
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


def weighted_rows(predictor: Predictor) -> ConformalPredictor:
    """The part of a predictor that holds its weighting and context."""
    if isinstance(predictor, ConformalMultilabel):
        return predictor._calibrated().rows
    predictor._require_calibrated()
    return predictor


def groups_of(source: Any, levels: Levels) -> Breakdown:
    """The breakdown of a batch, or of a predictor that has one posterior for each group."""
    batch = weighted_rows(source).posterior() if isinstance(source, Predictor) else source
    if not batch.shape:
        raise InputError("This is one posterior, not a batch with one for each group.")
    pieces: list[AnyPosterior] = [batch]
    if isinstance(source, ConformalMultilabel):
        # One batch of risks would hold a dense matrix of groups by rows.
        pieces = [_asked(source, batch[[group]]) for group in range(batch.shape[0])]
    unit: Unit = "class" if isinstance(getattr(source, "weighting", None), ByClass) else "group"
    return by_group(pieces, getattr(batch, "labels", None) or range(batch.shape[0]), unit, levels)


def scope_of_posterior(posterior: AnyPosterior, levels: Levels) -> Scope:
    """The posterior itself or, of a batch, its weakest group or a typical row."""
    if not posterior.shape:
        return Scope(Both(posterior, posterior), int(posterior.n))
    if getattr(posterior, "labels", None) is not None:
        return _scope_of_groups(posterior, levels)
    most = MOST_PLACES if isinstance(posterior, Posterior) else MOST_SLOW_PLACES
    rows = sample_of(posterior.shape[0], most)
    sample = posterior[rows]
    table = weakest_first(_labelled(batch_columns(sample, levels), rows), sample)
    focus = sample[position := _typical(table)]
    breakdown = Breakdown("row", posterior.shape[0], table)
    return Scope(Both(focus, focus), int(focus.n), breakdown, position)


def scope_of_predictor(predictor: Predictor, levels: Levels, test: Context | None) -> Scope:
    """`test` is the test rows' context, as the weighting has read it."""
    rows = weighted_rows(predictor)
    if isinstance(rows.weighting, Groups | ByClass):
        return _scope_of_groups(predictor, levels)
    if rows._bound is None or (isinstance(rows.weighting, Decay) and test is None):
        return scope_of_posterior(predictor.posterior(), levels)
    context = np.asarray(rows.context_ if test is None else test)
    if not isinstance(rows.weighting, DensityRatio | Decay):
        return _scope_of_places(predictor, context, levels)

    # Only the test weight differs between rows, so the target's median row stands for them all.
    weights = context / context.max() if test is None else None
    typical = np.quantile(context, [0.5], method="inverted_cdf", weights=weights)
    focus = [_asked(predictor, rows._bound.posterior(typical, sure)[0]) for sure in (False, True)]
    return Scope(Both(*focus), len(rows.scores_), typical_weight=True)


def _scope_of_groups(source: Any, levels: Levels) -> Scope:
    breakdown = groups_of(source, levels)
    if len(breakdown.pieces) == 1:
        breakdown.pieces[0].threshold(*levels)  # warns, naming the groups that are too small
    position = int((breakdown.bounded if len(breakdown.bounded) else breakdown.table).index[0])
    focus = breakdown.group(position)
    return Scope(Both(focus, focus), int(breakdown.table["n"].sum()), breakdown, position)


def _scope_of_places(predictor: Predictor, context: Context, levels: Levels) -> Scope:
    rows = weighted_rows(predictor)
    assert rows._bound is not None
    if isinstance(predictor, ConformalMultilabel):
        chosen = sample_of(len(context), MOST_SLOW_PLACES)
        columns = risk_columns(predictor._weighted, context[chosen], levels)
    else:
        chosen = sample_of(len(context), MOST_SLOW_PLACES if rows.law == "scaled" else MOST_PLACES)
        columns = coverage_columns(predictor, context[chosen], levels)
    places, mapped = context[chosen], isinstance(rows.weighting, GeoKernel)
    labels = list(map(tuple, coarse(places[:, :2]).tolist())) if mapped else chosen
    position = _typical(columns.sort_values("bound", kind="stable"))
    focus = _asked(predictor, rows._bound.posterior(places[[position]], False)[0])
    table = weakest_first(_labelled(columns, labels), focus)
    breakdown = Breakdown("place" if mapped else "row", len(context), table)
    return Scope(Both(focus, focus), len(rows.scores_), breakdown, position)


def _asked(predictor: Predictor, posterior: Posterior) -> AnyPosterior:
    """The posterior that `predictor` puts its questions to, from that of its weighted rows."""
    if isinstance(predictor, ConformalMultilabel):
        return predictor._weighted._risk(posterior)
    return posterior


def _labelled(table: pd.DataFrame, labels: Any) -> pd.DataFrame:
    return table.assign(label=labels)[["label", *table]]


def _typical(table: pd.DataFrame) -> int:
    """The middle entry, if possible of those whose own weights suffice for both rules."""
    for prefix in PREFIXES:
        fell_back = table.get(prefix + "fallback", np.False_)
        suffices = (table[prefix + "threshold"] < np.inf) & ~fell_back
        table = table[suffices] if suffices.any() else table
    return int(table.index[(len(table) - 1) // 2])
