"""What the cross-conformal regressor and classifier share, as scikit-learn estimators."""

from numbers import Number
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import check_cv
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import validate_data

from bqcp.calibration.question import Columns, Question
from bqcp.inputs.arrays import Floats, Ints, as_array, require_same_length, row_blocks
from bqcp.inputs.columns import row_count, take_rows
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.posterior.dependence.design import as_stated
from bqcp.predictors.base import Predictor
from bqcp.predictors.cross.fits import FoldModels, HeldOut, Reader, cross_fitted, out_of_bag
from bqcp.predictors.folds import (
    RUNS,
    dealt_folds,
    natural_runs,
    neighbours_are_alike,
    splitter_folds,
)
from bqcp.scores.plus import FoldScores

Method: TypeAlias = Literal["pooled", "plus"]

BLOCK_CELLS = 2**22
"""Of test rows and models. With method="plus", X goes to the models in blocks of this size."""
POOLED = (
    "Approximate: held-out scores stand in for those of new rows, which is close if the fitted "
    "models agree, and errs on the wide side if averaging them helps."
)
PLUS = (
    "On average over data sets, coverage is at least about 1 - 2 alpha for any model, if the rows "
    "are independent and the folds ignore y. 1 - alpha itself, and any confidence, are approximate."
)
UNPROVED = (
    "Approximate: the level of 1 - 2 alpha is proved only for independent, unweighted rows, in "
    "folds that each train on all the other rows."
)


