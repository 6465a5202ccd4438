"""Decisions beside MAPIE's controller, and flags beside a floor.

``python -m experiments.benchmarks.decisions`` compares recall at one precision and confidence.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import click
import numpy as np
from mapie.risk_control import BinaryClassificationController
from scipy import special, stats

import bqcp
from experiments.benchmarks.harness import Case, Size, peak_megabytes, pick

CONFIDENCE, TRIALS = 0.95, 200
PROCEDURES = ("bonferroni_holm", "fixed_sequence")
DESIGNS = [
    # rows, share of positives, their distance from the negatives, precision, decimals kept
    (300, 0.5, 2.0, 0.9, 15),
    (2000, 0.3, 2.0, 0.9, 15),
    (2000, 0.3, 2.0, 0.9, 1),
    (2000, 0.3, 2.0, 0.75, 0),
    (2000, 0.5, 1.0, 0.8, 15),
    (2000, 0.5, 3.5, 0.95, 15),
    (5000, 0.03, 3.0, 0.8, 15),
    (20_000, 0.02, 3.0, 0.9, 15),
    (20_000, 0.3, 2.0, 0.9, 15),
]


def drawn(rng: Any, rows: int, share: float = 0.3, distance: float = 2.0) -> tuple[Any, Any]:
    """True probabilities, where the two classes are normal."""
    y = rng.random(rows) < share
    return special.expit(distance * rng.normal(distance * (y - 0.5)) + special.logit(share)), y


def by_bqcp(p: Any, y: Any, control: str = "precision", level: float = 0.9) -> Any:
    return bqcp.ConformalDecision(control=control).calibrate(p, y).threshold(1 - level, CONFIDENCE)


def by_mapie(p: Any, y: Any, control: str = "precision", level: float = 0.9, **options: Any) -> Any:
    controller = BinaryClassificationController(
        lambda p: np.column_stack([1 - p, p]), control, level, CONFIDENCE, **options
    )
    threshold = controller.calibrate(p, y.astype(int)).best_predict_param
    return np.inf if threshold is None else threshold


def cases(size: Size) -> Iterator[Case]:
    rows, count = pick(size, (1000, 100), (100_000, 1000), (1_000_000, 100))
    p, y = drawn(np.random.default_rng(0), rows)
    grid = np.arange(count) / count
    for control in ("precision", "recall"):
        yield Case(
            f"a threshold for {control}",
            f"{rows:,} rows",
            partial(by_bqcp, p, y, control),
            f"MAPIE, on {count:,} thresholds",
            partial(by_mapie, p, y, control, list_predict_params=grid),
        )
    known, new = np.random.default_rng(0).normal(size=(2, rows))
    new[::20] += 4

    def by_scipy() -> Any:
        above = rows - np.searchsorted(np.sort(known), new)
        return stats.false_discovery_control((above + 1) / (rows + 1)) <= 0.1

    yield Case(
        "flags for outliers",
        f"{rows:,} rows of each kind",
        lambda: bqcp.ConformalOutliers().calibrate(known).flag(new),
        "NumPy's search and SciPy's false_discovery_control",
        by_scipy,
    )


def recalls(rows: int, share: float, distance: float, level: float, decimals: int) -> Any:
    """(trials, methods): the recall among a million new rows."""
    rng, found = np.random.default_rng(0), []
    p, y = drawn(rng, 10**6, share, distance)
    positives = np.sort(p[y].round(decimals))
    for _ in range(TRIALS):
        p, y = drawn(rng, rows, share, distance)
        given = p.round(decimals), y, "precision", level
        found.append([by_bqcp(*given), *(by_mapie(*given, fwer_method=x) for x in PROCEDURES)])
    return 1 - np.searchsorted(positives, found) / len(positives)


@click.command()
def main() -> None:
    """Print the mean recall, and bqcp's lead over each of MAPIE's procedures with its error."""
    warnings.simplefilter("ignore")
    click.echo("| rows | positives | distance | precision | recall | over Holm | over sequence |")
    click.echo("|--:|--:|--:|--:|--:|--:|--:|")
    for design in DESIGNS:
        (rows, share, distance, level, decimals), found = design, 100 * recalls(*design)
        leads = found[:, 0] - found[:, 1:].T
        cells = [
            f"{rows:,}" + f", {10**decimals + 1} values" * (decimals < 2),
            f"{share:.0%}",
            f"{distance:g}",
        ]
        cells += [f"{level:.0%}", f"{found[:, 0].mean():.1f}%"]
        cells += [f"{lead.mean():+.1f} ± {stats.sem(lead):.1f}" for lead in leads]
        click.echo(f"| {' | '.join(cells)} |")
    precision = next(cases("usual"))
    ours, theirs = map(peak_megabytes, (precision.ours, precision.peer))
    click.echo(
        f"\nPeak memory on {precision.data}: {ours:,.1f} MB, and {theirs:,.0f} MB for MAPIE."
    )


if __name__ == "__main__":
    main()
