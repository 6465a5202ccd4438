"""The radius surface of a three-part Gaussian mixture.

The expected local radius R(y) of 2,000 points, averaged over the nearest share b (`mass`) of them.
The three equal parts have standard deviation 0.2 and lie on the unit circle. White lines bound the
90% set. A b below each part's share of 1/3 gives each part a basin of its own.
"""

import numpy as np
from scipy import ndimage

import bqcp

from ..designs.objects import SETTING_5
from ..drawing import panels
from ..study import QIU, Figures, Finding, Run, Source, Tables, as_table

SOURCE = Source(QIU, "reconstructed")
SIDE = 60
GRID = bqcp.Grid.box([-2, -2], [2, 2], SIDE**2)


def compute(run: Run) -> Tables:
    X = np.zeros((run.size(2000, 200), 1))
    training, calibration = (SETTING_5["three parts"].respond(run.rng, X) for _ in range(2))
    surfaces, summary = [], []
    for mass in (0.05, 0.2, 0.5):
        model = bqcp.MetricConformal(mass=mass).fit(X, training).calibrate(X, calibration)
        inside, limit = model.predict_set([0], GRID)[0], model.predict_frame([0]).radius[0]
        pieces = ndimage.label(inside.reshape(SIDE, SIDE))[1]
        area = inside.sum() * GRID.cell_size
        summary.append({"b": mass, "pieces": pieces, "area": area, "radius_at_edge": limit})
        surfaces.append({"b": mass, "radius": model.candidate_radii([0], GRID)[0].round(4)})
    return {"summary": as_table(summary), "surfaces": as_table(surfaces)}


def draw(tables: Tables) -> Figures:
    figure, row = panels(1, 3, height=2.75, sharey=True)
    side, edges = np.unique(GRID.points), tables["summary"].radius_at_edge
    for axes, edge, (mass, rows) in zip(row, edges, tables["surfaces"].groupby("b"), strict=True):
        radius = rows.radius.to_numpy().reshape(SIDE, SIDE).T
        filled = axes.contourf(side, side, radius, 16)
        axes.contour(side, side, radius, [edge], colors="w", linewidths=1)
        axes.set(xlabel="$y_1$", aspect="equal")
        figure.colorbar(
            filled, location="top", shrink=0.8, label=f"radius at b = {mass}"
        ).ax.locator_params(nbins=5)
    row[0].set(ylabel="$y_2$")
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index("b")
    return [
        Finding(
            "A small b keeps the three modes apart, and b = 0.5 blurs them",
            (table.pieces[[0.05, 0.2]] == 3).all() and table.area.idxmax() == 0.5,
            f"As b grows, the set has {', '.join(map(str, table.pieces))} pieces and area "
            + ", ".join(f"{area:.2f}" for area in table.area),
        )
    ]
