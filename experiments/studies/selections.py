"""The stated rates of decisions and flags.

**Decisions** are calibrated 500 times on 1,000 rows of populations that are meant to break them, at
alpha 0.1 and confidence 0.9. The true rate at each threshold is exact. Accuracy is precision under
another name. Dependent rows are 50 units of 20 with correlation 0.8, or an AR(1) series at 0.9.
That is stated in `units=`, left to the test of row order, or denied by `units="independent"`.

**Flags** are tried on the mammography data (Woods et al. 1993, from ADBench). A Gaussian mixture is
fitted on the normal rows of one half. From the other half come 2,000 normal calibration rows, and
for each of 100 calibrations, 20 tables of 1,000 rows of which a tenth are outliers. For selection
by a cut, boosted trees are fitted on the first half, and all rows keep their own share of outliers.

**Flags under stress** are calibrated 400 times on 4,000 normal scores: dependent as above, in two
groups whose shares change, or under a covariate shift. Of 1,000 new rows, 0 or 50 are raised by 4.
"""

from itertools import product
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.mixture import GaussianMixture

import bqcp

from ..data import fetch
from ..designs.selections import NEGATIVE, Ranked, normals, units_for
from ..drawing import legend_below, mosaic, panels, target
from ..study import OWN, Array, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
ALPHA, CONFIDENCE, ROWS = 0.1, 0.9, 1000
CONTROLS = ("precision", "recall", "false_positive_rate")
RATES = (0.05, 0.1, 0.2, 0.3)
DEPENDENT = list(product(("units", "series"), ("stated", "row order", "denied")))
DESIGNS = {name: (Ranked(name), "stated") for name in NEGATIVE}
DESIGNS["waves, 12 values"] = Ranked("waves around the target", 12), "stated"
for kind, told in DEPENDENT:
    DESIGNS[f"just short, {kind} {told}"] = Ranked("just short everywhere", None, kind), told
DESIGNS[LARGE := "a slope, 250 units stated"] = Ranked("a slope", None, "units"), "stated"


def decide(rng: Rng, name: str, trials: int) -> Rows:
    design, told = DESIGNS[name]
    rows = 5 * ROWS if name == LARGE else ROWS
    units = units_for(design.dependence, told, rows)
    for _ in range(trials):
        p, y = design.draw(rng, rows)
        for control in CONTROLS:
            decision = bqcp.ConformalDecision(control=control).calibrate(p, y, units=units)
            threshold = decision.threshold(ALPHA, CONFIDENCE)
            failed = design.errors(threshold)[control] > ALPHA
            yield {"design": name, "control": control, "failed": failed, "found": threshold <= 1}


def flag(rng: Rng, scores: Array, outlier: Array, cut: float | None) -> Rows:
    normal, strange = np.flatnonzero(~outlier), np.flatnonzero(outlier)
    if cut is None:
        rows = rng.choice(normal, 2 * ROWS)
        tables = np.hstack([rng.choice(normal, (20, 900)), rng.choice(strange, (20, 100))])
    else:
        rows, tables = rng.choice(len(scores), 2 * ROWS), rng.choice(len(scores), (20, ROWS))
    outliers = bqcp.ConformalOutliers(cut=cut)
    outliers.calibrate(scores[rows], outlier[rows], units="independent")
    for fdr, confidence in product(RATES, (None, CONFIDENCE) if cut is None else (None,)):
        flags = np.array([outliers.flag(scores[table], fdr, confidence) for table in tables])
        rate, power = _rates(flags, outlier[tables])
        rule = "with confidence" if confidence else "selection by a cut" if cut else "on average"
        yield {"rule": rule, "fdr": fdr, "rate": rate, "power": power, "exceeded": rate > fdr}


def stress(rng: Rng, name: str, trials: int) -> Rows:
    kind, _, told = name.partition(" ")
    for _ in range(trials):
        known, new = normals(rng, 4 * ROWS, kind), normals(rng, ROWS, kind)
        weighting: Any = None
        context: Any = None
        new_context: Any = None
        if kind == "groups":
            context, new_context = rng.random(4 * ROWS) < 0.2, rng.random(ROWS) < 0.6
            weighting, known, new = bqcp.Groups(), known + context, new + new_context
        elif kind == "shift":
            context, new_context = rng.normal(size=4 * ROWS), rng.normal(0.7, size=ROWS)
            weighting = bqcp.DensityRatio(lambda x: np.exp(0.7 * x))
            known, new = 0.8 * known + 0.6 * context, 0.8 * new + 0.6 * new_context
        outliers = bqcp.ConformalOutliers(weighting=weighting)
        outliers.calibrate(known, None, context, units_for(kind, told or "stated", 4 * ROWS))
        for count in (0, 50):
            outlier = np.arange(ROWS) < count
            rate, power = _rates(
                outliers.flag(new + 4 * outlier, ALPHA, None, new_context), outlier
            )
            yield {"design": name, "outliers": count, "rate": rate, "power": power}


