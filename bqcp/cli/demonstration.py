"""The demo: two real models, from training to a report."""

from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from textwrap import fill, indent
from typing import Any

import click
import pandas as pd
from matplotlib.figure import Figure
from sklearn import datasets, linear_model

import bqcp
from bqcp import plots
from bqcp.storage.files import replacing

ALPHA, CONFIDENCE = 0.1, 0.95


@dataclass(frozen=True)
class Example:
    """A calibrated model, with its calibration rows and rows that it has never seen."""

    name: str
    title: str
    predictor: Any
    calibration: tuple[Any, ...]
    test: tuple[Any, ...]


def run(out: Path) -> None:
    """Print both examples, and save their plot, reports and tables in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    examples = [digits(), diabetes()]
    for example in examples:
        report = example.predictor.report(*example.test, ALPHA, CONFIDENCE)
        click.secho(example.title, bold=True)
        click.echo(summary(report))
        report.save(out / f"{example.name}.html")
    save_plot(examples, out / "coverage.png")
    cal, new = save_tables(examples[1], out)
    click.echo(f"Plot:    {out / 'coverage.png'}")
    click.echo(f"Reports: {out / 'digits.html'} and {out / 'diabetes.html'}")
    click.echo(f"Next:    bqcp predict {cal} {new} --observed y --predicted yhat")


def digits() -> Example:
    X, y = datasets.load_digits(return_X_y=True)
    # At full size the model is right 97% of the time, and one label would always do.
    small = X.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(len(X), -1) / X.max()
    train, calibration, test = bqcp.three_way_split(small, y, rng=0)
    model = linear_model.LogisticRegression(max_iter=1000).fit(*train)
    predictor = bqcp.ConformalClassifier(model).calibrate(*calibration)
    title = "Sets of labels: logistic regression on handwritten digits, at 4 x 4 pixels"
    return Example("digits", title, predictor, calibration, test)


def diabetes() -> Example:
    X, y = datasets.load_diabetes(return_X_y=True)
    train, calibration, test = bqcp.three_way_split(X, y, rng=0)
    model = linear_model.LinearRegression().fit(*train)
    predictor = bqcp.ConformalRegressor(model).calibrate(*calibration)
    title = "Intervals: linear regression on the progress of diabetes"
    return Example("diabetes", title, predictor, calibration, test)


def summary(report: bqcp.Report) -> str:
    """What the calibration set supports, and what the held-out rows show."""
    found = report.to_dict()
    usual, confident = found["held_out"]["rules"].values()
    low, high = usual["range"]
    sentences = (
        f"{found['n']} calibration rows. {report.statement}",
        f"Of {found['held_out']['n']} held-out rows, split conformal covers {usual['value']:.1%} "
        f"({low:.0%} to {high:.0%} is normal), and that threshold {confident['value']:.1%}.",
        " ".join([f"Verdict: {report.verdict}.", *report.reasons[:1]]),
    )
    return "".join(indent(fill(sentence, 86), "  ") + "\n" for sentence in sentences)


def save_plot(examples: list[Example], path: Path) -> None:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    grid = figure.add_gridspec(1, len(examples))
    for column, example in enumerate(examples):
        panel = figure.add_subfigure(grid[column])
        plots.coverage_posterior(example.predictor, ALPHA, CONFIDENCE, ax=panel.subplots())
        panel.suptitle(f"{example.name}: {len(example.predictor.scores_)} calibration rows")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130)


def save_tables(example: Example, out: Path) -> list[str]:
    """Write the calibration and test rows as tables. The paths come back ready for a shell."""
    paths = [out / f"{example.name}-{part}.csv" for part in ("cal", "new")]
    for path, (X, y) in zip(paths, (example.calibration, example.test), strict=True):
        with replacing(path) as draft:
            pd.DataFrame({"y": y, "yhat": example.predictor.predict(X)}).to_csv(draft, index=False)
    return [quote(str(path)) for path in paths]
