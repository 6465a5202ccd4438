"""The command that runs the studies."""

import time
from pathlib import Path

import click

from .data import MissingData
from .page import has_another_page, write_page
from .runner import NAMES, Results, title


def default_folder(everything: bool, quick: bool) -> Path:
    """Only a full run of every study, on the usual seed and data, replaces paper_figures."""
    if quick:
        return Path("build", "quick")
    return Path("paper_figures") if everything else Path("build", "results")


@click.command()
@click.argument(
    "names", nargs=-1, required=True, type=click.Choice(["all", "list", *NAMES]), metavar="NAME..."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="Where results go. Default: ./paper_figures for all, build/results for named studies or "
    "another seed or scores, build/quick with --quick.",
)
@click.option("--quick", is_flag=True, help="Small sizes: seconds, and too noisy to judge by.")
@click.option("--redraw", is_flag=True, help="Draw and judge the saved tables; compute nothing.")
@click.option("--jobs", type=click.IntRange(1), help="Workers. Default: one for each core.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Default: 0.")
@click.option(
    "--scores",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="For multilabel: an .npz with the arrays sgmd and labels, such as MS-COCO's.",
)
def main(
    names: tuple[str, ...],
    out: Path | None,
    quick: bool,
    redraw: bool,
    jobs: int | None,
    seed: int,
    scores: Path | None,
) -> None:
    """Reproduce the papers. NAME is a study, "all", or "list" to name them."""
    if "list" in names:
        for name in NAMES:
            click.echo(f"{name:<{max(map(len, NAMES))}}  {title(name)}")
        return
    folder = out or default_folder("all" in names and not seed and not scores, quick)
    if has_another_page(folder):
        raise click.ClickException(
            f"{folder} has a README.md of your own, which the results would replace. "
            "Choose another folder with --out."
        )
    skipped = []
    for name in NAMES if "all" in names else names:
        results, start = Results(folder, name), time.perf_counter()
        try:
            if not redraw:
                results.compute(quick, seed, jobs or -1, scores)
            elif not results.exist():
                raise MissingData(f"{folder} has no tables of it. Run it without --redraw.")
            results.draw()
        except MissingData as error:
            click.echo(f"{name}: skipped. {error}", err=True)
            skipped.append(name)
            continue
        click.echo(f"{name}: {time.perf_counter() - start:.1f} s")
    if folder.is_dir():
        click.echo(f"See {write_page(folder)}")
    if skipped:
        raise click.ClickException(f"Skipped for missing files: {', '.join(skipped)}.")


if __name__ == "__main__":
    main()
