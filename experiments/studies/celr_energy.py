"""A state's mix of electricity sources, as a composition.

The shares of natural gas, other fossil fuels, and renewables with nuclear power, for 50 states from
1991 to 2019 (US Energy Information Administration), as square roots on the sphere. The covariates
are the year, the logarithm of the state's generation, and its shares in 1990. 100 splits of 4:4:2
at coverage 0.9. The triangles show the sets of a model that saw none of the eight rows drawn, and
a dot for what happened. Area is a share of the triangle.
"""

import numpy as np
import pandas as pd

import bqcp

from ..data import fetch
from ..designs.runs import as_runs, from_runs
from ..drawing import legend_below, panels
from ..study import QIU, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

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
GRID = bqcp.Grid.simplex(10_000)
CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])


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


def calibrated(rng: Rng, X: Array, Y: Array) -> tuple[bqcp.MetricConformal, tuple[Array, ...]]:
    train, calibration, test = bqcp.three_way_split(X, Y, sizes=(4, 4, 2), rng=rng)
    model = bqcp.MetricConformal("compositions", random_state=rng)
    return model.fit(*train).calibrate(*calibration), test


def split(rng: Rng, X: Array, Y: Array) -> Rows:
    model, (X_test, Y_test) = calibrated(rng, X, Y)
    coverage, areas = model.contains(X_test, Y_test).mean(), model.set_size(X_test[:10], grid=GRID)
    yield {"method": "CELR", "coverage": coverage, "area": areas.mean()}


def compute(run: Run) -> Tables:
    X, Y = load()
    splits = run.repeat(split, run.size(100, 2), X.to_numpy(), Y.to_numpy())
    shown = pd.MultiIndex.from_product([STATES, YEARS], names=X.index.names)
    model, _ = calibrated(run.rng, X.drop(shown).to_numpy(), Y.drop(shown).to_numpy())
    return {
        "summary": means(splits, "method", ["coverage", "area"]),
        "observed": Y.loc[shown].reset_index(),
        "sets": as_runs(model.predict_set(X.loc[shown].to_numpy(), GRID)),
    }


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 4, height=1.85)
    observed = tables["observed"]
    sets = from_runs(tables["sets"], (len(observed), len(GRID)))
    for axes, inside, (_, row) in zip(grid.flat, sets, observed.iterrows(), strict=True):
        axes.fill(*CORNERS.T, fc="none", ec="0.3", lw=0.6)
        axes.tricontourf(*(GRID.points @ CORNERS).T, inside, [0.5, 1.5], colors="C0", alpha=0.5)
        axes.plot(
            *row[list(PARTS)].to_numpy(float) @ CORNERS, "o", color="C1", ms=3, label="observed"
        )
        for part, (x, y), side in zip(PARTS, CORNERS, ("left", "right", "center"), strict=True):
            axes.text(x, y + (0.03 if y else -0.09), part, ha=side, fontsize=6.5)
        axes.set_title(f"{STATES[row.state]}, {row.year}", pad=9)
        axes.set(aspect="equal", xlim=(-0.04, 1.04), ylim=(-0.1, 0.9))
        axes.set_axis_off()
    axes.fill([], [], color="C0", alpha=0.5, lw=0, label="90% set")
    legend_below(figure, axes)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    row = tables["summary"].iloc[0]
    return [
        Finding(
            "Coverage is at least 90%, within 3 standard errors",
            row.coverage + 3 * row.coverage_se >= 0.9,
            f"It is {row.coverage:.1%}, with sets that fill {row.area:.1%} of the triangle",
        )
    ]
