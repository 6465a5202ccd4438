"""The radius surface of a three-part Gaussian mixture.

The expected local radius R(y) of 2,000 points, averaged over the nearest share b (`mass`) of them.
The three equal parts have standard deviation 0.2 and lie on the unit circle. Lines bound the 90%
set, and dots are 300 of the points. A b below each part's share of 1/3 gives each part a basin of
its own. Split conformal is a ball around the mean.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

import bqcp
from bqcp import plots

from ..designs.objects import SETTING_5, SPLIT
from ..drawing import panels
from ..study import QIU, Array, Claim, Figures, Finding, Run, Source, Tables, as_table

SOURCE = Source(QIU, "reconstructed")
LAW, MASSES, SIDE = SETTING_5["three parts"].law, (0.05, 0.2, 0.5), 80
GRID = bqcp.Grid.box([-2, -2], [2, 2], SIDE**2)


def calibrated(points: Array, **settings: Any) -> bqcp.MetricConformal:
    X, (training, calibration) = np.zeros(len(points) // 2), np.split(points, 2)
    return bqcp.MetricConformal(**settings).fit(X, training).calibrate(X, calibration)


def compute(run: Run) -> Tables:
    points = LAW.draw(run.rng, np.zeros((run.size(4000, 400), 1))).round(3)
    methods = {f"CELR, b = {mass}": calibrated(points, mass=mass) for mass in MASSES}
    summary = []
    for method, model in (methods | {SPLIT: calibrated(points, score="distance")}).items():
        inside = model.predict_set([0], GRID)[0]
        pieces = ndimage.label(inside.reshape(SIDE, SIDE))[1]
        summary.append({"method": method, "pieces": pieces, "area": inside.sum() * GRID.cell_size})
    summary.append(
        {"method": "oracle", "pieces": 3, "area": LAW.oracle_size(np.zeros((1, 1)), GRID)}
    )
    return {"summary": as_table(summary), "points": pd.DataFrame(points, columns=["y1", "y2"])}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 3, height=2.05, sharey=True)
    points = tables["points"].to_numpy()
    for ax, mass in zip(row, MASSES, strict=True):
        plots.radius_surface(calibrated(points, mass=mass), [0], 0.1, observed=points[:300], ax=ax)
        ax.legend().remove()
        ax.set(title=f"b = {mass}", xlabel="$y_1$", ylabel="$y_2$", aspect="equal")
        ax.label_outer()
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].head(len(MASSES)).set_axis(MASSES)
    return [
        Claim(
            "A small b keeps the three modes apart, and b = 0.5 blurs them",
            (table.pieces[[0.05, 0.2]] == 3).all() and table.area.idxmax() == 0.5,
            f"As b grows, the set has {', '.join(map(str, table.pieces))} pieces and area "
            + ", ".join(f"{area:.2f}" for area in table.area),
        )
    ]
