"""The two levels that users choose: `alpha` and `confidence`."""

from fractions import Fraction
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Bools, Floats
from bqcp.inputs.errors import InputError

DIGITS = 12
SLACK = 2.0**-42


def decimal(value: float) -> str:
    """`value` as it was meant: to 12 significant digits, so that ``1 - 0.9`` is 0.1."""
    return f"{value:.{DIGITS}g}"


def as_alphas(alpha: Any, bound: float = 1.0) -> Floats:
    """One alpha (shape ``()``) or several (shape ``(A,)``), each strictly inside (0, bound)."""
    given = np.asarray(alpha)
    if given.ndim > 1 or given.size == 0:
        raise InputError(
            f"alpha must be a number or a flat sequence, not shape {given.shape}.", field="alpha"
        )
    return np.array([as_fraction(one, "alpha", bound) for one in given.flat]).reshape(given.shape)


def as_confidence(confidence: Any) -> float | None:
    """A probability strictly inside (0, 1), or None for the posterior-mean rule."""
    return None if confidence is None else as_fraction(confidence, "confidence")


def as_fraction(value: Any, name: str, bound: float = 1.0) -> float:
    """One number strictly inside (0, bound), rounded by `decimal`."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        raise InputError(
            f"{name} must be one number between 0 and {bound:g}, not {value!r}.", field=name
        )
    # The shortest text of a float32 is the decimal that was typed; its float64 value is not.
    level = float(decimal(float(str(value))))
    if not 0 < level < bound:
        hint = ""
        if bound == 1 and 1 < level < 100:
            meant = f"{level:g}% is {level / 100:g}"
            if name == "alpha" and level > 50:
                meant = f"for {level:g}% coverage, use alpha={1 - level / 100:g}"
            hint = f" It is a fraction, not a percentage: {meant}."
        raise InputError(
            f"{name} must lie strictly between 0 and {bound:g}, not {level:g}.{hint}", field=name
        )
    return level


def describe_level(alpha: float, confidence: float | None) -> str:
    """The levels as a user would pass them."""
    return f"alpha={alpha:g}" + ("" if confidence is None else f" with {confidence=:g}")


def allowed_weight(alpha: float, total: Floats) -> Floats:
    """The weight that may lie above a threshold: ``alpha * total``.

    A little slack absorbs the rounding in sums of weights. Where `total` is a whole number, the
    result compares with whole numbers as exact arithmetic would, so equal weights give exact ranks.
    """
    allowed = alpha * total * (1 + SLACK)
    close = (np.abs(allowed - np.rint(allowed)) <= 4 * SLACK * allowed) & (total % 1 == 0)
    if close.any():
        exact = Fraction(decimal(alpha))
        totals, which = np.unique(total[close], return_inverse=True)
        whole = np.array([float(exact * int(one) // 1) for one in totals])[which]
        allowed[close] = np.clip(allowed[close], whole, np.nextafter(whole + 1, 0))
    return allowed


def is_confident(probability: Floats, confidence: Floats | float) -> Bools:
    """Whether `probability` reaches `confidence`. One that misses by rounding alone does."""
    return probability >= confidence - confidence * (4 * SLACK * (1 - confidence) + 2.0**-52)
