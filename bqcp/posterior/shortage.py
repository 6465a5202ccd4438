"""Why a threshold is infinite, and what would make it finite."""

from typing import TYPE_CHECKING

from bqcp.inputs.arrays import Ints
from bqcp.inputs.errors import CalibrationWarning
from bqcp.inputs.labels import listed
from bqcp.posterior.levels import describe_level
from bqcp.posterior.masses.base import Masses
from bqcp.posterior.planning import required_calibration_size

if TYPE_CHECKING:
    from bqcp.posterior.base import BasePosterior

MORE_WEIGHT = "Use more calibration points or flatter weights."


def where_short(posterior: "BasePosterior", rows: Ints) -> str:
    """Which entries of a batch, as words that follow "The threshold is infinite"."""
    if (labels := posterior.labels) is not None:
        return f" for {listed(list(dict.fromkeys(labels[row] for row in rows)))}"
    return f" in {len(rows):,} of {posterior.shape[0]:,} rows" if posterior.shape else ""


def size_shortage(
    posterior: "BasePosterior", rows: Ints, alpha: float, confidence: float | None
) -> CalibrationWarning:
    """These entries have too few rows, or too little weight."""
    needed = required_calibration_size(alpha / posterior.bound, confidence)
    level, fewest = describe_level(alpha, confidence), posterior.weighted.sizes[rows].min()
    where = where_short(posterior, rows)
    if posterior.terms.own_law and confidence is not None:
        return CalibrationWarning(
            f"The threshold is infinite{where}: no candidate qualifies at {level} under "
            f"law={posterior.law!r}.",
            f"That needs {needed} calibration points, and a concentration of about as much.",
        )
    if posterior.weighted.tails.weighted:
        return weight_shortage(where, alpha, confidence, posterior.bound, posterior.terms.remedy)
    if posterior.labels is None:
        return CalibrationWarning(
            f"The threshold is infinite: {level} needs {needed} calibration points, and "
            f"there are {fewest}."
        )
    return CalibrationWarning(
        f"The threshold is infinite{where}: {level} needs {needed} calibration "
        f"points in each group or class, and the smallest has {fewest}."
    )


def dependence_shortage(
    posterior: "BasePosterior", masses: Masses, rows: Ints, alpha: float, confidence: float | None
) -> CalibrationWarning | None:
    """The reason, if there would be enough rows were they independent."""
    if confidence is None or (units := posterior.units) is None:
        return None
    needed = required_calibration_size(alpha / posterior.bound, confidence)
    worth, sizes = (masses.tails.total / masses.test_weight)[rows], masses.sizes[rows]
    weakest, level = worth.argmin(), describe_level(alpha, confidence)
    if sizes.max() < needed or worth[weakest] >= needed:
        return None
    return CalibrationWarning(
        f"The threshold is infinite{where_short(posterior, rows)}: {level} needs {needed} "
        f"independent rows, and {sizes[weakest]:,} rows are worth {int(worth[weakest]):,}, since "
        f"{units}.",
        f"Use {'more units' if units.independent else 'a longer series'}, a larger alpha or a "
        "lower confidence.",
        fault=f"has an infinite threshold at {level}",
    )


def weight_shortage(
    where: str, alpha: float, confidence: float | None, bound: float, remedy: str
) -> CalibrationWarning:
    """Say why a weighted threshold is infinite."""
    needed = required_calibration_size(alpha / bound, confidence)
    return CalibrationWarning(
        f"The threshold is infinite{where}: {describe_level(alpha, confidence)} needs calibration "
        f"weight worth about {needed} times the test point's.",
        MORE_WEIGHT if confidence is None else remedy,
        fault=f"has an infinite threshold at {describe_level(alpha, confidence)}",
    )
