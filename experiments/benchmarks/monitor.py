"""The monitor beside a plain loop over its formula, and serving beside bare prediction."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import bqcp
from experiments.benchmarks.harness import Case, Size, pick

LAW = bqcp.CoverageLaw(271, 30)


def plain_loop(hits: list[bool], a: float, b: float) -> float:
    """The alarm's wealth over the varying part of its boundary, for blocks of one outcome."""
    excesses = [math.expm1(0.2 * 2**size) for size in range(5)]
    wealth, usual, unspent, highest = [0.0] * 5, b / (a + b), 1.0, 0.0
    for seen, hit in enumerate(hits, 1):
        expected, left = max(b / (a + b), usual), 1 / math.log(math.e + seen / 100)
        stake, unspent = unspent - left, left
        for size, excess in enumerate(excesses):
            wealth[size] = (
                (wealth[size] + stake) * (1 if hit else 1 + excess) / (1 + excess * expected)
            )
        a, b = a + hit, b + 1 - hit
        highest = max(highest, sum(wealth) / 5 / math.sqrt(a * b / (a + b)))
    return highest


def watch(batches: Any, **settings: Any) -> None:
    monitor = bqcp.CoverageMonitor(LAW, **settings)
    for hits in batches:
        monitor.update(hits)
    assert not monitor.drifted, "an alarm would have cut the work short"


def cases(size: Size) -> Iterator[Case]:
    rng, rows = np.random.default_rng(0), pick(size, 1000, 1_000_000, 10_000_000)
    hits = rng.random(rows) < 0.9
    looped = hits[:1_000_000].tolist()
    loop = partial(plain_loop, looped, LAW.a, LAW.b)
    share = len(looped) / rows
    data = f"{rows:,} outcomes"
    yield Case("monitor", data, partial(watch, [hits]), "Python loop", loop, share)
    yield Case(
        "monitor, burst=1", data, partial(watch, [hits], burst=1), "Python loop", loop, share
    )
    if size == "small":
        yield Case("monitor", f"{data}, one by one", partial(watch, looped), "Python loop", loop)

    count, batch = pick(size, (1000, 1), (100_000, 100), (1_000_000, 100))
    f, noise = rng.normal(size=(2, count // batch, batch))
    reg = bqcp.ConformalRegressor().calibrate(np.zeros(1000), rng.normal(size=1000))

    def serve() -> None:
        online = bqcp.OnlineConformal(reg, step=0.005, recalibrate=1000)
        for x, y in zip(f, f + noise, strict=True):
            online.observe(online.predict(x).tickets, y)

    def bare() -> None:
        for x, y in zip(f, f + noise, strict=True):
            bqcp.covered(y, reg.predict_interval(x))

    data = f"{count:,} rows, {batch} at a time"
    yield Case("adapt and recalibrate", data, serve, "predict and judge only", bare)

    def serve_series() -> None:
        online = bqcp.OnlineConformal(reg)
        for x, y in zip(f, f + noise, strict=True):
            online.observe(online.predict(x, series=np.arange(batch)).tickets, y)

    yield Case("a level for each series", data, serve_series, "predict and judge only", bare)
