"""From what a user passes as `weighting` to a `Weighting`."""

from dataclasses import dataclass
from typing import Any, cast

from bqcp.inputs.errors import InputError
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.product import Product
from bqcp.weighting.weights import EqualWeights, Weights


def as_weighting(weighting: Any) -> Weighting:
    if weighting is None:
        return Unweighted()
    if isinstance(weighting, type):
        raise InputError(
            "weighting is a class.", f"Pass an instance: {weighting.__name__}().", field="weighting"
        )
    if isinstance(weighting, list | tuple):
        return Product(tuple(map(as_weighting, weighting)))
    if hasattr(weighting, "bind"):
        return cast(Weighting, weighting)
    if callable(getattr(weighting, "weights", weighting)):
        return OwnWeighting(weighting)
    raise InputError(
        "weighting must be Groups(), DensityRatio(...), GeoKernel(...), Decay(...), ByClass(), a "
        "Weighting, a function of (context, calibration_context), or a list of those; not "
        f"{weighting!r}.",
        field="weighting",
    )


class OwnWeighting(Weighting):
    """A user's function, or an object that has `weights` without being a `Weighting`."""

    def __init__(self, source: Any) -> None:
        self.function = source if callable(source) else source.weights
        self.averages_over = getattr(source, "averages_over", self.averages_over)
        self.assumes = getattr(source, "assumes", self.assumes)

    def weights(self, context: Any, calibration_context: Any) -> Any:
        return self.function(context, calibration_context)


@dataclass(frozen=True)
class Unweighted(Weighting):
    averages_over = "all rows"
    assumes = "New rows come from the same distribution as the calibration rows."
    entries = "all"

    def read(self, context: Any, X: Any) -> None:
        if context is not None:
            raise InputError(
                "context was given, but there is no weighting to look at it.",
                "Pass weighting=Groups(), GeoKernel() or another when you make the predictor. "
                "If these labels are subjects or sites, pass them as units= instead.",
                field="context",
            )

    def bind(self, rows: CalibrationRows) -> Weigher:
        return EqualWeigher(self, rows)

    def reads_like(self, other: Weighting) -> bool:
        return True


class EqualWeigher(Weigher):
    def weights(self, context: Context | None, confident: bool) -> Weights:
        return EqualWeights()