def compute(run: Run) -> Tables:
    with np.load(fetch("23_mammography.npz")) as data:
        X, y = data["X"], data["y"] == 1
    train, seed = run.rng.random(len(y)) < run.size(0.5, 0.1), int(run.rng.integers(2**31))
    mixture = GaussianMixture(run.size(8, 1), reg_covar=0.01, random_state=seed).fit(X[train & ~y])
    trees = HistGradientBoostingClassifier(max_iter=run.size(100, 3), random_state=seed)
    trees.fit(X[train], y[train])
    cases = [
        (-mixture.score_samples(X[~train]), y[~train], None),
        (trees.decision_function(X[~train]), y[~train], 0.5),
    ]
    flags = run.table(flag, cases * run.size(100, 2))
    decided = run.table(decide, [(name, run.size(500, 3)) for name in DESIGNS])
    names = ["independent", "groups", "shift", *map(" ".join, DEPENDENT)]
    stressed = run.table(stress, [(name, run.size(400, 3)) for name in names])
    return {
        "summary": means(flags, ["rule", "fdr"], ["rate", "power", "exceeded"]),
        "decisions": means(decided, ["design", "control"], ["failed"]),
        "stress": means(stressed, ["design", "outliers"], ["rate"]),
    }


def draw(tables: Tables) -> Figures:
    flags, (left, right) = panels(1, 2, sharex=True)
    by_rule = tables["summary"].groupby("rule", sort=False)
    for marker, (rule, rows) in zip("os^", by_rule, strict=True):
        left.errorbar(rows.fdr, rows.rate, 2 * rows.rate_se, marker=marker, label=rule)
        right.errorbar(rows.fdr, rows.power, 2 * rows.power_se, marker=marker)
    left.plot(RATES, RATES, color="0.35", linestyle="--", linewidth=0.8)
    left.set(xlabel="fdr asked for", ylabel="false discovery rate")
    right.set(xlabel="fdr asked for", ylabel="share of outliers found")
    legend_below(flags, left)

    audit, axes = mosaic("AB", 4.2)
    _dots(axes["A"], tables["decisions"], "control", "failed", "decisions that miss their target")
    _dots(axes["B"], tables["stress"], "outliers", "rate", "false discovery rate")
    return {"summary": flags, "audit": audit}


def judge(tables: Tables) -> list[Finding]:
    flags, sure = tables["summary"], tables["summary"].query("rule == 'with confidence'")
    power = flags[flags.fdr == 0.2].set_index("rule").power
    findings = [
        Finding(
            "On the mammography data, the false discovery rate is within fdr, to 3 standard errors",
            (flags.rate - 3 * flags.rate_se <= flags.fdr).all(),
            f"It is at most {(flags.rate / flags.fdr).max():.2f} times fdr. At fdr 0.2, the power "
            f"is {power['on average']:.0%}, or {power['with confidence']:.0%} with confidence",
        ),
        Finding(
            "With confidence 0.9, at most 10% of calibrations exceed fdr",
            (sure.exceeded <= 1 - CONFIDENCE).all(),
            f"At most {sure.exceeded.max():.0%} do; without it, {flags.exceeded.max():.0%}",
        ),
    ]
    for name, column, claim in [
        ("decisions", "failed", "Decisions miss their target in at most 10% of calibrations"),
        ("stress", "rate", "Under stress, the false discovery rate is at most 10%"),
    ]:
        denied = tables[name].design.str.endswith("denied")
        rows, worst = tables[name][~denied], tables[name][~denied][column].idxmax()
        findings.append(
            Finding(
                f"{claim}, to 3 standard errors, unless dependence is denied",
                (rows[column] - 3 * rows[f"{column}_se"] <= 0.1).all(),
                f"The most is {rows[column][worst]:.1%} ({rows.design[worst]}). Where dependence "
                f"is denied, it is up to {tables[name][denied][column].max():.1%}",
            )
        )
    return findings


def _rates(flags: Array, outlier: Array) -> tuple[float, float]:
    """The false discovery rate and the power, over tables on the first axis."""
    false = (flags & ~outlier).sum(axis=-1) / np.maximum(flags.sum(axis=-1), 1)
    return float(false.mean()), float((flags & outlier).sum() / max(outlier.sum(), 1))


def _dots(axes: Any, table: Any, by: str, column: str, label: str) -> None:
    for place, (name, rows) in enumerate(table.groupby(by, sort=False)):
        heights, errors = np.arange(len(rows)) + 0.22 * place - 0.15, 2 * rows[f"{column}_se"]
        text = f"{name} outliers" if by == "outliers" else name.replace("_", " ")
        axes.errorbar(rows[column], heights, xerr=errors, fmt="os^"[place], ms=3, label=text)
    axes.set_yticks(range(len(rows)), rows.design)
    axes.invert_yaxis()
    axes.set_xlabel(label)
    target(axes, 0.1, vertical=True)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1))
