"""Errors and warnings. Their parts are attributes, so that no caller has to read a message."""

import functools
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

INTERNAL = str(Path(__file__).parents[1]), functools.__file__
"""Where a warning never points. A cached property runs inside functools."""


class _Advice(Exception):
    def __init__(
        self,
        problem: str,
        remedy: str = "",
        *,
        field: str | None = None,
        row: int | None = None,
        fault: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(f"{problem} {remedy}".rstrip())
        self.problem, self.remedy, self.settings = problem, remedy, settings or {}
        self.field, self.row, self.fault = field, row, fault


class InputError(_Advice, ValueError):
    """An argument cannot be used. The message is the `problem`, and then the `remedy`.

    Attributes
    ----------
    field : str or None
        The argument at fault.
    row : int or None
        The position of its first bad row.
    fault : str or None
        What is wrong with that row, as words that can follow any name for it: "is missing".
    settings : dict
        The arguments that the remedy would change, each with a value if one can be suggested.

    Examples
    --------
    >>> from bqcp import Posterior
    >>> try:
    ...     Posterior([1.0, float("nan")])
    ... except InputError as error:
    ...     print(error.field, error.row, error.remedy)
    scores 1 Fill it in or remove the row.
    """


class CalibrationWarning(_Advice, UserWarning):
    """The calibration set cannot support what was asked. It has `InputError`'s attributes."""

    @property
    def topic(self) -> str:
        """The same for two warnings that differ only in how many rows they count."""
        return f"{self.fault or self.problem} {self.remedy}"


def require_able(value: Any, member: str, name: str, expected: str) -> None:
    """Refuse an object of the wrong kind, which lacks the `member` that the caller is to use."""
    if not hasattr(type(value), member):
        raise InputError(f"{name} must be {expected}, not a {type(value).__name__}.", field=name)


_collected: ContextVar[list[CalibrationWarning] | None] = ContextVar("collected", default=None)


def warn(warning: CalibrationWarning | str) -> None:
    """Issue a `CalibrationWarning` that points at the user's line, however deep the call."""
    warning = CalibrationWarning(warning) if isinstance(warning, str) else warning
    if (collected := _collected.get()) is not None:
        collected.append(warning)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(INTERNAL):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def collected_warnings() -> Iterator[list[CalibrationWarning]]:
    """Inside, `warn` adds to a list. Unlike `warnings.catch_warnings`, no other thread notices."""
    collected: list[CalibrationWarning] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
