"""The rates that a threshold can control, each with its rows, its errors and its score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import listed


@dataclass(frozen=True)
class Control:
    """A row is selected if its value reaches the threshold. To select it is right, or wrong."""

    name: str
    among: bool | None
    """The rate is over the right rows (True), the wrong ones (False), or those selected (None)."""
    price: str
    """The rate that is given up for it."""
    answers: bool = False
    """Whether a selected row gets its likeliest class, and not the positive one."""

    @property
    def counts_errors(self) -> bool:
        """Whether the rate is that of the errors, and so should be low."""
        return self.among is False

    @property
    def sign(self) -> int:
        """From a threshold on the values to one on the scores, which is safer when higher."""
        return -1 if self.among else 1

    def scores(self, values: Floats) -> Floats:
        """The lowest threshold on the scores at which a row of the class `among` is no error."""
        return -values if self.among else np.nextafter(values, np.inf)

    def counted(self, selected: Bools, right: Bools) -> Bools:
        """The rows that the rate is over."""
        return selected if self.among is None else np.asarray(right == self.among)

    def rate(self, errors: Any) -> Any:
        """The rate, where this share of the counted rows are errors."""
        return errors if self.counts_errors else 1 - errors

    def paid(self, right_selected: Any, selected: Any, right: Any, rows: Any) -> Any:
        """The `price`, from counts of rows."""
        if self.answers:
            return selected / rows
        return right_selected / np.maximum(selected if self.among else right, 1)


CONTROLS = {
    "precision": Control("precision", None, "recall"),
    "recall": Control("recall", True, "precision"),
    "false_positive_rate": Control("false-positive rate", False, "recall"),
    "accuracy": Control("accuracy when answering", None, "share answered", answers=True),
}


def as_control(control: Any) -> Control:
    if not isinstance(control, str) or control not in CONTROLS:
        raise InputError(
            f"control must be one of {listed(list(CONTROLS))}, not {control!r}.", field="control"
        )
    return CONTROLS[control]
