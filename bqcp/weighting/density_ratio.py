"""Weights for covariate shift: the target's density over the calibration set's."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, one_column, require
from bqcp.inputs.errors import InputError
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.tails import SharedTails
from bqcp.posterior.masses.unseen import Unseen
from bqcp.posterior.masses.weights import as_weights
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting, required
from bqcp.weighting.clipping import TargetRatios
from bqcp.weighting.odds import fitted_odds
from bqcp.weighting.shared import SharedWeigher
from bqcp.weighting.weights import RowWeights

FEW_TARGET_ROWS = 100
"""Below this, the target's size is the likely cause of an infinite threshold."""


@dataclass(frozen=True)
class DensityRatio(Weighting):
    """Weight each row by ``f(context)``, the likelihood ratio of target to source covariates.

    `context` reaches `f` untouched, and defaults to X. The ratio may have any constant factor.
    Without a confidence, the test weight is `f` at the test point. A confidence must also allow
    for heavy rows that the calibration set happens to lack, so it needs one of the following.

    Parameters
    ----------
    bound : float, optional
        The largest value that `f` can take, which is then the test weight. A ratio above it is an
        error. ``bound=np.inf`` makes no allowance.
    target : optional
        The contexts of unlabelled target rows, a few hundred or more. The ratio is then clipped,
        and the share of the target that this cuts off counts as missed. With neither argument,
        the rows of each call stand in for these.

    Examples
    --------
    >>> from bqcp import ConformalRegressor
    >>> x = np.linspace(0, 4, 200)
    >>> reg = ConformalRegressor(weighting=DensityRatio(np.exp))
    >>> reg.calibrate(np.zeros(200), x, context=x).predict_interval([0], context=[2.0]).round(2)
    array([[-3.9,  3.9]])
    """

    f: Callable[[Any], Any]
    bound: float | None = None
    target: Any = field(default=None, repr=False, compare=False)

    averages_over = "the target population"
    assumes = (
        "Only the covariates shift, and the density ratio describes that shift. An error in the "
        "ratio is not counted here."
    )
    entries = "weight"
    code_arguments = MappingProxyType({"f": "ratio"})

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise InputError(
                f"f must be a function of the context, not {type(self.f).__name__}.",
                "For weights that you already have, use DensityRatio(np.asarray) and pass them as "
                "context.",
                field="f",
            )
        if self.bound is not None and not (isinstance(self.bound, Real) and self.bound > 0):
            raise InputError(f"bound must be a positive number, not {self.bound!r}.", field="bound")
        if self.target is not None and not hasattr(self.target, "best_clip"):
            object.__setattr__(self, "target", TargetRatios.of(self._ratios(self.target, "target")))

    @classmethod
    def fit(cls, X_source: Any, X_target: Any, classifier: Any = None) -> Self:
        """Estimate the ratio from the odds of a classifier that tells target rows from source rows.

        Keep `X_source` apart from the calibration rows: weights fitted on those rows are biased
        low on them. The default is logistic regression on standardised numeric columns. A
        `classifier` of your own is cloned, and sees data frames as they are. Columns that have
        names are matched by them. The target rows' ratios are kept as `target`.
        """
        odds, ratios = fitted_odds(X_source, X_target, classifier)
        return cls(odds, target=TargetRatios.of(ratios))

    @property
    def clips(self) -> bool:
        return self.bound is None

    def read(self, context: Any, X: Any) -> Context:
        covariates = required(X if context is None else context, "DensityRatio", "the covariates")
        return self._ratios(covariates, "X" if context is None else "context")

    def _ratios(self, covariates: Any, field: str) -> Floats:
        ratios, name = self.f(covariates), "The density ratio" + " of target" * (field == "target")
        try:
            return self.checked(one_column(as_weights(ratios, name), name))
        except InputError as error:
            error.field = field
            raise

    def checked(self, ratios: Floats) -> Floats:
        if self.bound is not None:
            within = ratios <= self.bound * (1 + 1e-12)
            require(
                within,
                ratios,
                "The density ratio",
                "exceeds its bound",
                "Raise bound=.",
                field="context",
                settings={"bound": None},
            )
        return ratios

    def bind(self, rows: CalibrationRows) -> Weigher:
        return RatioWeigher(self, rows)

    def reads_like(self, other: Weighting) -> bool:
        return getattr(other, "f", None) is self.f

    def require_renewable(self) -> None:
        raise InputError(
            "A DensityRatio weights rows from the old population, and new labels come from the "
            "new one.",
            "To recalibrate, start from predictor.with_weighting(None).",
            field="recalibrate",
        )


