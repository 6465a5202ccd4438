"""Settings 1 and 2: responses on the line.

The noise changes its scale at x = 0 in setting 1, and the response forks in setting 2. 100
replications of n = 2,000, half to fit and half to calibrate, at coverage 0.9. The paper gives its
results as plots, so its claims are judged as comparisons.

In all the settings, split conformal is a ball around a point model that is fitted to the same half:
splines of one covariate, or a lasso on polynomials of several. "Marginal" is coverage over fresh
rows; "oracle" is the size of the smallest sets that hold 90% at each point; and "over CPS" compares
sizes on the same data. "Local gap" is the root mean square distance from 0.9 of one calibration's
coverage at one test point. That coverage is the true law's probability of the set, summed over a
grid, so it has no sampling noise; the cells round it by about 0.01. Each replication measures 10 of
the test points, in turn.
"""

import numpy as np

from bqcp import plots

from ..designs.local_sets import compare, draw_along_x, examples, judge_comparison
from ..designs.objects import SETTING_1, SETTING_2
from ..drawing import legend_below, mosaic
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU)
SETTINGS = {"setting 1": SETTING_1, "setting 2": SETTING_2}
SHOWN = np.linspace(-1, 1, 101)[:, None]


def compute(run: Run) -> Tables:
    return compare(run, SETTINGS)


def draw(tables: Tables) -> Figures:
    figure, axes = mosaic("aabbcc;dddeee;ffgghh;iiijjj", height=7)
    for keys, (name, setting) in zip(("abcde", "fghij"), SETTINGS.items(), strict=True):
        *above, left, right = (axes[key] for key in keys)
        observed = setting.draw(np.random.default_rng(1), 300)
        for index, (ax, (method, model)) in enumerate(zip(above, examples(setting), strict=True)):
            plots.line_sets(model, SHOWN, observed=observed, ax=ax, color=f"C{index}")
            ax.legend().remove()
            ax.set(title=f"{name}: {method}", ylim=(-1.4, 2.8))
        draw_along_x(left, right, tables["points"].query("setting == @name"), setting, "length")
    legend_below(figure, right)
    return {"summary": figure}


judge = judge_comparison
