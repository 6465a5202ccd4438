"""The section on classes, sizes of prediction and slices."""

from dataclasses import replace

from bqcp.inputs.text import label
from bqcp.reporting.checks.parts import Part, Parts
from bqcp.reporting.findings.summary import Findings
from bqcp.reporting.numbers import counted, level
from bqcp.reporting.sections.blocks import Bars, Block, Section, Table

HEADERS = {"classes": "Class", "sizes of prediction": "Prediction", "slices": "Weakest slices"}


def parts_section(found: Findings, most_rows: int) -> Section | None:
    tables = [_worth_showing(found, parts) for parts in found.parts]
    if not (tables := [parts for parts in tables if parts.entries]):
        return None
    blocks: list[Block] = [
        "The statement is about an average, and some rows may fare much worse. These figures are "
        f"for the posterior-mean rule, on {tables[0].rows}."
    ]
    for parts in tables:
        shown = parts.entries[:most_rows]
        if parts.way == "slices":
            rows = f" of {parts.rows}" * (parts.rows != tables[0].rows)
            blocks.append(
                f"Each slice was found on one half{rows} and measured on the other, and their "
                "intervals hold together."
            )
        elif len(shown) < len(parts.entries):
            blocks.append(
                f"These are the weakest {len(shown)} of {counted(len(parts.entries), 'class')}."
            )
        blocks.append(_table(found, parts, shown, parts is tables[0]))
    return Section("parts", f"{found.quantity.capitalize()} in parts of the data", blocks)


def _worth_showing(found: Findings, parts: Parts) -> Parts:
    """Without the slices that met the target once they were measured."""
    loss = found.promise.quantity.of_loss
    short = [one for one in parts.entries if loss(one.value) > found.levels.alpha]
    return replace(parts, entries=short) if parts.way == "slices" else parts


def _table(found: Findings, parts: Parts, shown: list[Part], is_first: bool) -> Table:
    scale = found.promise.scale
    interval = f"{level(found.levels.confidence)} interval"
    rows = [
        [
            one.label if parts.way == "slices" else label(one.label),
            f"{one.n:,}",
            scale.nearest(one.value),
            scale.span(one.interval),
        ]
        for one in shown
    ]
    key = "The upright line is the target." * (is_first)
    return Table(
        [HEADERS[parts.way], "Rows", found.quantity.capitalize(), interval],
        rows,
        marked=[at for at, one in enumerate(shown) if one.weak],
        bars=Bars.of(3, found.target, [(*one.interval, one.value) for one in shown], key),
    )