class RatioWeigher(SharedWeigher):
    def __init__(self, ratio: DensityRatio, rows: CalibrationRows) -> None:
        super().__init__(ratio, rows, ratio.checked(rows.context))
        self.ratio, self.bounded = ratio, ratio.bound not in (None, np.inf)
        # Kish's law, and a law of the user's, are taken as they are published.
        self.clips = ratio.bound is None and rows.law in ("guarded", "scaled")
        self.target: TargetRatios | None = ratio.target if self.clips else None
        if self.target is not None and (count := len(self.target.ratios)) < FEW_TARGET_ROWS:
            self.remedy = (
                "A confidence also needs a few hundred rows of the target population, and has "
                f"{count}. Give more, or state the ratio's bound."
            )
        elif self.clips and self.target is None:
            self.remedy = (
                "A confidence also needs a few hundred rows of the target population: pass them as "
                "DensityRatio(f, target=), predict as many at once, or state the ratio's bound."
            )

    @property
    def effective_size(self) -> float:
        return float(self.tails.total[0] ** 2 / self.tails.squares[0])

    def facing(self, context: Context) -> Weigher:
        if not self.clips or self.target is not None:
            return self
        other = copy.copy(self)
        vars(other).pop("_clipped", None)
        other.target = TargetRatios.of(context)
        return other

    def typical(self, context: Context | None) -> Context | None:
        if context is not None:
            return super().typical(context)
        ratios = self.rows.context
        return np.quantile(ratios, [0.5], method="inverted_cdf", weights=ratios / self.scale)

    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        if context is not None and not (confident and self.bounded):
            return context
        shape = () if context is None else len(context)
        return np.full(shape, self.ratio.bound if self.bounded else self.scale, dtype=np.float64)

    def weights(self, context: Context | None, confident: bool) -> RowWeights:
        if confident and self.clips:
            return self._clipped.for_test_weights(
                np.full(() if context is None else len(context), self._clipped.test)
            )
        weights = super().weights(context, confident)
        has_bound = self.bounded and (confident or context is None)
        if has_bound or self.rows.law != "guarded":
            return weights
        return replace(weights, unseen=self._beyond_heaviest())

    def kind(self, confident: bool) -> Kind:
        known = self.bounded and not getattr(self.ratio.f, "estimated", False)
        return "at least" if known and confident and self.rows.law == "scaled" else "approximate"

    def _beyond_heaviest(self) -> Unseen | None:
        """What the mean rule's bounds allow for rows that are heavier than any seen."""
        if self.target is not None:
            return self.target.beyond(self.scale)
        if self.ratio.bound is None or not self.bounded:
            return None
        gap = max(self.ratio.bound - self.scale, 0)
        return Unseen(0.0, 0.0).with_gap(gap, self.scale * float(self.tails.total[0]))

    @cached_property
    def _clipped(self) -> RowWeights:
        ratios = self.rows.context
        if self.target is None:
            clip, unseen = self.scale or 1.0, Unseen(1 - 1e-9, 0.0)
        else:
            clip = self.target.best_clip(np.sort(ratios))
            unseen = self.target.beyond(clip)
        tails = SharedTails(np.minimum(ratios[self.members], clip) / clip, 1)
        if self.rows.law == "scaled":
            test = 1 + unseen.weight(tails.total + 1)
            return RowWeights(self.members, tails, test.reshape(()), "approximate")
        return RowWeights(self.members, tails, np.ones(()), "approximate", unseen)
