"""Setting 5: Gaussian mixtures in the plane.

Parts of standard deviation 0.2 lie on the unit circle: two or three that turn with x, or one, two
and then three as x grows. 100 replications of n = 2,000. The columns are those of `celr-line`.
"""

import numpy as np

from bqcp import plots

from ..designs.local_sets import compare, draw_along_x, examples, judge_comparison
from ..designs.objects import SETTING_5
from ..drawing import legend_below, panels
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU, "reconstructed")
SHOWN = 0.6


def compute(run: Run) -> Tables:
    return compare(run, SETTING_5)


def draw(tables: Tables) -> Figures:
    figure, grid = panels(3, 3, height=1.95)
    for (left, middle, right), (name, setting) in zip(grid, SETTING_5.items(), strict=True):
        observed = setting.law.draw(np.random.default_rng(1), np.full((200, 1), SHOWN))
        for index, (_, model) in enumerate(examples(setting)):
            plots.plane_sets(model, [[SHOWN]], observed=None if index else observed, ax=left)
        left.legend().remove()
        left.set(xlim=(-1.8, 1.8), ylim=(-1.8, 1.8))
        left.set(title=f"{name}, at x = {SHOWN}", xlabel="$y_1$", ylabel="$y_2$")
        draw_along_x(middle, right, tables["points"].query("setting == @name"), setting, "area")
    legend_below(figure, right)
    return {"summary": figure}


judge = judge_comparison
