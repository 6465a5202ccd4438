"""Intervals from one call, with no rows set aside."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d, get_tags

from bqcp.calibration.evidence import Scores
from bqcp.inputs.arrays import Floats, Ints, Seed, as_floats
from bqcp.inputs.errors import InputError, collected_warnings
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.calibrated import Learnt
from bqcp.predictors.cross.base import CrossFitted, Method
from bqcp.predictors.cross.fits import HeldOut
from bqcp.predictors.distribution import PredictiveDistribution
from bqcp.predictors.folds import Split
from bqcp.predictors.regressor import ConformalRegressor
from bqcp.predictors.targets import as_targets, model_outputs
from bqcp.scores.adaptive import MOST_ROWS
from bqcp.scores.intervals import covering_scores
from bqcp.scores.plus import FoldScores, Plus, ordinal_ranks
from bqcp.scores.regression import Score
from bqcp.scores.sides import Side, TailScores, each_end, on_side


class CrossConformalRegressor(RegressorMixin, CrossFitted, ConformalRegressor):
    """A scikit-learn regressor with intervals, for which every row both trains and calibrates.

    It has every method of `ConformalRegressor`, and predicts with the mean of the fitted copies.

    Parameters
    ----------
    model : scikit-learn regressor, or several of them
        Copies are fitted. Put any preprocessing inside it, as a pipeline.
    cv : int, scikit-learn splitter, list of (train, test), or "oob"
        A number deals the rows, or the units, into so many folds at random. "oob" fits a forest or
        another bagged model once, and holds out the rows that each member did not draw.
    conformity_score
        As `score` in `ConformalRegressor`. "adaptive" sets no rows aside here.
    method : {"pooled", "plus"}
        "pooled" puts all held-out scores around the mean prediction. "plus" is CV+ and, with
        `LeaveOneOut`, the jackknife+: slower, with a proved level of about 1 - 2 alpha. Under
        "adaptive" it cross-fits again inside each fold, so that no scale has seen the fold.
    weighting, law, side, bounds
        As for `ConformalRegressor`.
    random_state : int, Generator or None
        Seeds the folds and the "adaptive" score, but not the model.
    n_jobs : int, optional
        joblib's workers for the fits. Results do not depend on it.

    Attributes
    ----------
    model_
        The fitted copies, in ``model_.members``.
    guarantee_ : str
        What holds for this fit.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> rng = np.random.default_rng(0)
    >>> X = rng.random((300, 1))
    >>> reg = CrossConformalRegressor(LinearRegression()).fit(X, rng.normal(0, X[:, 0]))
    >>> calm, noisy = np.diff(reg.predict_interval([[0.1], [0.9]])).ravel()
    >>> print(noisy > 3 * calm)
    True
    """

    def __init__(
        self,
        model: Any,
        cv: Any = 5,
        conformity_score: Any = "adaptive",
        method: Method = "pooled",
        *,
        weighting: Any = None,
        law: LawChoice = "guarded",
        side: Side = "both",
        bounds: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.cv = cv
        self.conformity_score = conformity_score
        self.method = method
        self.weighting = weighting
        self.law = law
        self.side = side
        self.bounds = bounds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        self._start(X, y)
        on_side(self._score, self.side)  # refuses bad settings before any model is fitted
        targets = as_targets(y)
        units = self._units_for_folds(X, targets[:, 0], units)
        if self.method == "plus":
            return self._learn_plus(X, y, units, targets.shape[1])
        held_out = self._held_out(self.model, X, y, units, _predictions)
        return self._learn_from(X, held_out.mean(), y, units, held_out.rows)

    def outputs(self, X: Any) -> Floats:
        if self.folds_ is None:
            return super().outputs(X)
        if self._adapts:
            return np.stack(list(self._models.each(_adaptive_outputs, X)), axis=1)
        return np.stack([self._read(one)[0] for one in self._models.each(_predictions, X)], axis=1)

    def evidence(self, outputs: Floats, y: Any) -> Scores:
        if self.folds_ is None:
            return super().evidence(outputs, y)
        return Scores(self.scores(outputs, y), kind=self._kind)

    def predict_distribution(self, X: Any, context: Any = None) -> PredictiveDistribution:
        """Each row's distribution of y, with `cdf`, `ppf`, `crps`, `pit` and `band`."""
        if self.folds_ is not None:
            raise InputError(
                "method='plus' gives intervals, but no distribution.",
                "Use method='pooled'.",
                field="method",
            )
        return super().predict_distribution(X, context)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.method == "pooled" and hasattr(self.model, "__sklearn_tags__"):
            tags.target_tags.multi_output = get_tags(self.model).target_tags.multi_output
        return tags

    @property
    def _sided(self) -> Score:
        score = self._score if self.folds_ is None else Plus(self._score, *self.folds_)
        return on_side(score, self.side, self.tails_)

    @property
    def _kind(self) -> Kind:
        return "approximate"

    def _raw(self, X: Any) -> Floats:
        return self._models.mean(_predictions, X)

    def _divided(self, blocks: Ints, units: Any, rng: np.random.Generator) -> Split:
        if len(blocks) > MOST_ROWS:
            return super()._divided(blocks, units, rng)
        return np.arange(len(blocks)), np.arange(len(blocks))

    def _learn_plus(self, X: Any, y: Any, units: Any, outputs: int) -> Learnt:
        if outputs > 1:
            raise InputError(
                f"method='plus' is for one output, and y has {outputs}.",
                "Use method='pooled'.",
                field="method",
            )
        held_out = self._held_out_for_plus(X, column_or_1d(y, warn=True), units)
        raw, rows = held_out.mean(), held_out.rows
        targets, (predictions,) = self._first_look(raw[:, 0] if self._adapts else raw, y)
        predictions = raw if self._adapts else predictions
        learnt = self._ranked([predictions], targets, rows)

        ends = (self._score, self._score) if self.side == "both" else each_end(self._score)
        folds, told = held_out.folds(), (predictions[rows], targets[rows, 0])
        self.folds_ = [FoldScores.of(covering_scores(one, *told), *folds) for one in ends]
        scores = learnt.evidence.largest.copy()
        if self.tails_ is None:
            scores[rows] = ordinal_ranks(scores[rows])
        else:
            self.tails_ = TailScores(*np.tile(np.arange(1.0, len(rows) + 1), (2, 1)))
        return Learnt(predictions[:, None], Scores(scores, kind=self._kind), rows)

    def _held_out_for_plus(self, X: Any, y: Any, units: Any) -> HeldOut:
        if not self._adapts:
            return self._held_out(self.model, X, y, units, _predictions)
        if isinstance(self.cv, str) and self.cv == "oob":
            raise InputError(
                "With method='plus', cv='oob' leaves no rows to learn the 'adaptive' score from.",
                "Pass conformity_score='absolute', or method='pooled'.",
                field="conformity_score",
            )
        inner = CrossConformalRegressor(
            self.model, bounds=self.bounds, random_state=self.draw_seed()
        )
        with collected_warnings():  # on the inner rows' order, which bears only on sharpness
            return self._held_out(inner, X, y, units, _adaptive_outputs)


def _predictions(member: Any, X: Any) -> Floats:
    predictions = as_floats(model_outputs(member, X), "predictions")
    return predictions[:, 0] if predictions.shape[1:] == (1,) else predictions


def _adaptive_outputs(member: CrossConformalRegressor, X: Any) -> Floats:
    return member.outputs(X)
