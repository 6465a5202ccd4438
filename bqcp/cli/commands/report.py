"""``bqcp report``."""

from pathlib import Path
from typing import Any

import click

from bqcp.cli import options
from bqcp.cli.files import Input


@click.command(cls=options.Command, short_help="Say what a calibration set supports.")
@click.argument("cal", type=options.INPUT)
@click.option(
    "-o",
    "--output",
    "outputs",
    type=options.OUTPUT,
    multiple=True,
    help="Also save it as .html (one page, with plots), .json or .txt. May be repeated.",
)
@click.option(
    "--test",
    type=options.INPUT,
    help="Other rows: for the size of their predictions and, with outcomes, their coverage.",
)
@options.alpha_option
@options.confidence_option("The probability with which the statements hold.")
@click.option(
    "--margin",
    type=options.Fraction(),
    help="Say how many rows would keep coverage this close to 1 - alpha.",
)
@options.calibration_options
def report(
    cal: Input,
    outputs: tuple[Path, ...],
    test: Input | None,
    alpha: float,
    confidence: float,
    margin: float | None,
    **given: Any,
) -> None:
    """Print what the calibration set CAL supports, and what it does not.

    CAL is a table of predictions and outcomes that the model was not trained on, or a file from
    bqcp calibrate.

    \b
      bqcp report cal.csv --observed y --predicted yhat -o report.html
      bqcp report cal.csv --observed label --probabilities 'p_*' --test test.csv
    """
    for output in outputs:
        options.check_output(output, (".html", ".json", ".txt"), cal, test)

    from bqcp.cli.calibration import Calibration
    from bqcp.inputs.errors import warn

    calibration = Calibration(cal, given)
    if test is None:
        result = calibration.predictor.report(alpha=alpha, confidence=confidence, margin=margin)
    else:
        rows = calibration.read(test)
        if rows.y is None:
            warn(f"{test} has no --observed column, so the report cannot check its coverage.")
        with rows.blamed():
            result = calibration.predictor.report(
                rows.X, rows.y, alpha, confidence, rows.context, margin=margin
            )
    for output in outputs:
        result.save(output)
    click.echo(result)
