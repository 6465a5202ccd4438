"""Seattle house prices: maps of the posterior, and the variants' widths.

One split of 3,000 King County sales, as sampled by Lou & Luo, with the boosting model of
`geo-tasks`. The maps are GeoBCP's, at the 750 test sales; a cross marks an infinite value. The
width's posterior is drawn at the sales with the 10th, 50th and 90th percentile of n_eff. Widths are
in log10 of the price.
"""

import numpy as np
import pandas as pd
from scipy import stats

import bqcp

from ..designs.geospatial import load_task, split_and_fit
from ..designs.variants import calibrated_variants
from ..drawing import N_EFF, panels
from ..study import LOU, Figures, Finding, Run, Source, Tables, as_table, share_error

SOURCE = Source(LOU, "reconstructed")
MAPPED = {"width_std": "posterior sd of the width", "n_eff": N_EFF, "width": "interval width"}


def compute(run: Run) -> Tables:
    calibration, (predictions, y, places) = split_and_fit(
        load_task("Seattle houses"), "boosting", run.rng
    )
    variants = {variant.name: variant for variant in calibrated_variants(*calibration)}
    frames = {name: variant.frame(predictions, places) for name, variant in variants.items()}
    east, north = (places - places.min(axis=0)).T / 1000
    sales = as_table(
        {
            "variant": name,
            "east": east,
            "north": north,
            "covered": bqcp.covered(y, frame[["lower", "upper"]]),
            "width": 2 * frame.threshold,
            "width_std": 2 * frame.threshold_std,
            "n_eff": frame.n_eff,
        }
        for name, frame in frames.items()
    )
    summary = sales.groupby("variant", sort=False).agg(
        coverage=("covered", "mean"),
        median_width=("width", "median"),
        infinite=("width", lambda widths: np.isinf(widths).mean()),
        median_n_eff=("n_eff", "median"),
    )

    chosen = np.argsort(frames["GeoBCP"].n_eff.to_numpy())[len(y) * np.array([1, 5, 9]) // 10]
    posterior, laws = variants["GeoBCP"].regressor.posterior(places[chosen]), []
    for row, letter in enumerate("ABC"):
        cdf = posterior[row].threshold_distribution(0.1).cdf(posterior.scores)
        where = {"east": east[chosen[row]], "north": north[chosen[row]]}
        law = {"n_eff": posterior.n_eff[row], "width": 2 * posterior.scores, "cdf": cdf.round(5)}
        laws.append(pd.DataFrame({"place": letter} | where | law).drop_duplicates("cdf"))
    return {"summary": summary.reset_index(), "sales": sales, "posteriors": pd.concat(laws)}


def draw(tables: Tables) -> Figures:
    sales, places = tables["sales"], tables["posteriors"].groupby("place")
    mapped = sales[sales.variant == "GeoBCP"]
    maps, row = panels(1, 3, height=4.4, sharex=True, sharey=True)
    for axes, (column, label) in zip(row, MAPPED.items(), strict=True):
        finite, rest = mapped[np.isfinite(mapped[column])], mapped[np.isinf(mapped[column])]
        top = finite[column].quantile(0.98)
        dots = axes.scatter(finite.east, finite.north, 10, finite[column], vmax=top, linewidths=0)
        axes.plot(rest.east, rest.north, "x", color="C1", ms=3, mew=0.7)
        maps.colorbar(dots, location="top", label=label, extend="max", shrink=0.8)
        axes.set(xlabel="km east", aspect="equal")
    row[0].set(ylabel="km north")

    widths, (left, right) = panels(1, 2)
    finite = sales[np.isfinite(sales.width)].groupby("variant", sort=False).width.agg(list)
    left.boxplot(finite, tick_labels=finite.index, orientation="horizontal", whis=(0, 100))
    left.set(xlabel="interval width, where finite")
    left.yaxis.set_inverted(True)
    for letter, law in places:
        place, box = law.iloc[0], {"boxstyle": "circle,pad=0.1", "fc": "w", "lw": 0.5}
        row[1].text(place.east, place.north, letter, ha="center", va="center", bbox=box)
        right.step(law.width, law.cdf, where="post", label=f"{letter}: {N_EFF} = {place.n_eff:.0f}")
    right.set(xlabel="width that covers 90%", ylabel="cumulative posterior probability")
    right.set_xlim(tables["posteriors"].query("0 < cdf < 1").width.quantile([0, 0.98]))
    right.legend(loc="lower right")
    return {"summary": maps, "widths": widths}


def judge(tables: Tables) -> list[Finding]:
    table, sales = tables["summary"], tables["sales"].query("variant == 'GeoBCP'")
    error = np.sqrt(2) * share_error(0.9, len(sales))  # of calibration and test rows alike
    rho = stats.spearmanr(sales.n_eff, sales.width_std).statistic
    return [
        Finding(
            "Every variant covers 90% of the test sales, within 3 standard errors",
            table.coverage.min() >= 0.9 - 3 * error,
            f"Coverage runs from {table.coverage.min():.1%} to {table.coverage.max():.1%}, with a "
            f"standard error of {error:.1%}",
            "This is a single split. `geo-tasks` has the mean over 20 splits of the same data.",
        ),
        Finding(
            "The posterior is wider where n_eff is small",
            rho < 0,
            f"Their rank correlation over the map is {rho:.2f}",
            "The posterior's width also follows the size of the local errors.",
        ),
    ]
