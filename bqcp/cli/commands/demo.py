"""``bqcp demo``."""

from pathlib import Path

import click

from bqcp.cli import options


@click.command(cls=options.Command, short_help="See it work on two real models.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="bqcp-demo",
    show_default=True,
    help="The folder for the plot, the reports and the tables.",
)
def demo(out: Path) -> None:
    """Calibrate a classifier and a regressor on data that come with scikit-learn.

    It prints what each calibration set supports, and checks that on held-out rows.
    """
    from bqcp.cli.demonstration import run

    run(out)
