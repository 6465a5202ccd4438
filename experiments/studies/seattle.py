"""Seattle house prices: maps of the posterior, and the variants' widths.

One split of 3,000 King County sales, as sampled by Lou & Luo, with the boosting model of
`geo-tasks`. The maps are GeoBCP's, at the 750 test sales; a cross marks an infinite value, and
colours stop at the 98th percentile. The width's posterior is drawn at the sales with the 10th, 50th
and 90th percentile of n_eff, each with a line at its posterior-mean rule. Widths are in log10 of
the price.
"""

import numpy as np
from scipy import stats

import bqcp

from ..designs.geospatial import load_task, split_and_fit
from ..designs.variants import CONFIDENT, DEFAULT, calibrated_variants
from ..drawing import N_EFF, panels
from ..study import LOU, Claim, Figures, Finding, Run, Source, Tables, as_table, share_error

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
    posterior = variants["GeoBCP"].regressor.posterior(places[chosen])
    laws = as_table(
        {"place": letter, "east": east[row], "north": north[row], "shape": shapes}
        | {"width": np.append(2 * posterior.scores, np.inf)}
        for letter, row, shapes in zip("ABC", chosen, posterior.concentration, strict=True)
    )
    return {"summary": summary.reset_index(), "sales": sales, "posteriors": laws}


def draw(tables: Tables) -> Figures:
    sales = tables["sales"]
    mapped = sales[sales.variant == "GeoBCP"]
    maps, row = panels(1, 3, height=3.9, sharex=True, sharey=True)
    for axes, (column, label) in zip(row, MAPPED.items(), strict=True):
        top = mapped[column][np.isfinite(mapped[column])].quantile(0.98)
        places = mapped[["east", "north"]]
        bqcp.plots.place_map(places, mapped, column, label=label, s=7, vmax=top, ax=axes)
        axes.set(xlabel="km east")
    row[0].set(ylabel="km north")

    widths, (left, right) = panels(1, 2, height=3.0)
    finite = sales[np.isfinite(sales.width)].groupby("variant", sort=False).width.agg(list)
    names = [
        f"{name} ({share:.1%} ∞)" if share else name
        for name, share in tables["summary"][["variant", "infinite"]].to_numpy()
    ]
    left.boxplot(finite, tick_labels=names, orientation="horizontal", whis=(0, 100))
    left.set(xlabel="interval width, where finite")
    left.yaxis.set_inverted(True)
    right.set(xlabel="width that covers 90%")
    for letter, law in tables["posteriors"].groupby("place"):
        place, box = law.iloc[0], {"boxstyle": "circle,pad=0.1", "fc": "w", "lw": 0.5}
        row[1].text(place.east, place.north, letter, ha="center", va="center", bbox=box)
        *weights, test_weight = law["shape"]
        posterior = bqcp.Posterior(law.width.to_numpy()[:-1], weights, test_weight)
        name = f"{letter}, {N_EFF} = {posterior.n_eff:.0f}"
        bqcp.plots.threshold_posterior(posterior, label=name, ax=right)
    return {"summary": maps, "widths": widths}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"][~tables["summary"].variant.isin([DEFAULT, CONFIDENT])]
    sales = tables["sales"].query("variant == 'GeoBCP'")
    error = np.sqrt(2) * share_error(0.9, len(sales))  # of calibration and test rows alike
    rho = stats.spearmanr(sales.n_eff, sales.width_std).statistic
    return [
        Claim(
            "The five variants cover 90% of the test sales, within 3 standard errors",
            table.coverage.min() >= 0.9 - 3 * error,
            f"Coverage runs from {table.coverage.min():.1%} to {table.coverage.max():.1%}, with a "
            f"standard error of {error:.1%}",
            "This is a single split. `geo-tasks` has the mean over 20 splits of the same data.",
        ),
        Claim(
            "The posterior is wider where n_eff is small",
            rho < 0,
            f"Their rank correlation over the map is {rho:.2f}",
            "The posterior's width also follows the size of the local errors.",
        ),
    ]