class CrossFitted(BaseEstimator, Predictor):
    """A predictor that fits copies of `model`, so that every row both trains and calibrates."""

    cv: Any
    method: Method
    conformity_score: Any

    model_: FoldModels
    guarantee_: str
    folds_: list[FoldScores] | None = None
    """With method="plus": the held-out scores by fold, for the sets or for each end."""

    def fit(self, X: Any, y: Any, context: Any = None, units: Any = None) -> Self:
        """Fit the model without each fold, and calibrate on the rows that were held out.

        `context` and `units` are as for `calibrate`. Folds keep each unit whole, and under
        `Serial` they are stretches of time. With no `units`, the order of y is tested, and
        runs of rows stay together if neighbours are alike.
        """
        return self.calibrate(X, y, context, units)

    def calibrate(self, X: Any, y: Any, context: Any = None, units: Any = None) -> Self:
        """The same as `fit`."""
        if y is not None and not isinstance(y, list | tuple) and not hasattr(y, "shape"):
            y = as_array(y)
        (X,), (y,) = indexable(X), indexable(y)
        if y is not None:
            require_same_length(X=range(row_count(X)), y=range(row_count(y)))
        return super().calibrate(X, y, context, units)

    def require_calibrated(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")

    def set_params(self, **params: Any) -> Self:
        """Change the arguments, also the model's as ``model__name``. Any fit is dropped."""
        super().set_params(**params)
        for name in [name for name in vars(self) if name.endswith("_") or name == "_calibration"]:
            delattr(self, name)
        return self

    def state(self) -> dict[str, Any]:
        """The fitted models are code, and come back as ``load(path, model=saved.model_)``."""
        cv = self.cv if isinstance(self.cv, int | str) else len(self.model_.members)
        return super().state() | {"model": self.model_, "cv": cv}

    def __sklearn_is_fitted__(self) -> bool:
        return "_calibration" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.model, "__sklearn_tags__"):
            inner = get_tags(self.model).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    @property
    def _chosen_score(self) -> Any:
        return self.conformity_score

    @property
    def _outputs_per_model(self) -> int:
        """The most that one model gives for a row: here the four of the "adaptive" score."""
        return 4

    @property
    def _models(self) -> FoldModels:
        self.require_calibrated()
        if not hasattr(self.model_, "members"):
            raise InputError(
                "This calibration needs the models that were fitted for it.",
                "Pass its attribute model_ to load, as model=.",
                field="model",
            )
        return self.model_

    def _start(self, X: Any, y: Any) -> None:
        if self.method not in ("pooled", "plus"):
            raise InputError(
                f"method must be 'pooled' or 'plus', not {self.method!r}.", field="method"
            )
        models = self.model if isinstance(self.model, list | tuple) else [self.model]
        if not all(hasattr(one, "fit") or hasattr(one, "members") for one in models):
            raise InputError(
                f"model must be a scikit-learn estimator, not {self.model!r}.", field="model"
            )
        if np.ma.is_masked(y):
            raise InputError(
                "y is masked, and the model would be fitted to the values behind the mask.",
                "Fit the model yourself, and calibrate a ConformalRegressor on other rows.",
                field="y",
            )
        if np.iscomplexobj(y):
            raise InputError("Complex data not supported.", "Pass a real y.", field="y")
        validate_data(self, X, y, skip_check_array=True)
        self.folds_ = None

    def _units_for_folds(self, X: Any, outcomes: Floats, units: Any) -> Any:
        """`units`; or, if none were given and neighbouring rows are alike, runs of them."""
        is_bagged = isinstance(self.cv, str)
        is_dealt = is_bagged or isinstance(self.cv, Number)
        if units is not None or not is_dealt:
            return units
        if not neighbours_are_alike(X, outcomes, is_classifier(self)):
            return None
        effect = (
            "Out of bag, a row is predicted from its neighbours, so coverage may be far too low."
            if is_bagged
            else "Folds now keep runs of rows together, which may widen the predictions."
        )
        warn(
            CalibrationWarning(
                f"Rows that stand near each other have similar outcomes. {effect}",
                "Pass a number of folds, and units= to fit: each row's subject or site, or "
                'Serial(times). If the rows are independent and only sorted, pass "independent".',
                field="units",
            )
        )
        return None if is_bagged else natural_runs(X, len(outcomes), max(RUNS, 3 * int(self.cv)))

    def _held_out(
        self, model: Any, X: Any, y: Any, units: Any, read: Reader, strata: Ints | None = None
    ) -> HeldOut:
        """Fit `model_`, and say which guarantee these folds give."""
        rows = len(y)
        stated, complete = as_stated(units, rows), True
        if isinstance(self.cv, str) and self.cv == "oob":
            if stated.basis != "independent":
                raise InputError(
                    "cv='oob' cannot keep units together, because the model draws single rows.",
                    "Pass a number of folds.",
                    field="cv",
                )
            self.model_, held_out = out_of_bag(model, X, y, read)
        else:
            if self.cv is None or isinstance(self.cv, Number | str):
                rng = np.random.default_rng(self.draw_seed())
                folds = dealt_folds(self.cv, stated, rows, rng, strata)
            else:
                folds = splitter_folds(check_cv(self.cv), stated, X, y, rows)
            self.model_, held_out = cross_fitted(model, X, y, folds, read, self.n_jobs)
            complete = all(len(train) + len(test) == rows for train, test in folds)
            complete &= len(held_out.rows) == sum(len(test) for _, test in folds) == rows
        is_proved = complete and self.weighting is None and stated.basis == "independent"
        self.guarantee_ = POOLED if self.method == "pooled" else PLUS if is_proved else UNPROVED
        return held_out

    def _predicted(
        self, question: Question, X: Any, context: Any
    ) -> tuple[NDArray[Any], NDArray[Any], Columns]:
        if self.folds_ is None:
            return super()._predicted(question, X, context)
        (X,) = indexable(X)
        rows = row_count(X)
        answers = self._answers_for(question, X, rows, context)
        thresholds = np.broadcast_to(answers["threshold"], (rows, *answers["threshold"].shape[1:]))
        width = len(self._models.members) * self._outputs_per_model
        means: list[Floats] = []
        sets = []
        for block in row_blocks(rows, width, BLOCK_CELLS) if rows else [slice(0)]:
            outputs = self.outputs(take_rows(X, np.arange(rows)[block]))
            means.append(outputs.mean(axis=1, keepdims=True))
            numbers = None if self.row_numbers is None else self.row_numbers[block]
            part = self if numbers is None else self.numbered(numbers)
            sets.append(part.nested_sets(outputs, thresholds[block]))
        return np.concatenate(means), np.concatenate(sets), answers
