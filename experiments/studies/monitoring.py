"""False alarms, delays and adaptation in service.

Every run draws a fresh calibration set, at alpha 0.1 and false_alarm 0.05. Without drift, 20,000
outcomes follow; with ties, scores take 40 values. Beside the alarm stands a one-sided binomial test
against 0.9 at level 0.05, made once at the end or after every 100 outcomes. With bursts, the 2,000
calibration rows hang together as the stream does, and no units are stated. Delays count the
outcomes from a fall in coverage to the alarm. For adaptation, the noise of a regression triples
over 10,000 rows, at once or gradually; rows come 20 at a time, and labels 40 rows late.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import signal, stats

import bqcp

from ..drawing import panels, target
from ..study import OWN, Figures, Finding, Rng, Rows, Run, Source, Tables, means

SOURCE = Source(OWN)
FALSE_ALARM, HORIZON, ROWS, BATCH = 0.05, 20_000, 10_000, 20
ALARMS = {"alarm": {}, "alarm_burst_1": {"burst": 1}}
NAMES = {
    "alarm": "default alarm",
    "alarm_burst_1": "burst=1",
    "alarm_stated": "burst stated",
    "binomial_once": "binomial test, once",
    "binomial_repeated": "binomial test, repeated",
}
TESTS = [*ALARMS, "binomial_once", "binomial_repeated"]
FALLS = [(300, 700, 0.75), (300, 700, 0.5), (300, 700, 0.85), (300, 0, 0.75)]
FALLS += [(300, 100_000, 0.75), (50, 700, 0.75), (5000, 700, 0.75)]
SHIFTS = {"abrupt": np.where(np.arange(ROWS) < 2000, 1.0, 3.0), "gradual": np.linspace(1, 3, ROWS)}
METHODS: dict[str, tuple[Any, dict[str, Any]]] = {
    "fixed": (None, {}),
    "step 0.005": (None, {"step": 0.005}),
    "step auto": (None, {"step": "auto"}),
    "rolling": (None, {"recalibrate": 100}),
    "rolling, Decay": (bqcp.Decay(100), {"recalibrate": 100}),
    "after alarm": (None, {"recalibrate": "alarm"}),
    "step 0.005, rolling": (None, {"step": 0.005, "recalibrate": 100}),
    "step auto, rolling": (None, {"step": "auto", "recalibrate": 100}),
}


def autoregressive(rng: Rng, rows: int, memory: float) -> Any:
    news = np.sqrt(1 - memory**2) * rng.normal(size=rows + 1000)
    return signal.lfilter([1], [1, -memory], news)[1000:]


def in_units(rng: Rng, rows: int, size: int, correlation: float) -> Any:
    shared = np.repeat(rng.normal(size=rows // size), size)
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=rows)


def overlapping(rng: Rng, rows: int) -> Any:
    return np.convolve(rng.normal(size=rows + 23), np.ones(24), "valid")


def volatile(rng: Rng, rows: int) -> Any:
    return np.exp(0.4 * autoregressive(rng, rows, 0.98)) * rng.normal(size=rows)


# Each design's errors, and the burst that someone who knew it would state.
BURSTS: dict[str, tuple[Callable[[Rng, int], Any], int]] = {
    "AR(1) 0.8": (partial(autoregressive, memory=0.8), 16),
    "AR(1) 0.95": (partial(autoregressive, memory=0.95), 60),
    "AR(1) 0.99": (partial(autoregressive, memory=0.99), 300),
    "24-step overlap": (overlapping, 24),
    "units of 20": (partial(in_units, size=20, correlation=0.8), 20),
    "units of 50": (partial(in_units, size=50, correlation=0.5), 50),
    "slow volatility": (volatile, 150),
    "panel of 200": (partial(in_units, size=200, correlation=0.2), 200),
}


def first_alarm(law: Any, hits: Any, **settings: Any) -> float:
    alarms = bqcp.CoverageMonitor(law, false_alarm=FALSE_ALARM, **settings).update(hits).alarms
    return alarms[0] if alarms else np.inf


def steady(rng: Rng, n: int, ties: bool, runs: int) -> Rows:
    looks = np.arange(100, HORIZON + 1, 100)
    fewest = stats.binom.ppf(FALSE_ALARM, looks, 0.9)
    for scores in rng.random((runs, n)):
        posterior = bqcp.Posterior(np.ceil(40 * scores) / 40 if ties else scores)
        law, hits = posterior.coverage(0.1), rng.random(HORIZON) <= posterior.threshold(0.1)
        raised = [first_alarm(law, hits, **settings) < np.inf for settings in ALARMS.values()]
        rejects = hits.cumsum()[looks - 1] < fewest
        raised += [rejects[-1], rejects.any()]
        yield {"n": n, "ties": ties} | dict(zip(TESTS, raised, strict=True))


def bursty(rng: Rng, design: str, runs: int) -> Rows:
    """False alarms, and the default alarm's delay once the errors double after 2,000 outcomes."""
    draw, burst = BURSTS[design]
    for _ in range(runs):
        calibration, errors = np.split(draw(rng, 2000 + HORIZON), [2000])
        posterior = bqcp.ConformalRegressor().calibrate(np.zeros(2000), calibration).posterior()
        law, margin = posterior.coverage(0.1), posterior.threshold(0.1) / abs(errors)
        alarms: dict[str, Any] = ALARMS | {"alarm_stated": {"burst": burst}}
        row = {name: first_alarm(law, margin >= 1, **one) < np.inf for name, one in alarms.items()}
        delay = first_alarm(law, margin >= np.where(np.arange(HORIZON) < 2000, 1, 2)) - 2000
        yield {"design": design, "burst": burst, **row, "delay": delay if delay > 0 else np.nan}


