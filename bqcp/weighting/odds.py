"""Density ratios from the odds of a classifier that tells target rows from source rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, as_matrix
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.errors import InputError
from bqcp.inputs.frames import as_table, stacked
from bqcp.storage.objects import Stored


def fitted_odds(X_source: Any, X_target: Any, classifier: Any) -> tuple[Any, Floats]:
    """The ratio as a function, and the ratios of the target rows."""
    from sklearn.base import clone
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict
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
    if classifier is None:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        scaler, logistic = model.fit(both, is_target)
        slopes, intercept = logistic.coef_[0] / scaler.scale_, logistic.intercept_[0]
        odds = LogisticOdds(scaler.mean_, slopes, intercept - np.log(prior_odds), columns)
        return odds, odds(target)
    # A flexible classifier knows its own training rows, and would give those too high a ratio.
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    held_out = cross_val_predict(classifier, both, is_target, cv=folds, method="predict_proba")
    fitted = ClassifierOdds(clone(classifier).fit(both, is_target), prior_odds, columns)
    return fitted, fitted.of(held_out[is_target])


@dataclass(frozen=True, eq=False)
class LogisticOdds(Stored):
    """``exp((x - centre) @ slopes + intercept)``."""

    centre: Floats
    slopes: Floats
    intercept: float
    columns: list[str] | None = None

    estimated = True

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

    estimated = True

    def __call__(self, X: Any) -> Floats:
        table = as_table(in_known_order(X, self.columns, "context"))
        return self.of(self.classifier.predict_proba(table))

    def of(self, probabilities: Floats) -> Floats:
        # Forests give probabilities of exactly 0 and 1, whose odds say more than any sample can.
        target = np.clip(probabilities[:, 1], 0.01, 0.99)
        return np.asarray(target / (1 - target) / self.prior_odds)
