"""What labelled test rows say about a report's statement."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bqcp.evaluation.breakdown import PREFIXES, Breakdown
from bqcp.evaluation.rules import Both, Rule
from bqcp.inputs.labels import encode
from bqcp.reporting.checks.counting import RowWorth
from bqcp.reporting.findings.focus import Focus
from bqcp.reporting.findings.predictive import (
    Laws,
    Realized,
    failing_groups,
    realized_coverage,
    realized_risk,
)


@dataclass(frozen=True)
class HeldOut:
    n: int
    rules: Both[Realized]
    failing: list[Any]
    """The groups whose test rows contradict their own law."""
    reused: bool
    """Whether these are the calibration rows."""
    design_effect: float
    """How many of them count as one independent row."""

    @property
    def is_unlucky(self) -> bool:
        """Whether a result is on the wrong side of its range, yet no contradiction."""
        return {"worse", "far worse"} & {result.verdict for result in self.rules} == {"worse"}


def checked(
    focus: Focus,
    rules: Both[Rule],
    outcomes: list[Any],
    counted: RowWorth,
    groups: Any,
    reused: bool,
    worth: float,
) -> tuple[HeldOut, Focus]:
    """The check of each rule's hits or losses, and `focus` with each group's own result.

    The calibration table is `worth` so many independent rows.
    """
    breakdown, rows, failing = focus.breakdown, len(outcomes[0]), list[Any]()
    posterior = focus.posteriors.mean_rule
    loss_bound = None if posterior.quantity.higher_is_safer else posterior.bound
    if breakdown is None:
        laws = [Laws.one(rows, law.mean, law.std) for law in (one.ties or one for one in rules)]
    elif breakdown.at_once is None:
        laws = [_over_places(focus, prefix, rows, worth, loss_bound) for prefix in PREFIXES]
    else:
        breakdown, laws, failing = _in_groups(breakdown, groups, outcomes[0], counted, loss_bound)
        if "n_eff" in breakdown.table:  # groups that share units share their luck too
            shared = np.sqrt(max((breakdown.table["n_eff"] - 1).sum() / worth, 1))
            laws = [law._replace(stds=law.stds * shared) for law in laws]
    effects = [counted.effect(values) for values in outcomes]
    laws = [law._replace(effects=effect) for law, effect in zip(laws, effects, strict=True)]
    results = [
        realized_coverage(values, law)
        if loss_bound is None
        else realized_risk(values, law, loss_bound)
        for values, law in zip(outcomes, laws, strict=True)
    ]
    if rules.mean_rule.kind == "approximate":
        results = [_one_sided(result, loss_bound) for result in results]
    held_out = HeldOut(rows, Both(*results), failing, reused, effects[0])
    return held_out, replace(focus, breakdown=breakdown)


def _one_sided(result: Realized, loss_bound: float | None) -> Realized:
    """An approximate law errs on the safe side, so it limits only the other."""
    lower, upper = result.range
    verdict = "as predicted" if result.verdict == "better" else result.verdict
    ends = (lower, 1.0) if loss_bound is None else (0.0, upper)
    return replace(result, range=ends, verdict=verdict)


def _over_places(
    focus: Focus, prefix: str, rows: int, worth: float, loss_bound: float | None
) -> Laws:
    """Neighbourhoods overlap. Their average rests on all n rows, and varies as one law of n."""
    assert focus.breakdown is not None
    mean, bound = _expected(focus.breakdown, prefix, loss_bound)[0].mean(), loss_bound or 1
    return Laws.one(rows, mean, np.sqrt(mean * (bound - mean) / (worth + 2)))


def _in_groups(
    breakdown: Breakdown, groups: Any, outcomes: Any, counted: RowWorth, loss_bound: float | None
) -> tuple[Breakdown, list[Laws], list[Any]]:
    labels = breakdown.table["label"].tolist()
    # Groups that calibration never saw come last, and are covered for certain.
    codes = encode(groups, {label: code for code, label in enumerate(labels)}, "context")
    codes[codes < 0] = len(labels)
    counts, totals = (np.bincount(codes, one, len(labels) + 1) for one in (None, outcomes))
    effects = counted.effects(outcomes, codes, counts)
    laws = [
        Laws(counts, np.append(means, loss_bound is None), np.append(stds, 0), effects)
        for means, stds in (_expected(breakdown, prefix, loss_bound) for prefix in PREFIXES)
    ]
    if loss_bound is None:
        failing = failing_groups(totals, laws[0])
    else:
        # No loss of a given mean varies more than one that is either 0 or its bound.
        spared = Laws(counts, 1 - laws[0].means / loss_bound, laws[0].stds / loss_bound, effects)
        failing = failing_groups(np.ceil(counts - totals / loss_bound), spared)
    means = np.divide(totals, counts, out=np.full(len(counts), np.nan), where=counts > 0)
    table = breakdown.table.assign(n_test=counts[:-1], realized=means[:-1])
    # Infinite thresholds stay first. Then come the groups that fail, and bad results settle ties.
    safety = table[["realized", "bound"]].to_numpy().T * (1 if loss_bound is None else -1)
    holds = ~np.isin(np.arange(len(table)), failing)
    table = table.iloc[np.lexsort((*safety, holds, table["threshold"] < np.inf))]
    return replace(breakdown, table=table), laws, [labels[code] for code in failing]


def _expected(breakdown: Breakdown, prefix: str, loss_bound: float | None) -> Any:
    """Each entry's mean and deviation, counting ties. An infinite threshold misses nothing."""
    table, suffix = breakdown.table, "_with_ties" * ("mean_with_ties" in breakdown.table)
    laws = table.reindex(columns=[prefix + name + suffix for name in ("mean", "std")]).to_numpy()
    bounded = table[[prefix + "threshold"]].to_numpy() < np.inf
    return np.where(bounded, laws, [loss_bound is None, 0]).T
