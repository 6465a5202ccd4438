"""Reports and ArviZ draws, beside the work that each cannot avoid."""

import io
import sys
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bqcp
from experiments.benchmarks.harness import Case, Command, Size, pick

LARGEST_PAGE = 2_000_000
PLACES = 2000
FEATURES = 20


def cases(size: Size) -> Iterator[Case]:
    rng, rows = np.random.default_rng(0), pick(size, 1000, 1_000_000, 10_000_000)
    (f, new), (errors, new_errors) = rng.normal(size=(2, 2, rows))
    count, mapped = min(1000, rows // 100), pick(size, 1000, 100_000, 1_000_000)
    layouts = [
        ("", None, None, rows, rows, 2),
        (f", {count:,} groups", bqcp.Groups(), rng.integers(count, size=rows), rows, rows, 2),
        (", a map", bqcp.GeoKernel(), rng.random((mapped, 2)), mapped, min(mapped, PLACES), 7),
    ]
    for name, weighting, context, n, m, pictures in layouts:
        predictor = bqcp.ConformalRegressor(weighting=weighting)
        predictor.calibrate(f[:n], (f + errors)[:n], context)
        test = new[:m], (new + new_errors)[:m], None if context is None else context[:m]
        data, floor = f"{n:,} rows{name}", partial(both_rules, predictor, *test)
        yield Case(
            "report as text", data, partial(text, predictor, *test), "predicting twice", floor
        )
        yield Case(
            "report as a page",
            data,
            partial(page, predictor, *test),
            f"that and {pictures} bare plots",
            partial(with_plots, floor, pictures),
        )
    yield from with_features(pick(size, 1000, 1_000_000, 3_000_000), rng)
    batch = bqcp.Posterior.by_group(errors, rng.integers(count, size=rows))
    law: Any = batch.coverage()
    yield Case(
        "to_arviz",
        f"{count:,} groups, 4,000 draws",
        batch.to_arviz,
        "NumPy's Beta draws",
        lambda: rng.beta(law.a, law.b, (4000, count)),
    )


def with_features(rows: int, rng: np.random.Generator) -> Iterator[Case]:
    """A page with every check and the search for slices, beside reading the table."""
    table = pd.DataFrame(rng.normal(size=(rows, FEATURES - 2))).add_prefix("x").round(4)
    table["age"] = rng.integers(18, 90, rows)
    table["region"] = rng.choice(["north", "east", "south", "west"], rows)
    table["yhat"] = table.x0 * 5
    table["y"] = rng.normal(table.yhat, np.where(table.age < 22, 2, 1)).round(4)
    data = f"{rows:,} rows, {FEATURES} features"
    with TemporaryDirectory() as folder:
        path, output = Path(folder, "rows.csv"), Path(folder, "report.html")
        table.to_csv(path, index=False)
        ours, read = partial(page_of_halves, table), partial(pd.read_csv, path)
        yield Case("report with slices", data, ours, "pandas reading", read)
        options = ["--observed", "y", "--predicted", "yhat", "--slices", "*", "-o", str(output)]
        command = Command([sys.executable, "-m", "bqcp", "report", str(path), *options])
        reading = Command([sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})"])
        yield Case("bqcp report --slices", f"{data}, .csv", command, "pandas reading", reading)


def page_of_halves(table: pd.DataFrame) -> str:
    X, y, half = table.drop(columns="y"), table.y, len(table) // 2
    predictor = bqcp.ConformalRegressor(itemgetter("yhat")).calibrate(X[:half], y[:half])
    return page(predictor, X[half:], y[half:], None)


def text(predictor: Any, X: Any, y: Any, context: Any) -> str:
    return str(predictor.report(X, y, context=context))


def page(predictor: Any, X: Any, y: Any, context: Any) -> str:
    html: str = predictor.report(X, y, context=context).to_html()
    if (size := len(html.encode())) >= LARGEST_PAGE:
        raise AssertionError(f"The page has {size:,} bytes; the limit is {LARGEST_PAGE:,}.")
    return html


def both_rules(predictor: Any, X: Any, y: Any, context: Any) -> None:
    for confidence in (None, 0.95):
        bqcp.coverage(y, predictor.predict_interval(X, 0.1, confidence, context))


def with_plots(work: Any, pictures: int) -> None:
    work()
    for _ in range(pictures):
        figure = Figure(layout="constrained")
        figure.add_subplot().plot([0, 1])
        figure.savefig(io.BytesIO(), format="svg")
