"""``bqcp calibrate``."""

from pathlib import Path
from typing import Any

import click

from bqcp.cli import options
from bqcp.cli.files import Input

TABLES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet", ".parq", ".pq")


@click.command(cls=options.Command, short_help="Save a calibration, to use without its table.")
@click.argument("cal", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT, help="The file.  [default: CAL, ending in .bqcp]"
)
@options.calibration_options
def calibrate(cal: Input, output: Path | None, **given: Any) -> None:
    """Calibrate on the table CAL, and save the result with the names of its columns.

    predict, report and check take the file in place of CAL, and so does bqcp.load in Python.
    It serves every --alpha and --confidence, which you choose then.

    \b
      bqcp calibrate cal.csv --observed y --predicted yhat --group region
      bqcp predict cal.bqcp new.csv -o out.csv
    """
    if output is None and cal.is_pipe:
        raise click.UsageError(f"Name the file for the calibration of {cal} with -o.")
    output = output or _named_after(cal.given)
    options.check_output(output, None, cal)
    if output.suffix.lower() in TABLES:
        raise click.UsageError(f"A calibration is no table: end the name of {output} in .bqcp.")

    from bqcp.cli.table_calibration import TableCalibration

    calibration = TableCalibration(cal, given)
    calibration.save(output)
    click.echo(f"Saved a calibration on {len(calibration.predictor.scores_):,} rows to {output}.")


def _named_after(table: Path) -> Path:
    if table.is_dir():
        return Path(f"{table.resolve()}.bqcp")
    is_compressed = table.suffix.lower() == ".gz"
    return (table.with_suffix("") if is_compressed else table).with_suffix(".bqcp")
