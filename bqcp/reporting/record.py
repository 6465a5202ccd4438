"""A report as plain data, and as JSON."""

import dataclasses
import json
import math
from typing import Any

import numpy as np

from bqcp.evaluation.rules import Both
from bqcp.reporting.checks.check import failures
from bqcp.reporting.contents import Contents
from bqcp.reporting.findings.audit import versions
from bqcp.reporting.findings.summary import Findings

FORMAT = 1


def as_record(found: Contents) -> dict[str, Any]:
    record = {
        "format": FORMAT,
        "verdict": found.verdict,
        "reasons": found.reasons,
        "statement": found.headline,
        "about": found.about,
        "checks": found.checks,
        "warnings": found.reasons,
    }
    return {name: _plain(value) for name, value in (record | found.record()).items()}


def figures_of_sets(found: Findings) -> dict[str, Any]:
    record = {
        "kind": found.kind,
        "quantity": found.quantity,
        "averaged_over": found.averaged_over,
        "alpha": found.levels.alpha,
        "confidence": found.levels.confidence,
        "n": found.focus.n,
        "n_eff": found.n_eff,
        **found.rules._asdict(),
        "price": found.sizes,
        "plan": found.plan,
        "held_out": found.held_out,
        "warnings": [*(check.detail for check in failures(found.checks)), *found.notices],
        "parts": {one.way: {"rows": one.rows, "entries": one.entries} for one in found.parts},
        "dependence": found.dependence,
        "sensitivity": found.sensitivity,
        "audit": {"settings": found.settings, "versions": versions(), "sha256": found.sha256},
    }
    return record | _breakdown(found)


def as_json(found: Contents) -> str:
    return json.dumps(_strict(as_record(found)), indent=2, allow_nan=False)


def _breakdown(found: Findings) -> dict[str, Any]:
    if (breakdown := found.focus.breakdown) is None:
        return {"breakdown": None}
    table = breakdown.table
    columns = [list(map(_plain, table[name].tolist())) for name in table]
    parts = {
        "unit": breakdown.unit,
        "total": breakdown.total,
        "focus": _plain(table["label"][found.focus.position]),
        "at_once": _plain(breakdown.at_once),
        "entries": [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)],
    }
    return {"breakdown": parts}


def _plain(value: Any) -> Any:
    """Python's own types. A missing figure is None, and a label of any other type is its text."""
    match value:
        case np.number() | np.bool_():
            return _plain(value.item())
        case float():
            return None if math.isnan(value) else value
        case None | str() | int():
            return value
        case Both():
            return _plain(value._asdict())
        case dict():
            return {name: _plain(one) for name, one in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
    return _plain(vars(value)) if dataclasses.is_dataclass(value) else str(value)


def _strict(value: Any) -> Any:
    """JSON has no infinity, so it goes as the text that ``float`` and ``Number`` both read."""
    match value:
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case dict():
            return {name: _strict(one) for name, one in value.items()}
        case list():
            return list(map(_strict, value))
    return value
