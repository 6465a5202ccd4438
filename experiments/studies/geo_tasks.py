"""The five variants on 13 geospatial tasks.

Twenty splits of each task into halves for training and quarters for calibration and test, at alpha
0.1. The models were fixed beforehand, at scikit-learn's defaults: gradient boosting on the features
and coordinates, as a strong model, and least squares on the features alone, as one that leaves the
geography in its residuals. The variants are those of `geo-surface`. "Score ratio" is the geometric
mean over tasks of the interval score over split conformal's; it is infinite if any interval is.
Bars are two standard errors. Eleven tasks are probably the paper's, and the last two stand in for
data that cannot be had. The data are by King County, CDC PLACES, Fotheringham et al., Addor et al.
(CAMELS) and Pace & Barry, most of them as Lou & Luo prepared them.
"""

import numpy as np
from scipy import stats

import bqcp

from ..designs.geospatial import TASKS, Task, load_task, split_and_fit
from ..designs.variants import CONFIDENT, DEFAULT, calibrated_variants
from ..drawing import panels, target
from ..study import LOU, Array, Claim, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(LOU, "reconstructed")
MODELS = ("boosting", "linear")


def split(rng: Rng, name: str, task: Task, model: str) -> Rows:
    calibration, (predictions, y, places) = split_and_fit(task, model, rng)
    scores = {}
    for variant in calibrated_variants(*calibration, task.metric):
        intervals = variant.intervals(predictions, places)
        frame = variant.frame(predictions, places) if variant.name == CONFIDENT else None
        scores[variant.name] = bqcp.interval_score(y, intervals, 0.1)
        yield {
            "model": model,
            "task": name,
            "variant": variant.name,
            "coverage": bqcp.coverage(y, intervals),
            "interval_score": scores[variant.name],
            "score_ratio": scores[variant.name] / scores["split CP"],
            "infinite": np.isinf(intervals[:, 1]).mean(),
            "fallback": np.nan if frame is None else frame.fallback.mean(),
        }


def error_of_mean(errors: Array) -> float:
    return float(np.linalg.norm(errors) / len(errors))


def compute(run: Run) -> Tables:
    tasks = {name: load_task(name) for name in run.size(list(TASKS), ["US catchments"])}
    cases = [(name, task, model) for model in MODELS for name, task in tasks.items()]
    splits = run.table(split, cases * run.size(20, 2))
    table = means(splits, ["model", "task", "variant"], ["coverage", "score_ratio", "infinite"])
    # A ratio of means; the spread of the splits' own ratios gives its error.
    table["score_ratio"] = table.interval_score / table.groupby(
        ["model", "task"]
    ).interval_score.transform("first")
    summary = table.groupby(["model", "variant"], sort=False).agg(
        coverage=("coverage", "mean"),
        coverage_se=("coverage_se", error_of_mean),
        lowest_task=("coverage", "min"),
        score_ratio=("score_ratio", stats.gmean),
        score_ratio_se=("score_ratio_se", error_of_mean),
        infinite=("infinite", "mean"),
        fallback=("fallback", "mean"),
    )
    return {"summary": summary.reset_index(), "tasks": table}


def draw(tables: Tables) -> Figures:
    figures = {}
    for model, table in tables["tasks"].groupby("model"):
        figure, axes = panels(1, 3, height=7.2)
        table = table.assign(method=table.task, alpha=0.1)
        columns = ["coverage", "score_ratio", "infinite"]
        bqcp.plots.comparison(table, columns, by="variant", axes=axes)
        target(axes[1], 1, vertical=True)
        axes[0].set(xlabel="held-out coverage", ylabel="")
        axes[1].set(xlabel="interval score over split CP's", title=f"The {model} model")
        axes[2].set(xlabel="infinite intervals")
        figures["summary" if model == MODELS[0] else model] = figure
    return figures


def judge(tables: Tables) -> list[Finding]:
    table = tables["summary"].set_index(["variant", "model"])
    default, confident = table.loc[DEFAULT], table.loc[CONFIDENT]
    papers = tables["tasks"][~tables["tasks"].variant.isin([DEFAULT, CONFIDENT])]
    errors = (papers.coverage - 0.9) / papers.coverage_se
    worst = papers.loc[errors.idxmin()]
    return [
        Claim(
            "The five variants keep 90% coverage on every task, within 3 standard errors",
            errors.min() >= -3,
            f"{(errors < -3).sum()} of {len(papers)} cells fall short. The weakest is "
            f"{worst.coverage:.3f} ± {worst.coverage_se:.3f} ({worst.variant}, {worst.task}, "
            f"{worst.model}). Infinite intervals count as covering: GeoCP has "
            f"{table.infinite['GeoCP'].mean():.1%} and GeoBCP "
            f"{table.infinite['GeoBCP'].mean():.1%}",
        ),
        Finding(
            "The default kernel's mean coverage is at least 0.895",
            default.coverage.min() >= 0.895,
            f"It is {default.coverage.min():.4f} or more",
        ),
        Finding(
            "The default kernel gives no infinite interval at confidence 0.9",
            confident.infinite.max() == 0,
            f"It gives {confident.infinite.max():.2%}, and falls back at "
            f"{confident.fallback.mean():.2%} of places",
        ),
        *(
            Finding(
                f"With the {model} model, the default kernel's score ratio is at most 0.95",
                default.score_ratio[model] <= 0.95,
                f"It is {default.score_ratio[model]:.3f} ± {default.score_ratio_se[model]:.3f}",
                "A kernel gains only where the size of the errors still varies over the map.",
            )
            for model in MODELS
        ),
    ]
