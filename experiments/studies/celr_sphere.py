"""Setting 3: responses on the sphere.

The mean moves along the equator with x, and the response leaves it along a meridian by a normal
angle of standard deviation 0.5. 100 replications of n = 400. The columns are those of `celr-line`;
sizes are areas on the unit sphere.
"""

import numpy as np

from ..designs.local_sets import compare, draw_along_x, example_sets, judge_comparison
from ..designs.objects import ALONG_X, SETTING_3
from ..designs.runs import from_runs
from ..drawing import legend_below, panels
from ..study import QIU, Array, Figures, Run, Source, Tables

SOURCE = Source(QIU, "reconstructed")
SETTINGS = {"setting 3": SETTING_3}
SHOWN = np.array([-0.6, 0.6])


def compute(run: Run) -> Tables:
    return compare(run, SETTINGS) | {"sets": example_sets(run, SETTINGS, SHOWN)}


def degrees(points: Array) -> tuple[Array, Array]:
    """Longitude and latitude."""
    return np.degrees(np.arctan2(points[:, 0], points[:, 1])), np.degrees(np.arcsin(points[:, 2]))


def draw(tables: Tables) -> Figures:
    figure, (left, middle, right) = panels(1, 3)
    responses = SETTING_3.respond(np.random.default_rng(0), SHOWN.repeat(60)[:, None])
    left.plot(*degrees(responses), ".", color="0.5", ms=1.5)
    for index, (_, runs) in enumerate(tables["sets"].groupby("method")):
        inside = from_runs(runs, (len(SHOWN), len(SETTING_3.grid))).max(axis=0)
        left.tricontour(
            *degrees(SETTING_3.grid.points), inside, [0.5], colors=f"C{index}", linewidths=0.9
        )
    left.set(title="sets at x = -0.6 and 0.6", xlabel="longitude", ylabel="latitude")
    left.set(xlim=(-110, 110), ylim=(-90, 90))
    draw_along_x(middle, right, tables["points"], ALONG_X, "area")
    legend_below(figure, middle)
    return {"summary": figure}


judge = judge_comparison
