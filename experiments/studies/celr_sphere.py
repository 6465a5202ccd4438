"""Setting 3: responses on the sphere.

The mean moves along the equator with x, and the response leaves it along a meridian by a normal
angle of standard deviation 0.5. 100 replications of n = 400. The columns are those of `celr-line`;
sizes are areas on the unit sphere. The response lies on a curve, so the oracle's area is 0. The
maps show one calibration's sets at x = -0.6 and, dashed, 0.6.
"""

import numpy as np

from bqcp import plots

from ..designs.local_sets import compare, draw_along_x, examples, judge_comparison
from ..designs.objects import SETTING_3
from ..drawing import legend_below, mosaic
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU, "reconstructed")
SHOWN = np.array([[-0.6], [0.6]])


def compute(run: Run) -> Tables:
    return compare(run, {"setting 3": SETTING_3})


def draw(tables: Tables) -> Figures:
    figure, axes = mosaic("aabbcc;dddeee", height=4.4, height_ratios=[5, 4])
    observed = SETTING_3.law.draw(np.random.default_rng(1), SHOWN.repeat(60, axis=0))
    for index, (key, (method, model)) in enumerate(zip("abc", examples(SETTING_3), strict=True)):
        ax = plots.sphere_sets(model, SHOWN, observed=observed, ax=axes[key], color=f"C{index}")
        ax.legend().remove()
        ax.set(title=method)
    draw_along_x(axes["d"], axes["e"], tables["points"], SETTING_3, "area")
    legend_below(figure, axes["e"])
    return {"summary": figure}


judge = judge_comparison
