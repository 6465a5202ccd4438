"""Errors and warnings as one plain line each, in the words of the command line."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from bqcp.inputs.errors import CalibrationWarning, InputError

OPTION_NAMES = {"bound": "weight_bound", "random_state": "seed"}
"""The library's arguments whose options have other names."""
ADVICE = {
    "metric": "give --metric haversine for km, or --metric euclidean for degrees on a plane",
    "units": "name the subjects with --units or the times with --time; if the rows are independent "
    "and only sorted, give --independent",
}
"""For settings whose suggested value needs a word of explanation."""
MOST_WARNINGS = 10


@contextmanager
def plain_messages() -> Iterator[None]:
    """Inside, a user's mistake ends the command with its message and exit code 1."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives pipes a code page with few letters
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        # Each batch of a long table may give the same advice.
        if (line := _line(message)) not in shown and len(shown) <= MOST_WARNINGS:
            shown.add(line)
            line = line if len(shown) <= MOST_WARNINGS else "More warnings are left out."
            click.echo(f"Warning: {line}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise  # Click ends quietly when a reader such as head has had enough
        except (ValueError, OSError) as error:
            raise click.ClickException(_line(error)) from error


def flag(name: str) -> str:
    """The option that sets the parameter `name`."""
    return "--" + name.replace("_", "-")


def as_typed(name: str, value: Any) -> str:
    """The option as a user would type it, to give `name` this value."""
    if value is True:
        return flag(name)
    if name == "group":
        return " ".join(f"--group {column}" for column in value)
    return f"{flag(name)} {','.join(map(str, value)) if isinstance(value, tuple) else value}"


def _line(message: object) -> str:
    if isinstance(message, InputError | CalibrationWarning):
        message = f"{message.problem} {_remedy(message.settings) or message.remedy}"
    return " ".join(str(message).splitlines()).strip()


def _remedy(settings: dict[str, Any]) -> str:
    """The library's advice, for those of its settings that are options."""
    from bqcp.cli.recipe import Recipe

    named = {OPTION_NAMES.get(name, name): value for name, value in settings.items()}
    steps = [
        ADVICE.get(name)
        or (f"set {flag(name)} to suit" if value is None else f"give {as_typed(name, value)}")
        for name, value in named.items()
        if hasattr(Recipe, name) and value is not False
    ]
    advice = ", or ".join(steps)
    return advice and f"{advice[0].upper()}{advice[1:]}."
