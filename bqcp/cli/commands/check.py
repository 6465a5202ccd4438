"""``bqcp check``."""

import json
from typing import Any

import click

import bqcp
from bqcp.cli import options
from bqcp.cli.files import Input
from bqcp.cli.messages import flag

EXIT_CODES = {"pass": 0, "fail": 3, "undecided": 4}
"""Bad input is 1, and a usage error 2."""
FOR_ONE_TABLE = {"observed", "interval", "set", "alpha", *options.READING}
FOR_ONE_TABLE |= {"units", "time", "independent"}
ALLOWANCE = 1.2
"""By default, misses may be this many times alpha."""


@click.command(cls=options.Command, short_help="Pass or fail the coverage of a labelled table.")
@click.argument("files", nargs=-1, required=True, type=options.INPUT, metavar="[CAL] TABLE")
@click.option(
    "--minimum",
    type=options.Fraction(),
    help="The coverage that you need.  [default: 1 - 1.2 alpha]",
)
@options.confidence_option("How sure a pass or a fail must be.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict and figures as JSON.")
@click.option(
    "--interval",
    type=options.Names(2),
    metavar="LOW,HIGH",
    help="Without CAL: the columns of the intervals.  [default: those from bqcp predict]",
)
@click.option("--set", metavar="COLUMN", help="Without CAL: the column of sets, as JSON lists.")
@click.option(
    "--alpha",
    type=options.Fraction(),
    help="As for bqcp predict.  [default: TABLE's column alpha, or 0.1]",
)
@click.option(
    "--predict-confidence",
    type=options.Fraction(),
    help="With CAL: the --confidence that you give to bqcp predict.",
)
@options.calibration_options
def check(
    files: tuple[Input, ...],
    minimum: float | None,
    confidence: float,
    as_json: bool,
    **given: Any,
) -> None:
    """Decide whether coverage on the labelled TABLE is at least --minimum.

    TABLE has outcomes and the intervals or sets from bqcp predict. With a calibration CAL, it has
    outcomes and the model's predictions. The verdict holds for one look. It allows for the
    --units or --time of TABLE's rows.

    \b
    Exit codes: 0 pass, 3 fail, 4 undecided; 1 bad input, 2 usage error.

    \b
      bqcp check out.csv --observed y --minimum 0.88
      bqcp check cal.bqcp labelled.csv --json
    """
    _check_usage(len(files), {name for name, value in given.items() if value not in (None, ())})

    from bqcp.cli.hits import predicted_outcomes, recorded_outcomes

    outcomes = (
        recorded_outcomes(files[0], given)
        if len(files) == 1
        else predicted_outcomes(files[0], files[1], given)
    )
    minimum = minimum or _default_minimum([given["alpha"]] if given["alpha"] else outcomes.alphas)
    gate = bqcp.coverage_gate(outcomes.covered, minimum, confidence, units=outcomes.units)
    verdict, text, unbounded = gate.verdict, str(gate), int(outcomes.unbounded.sum())
    if unbounded == gate.n:
        verdict = "undecided"
        text = (
            f"undecided: all {gate.n:,} predictions are unbounded, so their coverage says nothing. "
            "Calibrate on more rows, or raise --alpha."
        )
    elif unbounded:
        share = f"{unbounded:,} of the predictions ({unbounded / gate.n:.1%})"
        text += f" {share} are unbounded, and so always cover."
    figures = {"verdict": verdict, "coverage": gate.coverage, "unbounded": unbounded / gate.n}
    click.echo(json.dumps(figures | vars(gate)) if as_json else text)
    click.get_current_context().exit(EXIT_CODES[verdict])


def _default_minimum(alphas: list[float]) -> float:
    if len(alphas) > 1:
        raise click.UsageError("The table's rows differ in alpha. Give --minimum.")
    [alpha] = alphas or [options.DEFAULT_ALPHA]
    if ALLOWANCE * alpha >= 1:
        raise click.UsageError(f"There is no default minimum for alpha {alpha:g}. Give --minimum.")
    return round(1 - ALLOWANCE * alpha, 12)


def _check_usage(files: int, given: set[str]) -> None:
    if files > 2:
        raise click.UsageError("Give one table, or a calibration and a table.")
    if {"units", "independent"} <= given:
        raise click.UsageError("Give only one of --units and --independent.")
    if files == 1 and "time" in given and (other := given & {"units", "independent"}):
        raise click.UsageError(f"Give only one of {flag(min(other))} and --time.")
    if files == 2:
        if unused := given & {"interval", "set"}:
            raise click.UsageError(f"{flag(min(unused))} is for a table without CAL.")
    elif unused := given - FOR_ONE_TABLE:
        raise click.UsageError(f"{flag(min(unused))} needs a calibration: bqcp check CAL TABLE.")
    elif "observed" not in given:
        raise click.UsageError("Name the column of outcomes with --observed.")
    elif {"interval", "set"} <= given:
        raise click.UsageError("Give only one of --interval and --set.")
