"""What a report's checks find, and how often they doubt clean data.

Each table has 2,000 rows, at alpha 0.1: half calibrate and half test, or all calibrate where a
class, a range of predictions or a slice is planted. Such a part holds 5% of the rows, and the slice
is two conditions among 20 features. A fault is found if its own check fails. On clean tables, any
verdict but "supported" is a false doubt. The small clean table has 200 rows, and the trend's
has only its 1,000 calibration rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..designs import faults
from ..drawing import panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables, share_error

SOURCE = Source(OWN)
CLEAN: dict[str, Callable[..., Any]] = {
    "regression": faults.regression,
    "small": faults.small,
    "no outcomes": faults.unlabelled,
    "ratings": faults.ratings,
    "classes": faults.classes,
    "subjects": faults.subjects,
    "series": faults.series,
    "groups": faults.groups,
    "shift": faults.tilted,
}
FAULTS: dict[str, tuple[Callable[..., Any], str, tuple[float, ...]]] = {
    "independence": (faults.dependence, "autocorrelation", (0.1, 0.2, 0.4)),
    "trend": (faults.trend, "growth of the spread", (1.5, 2, 13)),
    "duplicates": (faults.duplicates, "share of copies", (0.005, 0.02, 0.1)),
    "shared rows": (faults.shared_rows, "share of test rows", (0.005, 0.02, 0.1)),
    "test scores": (faults.larger_errors, "factor on errors", (1.1, 1.2, 1.4)),
    "held-out results": (faults.larger_errors, "factor on errors", (1.1, 1.2, 1.4)),
    "test inputs": (faults.shifted_input, "shift of one feature", (0.1, 0.2, 0.4)),
    "weights": (faults.tilted, "shift that is weighted", (1.5, 2, 2.5)),
    "model": (faults.blind_model, "correlation with y", (0, 0.05, 0.15)),
    "classes": (faults.weak_class, "its coverage", (0.6, 0.7, 0.8)),
    "sizes of prediction": (faults.weak_predictions, "their coverage", (0.6, 0.7, 0.8)),
    "slices": (faults.weak_slice, "its coverage", (0.6, 0.7, 0.8)),
}
"""For each check: a design that should fail it, what its strength is, and the strengths."""
PROMISED = 0.6
"""The coverage at which a planted class or slice should be found nine times in ten."""


def doubts(rng: Rng, design: str, trials: int) -> Rows:
    count = sum(CLEAN[design](rng).verdict != "supported" for _ in range(trials))
    yield {"check": "any", "table": f"clean: {design}", "trials": trials, "rate": count / trials}


def detections(rng: Rng, check: str, strength: float, trials: int) -> Rows:
    design, measure, _ = FAULTS[check]
    checks = (one for _ in range(trials) for one in design(rng, strength).to_dict()["checks"])
    count = sum(one["name"] == check and one["result"] == "failed" for one in checks)
    table = {"check": check, "table": measure, "strength": strength}
    yield table | {"trials": trials, "rate": count / trials}


def rates(rng: Rng, name: str, strength: float | None, trials: int) -> Rows:
    return (
        doubts(rng, name, trials) if strength is None else detections(rng, name, strength, trials)
    )


def compute(run: Run) -> Tables:
    many, few = run.size((200, 40), (2, 1))
    planted = [
        (check, strength, many if strength == PROMISED else few)
        for check, (_, _, strengths) in FAULTS.items()
        for strength in strengths
    ]
    table = run.table(rates, [*planted, *((design, None, many) for design in CLEAN)])
    return {"summary": table.assign(rate_se=share_error(table.rate, table.trials))}


def draw(tables: Tables) -> Figures:
    summary = tables["summary"]
    figure, axes = panels(3, 4, height=1.6, sharey=True)
    for panel, check in zip(axes.flat, FAULTS, strict=True):
        rows = summary[summary.check == check]
        places = np.arange(len(rows))
        panel.errorbar(places, rows.rate, 2 * rows.rate_se, marker="o")
        panel.set_xticks(places, [f"{one:g}" for one in rows.strength])
        panel.set(title=check, xlabel=rows.table.iloc[0], ylim=(-0.05, 1.05))
    figure.supylabel("share of tables on which the check fails", size="medium")
    clean, panel = panels(height=2)
    rows = summary[summary.check == "any"]
    panel.errorbar(rows.table.str.removeprefix("clean: "), rows.rate, 2 * rows.rate_se, fmt="o")
    panel.set(ylabel="false doubts", ylim=(-0.003, max(0.06, 2 * rows.rate.max())))
    target(panel, 0.05)
    return {"summary": figure, "clean": clean}


def judge(tables: Tables) -> list[Finding]:
    summary = tables["summary"]
    clean = summary[summary.check == "any"]
    worst = clean.loc[clean.rate.idxmax()]
    found = summary[summary.strength == PROMISED].set_index("check").rate
    return [
        Finding(
            "The checks together doubt at most 5% of clean tables of each kind",
            worst.rate <= 0.05,
            f"They doubt {clean.rate.mean():.1%} in all, and at most {worst.rate:.1%} "
            f"({worst.table})",
        ),
        Finding(
            "A class or slice of 5% of the rows, covered at 60%, is found at least 9 times in 10",
            min(found["classes"], found["slices"]) >= 0.9,
            f"The class is found in {found['classes']:.1%} of tables, and the slice in "
            f"{found['slices']:.1%}",
        ),
    ]
