"""Settings 6 and 7: directions and distributions, with up to 20 covariates.

In setting 6 the response is a von Mises-Fisher direction, and in setting 7 a normal law under the
Wasserstein-2 distance. Five covariates matter, and no single index holds them. 100 replications,
tested at the 243 points of {-0.6, 0, 0.6}^5. The boxes hold the middle 50%, and the whiskers 90%,
of single calibrations at single points. Their coverage is integrated, so they show no sampling
noise. The columns are those of `celr-line`. Sizes are areas: on the sphere, and in the plane of
mean and standard deviation. In setting 6 the mean moves by more than the noise, so CELR is also
centred on the point model, which suits it: the mean's longitude is a quadratic.
"""

from itertools import product

import numpy as np
import pandas as pd

from ..designs.local_sets import COMPARED, METHOD, judge_comparison, replicate, summarise
from ..designs.objects import CENTRED, METHODS, setting_6, setting_7
from ..drawing import legend_below, panels, target
from ..study import QIU, Figures, Finding, Run, Source, Tables

SOURCE = Source(QIU)
BOX = {"whislo": 0.05, "q1": 0.25, "med": 0.5, "q3": 0.75, "whishi": 0.95}


def compute(run: Run) -> Tables:
    sizes = list(product(run.size([500, 1000], [500]), run.size([5, 10, 20], [5])))
    six, seven = (
        {f"{number}: n = {n}, p = {p}": setting(n, p) for n, p in sizes}
        for number, setting in ((6, setting_6), (7, setting_7))
    )
    table = pd.concat([replicate(run, six, [*COMPARED, CENTRED]), replicate(run, seven)])
    boxes = table.groupby(METHOD, sort=False)[["coverage", "size"]].quantile(list(BOX.values()))
    boxes = boxes.rename_axis([*METHOD, "quantile"]).reset_index().round(4)
    return {"summary": summarise(table, six | seven), "boxes": boxes}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 2, height=2.2, sharex=True)
    boxes, oracles = tables["boxes"], tables["summary"].groupby("setting").oracle.first()
    for (above, below), (number, table) in zip(
        grid.T, boxes.groupby(boxes.setting.str[0]), strict=True
    ):
        settings = table.setting.unique()
        places = np.arange(len(settings))
        for method, rows in table.groupby("method", sort=False):
            index = list(METHODS).index(method)
            parts = ["boxprops", "whiskerprops", "capprops", "medianprops"]
            lines = {part: {"color": f"C{index}", "linewidth": 0.8} for part in parts}
            for axes, column in ((above, "coverage"), (below, "size")):
                values = rows[column].to_numpy().reshape(-1, len(BOX))
                stats = [dict(zip(BOX, each, strict=True)) for each in values]
                at = places + 0.2 * (index - (table.method.nunique() - 1) / 2)
                axes.bxp(stats, at, widths=0.15, showfliers=False, label=method, **lines)
        below.axhline(oracles[settings[0]], color="0.2", linestyle=":", label="oracle")
        below.set_xticks(places, [name[3:].replace(", ", "\n") for name in settings], fontsize=6.5)
        target(above, 0.9)
        above.set(title=f"setting {number}", ylabel="coverage at a test point")
        below.set(ylabel="area", ylim=(0, None), xlim=(-0.6, len(settings) - 0.4))
    legend_below(figure, grid[1, 0])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"]
    centred = table[table.method == CENTRED]
    return [
        *judge_comparison(tables),
        Finding(
            "Centred on the model, CELR's area in setting 6 is at most 0.36",
            centred["size"].max() <= 0.36,
            f"It is {centred['size'].min():.3f} to {centred['size'].max():.3f}; the oracle's is "
            f"{centred.oracle.mean():.3f}",
        ),
    ]
