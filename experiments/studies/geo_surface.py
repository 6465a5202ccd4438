"""The five variants on a surface whose noise varies over the map.

The noise grows from west to east, and has a hot spot that is narrower than the kernels. The mean is
known, so coverage at each of 40 x 40 places is exact; there are 200 calibrations of 1,000 rows, at
alpha 0.1. Split CP and BQ-CP are unweighted, without and with confidence 0.9. GeoCP and GeoBCP are
the same with a Gaussian kernel and the `kish` law; the bandwidth is the median distance to the 50th
neighbour. Adaptive GeoCP is `GeoKernel()` under `kish`. The last two are this package's default:
that kernel under `guarded`, without and with confidence 0.9. "Short" is the share of places covered
less than 90%.
"""

import numpy as np
from matplotlib.colors import TwoSlopeNorm
from scipy import stats

import bqcp

from ..designs.variants import CONFIDENT, DEFAULT, calibrated_variants
from ..drawing import panels
from ..study import LOU, Array, Claim, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(LOU, "reconstructed")
MAP = bqcp.Grid.box([0, 0], [1, 1], 40 * 40).points
HOT_SPOT = (0.25, 0.7)


def noise(places: Array) -> Array:
    spot = np.exp(-((places - HOT_SPOT) ** 2).sum(axis=1) / (2 * 0.04**2))
    return np.asarray(0.5 + 2 * places[:, 0] + 3 * spot)


def calibrate(rng: Rng) -> Rows:
    places = rng.random((1000, 2))
    for variant in calibrated_variants(np.zeros(1000), rng.normal(scale=noise(places)), places):
        half = variant.intervals(np.zeros(len(MAP)), MAP)[:, 1]
        coverage = stats.halfnorm.cdf(half / noise(MAP))
        yield {
            "variant": variant.name,
            "x": MAP[:, 0],
            "y": MAP[:, 1],
            "coverage": coverage,
            "short": coverage < 0.9,
            "gap": abs(coverage - 0.9),
            "infinite": np.isinf(half),
            "finite_width": np.where(half < np.inf, 2 * half, np.nan),
        }


def compute(run: Run) -> Tables:
    table = run.repeat(calibrate, run.size(200, 2))
    trials = means(
        table.assign(trial=table.groupby(["variant", "x", "y"]).cumcount()), ["variant", "trial"]
    )
    summary = means(
        trials.drop(columns=["trial", "x", "y"]), "variant", ["coverage", "short", "gap"]
    )
    places = means(table, ["variant", "x", "y"])[["variant", "x", "y", "coverage", "short"]]
    worst = places.groupby("variant").coverage.min().rename("worst_place")
    return {"summary": summary.join(worst, on="variant"), "places": places.round(4)}


def draw(tables: Tables) -> Figures:
    figure, grid = panels(2, 4, height=2.2, sharex=True, sharey=True)
    picture = {"extent": (0, 1, 0, 1), "origin": "lower"}
    truth = grid[0, 0].imshow(noise(MAP).reshape(40, 40).T, cmap="Greys", vmin=0, **picture)
    grid[0, 0].set(title="noise", xticks=[], yticks=[])
    scale = TwoSlopeNorm(0.9, 0.5, 1)
    variants = tables["places"].groupby("variant", sort=False)
    for axes, (variant, rows) in zip(grid.flat[1:], variants, strict=True):
        coverage = rows.pivot(index="y", columns="x", values="coverage")
        image = axes.imshow(coverage, cmap="RdBu", norm=scale, **picture)
        axes.set(title=variant)
    bars = {"location": "bottom", "shrink": 0.9}
    figure.colorbar(truth, ax=grid[1, 0], label="noise's standard deviation", aspect=12, **bars)
    bar = figure.colorbar(
        image, ax=grid[1, 1:], label="coverage at the place", extend="min", aspect=36, **bars
    )
    bar.set_ticks([0.5, 0.7, 0.9, 0.95, 1])
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index("variant")
    papers = table.drop([DEFAULT, CONFIDENT])
    short = tables["places"].query("variant == 'GeoBCP'").short
    return [
        Claim(
            "The five variants cover 90% of the map on average, within 3 standard errors",
            (papers.coverage + 3 * papers.coverage_se >= 0.9).all(),
            f"The lowest is {papers.coverage.min():.2%}, for {papers.coverage.idxmin()}",
        ),
        Finding(
            "Kernel weights bring coverage at a place closer to 90%",
            table.gap.filter(like="GeoCP").max() < table.gap["split CP"],
            f"The mean gap is {table.gap['GeoCP']:.3f} for GeoCP and "
            f"{table.gap['adaptive GeoCP']:.3f} if adaptive, against {table.gap['split CP']:.3f}",
        ),
        Finding(
            "GeoBCP's confidence also holds at each place, which a reader might assume",
            short.max() <= 0.2,
            f"{(short > 0.2).mean():.1%} of places fall short in over twice the 10% of "
            f"calibrations allowed, and the worst is covered {table.worst_place['GeoBCP']:.0%}",
            "The posterior is about coverage averaged over the kernel's neighbourhood.",
        ),
    ]