def fall(rng: Rng, n: int, after: int, to: float, runs: int) -> Rows:
    law, rates = bqcp.Posterior(range(n)).coverage(0.1), np.repeat([0.9, to], [after, HORIZON])
    streams = [rng.random(len(rates)) < rates for _ in range(runs)]
    for name, settings in ALARMS.items():
        delays = np.array([first_alarm(law, hits, **settings) for hits in streams]) - after
        median, slow = np.quantile(timely := delays[delays > 0], [0.5, 0.9], method="higher")
        row = {"n": n, "after": after, "to": to, "test": name, "median": median, "q90": slow}
        yield row | {"caught": np.isfinite(timely).mean()}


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
        score = bqcp.interval_score(labels.ravel(), intervals)
        yield row | {"infinite": np.isinf(intervals).mean(), "interval_score": score}


def compute(run: Run) -> Tables:
    runs = run.size(1000, 5)
    quiet = run.table(steady, product([50, 300, 1000, 5000], [False, True], [runs]))
    bunched = run.table(bursty, product(BURSTS, [runs]))
    bursts = means(bunched.drop(columns="delay"), ["design", "burst"], [*ALARMS, "alarm_stated"])
    delays = bunched.groupby("design", sort=False).delay
    bursts["median_delay"] = delays.quantile(0.5, interpolation="higher").to_numpy()
    trials = run.table(adapt, [(shift,) for shift in SHIFTS][: run.size(2, 1)] * run.size(20, 1))
    adaptation = means(trials, ["shift", "method"], ["coverage", "infinite"])
    adaptation["error"] = trials.groupby(["shift", "method"], sort=False).error.max().to_numpy()
    return {
        "summary": means(quiet, ["n", "ties"], TESTS),
        "bursts": bursts,
        "delays": run.table(fall, [(*case, runs) for case in FALLS]),
        "adaptation": adaptation.rename(columns={"error": "worst_error"}),
    }


