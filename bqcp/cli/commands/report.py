"""``bqcp report``."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from bqcp.cli import options
from bqcp.cli.files import Input

EXIT_CODES = {"supported": 0, "contradicted": 3, "doubtful": 4}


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
@click.option(
    "--slices",
    type=options.Names(),
    metavar="COLUMNS",
    help="Search these features for badly covered rows: region,age or a pattern like 'x_*'.",
)
@click.option("--strict", is_flag=True, help="Exit with 3 if contradicted, and 4 if doubtful.")
@click.option("--title", help="The report's title.")
@click.option("--model-name", help="The model's name.  [default: its columns]")
@options.calibration_options
def report(
    cal: Input,
    outputs: tuple[Path, ...],
    test: Input | None,
    alpha: float,
    confidence: float,
    margin: float | None,
    slices: tuple[str, ...] | None,
    strict: bool,
    title: str | None,
    model_name: str | None,
    **given: Any,
) -> None:
    """Print what the calibration set CAL supports, after checking what that assumes.

    CAL is a table of predictions and outcomes that the model was not trained on, or a file from
    bqcp calibrate.

    \b
      bqcp report cal.csv --observed y --predicted yhat -o report.html
      bqcp report cal.csv --observed label --probabilities 'p_*' --test test.csv
      bqcp report cal.bqcp --test test.csv --slices region,age --strict
    """
    for output in outputs:
        options.check_output(output, (".html", ".json", ".txt"), cal, test)

    from bqcp.cli.recipe import PREDICTIONS
    from bqcp.cli.table_calibration import TableCalibration
    from bqcp.inputs.errors import warn

    calibration = TableCalibration(cal, given, checking=test is not None, slices=slices or ())
    if slices and calibration.saved and test is None:
        raise click.UsageError(f"{cal} holds no features. Give --test, or the table as CAL.")
    recipe, context = calibration.recipe, click.get_current_context()
    extras: dict[str, Any] = {"margin": margin, "calibration_slices": calibration.features}
    if recipe.control or recipe.flags:
        if margin or slices:
            raise click.UsageError("--margin and --slices are for intervals and sets.")
        extras = {}
    # Flags are reported as predict gives them: on average, unless a confidence is asked for.
    unasked = context.get_parameter_source("confidence") is ParameterSource.DEFAULT
    levels = alpha, None if recipe.flags and unasked else confidence
    make = calibration.predictor.report
    if test is None:
        result = make(None, None, *levels, **extras)
    else:
        rows = calibration.read(test)
        if rows.y is None and not recipe.outlier_score:
            warn(f"{test} has no --observed column, so the report cannot check its coverage.")
        with rows.blamed():
            extras |= {"slices": rows.features} if slices else {}
            result = make(rows.X, rows.y, *levels, rows.context, units=rows.units, **extras)
    columns = ", ".join(recipe.columns(*PREDICTIONS))
    model = model_name or (columns and f"the predictions in {columns}")
    result = result.titled(title, model=model, sources=[one for one in (cal, test) if one])
    for output in outputs:
        result.save(output)
    click.echo(result)
    if strict:
        context.exit(EXIT_CODES[result.verdict])
