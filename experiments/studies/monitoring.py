"""False alarms, delays and adaptation in service.

Every run draws a fresh calibration set, at alpha 0.1 and false_alarm 0.05. Without drift, 20,000
outcomes follow; with ties, scores take 40 values. Beside the alarm stands a one-sided binomial test
against 0.9 at level 0.05, made once at the end or after every 100 outcomes. Delays count the
outcomes from a fall in coverage to the alarm. For adaptation, the noise of a regression triples
over 10,000 rows, at once or gradually; rows come 20 at a time, and labels 40 rows late.
"""

from itertools import product
from typing import Any

import numpy as np
from scipy import stats

import bqcp

from ..drawing import legend_below, panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
FALSE_ALARM, HORIZON, ROWS, BATCH = 0.05, 20_000, 10_000, 20
TESTS = ["alarm", "binomial_once", "binomial_repeated"]
FALLS = [(300, 700, 0.75), (300, 700, 0.5), (300, 700, 0.85), (300, 0, 0.75)]
FALLS += [(300, 100_000, 0.75), (50, 700, 0.75), (5000, 700, 0.75)]
SHIFTS = {"abrupt": np.where(np.arange(ROWS) < 2000, 1.0, 3.0), "gradual": np.linspace(1, 3, ROWS)}
METHODS: dict[str, tuple[Any, dict[str, Any]]] = {
    "fixed": (None, {}),
    "step": (None, {"step": 0.005}),
    "rolling": (None, {"recalibrate": 100}),
    "rolling, Decay": (bqcp.Decay(100), {"recalibrate": 100}),
    "after alarm": (None, {"recalibrate": "alarm"}),
    "step, rolling": (None, {"step": 0.005, "recalibrate": 100}),
}


def steady(rng: Rng, n: int, ties: bool, runs: int) -> Rows:
    looks = np.arange(100, HORIZON + 1, 100)
    fewest = stats.binom.ppf(FALSE_ALARM, looks, 0.9)
    for scores in rng.random((runs, n)):
        posterior = bqcp.Posterior(np.ceil(40 * scores) / 40 if ties else scores)
        hits = rng.random(HORIZON) <= posterior.threshold(0.1)
        monitor = bqcp.CoverageMonitor(posterior.coverage(0.1), false_alarm=FALSE_ALARM)
        rejects = hits.cumsum()[looks - 1] < fewest
        raised = (monitor.update(hits).drifted, rejects[-1], rejects.any())
        yield {"n": n, "ties": ties} | dict(zip(TESTS, raised, strict=True))


def fall(rng: Rng, n: int, after: int, to: float, runs: int) -> Rows:
    law, delays = bqcp.Posterior(range(n)).coverage(0.1), []
    for _ in range(runs):
        hits = rng.random(after + HORIZON) < np.repeat([0.9, to], [after, HORIZON])
        alarms = bqcp.CoverageMonitor(law, false_alarm=FALSE_ALARM).update(hits).alarms
        delays.append(alarms[0] - after if alarms else np.inf)
    timely = [delay for delay in delays if delay > 0]
    median, slow = np.quantile(timely, [0.5, 0.9], method="higher")
    caught = np.isfinite(timely).mean()
    yield {"n": n, "after": after, "to": to, "median": median, "q90": slow, "caught": caught}


def adapt(rng: Rng, shift: str) -> Rows:
    calibration = rng.normal(size=500)
    labels = (SHIFTS[shift] * rng.normal(size=ROWS)).reshape(-1, BATCH)
    for method, (weighting, settings) in METHODS.items():
        reg = bqcp.ConformalRegressor(weighting=weighting).calibrate(np.zeros(500), calibration)
        online, issued = bqcp.OnlineConformal(reg, false_alarm=FALSE_ALARM, **settings), []
        for now in range(len(labels)):
            issued.append(online.predict(np.zeros(BATCH)))
            if now >= 2:
                online.observe(issued[now - 2].tickets, labels[now - 2])
        intervals = np.concatenate([batch.predictions for batch in issued])
        coverage = bqcp.coverage(labels.ravel(), intervals)
        row = {"shift": shift, "method": method, "coverage": coverage, "error": abs(coverage - 0.9)}
        yield row | {"infinite": np.isinf(intervals).mean()}


def compute(run: Run) -> Tables:
    runs = run.size(1000, 10)
    quiet = run.table(steady, product([50, 300, 1000, 5000], [False, True], [runs]))
    trials = run.table(adapt, [(shift,) for shift in SHIFTS] * run.size(20, 1))
    adaptation = means(trials, ["shift", "method"], ["coverage"])
    adaptation["error"] = trials.groupby(["shift", "method"], sort=False).error.max().to_numpy()
    return {
        "summary": means(quiet, ["n", "ties"], TESTS),
        "delays": run.table(fall, [(*case, runs) for case in FALLS]),
        "adaptation": adaptation.rename(columns={"error": "worst_error"}),
    }


def draw(tables: Tables) -> Figures:
    figure, (left, right) = panels(1, 2)
    for ties, rows in tables["summary"].groupby("ties"):
        for color, test in enumerate(TESTS):
            label = None if ties else test.replace("_", " test, ")
            left.plot(rows.n, rows[test], f"C{color}" + ("s:" if ties else "o-"), label=label)
    left.set(
        xscale="log", xlabel="calibration rows (dotted: ties)", ylabel="runs with a false alarm"
    )
    for marker, (shift, rows) in zip("x+", tables["adaptation"].groupby("shift"), strict=True):
        right.plot(rows.coverage, rows.method, "k" + marker, label=shift)
    right.set(xlabel="coverage under a shift")
    right.legend()
    target(left, FALSE_ALARM)
    target(right, 0.9, vertical=True)
    legend_below(figure, left)
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    quiet, delay, adaptation = tables["summary"], tables["delays"].iloc[0], tables["adaptation"]
    error = adaptation.worst_error[adaptation.method.str.startswith("step")].max()
    return [
        Finding(
            "Without drift, at most 5% of runs raise the alarm, with and without ties",
            (quiet.alarm <= FALSE_ALARM).all(),
            f"At most {quiet.alarm.max():.1%} do; one binomial test rejects in up to "
            f"{quiet.binomial_once.max():.0%}",
        ),
        Finding(
            "With n = 300, a fall to 0.75 after 700 outcomes is caught within a median of 200",
            delay["median"] <= 200,
            f"The median is {delay['median']:.0f}",
        ),
        Finding(
            "With step, every run's coverage is within 0.01 of 0.9 under both shifts",
            error <= 0.01,
            f"The largest distance is {error:.4f}",
        ),
    ]
