"""``bqcp predict``."""

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from bqcp.cli import options
from bqcp.cli.files import Input


@click.command(cls=options.Command, short_help="Add intervals or sets to a table of predictions.")
@click.argument("cal", type=options.INPUT)
@click.argument("new", type=options.INPUT)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT,
    help="A .csv, .tsv or .parquet file.  [default: CSV on standard output]",
)
@options.alpha_option
@options.confidence_option(
    "Reach 1 - alpha with this probability for this calibration set, not just on average.  "
    "[default: 0.95 with --control]",
    default=None,
)
@options.calibration_options
def predict(
    cal: Input,
    new: Input,
    output: Path | None,
    alpha: float,
    confidence: float | None,
    **given: Any,
) -> None:
    """Write NEW's columns unchanged, with an interval, a set, a decision or a flag for each row
    and what the posterior says of it.

    CAL is a table of predictions and outcomes that the model was not trained on, or a file from
    bqcp calibrate. An added column whose name NEW already has gets the prefix bqcp_.

    \b
      bqcp predict cal.csv new.csv --observed y --predicted yhat -o out.csv
      bqcp predict cal.csv new.csv --observed label --probabilities 'p_*' --by-class
      bqcp predict cal.bqcp new.parquet --confidence 0.95 -o out.parquet
      bqcp predict cal.csv new.csv --observed fraud --probabilities p --control precision
      bqcp predict normal.csv new.csv --outlier-score score --alpha 0.05
    """
    if output:
        options.check_output(output, (".csv", ".tsv", ".parquet", ".parq", ".pq"), cal, new)

    from bqcp.cli.table_calibration import TableCalibration
    from bqcp.cli.tables.output import write_table

    # Each row's set is a new list, and Python would look for garbage after every few hundred.
    click.get_current_context().call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(10**6)
    calibration = TableCalibration(cal, given)
    if calibration.recipe.control:
        confidence = confidence or options.DEFAULT_CONFIDENCE
    calibration.take_as_target(new)

    def predicted() -> Iterator[tuple[Any, Any]]:
        for rows in calibration.stream(new):
            predictor = calibration.predictor_for(rows)
            with rows.blamed():
                frame = predictor.predict_frame(rows.X, alpha, confidence, rows.context)
            yield rows.batch, frame

    def flagged() -> Iterator[tuple[Any, Any]]:
        frame = calibration.flagged(new, alpha, confidence)
        for rows in calibration.stream(new):
            yield rows.batch, frame.iloc[: len(rows.X)]
            frame = frame.iloc[len(rows.X) :]

    write_table(flagged() if calibration.recipe.flags else predicted(), output)
