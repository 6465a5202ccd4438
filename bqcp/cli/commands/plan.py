"""``bqcp plan``."""

from functools import partial

import click

import bqcp
from bqcp.cli import options
from bqcp.inputs.text import percent

MARGINS = (0.5, 0.2, 0.1, 0.05)
"""The default tolerances, as shares of alpha."""


@click.command(cls=options.Command, short_help="Say how many calibration rows a promise needs.")
@options.alpha_option
@options.confidence_option("The probability with which the promise holds.")
@click.option(
    "--tolerance",
    "tolerances",
    type=options.Fraction(),
    multiple=True,
    help="How far below 1 - alpha coverage may fall. May be repeated.  [default: a range]",
)
@click.option(
    "--design-effect",
    type=click.FloatRange(1),
    metavar="NUMBER",
    default=1.0,
    help="How many dependent rows count as one, as bqcp report says of a table.  [default: 1]",
)
def plan(
    alpha: float, confidence: float, tolerances: tuple[float, ...], design_effect: float
) -> None:
    """Print the calibration rows needed for a finite threshold, and for coverage near its target.

    \b
      bqcp plan --alpha 0.05 --confidence 0.9 --tolerance 0.01
    """
    size = partial(bqcp.required_calibration_size, design_effect=design_effect)
    target, sure = percent(1 - alpha, 10), f"with probability {percent(confidence, 10)}"
    promises = [
        (size(alpha), f"a finite threshold that covers {target} on average"),
        (size(alpha, confidence), f"a finite threshold that covers {target} {sure}"),
    ]
    for tolerance in tolerances or [share * min(alpha, 1 - alpha) for share in MARGINS]:
        floor = percent(1 - alpha - tolerance, 10)
        promise = f"split conformal at {target} covers at least {floor} {sure}"
        promises.append((size(alpha, confidence, tolerance), promise))
    width = max(4, *(len(f"{rows:,}") for rows, _ in promises))
    click.echo(f"{'rows':>{width}}  promise")
    for rows, promise in promises:
        click.echo(f"{rows:>{width},}  {promise}")
    assumed = "The rows must be exchangeable with future ones."
    if design_effect > 1:
        assumed = f"{design_effect:g} rows count as one, so these figures are approximate."
    click.echo(f"\n{assumed} Each group needs this many.")
