"""A state's mix of electricity sources, as a composition.

The shares of natural gas, other fossil fuels, and renewables with nuclear power, for 50 states from
1991 to 2019 (US Energy Information Administration), as square roots on the sphere. The covariates
are the year, the logarithm of the state's generation, and its shares in 1990. 100 splits of 4:4:2
at coverage 0.9. The triangles show the sets of a model that saw none of the eight rows drawn, and a
dot for what happened. Area is a share of the triangle. Split conformal is a ball around the
prediction of 30 extremely randomized trees. Real data have no oracle.
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

import bqcp
from bqcp import plots

from ..data import fetch
from ..designs.objects import SPLIT
from ..drawing import legend_below, panels
from ..study import QIU, Array, Claim, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(QIU, "on stand-in data")
PARTS = {
    "gas": ["Natural Gas"],
    "other fossil": ["Coal", "Petroleum", "Other Gases"],
    "renewable, nuclear": [
        *["Nuclear", "Hydroelectric Conventional", "Wind", "Solar Thermal and Photovoltaic"],
        *["Geothermal", "Wood and Wood Derived Fuels", "Other Biomass"],
    ],
}
STATES, YEARS = {"AZ": "Arizona", "AK": "Alaska"}, [1995, 2003, 2011, 2019]
GRID = bqcp.Grid.simplex(4900)


def load() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Covariates and shares, by state and year."""
    names = ["year", "state", "producer", "source", "energy"]
    table = pd.read_csv(fetch("annual_generation_state.csv"), thousands=",", header=0, names=names)
    table = table[
        table.producer.str.startswith("Total") & table.state.str.fullmatch("(?!DC)[A-Z]{2}")
    ]
    by_source = table.pivot_table("energy", ["state", "year"], "source", "sum").clip(0)
    energy = pd.DataFrame({part: by_source[sources].sum(axis=1) for part, sources in PARTS.items()})
    shares = energy.div(total := energy.sum(axis=1), axis=0)
    X = shares.groupby("state").transform("first")
    X = X.assign(size=np.log(total), time=X.index.get_level_values("year"))
    return X.drop(1990, level="year"), shares.drop(1990, level="year")


def calibrated(rng: Rng, X: Array, Y: Array) -> tuple[dict[str, bqcp.MetricConformal], Any]:
    """Each method on one split of the rows, and the rows that are left to test them."""
    train, calibration, test = bqcp.three_way_split(X, Y, sizes=(4, 4, 2), rng=rng)
    trees = ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0).fit(*train)
    methods = {
        "CELR": bqcp.MetricConformal("compositions"),
        SPLIT: bqcp.MetricConformal("compositions", "distance", model=trees),
    }
    return {name: one.fit(*train).calibrate(*calibration) for name, one in methods.items()}, test


def split(rng: Rng, X: Array, Y: Array) -> Rows:
    methods, (X_test, Y_test) = calibrated(rng, X, Y)
    for method, model in methods.items():
        coverage, areas = model.contains(X_test, Y_test), model.set_size(X_test[:10], grid=GRID)
        yield {"method": method, "coverage": coverage.mean(), "area": areas.mean()}


def compute(run: Run) -> Tables:
    splits = run.repeat(split, run.size(100, 2), *(table.to_numpy() for table in load()))
    return {"summary": means(splits, "method", ["coverage", "area"])}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 4, height=1.85)
    (X, Y), shown = load(), list(product(STATES, YEARS))
    rng = np.random.default_rng(0)
    methods, _ = calibrated(rng, X.drop(shown).to_numpy(), Y.drop(shown).to_numpy())
    for ax, (state, year) in zip(grid.flat, shown, strict=True):
        x, shares = (table.loc[[(state, year)]].to_numpy() for table in (X, Y))
        plots.ternary_sets(methods[SPLIT], x, parts=[*PARTS], labels=[SPLIT], ax=ax, color="C2")
        plots.ternary_sets(methods["CELR"], x, labels=["CELR"], observed=shares, ax=ax, color="C0")
        ax.legend().remove()
        ax.set_title(f"{STATES[state]}, {year}")
    legend_below(figure, ax)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    row, ball = (row for _, row in tables["summary"].iterrows())
    return [
        Claim(
            "Coverage is at least 90%, within 3 standard errors",
            row.coverage + 3 * row.coverage_se >= 0.9,
            f"It is {row.coverage:.1%}, with sets that fill {row.area:.1%} of the triangle; "
            f"split conformal's fill {ball.area:.1%}",
        )
    ]
