"""Settings 6 and 7: directions and distributions, with up to 20 covariates.

In setting 6 the response is a von Mises-Fisher direction, and in setting 7 a normal law under the
Wasserstein-2 distance. Five covariates matter, and no single index holds them. 100 replications,
tested at the 243 points of {-0.6, 0, 0.6}^5; the boxes are over those points. The columns are those
of `celr-line`. Sizes are areas: on the sphere, and in the plane of mean and standard deviation.
"""

from itertools import product

import numpy as np

from ..designs.local_sets import compare, judge_comparison
from ..designs.objects import setting_6, setting_7
from ..drawing import legend_below, panels, target
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU)


def compute(run: Run) -> Tables:
    sizes = list(product(run.size([500, 1000], [500]), run.size([5, 10, 20], [5])))
    settings = {
        f"{number}: n = {n}, p = {p}": setting(n, p)
        for number, setting in ((6, setting_6), (7, setting_7))
        for n, p in sizes
    }
    return compare(run, settings)


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 2, height=2.2, sharex=True)
    points = tables["points"]
    for row, (number, table) in zip(grid.T, points.groupby(points.setting.str[0]), strict=True):
        for (axes, column), (index, (method, rows)) in product(
            zip(row, ("coverage", "size"), strict=True), enumerate(table.groupby("method"))
        ):
            values = rows.dropna().groupby("setting", sort=False)[column].agg(list)
            places, colour = np.arange(len(values)), {"color": f"C{index}"}
            lines = dict.fromkeys(["boxprops", "whiskerprops", "capprops", "medianprops"], colour)
            axes.boxplot(
                values,
                positions=places + 0.36 * index - 0.18,
                widths=0.3,
                whis=(0, 100),
                label=method,
                **lines,
            )
        row[1].set_xticks(places, values.index.str[3:].str.replace(", ", "\n"), fontsize=6.5)
        target(row[0], 0.9)
        row[0].set(title=f"setting {number}", ylabel="coverage at a test point")
        row[1].set(ylabel="area")
    legend_below(figure, grid[0, 0])
    return {"summary": figure}


judge = judge_comparison
