"""From `units` as a user passes it to the units that a posterior allows for."""

from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, require_same_length
from bqcp.inputs.codes import dense_ranks
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.labels import as_labels, factorize
from bqcp.posterior.dependence.row_order import detect, period_of
from bqcp.posterior.dependence.serial import Serial, Series
from bqcp.posterior.dependence.sorting import is_sorted
from bqcp.posterior.dependence.units import Basis, Units
from bqcp.storage.objects import Stored


@dataclass(frozen=True, eq=False)
class StatedUnits(Stored):
    """What is known of some rows' dependence before their scores are looked at."""

    basis: Basis = "independent"
    """With "row order" nothing was stated, and the order is to be tested."""
    codes: Ints | None = None
    """Each row's unit or step in time, from 0. A series without them is in row order."""
    errors: Floats | None = None
    """The first rows' signed errors, in which a pattern shows soonest; without any, the scores."""
    least: float = 1.0
    """A design effect that a series is known to have at least."""

    def codes_for(self, size: int) -> Ints:
        """`codes`, or else a code of its own for each of `size` rows."""
        return np.arange(size) if self.codes is None else self.codes

    def take(self, rows: Ints) -> Self:
        """For these rows, which stay in their order."""
        codes = None if self.codes is None else dense_ranks(self.codes[rows])[0]
        if self.basis == "series":  # gaps in time are kept, so that a period still fits
            codes = rows if self.codes is None else self.codes[rows]
        errors = None if self.errors is None else self.errors[rows[rows < len(self.errors)]]
        return replace(self, codes=codes, errors=errors)

    def design(self, values: Callable[[], Floats], groups: Ints | None = None) -> "Design | None":
        return None if self.basis == "independent" else Design(self, values, groups)

    def found(self, values: Floats, groups: Ints | None = None) -> list[Units]:
        """The units of each row of scores or losses, (m, n); none if the rows are independent."""
        if self.basis == "independent":
            return []
        if self.basis == "row order":
            ordered = is_sorted(values[0], groups)
            series = None if ordered else detect(values[0], groups, self.errors)
            return [] if series is None else [series]
        size = values.shape[1]
        codes = self.codes_for(size)
        count = size if self.codes is None else int(codes.max()) + 1
        if self.basis == "units":
            return [Units(codes, count)] * len(values)
        periods = [period_of(one, self.codes) for one in values]
        if periods == [1] and self.errors is not None:
            steps = None if self.codes is None else self.codes[: len(self.errors)]
            periods = [period_of(self.errors, steps)]
        each = {one: Series(codes, count, one, least=self.least) for one in set(periods)}
        return [each[period] for period in periods]


def as_stated(units: Any, size: int) -> StatedUnits:
    """A user's `units` for `size` rows, checked. None stands for independent rows."""
    if units is None or (isinstance(units, str) and units == "independent"):
        return StatedUnits()
    if isinstance(units, Serial):
        if units.times is None:
            return StatedUnits("series")
        steps = units.series(size).codes
        require_same_length(scores=range(size), times=steps)
        return StatedUnits("series", steps)
    if isinstance(units, type) or np.isscalar(units):
        raise InputError(
            f'units must be a label for each row, Serial(times) or "independent", not {units!r}.',
            "Pass the column itself, not its name." if isinstance(units, str) else "",
            field="units",
        )
    codes, distinct = _coded(units)
    require_same_length(scores=range(size), units=codes)
    return StatedUnits("units", codes) if len(distinct) < size else StatedUnits()


def stated_or_tested(units: Any, size: int) -> StatedUnits:
    """As `as_stated`, but None asks for the row order to be tested."""
    return StatedUnits("row order") if units is None else as_stated(units, size)


def column_of(units: Any) -> Any:
    """The part of a user's `units` that has a value for each row."""
    return units.times if isinstance(units, Serial) else units


@dataclass(frozen=True, eq=False)
class Design:
    """The units of a table, found when a statement first needs them. The mean rule never does."""

    stated: StatedUnits
    values: Callable[[], Floats]
    """Gives the scores or losses in row order: (n,), or (m, n) for a batch of tables."""
    groups: Ints | None = None
    """The groups within which the row order is tested."""

    @cached_property
    def tables(self) -> list[Units]:
        """The units of each table; none if the rows are independent."""
        found = self.stated.found(np.atleast_2d(self.values()), self.groups)
        if found and found[0].basis == "row order":
            warn(
                CalibrationWarning(
                    f"The calibration rows are not independent: {found[0]}. Statements of "
                    "confidence now treat them as a series, which may widen them.",
                    "Pass units= to calibrate: each row's subject or site, or Serial(times). If "
                    'the rows are independent and only sorted, pass units="independent".',
                    field="units",
                    settings={"units": None},
                )
            )
        return found

    @property
    def units(self) -> Units | None:
        return self.tables[0] if self.tables else None


def design_of(units: Any, size: int, values: Callable[[], Floats]) -> Design | None:
    """The design that a user's `units` states for `size` rows; None if they are independent."""
    return as_stated(units, size).design(values)


def _coded(units: Any) -> tuple[Ints, Sized]:
    """Each row's code, and the distinct labels. Whole numbers need no hashing."""
    if getattr(getattr(units, "dtype", None), "kind", None) == "i":
        units = as_labels(units, "units")
        if units.dtype.kind == "i":
            return dense_ranks(units)
    return factorize(units, "units")
