"""Settings 1 and 2: responses on the line.

The noise changes its scale at x = 0 in setting 1, and the response forks in setting 2. 100
replications of n = 2,000, half to fit and half to calibrate, at coverage 0.9. In all the settings,
"marginal" is coverage over fresh rows; "local gap" is the root mean square distance from 0.9 of
coverage at the test points, less simulation noise; "lowest" is the worst test point's; and "over
CPS" compares sizes on the same data. The paper gives these results as plots, so the claims below
are qualitative, with our own tolerances.
"""

import numpy as np

from ..designs.local_sets import compare, draw_along_x, example_sets, judge_comparison
from ..designs.objects import ALONG_X, LINE, SETTING_1, SETTING_2
from ..designs.runs import from_runs
from ..drawing import legend_below, outline, panels
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU)
SETTINGS = {"setting 1": SETTING_1, "setting 2": SETTING_2}
SHOWN = np.linspace(-1, 1, 101)


def compute(run: Run) -> Tables:
    return compare(run, SETTINGS) | {"sets": example_sets(run, SETTINGS, SHOWN)}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 3, height=2.1)
    for (left, middle, right), (name, setting) in zip(grid, SETTINGS.items(), strict=True):
        left.plot(*setting.draw(np.random.default_rng(0), 500), ".", color="0.6", ms=1.5)
        for index, (_, runs) in enumerate(
            tables["sets"].query("setting == @name").groupby("method")
        ):
            outline(left, SHOWN, LINE.points, from_runs(runs, (len(SHOWN), len(LINE))).T, index)
        left.set(title=f"{name}: one calibration's sets", xlabel="x", ylabel="y", ylim=(-1.2, 2.6))
        draw_along_x(middle, right, tables["points"].query("setting == @name"), ALONG_X, "length")
    legend_below(figure, grid[0, 1])
    return {"summary": figure}


judge = judge_comparison