def draw(tables: Tables) -> Figures:
    figure, ((quiet, bunched), (covered, infinite)) = panels(2, 2, height=2.6)
    colors = {name: f"C{number}" for number, name in enumerate(NAMES)}
    for (ties, rows), test in product(tables["summary"].groupby("ties"), TESTS):
        style = {
            "fmt": colors[test] + ("s:" if ties else "o-"),
            "label": "" if ties else NAMES[test],
        }
        quiet.errorbar(rows.n, rows[test], 2 * rows[f"{test}_se"], **style)
    quiet.set(xscale="log", xlabel="calibration rows (dotted: ties)", title="Independent outcomes")
    quiet.set(ylabel="runs with a false alarm", ylim=(-0.03, 1))
    quiet.legend(loc="upper right")
    target(quiet, FALSE_ALARM)

    rows = tables["bursts"]
    for shift, test in zip([-0.15, 0, 0.15], [*ALARMS, "alarm_stated"], strict=True):
        style = {"fmt": colors[test] + "o", "label": NAMES[test]}
        bunched.errorbar(rows[test], rows.index + shift, xerr=2 * rows[f"{test}_se"], **style)
    bunched.set_yticks(rows.index, rows.design)
    bunched.set(xlabel="runs with a false alarm", title="Misses in bursts")
    bunched.legend(loc="upper center")
    target(bunched, FALSE_ALARM, vertical=True)

    places = np.arange(len(METHODS))
    for number, (shift, rows) in enumerate(tables["adaptation"].groupby("shift")):
        at, color = places + 0.4 * number - 0.2, ["0.1", "0.6"][number]
        covered.errorbar(rows.coverage, at, xerr=2 * rows.coverage_se, fmt="o", color=color)
        bars = infinite.barh(at, rows.infinite, 0.4, xerr=2 * rows.infinite_se, color=color)
        bars.set_label(f"{shift} shift")
        shares = [f"{share:.1%}" if share else "0" for share in rows.infinite]
        infinite.bar_label(bars, shares, padding=2, fontsize="x-small")
    for axes in (covered, infinite):
        axes.set_yticks(places, METHODS)
        axes.set_ylim(len(METHODS) - 0.5, -0.5)
    covered.set(xlabel="coverage, counting infinite intervals", title="Noise that triples")
    infinite.set(xlabel="share of all intervals", xlim=(0, 0.75), title="Infinite intervals")
    infinite.legend(loc="lower right")
    target(covered, 0.9, vertical=True)
    bunched.invert_yaxis()
    return {"summary": figure}


def judge(tables: Tables) -> list[Finding]:
    quiet, bursts, adaptation = tables["summary"], tables["bursts"], tables["adaptation"]
    default, independent = tables["delays"]["median"].iloc[:2]
    error = adaptation.worst_error[adaptation.method.str.startswith("step")].max()
    infinite = adaptation.groupby("method").infinite.max()
    failing = bursts[bursts.alarm > FALSE_ALARM]
    return [
        Finding(
            "Without drift, at most 5% of runs raise the alarm, with and without ties",
            quiet[list(ALARMS)].max(axis=None) <= FALSE_ALARM,
            f"At most {quiet[list(ALARMS)].max(axis=None):.1%} do; one binomial test rejects in "
            f"up to {quiet.binomial_once.max():.0%}",
        ),
        Finding(
            "With misses in bursts, at most 5% of runs raise the default alarm",
            failing.empty,
            f"That holds in {len(bursts) - len(failing)} of {len(bursts)} designs, and the worst "
            f"has {bursts.alarm.max():.1%}; with the burst stated, {bursts.alarm_stated.max():.1%}",
            "A weak dependence that lasts for hundreds of outcomes looks like a fall in coverage "
            "until the stream has shown a few such spells.",
        ),
        Finding(
            "With n = 300 and burst=1, a fall to 0.75 after 700 outcomes is caught within a median "
            "of 200",
            independent <= 200,
            f"The median is {independent:.0f}; the default alarm's is {default:.0f}",
        ),
        Finding(
            "With a step, every run's coverage is within 0.01 of 0.9 under both shifts",
            error <= 0.01,
            f"The largest distance is {error:.4f}. Up to {infinite['step 0.005']:.0%} of intervals "
            f"are infinite with step 0.005, and {infinite['step auto']:.0%} with the automatic one",
        ),
    ]
