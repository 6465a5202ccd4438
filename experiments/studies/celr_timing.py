"""Seconds for CELR and CPS.

CPU time on one thread to fit, calibrate, and give the sets of all test points on the setting's
grid: the median of 7 runs. Split conformal's includes its point model. The published seconds are
from the authors' machine and code, and may cover other work, so compare orders of magnitude. This
is the one table that changes between runs.
"""

import time
from dataclasses import replace

import numpy as np

from ..designs.local_sets import COMPARED
from ..designs.objects import SETTING_1, SETTING_3, Setting, setting_4
from ..drawing import legend_below, panels
from ..study import QIU, Claim, Figures, Finding, Rng, Run, Source, Tables, as_table

SOURCE = Source(QIU)
PUBLISHED = {
    "setting 1": (SETTING_1, {"CELR": 62.2, "CPS": 187.7}),
    "setting 3": (SETTING_3, {"CELR": 276.8, "CPS": 2515.5}),
    "setting 4, p = 10": (setting_4(10), {"CELR": 73.3, "CPS": 22208.7}),
}


def seconds(rng: Rng, setting: Setting, method: str) -> float:
    start = time.process_time()
    next(setting.calibrated(rng, [method])).predict_set(setting.tested, setting.grid)
    return time.process_time() - start


def compute(run: Run) -> Tables:
    rows = []
    for name, (setting, published) in PUBLISHED.items():
        sized = replace(setting, n=run.size(setting.n, 100))
        for method in COMPARED:
            median = np.median([seconds(run.rng, sized, method) for _ in range(run.size(7, 1))])
            rows.append(
                {
                    "setting": name,
                    "method": method,
                    "seconds": median,
                    "published": published.get(method),
                }
            )
    return {"summary": as_table(rows)}


def draw(tables: Tables) -> Figures:
    figure, axes = panels(height=1.7)
    for index, (method, rows) in enumerate(tables["summary"].groupby("method")):
        style = {"marker": "os^"[index], "color": f"C{index}", "linestyle": ""}
        axes.semilogx(rows.seconds, rows.setting, label=f"{method}, bqcp", **style)
        if rows.published.notna().any():
            label = f"{method}, published"
            axes.semilogx(rows.published, rows.setting, mfc="none", label=label, **style)
    axes.set(xlabel="seconds on one thread", ylim=(2.5, -0.5))
    axes.grid(axis="y", color="0.92")
    legend_below(figure, axes)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].dropna().set_index(["method", "setting"])
    ours, theirs = (
        table[column]["CPS"] / table[column]["CELR"] for column in ("seconds", "published")
    )
    gain = table.published / table.seconds
    return [
        Claim(
            "CELR is faster than CPS in every setting",
            (ours > 1).all(),
            f"CPS takes {ours.min():.1f} to {ours.max():.1f} times CELR's time here, and "
            f"{theirs.min():.0f} to {theirs.max():.0f} times in the paper",
            "The package's CPS is vectorised like its CELR, and has no forest to grow.",
        ),
        Finding(
            "Both take less than the published time",
            (gain > 1).all(),
            f"The published times are {gain.min():,.0f} to {gain.max():,.0f} times ours",
        ),
    ]
