"""Run the benchmarks, and print a Markdown table."""

import importlib
import pkgutil
import warnings
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from experiments.benchmarks.harness import SIZES, Case, Size, peak_megabytes, seconds

NAMES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("__main__", "harness")
]


def duration(value: float) -> str:
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{value * scale:.3g}'):,g} {unit}"


def row(case: Case) -> str:
    ours, peer = seconds(case.ours), seconds(case.peer) / case.peer_share
    ratio = peer / ours
    scaled = " (scaled)" if case.peer_share < 1 else ""
    cells = [case.feature, case.data, duration(ours), f"{peak_megabytes(case.ours):,.1f}"]
    cells += [case.peer_name, duration(peer) + scaled, f"{float(f'{ratio:.3g}'):,g}x"]
    return f"| {' | '.join(cells)} |"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), help="Default: all.")
def main(names: tuple[str, ...], sizes: tuple[Size, ...]) -> None:
    """Time each feature on one thread, beside its peer or a floor. The ratio is theirs to ours."""
    click.echo("| feature | input | bqcp | peak MB | beside | its time | ratio |")
    click.echo("|---|---|--:|--:|---|--:|--:|")
    for name in names or NAMES:
        module = importlib.import_module(f"experiments.benchmarks.{name}")
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            for size in sizes or SIZES:
                for case in module.cases(size):
                    click.echo(row(case))


if __name__ == "__main__":
    main()
