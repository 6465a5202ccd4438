"""Setting 5: Gaussian mixtures in the plane.

Parts of standard deviation 0.2 lie on the unit circle: two or three that turn with x, or one, two
and then three as x grows. 100 replications of n = 2,000. The columns are those of `celr-line`.
"""

import numpy as np

from ..designs.local_sets import compare, draw_along_x, example_sets, judge_comparison
from ..designs.objects import ALONG_X, PLANE, SETTING_5
from ..designs.runs import from_runs
from ..drawing import legend_below, outline, panels
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU, "reconstructed")
SHOWN = np.array([0.6])


def compute(run: Run) -> Tables:
    return compare(run, SETTING_5) | {"sets": example_sets(run, SETTING_5, SHOWN)}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(3, 3, height=1.95)
    side = np.unique(PLANE.points)
    for (left, middle, right), (name, setting) in zip(grid, SETTING_5.items(), strict=True):
        responses = setting.respond(np.random.default_rng(0), np.full((300, 1), SHOWN))
        left.plot(*responses.T, ".", color="0.6", ms=1.5)
        for index, (_, runs) in enumerate(
            tables["sets"].query("setting == @name").groupby("method")
        ):
            outline(
                left, side, side, from_runs(runs, (1, len(PLANE))).reshape(len(side), -1).T, index
            )
        left.set(title=f"{name}, at x = {SHOWN[0]}", xlabel="$y_1$", ylabel="$y_2$", aspect="equal")
        left.set(xlim=(-1.8, 1.8), ylim=(-1.8, 1.8))
        draw_along_x(middle, right, tables["points"].query("setting == @name"), ALONG_X, "area")
    legend_below(figure, grid[0, 1])
    return {"summary": figure}


judge = judge_comparison
