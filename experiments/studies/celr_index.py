"""Setting 4: a single index among 5 or 10 covariates.

Setting 1 at u = 0.2 x1 + 0.8 x2, tested on a 10 x 10 lattice of (x1, x2). CPS fits a single index,
which is the true model here; CELR's forest is not told of it. 100 replications of n = 2,000. The
columns are those of `celr-line`.
"""

from itertools import product

from matplotlib.colors import TwoSlopeNorm

from ..designs.local_sets import COMPARED, compare, judge_comparison
from ..designs.objects import setting_4
from ..drawing import panels
from ..study import QIU, Figures, Run, Source, Tables

SOURCE = Source(QIU)
SETTINGS = {f"p = {p}": setting_4(p) for p in (5, 10)}


def compute(run: Run) -> Tables:
    return compare(run, SETTINGS)


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 6, height=1.3, sharex=True, sharey=True)
    points = tables["points"].set_index("point")
    scales = {
        "coverage": {"cmap": "RdBu", "norm": TwoSlopeNorm(0.9, 0.8, 1)},
        "size": {"vmin": 0, "vmax": points["size"].max()},
    }
    for row, (column, scale) in zip(grid, scales.items(), strict=True):
        for axes, (setting, method) in zip(row, product(SETTINGS, COMPARED), strict=True):
            values = points[column][(points.setting == setting) & (points.method == method)]
            values = values.reindex(range(100)).to_numpy().reshape(10, 10).T
            image = axes.imshow(values, extent=(-1, 1, -1, 1), origin="lower", **scale)
            axes.set(xlabel="$x_1$", ylabel="$x_2$")
            axes.set_title(f"{method}\n{setting}" if column == "coverage" else "")
            axes.label_outer()
        extend = "min" if column == "coverage" else "neither"
        figure.colorbar(image, ax=row, label=column, aspect=10, shrink=0.8, extend=extend, pad=0.02)
    return {"summary": figure}


judge = judge_comparison
