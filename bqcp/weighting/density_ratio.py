"""Weights for covariate shift: the target's density over the calibration set's."""

from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix, one_column, require
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_table, stacked
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.weights import as_weights
from bqcp.storage.objects import Stored
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting, required
from bqcp.weighting.shared import SharedWeigher


@dataclass(frozen=True)
class DensityRatio(Weighting):
    """Weight each row by ``f(context)``, the likelihood ratio of target to source covariates.

    `context` reaches `f` untouched, and defaults to X. The ratio may have any constant factor.
    The test weight is `f` at the test point or, under a confidence rule, the `bound` if you state
    one: the largest value that `f` can take. A ratio above it is an error.

    >>> from bqcp import ConformalRegressor
    >>> x = np.linspace(0, 4, 200)
    >>> reg = ConformalRegressor(weighting=DensityRatio(np.exp))
    >>> reg.calibrate(np.zeros(200), x, context=x).predict_interval([0], context=[2.0]).round(2)
    array([[-3.9,  3.9]])
    """

    f: Callable[[Any], Any]
    bound: float | None = None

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
        if self.bound is not None and not 0 < self.bound < np.inf:
            raise InputError(
                f"bound must be positive and finite, not {self.bound!r}.", field="bound"
            )

    @classmethod
    def fit(cls, X_source: Any, X_target: Any, classifier: Any = None) -> Self:
        """Estimate the ratio from the odds of a classifier that tells target rows from source rows.

        Keep `X_source` apart from the calibration rows: weights fitted on those rows are biased
        low on them. The default is logistic regression on standardised numeric columns. A
        `classifier` of your own is cloned, and sees data frames as they are. Columns that have
        names are matched by them.
        """
        from sklearn.base import clone
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        columns = column_names(X_source) or column_names(X_target)
        X_target = in_known_order(X_target, columns, "X_target")
        if classifier is None:
            X_source, X_target = as_matrix(X_source, "X_source"), as_matrix(X_target, "X_target")
        source, target = as_table(X_source), as_table(X_target)
        both = stacked(X_source=source, X_target=target)
        is_target = np.arange(both.shape[0]) >= source.shape[0]
        prior_odds = target.shape[0] / source.shape[0]
        if classifier is not None:
            fitted = clone(classifier).fit(both, is_target)
            return cls(ClassifierOdds(fitted, prior_odds, columns))
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        scaler, logistic = model.fit(both, is_target)
        slopes = logistic.coef_[0] / scaler.scale_
        intercept = logistic.intercept_[0] - np.log(prior_odds)
        return cls(LogisticOdds(scaler.mean_, slopes, intercept, columns))

    @property
    def estimated(self) -> bool:
        """Whether the ratio came from `fit`."""
        return isinstance(self.f, ClassifierOdds | LogisticOdds)

    def read(self, context: Any, X: Any) -> Context:
        covariates = required(X if context is None else context, "DensityRatio", "the covariates")
        name = "The density ratio"
        return self.checked(one_column(as_weights(self.f(covariates), name), name))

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

    def test_weights(self, ratios: Floats, confident: bool) -> Floats:
        """The test weights of rows with these ratios."""
        return ratios if self.bound is None or not confident else np.full_like(ratios, self.bound)

    def kind(self, law: str, confident: bool) -> Kind:
        """The statement that thresholds make under `law`."""
        proved = law == "scaled" and confident and self.bound is not None and not self.estimated
        return "at least" if proved else "approximate"


@dataclass(frozen=True, eq=False)
class LogisticOdds(Stored):
    """``exp((x - centre) @ slopes + intercept)``."""

    centre: Floats
    slopes: Floats
    intercept: float
    columns: list[str] | None = None

    def __call__(self, X: Any) -> Floats:
        table = as_matrix(in_known_order(X, self.columns, "context"), "context")
        if table.shape[1] != len(self.slopes):
            raise InputError(
                f"The ratio was fitted on {len(self.slopes)} columns, but context has shape "
                f"{table.shape}.",
                "Pass the same covariates as context=.",
            )
        log_odds = np.vecdot(table - self.centre, self.slopes) + self.intercept
        return np.asarray(np.exp(np.minimum(log_odds, 700)))


@dataclass(frozen=True, eq=False)
class ClassifierOdds:
    """A fitted classifier's odds for the target, over the odds in its training rows."""

    classifier: Any
    prior_odds: float
    columns: list[str] | None

    def __call__(self, X: Any) -> Floats:
        table = as_table(in_known_order(X, self.columns, "context"))
        # Forests give probabilities of exactly 0 and 1, whose odds say more than any sample can.
        target = np.clip(self.classifier.predict_proba(table)[:, 1], 0.01, 0.99)
        return np.asarray(target / (1 - target) / self.prior_odds)


class RatioWeigher(SharedWeigher):
    def __init__(self, ratio: DensityRatio, rows: CalibrationRows) -> None:
        self.ratio = ratio
        super().__init__(ratio, rows, ratio.checked(rows.context))

    @property
    def effective_size(self) -> float:
        return float(self.tails.total[0] ** 2 / self.tails.squares[0])

    def typical(self, context: Context | None) -> Context | None:
        if context is not None:
            return super().typical(context)
        ratios = self.rows.context
        return np.quantile(ratios, [0.5], method="inverted_cdf", weights=ratios / self.scale)

    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        if context is None:
            return np.array(self.ratio.bound or self.scale, dtype=np.float64)
        return self.ratio.test_weights(context, confident)

    def kind(self, confident: bool) -> Kind:
        return self.ratio.kind(self.rows.law, confident)
