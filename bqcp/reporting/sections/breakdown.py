"""The section on groups or places."""

import math
from typing import Any

import numpy as np

from bqcp.evaluation.breakdown import Breakdown
from bqcp.inputs.text import label
from bqcp.reporting import numbers
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import counted, level, plural
from bqcp.reporting.sections.blocks import Bars, Block, Section, Table


def breakdown_section(found: Findings, most_rows: int) -> Section | None:
    if (breakdown := found.focus.breakdown) is None:
        return None
    grouped, unit = breakdown.at_once is not None, breakdown.unit
    shown = breakdown.weakest(most_rows if grouped else min(most_rows, 5))
    blocks = _all_at_once(found, breakdown) if grouped else _one_at_a_time(found, breakdown)
    side = "At most" if found.quantity == "risk" else "At least"
    key = (
        f'"Mean", "{side}" (with probability {level(found.levels.confidence)}) and "Threshold" are '
        'for the posterior-mean rule. "Confident" is the threshold of the confidence rule.'
    )
    if len(shown) < len(breakdown.table):
        key += f" These are the weakest {len(shown)}; the JSON form has {len(breakdown.table):,}."
    if unit == "place":
        key += " Coordinates are rounded."
    blocks += [key, _table(found, breakdown, shown)]
    return Section("breakdown", f"Each {unit}, weakest first", blocks)


def _all_at_once(found: Findings, breakdown: Breakdown) -> list[Block]:
    scale, at_once, unit = found.scale, breakdown.at_once, breakdown.unit
    assert at_once is not None
    if breakdown.total == 1 or not len(breakdown.bounded):
        return []
    confidence, side = level(found.levels.confidence), "at most" if scale.is_risk else "at least"
    text = (
        f"In all {counted(breakdown.total, unit)} at once, {found.quantity} is {side} "
        f"{scale.safely(at_once.bound)} with probability {confidence}. The confidence rule speaks "
        f"of one {unit} at a time: "
    )
    if at_once.probability_of_target < 0.01:
        text += "it may well miss the target in some."
    else:
        chance = numbers.probability(at_once.probability_of_target)
        text += f"it meets the target in all of them with probability {chance} or more."
    if at_once.probability_of_target < found.levels.confidence:
        needed = numbers.needed_confidence(at_once.confidence_needed)
        text += f" To meet it in all with probability {confidence}, use confidence={needed}."
    if (breakdown.table["confident_threshold"] == math.inf).any():
        text += " An infinite threshold counts as meeting it."
    return [text]


def _one_at_a_time(found: Findings, breakdown: Breakdown) -> list[Block]:
    scale, table, units = found.scale, breakdown.table, plural(breakdown.unit)
    examined = counted(len(table), breakdown.unit)
    if len(table) < breakdown.total:
        examined = f"a sample of {len(table):,} of the {breakdown.total:,} {units}"
    text = (
        f"Over {examined}, the effective sample size runs from "
        f"{numbers.amount(table['n_eff'].min(), 3)} to {numbers.amount(table['n_eff'].max(), 3)}"
    )
    if len(breakdown.bounded):
        text += f", and the weakest bound is {scale.safely(breakdown.bounded['bound'].iloc[0])}"
    blocks: list[Block] = [
        f"{text}. Each probability is for one {breakdown.unit} at a time: among many, expect about "
        f"{level(1 - found.levels.confidence)} to miss their bound."
    ]
    if "fallback" in table and (fell := table["fallback"] | table["confident_fallback"]).any():
        blocks.append(
            f"At {fell.sum():,} of these {units} the neighbours are too few for a rule, and a "
            "wider threshold (marked *) stands in, without that rule's promise."
        )
    return blocks


def _table(found: Findings, breakdown: Breakdown, shown: Any) -> Table:
    scale = found.scale
    columns = {breakdown.unit.capitalize(): [label(one) for one in shown["label"]]}
    if "n" in shown:
        columns["Rows"] = [f"{one:,}" for one in shown["n"]]
    if "n_eff" in shown:
        columns["Effective rows"] = [
            numbers.amount(one - ("n" in shown), 3) for one in shown["n_eff"]
        ]
    laws = {"Mean": "mean", "At most" if scale.is_risk else "At least": "bound"}
    if "mean_with_ties" in shown and (shown["mean_with_ties"] > shown["mean"]).any():
        laws["With ties"] = "mean_with_ties"
    for name, column in laws.items():
        values = zip(shown[column], shown["threshold"] < math.inf, strict=True)
        columns[name] = [scale.safely(value) if bounded else "-" for value, bounded in values]
    for name, prefix in (("Threshold", ""), ("Confident", "confident_")):
        marks = shown.get(prefix + "fallback", [False] * len(shown))
        values = zip(shown[prefix + "threshold"], marks, strict=True)
        columns[name] = [numbers.threshold(value) + "*" * mark for value, mark in values]
    if "realized" in shown:
        columns["Test rows"] = [f"{one:,}" for one in shown["n_test"]]
        columns["Realized"] = [
            "-" if math.isnan(one) else scale.nearest(one) for one in shown["realized"]
        ]
    failing = [] if found.held_out is None else found.held_out.failing
    ends = shown[["bound", "mean", "realized" if "realized" in shown else "mean"]].to_numpy()
    ends = np.where(shown[["threshold"]] < math.inf, ends, np.nan)
    key = "A bar runs from the bound to the mean"
    key += ", a dot is the test rows' result" * ("realized" in shown)
    return Table(
        list(columns),
        list(map(list, zip(*columns.values(), strict=True))),
        marked=[at for at, one in enumerate(shown["label"]) if one in failing],
        bars=Bars.of(0, found.target, ends, f"{key}, and the upright line is the target."),
    )
