"""The options that several commands share."""

import csv
import dataclasses
import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from bqcp.cli.files import STANDARD_INPUT, Input
from bqcp.cli.messages import flag

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record")

DEFAULT_ALPHA, DEFAULT_CONFIDENCE = 0.1, 0.95
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
POSITIVE = click.FloatRange(0, min_open=True)
SET_SCORES = ("aps", "lac", "raps", "aps_inclusive", "top_k")
CONTROLS = ("precision", "recall", "false_positive_rate", "accuracy")
POINT_SCORES = ("absolute", "adaptive", "relative", "log")


@dataclasses.dataclass(frozen=True)
class Reading:
    """The options that settle what a table leaves open."""

    delimiter: str | None
    decimal_comma: bool | None
    decimal_point: bool | None
    encoding: str | None
    sheet: str | None
    totals: str | None

    def __post_init__(self) -> None:
        if self.decimal_comma and self.decimal_point:
            raise click.UsageError("Give only one of --decimal-comma and --decimal-point.")


class InputPath(click.Path):
    """A file, a folder, or - for standard input."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(str(super().convert(value, param, ctx)))
        if path == STANDARD_INPUT and ctx and ctx.meta.setdefault("bqcp.stdin", path) is not path:
            self.fail("standard input can be read only once.", param, ctx)
        return Input(path)


INPUT = InputPath(exists=True, allow_dash=True)


class Names(click.ParamType):  # type: ignore[type-arg]
    """Names with commas between them. A name that holds a comma goes in double quotes."""

    name = "names"

    def __init__(self, *counts: int) -> None:
        self.counts = counts

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        names = tuple(name.strip() for row in csv.reader([value]) for name in row)
        if not names or not all(names) or len(names) not in (self.counts or [len(names)]):
            count = " or ".join(map(str, self.counts)) or "the"
            self.fail(f"give {count} names with commas between, not {value!r}.")
        if len(set(names)) < len(names):
            self.fail(f"{value!r} repeats a name.")
        return names


class Fraction(click.ParamType):  # type: ignore[type-arg]
    """A number strictly between 0 and 1."""

    name = "fraction"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from bqcp.posterior.levels import as_fraction

        try:
            return as_fraction(click.FLOAT.convert(value, param, ctx), "it")
        except ValueError as error:
            self.fail(str(error))


class Grouped(click.Option):
    """An option that --help lists under a heading. If it is not given, its value is None."""

    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, default=None, **settings)
        self.heading = heading


class Command(click.Command):
    """A command whose --help sorts its options under their headings."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click would keep the last value of a repeated option, and drop the others without a word.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not ctx.resilient_parsing:
                raise click.UsageError(
                    f"{option.opts[-1]} is given {count} times. Give it once.", ctx
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(line)
        for heading, lines in sections.items():
            with formatter.section(heading):
                formatter.write_dl(lines)


def _section(heading: str, **options: dict[str, Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for name, settings in reversed(options.items()):
            option = click.option(flag(name), cls=Grouped, heading=heading, **settings)
            function = option(function)
        return function

    return decorate


def _option(takes: Any, help: str, type: Any = str) -> dict[str, Any]:
    if takes is bool:
        return {"is_flag": True, "help": help}
    if isinstance(takes, tuple):
        return {"type": click.Choice(takes), "help": help}
    return {"metavar": takes, "type": type, "help": help}


def _delimiter(given: str) -> str:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if len(delimiter) != 1 or delimiter in '"\r\n' or not delimiter.isascii():
        raise click.BadParameter(f"give one ASCII character, or tab; not {given!r}.")
    return delimiter


def _bounds(given: str) -> tuple[float, ...]:
    with suppress(ValueError):
        low, high = (end.strip() for end in given.split(","))
        if (bounds := (float(low or "-inf"), float(high or "inf")))[0] < bounds[1]:
            return bounds
    raise click.BadParameter(
        f"give the lowest and then the highest value, as in 0,inf; not {given!r}."
    )


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise click.BadParameter(f"{name} is unknown. Try cp1252.") from None
    return name


_predictions = _section(
    "Columns (names match in any letter case)",
    observed=_option("COLUMN", "The outcome: a number, or a class label."),
    predicted=_option("COLUMN", "Point predictions, for intervals."),
    scale=_option("COLUMN", "With --predicted: a spread that widens each row's interval."),
    quantiles=_option(
        "LOW,HIGH", "Predicted quantiles, for intervals by CQR; or LOW,MEDIAN,HIGH.", Names(2, 3)
    ),
    probabilities=_option(
        "COLUMNS",
        "Class probabilities, for sets: cat,dog if the columns are named after the classes, or a "
        "pattern such as 'p_*', whose * is the class. One column is the class that it is named "
        "after, or else the second of two.",
        Names(),
    ),
    logits=_option(bool, "The columns of --probabilities hold logits."),
)
_shapes = _section(
    "Intervals and sets",
    score=_option(
        "NAME",
        f"With --predicted: {', '.join(POINT_SCORES)}. With --probabilities: "
        f"{', '.join(SET_SCORES)}.  [default: the first]",
        click.Choice(POINT_SCORES + SET_SCORES),
    ),
    adapt=_option("COLUMNS", "Learn each interval's place and width from these columns.", Names()),
    side=_option(("both", "upper", "lower", "equal_tails"), "The ends that are calibrated."),
    bounds=_option("LOW,HIGH", "The range of the outcome, such as 0,inf.", _bounds),
    classes=_option("LABELS", "The class of each listed column; 0,1 for a single one.", Names()),
    allow_empty=_option(bool, "Let a set leave out even the most probable label."),
    randomized=_option(bool, "Randomize aps or raps sets, or a kernel with --bandwidth."),
    seed=_option("N", "Seeds --randomized and --adapt.  [default: 0]", click.IntRange(0)),
)
_selections = _section(
    "Decisions and outliers, in place of intervals and sets (--alpha is the error rate allowed)",
    control=_option(
        "RATE",
        f"With --probabilities: find the threshold that controls {', '.join(CONTROLS[:-1])} or, "
        "by abstaining, accuracy.",
        click.Choice(CONTROLS),
    ),
    positive=_option("LABEL", "With --control: the class to select.  [default: 1 or true]"),
    outlier_score=_option("COLUMN", "Flag outliers by this score, where higher is stranger."),
    cut=_option("NUMBER", "With --predicted: flag rows whose outcome will be above it.", float),
)
_weighting = _section(
    "Weighting (at most one of --group, --by-class, --weights, --coordinates, --half-life)",
    group=_option("COLUMN", "Calibrate each group on its own rows. Repeat it for several keys.")
    | {"multiple": True},
    by_class=_option(bool, "Calibrate each true class on its own rows."),
    weights=_option("COLUMN", "Each row's density ratio, target over calibration population."),
    weight_bound=_option("NUMBER", "The largest value that a weight can take.", POSITIVE),
    coordinates=_option("X,Y", "Weight calibration rows by their distance.", Names()),
    metric=_option(
        ("euclidean", "haversine"), "haversine takes degrees, and km.  [default: from the names]"
    ),
    neighbors=_option("N", "Points in an adaptive kernel.  [default: 150]", click.IntRange(1)),
    bandwidth=_option("NUMBER", "A fixed bandwidth, in place of --neighbors.", POSITIVE),
    kernel=_option(("bisquare", "gaussian", "exponential"), "The kernel's shape."),
    half_life=_option("SPAN", "Halve weights with age: rows, units of --time, or such as 30days."),
    law=_option(("guarded", "kish", "scaled"), "The posterior under weights.  [default: guarded]"),
)
_dependence = _section(
    "Dependent rows (without these options, the order of the rows is tested)",
    units=_option("COLUMN", "Each row's subject or site. Only units are independent."),
    time=_option("COLUMN", "Each row's time, a number or a date. The rows are a series or panel."),
    independent=_option(bool, "The rows are independent, however they are sorted."),
)
READING = {
    "delimiter": _option("CHARACTER", "Between cells, such as tab.  [default: found]", _delimiter),
    "decimal_comma": _option(bool, "Where a table leaves it open, 2,400 is 2.4 and 2.400 is 2400."),
    "decimal_point": _option(bool, "Where a table leaves it open, 2.400 is 2.4 and 2,400 is 2400."),
    "encoding": _option("NAME", "For files that are not Unicode.  [default: cp1252]", _encoding),
    "sheet": _option("NAME", "A workbook's sheet.  [default: the one with the named columns]"),
    "totals": _option(("drop", "keep"), "What to do with rows that sum up the others."),
}
_reading = _section("Reading tables", **READING)
alpha_option = click.option(
    "--alpha",
    type=Fraction(),
    default=DEFAULT_ALPHA,
    show_default=True,
    help="The share of misses allowed.",
)


def confidence_option(
    help: str, default: float | None = DEFAULT_CONFIDENCE
) -> Callable[[Function], Function]:
    """--confidence, whose meaning each command states."""
    return click.option(
        "--confidence", type=Fraction(), default=default, show_default=True, help=help
    )


def calibration_options(function: Function) -> Function:
    """Add the options of a `Recipe` and of `Reading`."""
    return _predictions(_shapes(_selections(_weighting(_dependence(_reading(function))))))


def gathered(record: type[Record], options: dict[str, Any]) -> Record:
    """The dataclass `record`, filled from the options that have its fields' names."""
    names = inspect.signature(record).parameters
    return record(**{name: options[name] for name in names})


def check_output(output: Path, suffixes: Iterable[str] | None, *inputs: Input | None) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    for path in (file.path for file in inputs if file and not file.is_pipe):
        if output.exists() and output.samefile(path):
            raise click.UsageError(f"{output} is an input. Choose another name for the output.")
        if output.resolve().is_relative_to(path.resolve()):
            raise click.UsageError(f"{output} is inside an input. Choose another folder.")
    if suffixes and output.suffix.lower() not in suffixes:
        raise click.UsageError(f"The name of {output} must end in one of {', '.join(suffixes)}.")
    if not output.parent.is_dir():
        raise click.UsageError(f"Cannot write {output}: there is no folder {output.parent}.")
