"""The command line. Commands import scientific libraries when they run, so --help is instant."""

from typing import Any

import click

from bqcp import __version__
from bqcp.cli.commands.calibrate import calibrate
from bqcp.cli.commands.check import check
from bqcp.cli.commands.demo import demo
from bqcp.cli.commands.plan import plan
from bqcp.cli.commands.predict import predict
from bqcp.cli.commands.report import report
from bqcp.cli.commands.reproduce import reproduce
from bqcp.cli.files import orderly_exit
from bqcp.cli.messages import plain_messages


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with orderly_exit(), plain_messages():
            return super().invoke(ctx)


@click.group(
    cls=Group,
    commands=[demo, report, predict, calibrate, plan, check, reproduce],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="bqcp")
def main() -> None:
    """Prediction intervals and sets for any model, and what your calibration set says of their
    coverage.

    Tables are CSV, TSV, Parquet or Excel files of predictions and outcomes. Start with: bqcp demo
    """
