"""Sets of labels from one call, with no rows set aside."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from bqcp.calibration.evidence import Scores
from bqcp.inputs.arrays import Bools, Floats, Seed, as_array
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import factorize
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.calibrated import Learnt
from bqcp.predictors.classifier import ConformalClassifier
from bqcp.predictors.cross.base import CrossFitted, Method
from bqcp.predictors.models import predictions_of
from bqcp.scores.classes import class_codes
from bqcp.scores.plus import FoldScores, ordinal_ranks
from bqcp.scores.probabilities import row_maxima
from bqcp.scores.sets import every_score


class CrossConformalClassifier(ClassifierMixin, CrossFitted, ConformalClassifier):
    """A scikit-learn classifier with sets, for which every row both trains and calibrates.

    It has every method of `ConformalClassifier`, and predicts with the mean of the fitted copies.

    Parameters
    ----------
    model : scikit-learn classifier with `predict_proba`
    cv, random_state, n_jobs
        As for `CrossConformalRegressor`. Under "pooled", folds share each class evenly.
    conformity_score
        As `score` in `ConformalClassifier`.
    method : {"pooled", "plus"}
        "pooled" sets all held-out scores against the mean probabilities. "plus" gives
        cross-conformal sets: slower, with a proved level of about 1 - 2 alpha.
    allow_empty, randomized, weighting, law
        As for `ConformalClassifier`.

    Attributes
    ----------
    classes_, model_, guarantee_
        The sorted labels, the fitted copies, and what holds for this fit.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_wine(return_X_y=True)
    >>> CrossConformalClassifier(GaussianNB()).fit(X, y).predict_labels(X[:2])
    [[0], [0]]
    """

    logits = False

    def __init__(
        self,
        model: Any,
        cv: Any = 5,
        conformity_score: Any = "aps",
        method: Method = "pooled",
        *,
        allow_empty: bool = False,
        randomized: bool = False,
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.cv = cv
        self.conformity_score = conformity_score
        self.method = method
        self.allow_empty = allow_empty
        self.randomized = randomized
        self.weighting = weighting
        self.law = law
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row."""
        return self._top_labels(self.predict_proba(X))

    def predict_proba(self, X: Any) -> Floats:
        """The mean of the fitted copies' probabilities, in the order of `classes_`."""
        return self._models.mean(partial(_probabilities, self.classes_), X)

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        self._start(X, y)
        lowest, labels = self._score.lowest, column_or_1d(as_array(y), warn=True)
        factorize(y, "y")  # refuses gaps by their row
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has only one class, {labels[0]!r}.", field="y")
        read, strata = (
            partial(_probabilities, self.classes_),
            codes if self.method == "pooled" else None,
        )
        units = self._units_for_folds(X, codes.astype(np.float64), units)
        held_out = self._held_out(self.model, X, labels, units, read, strata)
        table, rows = held_out.mean(), held_out.rows
        self._seed_shares(table, codes)
        scores = self._scores(table, labels, self._shares(table, step=-1))
        if self.method == "pooled":
            return Learnt(table, Scores(scores, lowest, "approximate"), rows)
        self.folds_ = [FoldScores.of(scores[rows], *held_out.folds())]
        scores[rows] = ordinal_ranks(scores[rows])
        return Learnt(table[:, None], Scores(scores, kind="approximate"), rows)

    def outputs(self, X: Any) -> Floats:
        if self.folds_ is None:
            return self.predict_proba(X)
        return np.stack(list(self._models.each(partial(_probabilities, self.classes_), X)), axis=1)

    def scores(self, outputs: Floats, y: Any) -> Floats:
        if self.folds_ is None:
            return super().scores(outputs, y)
        return self.class_scores(outputs)[np.arange(len(outputs)), self._codes(outputs, y)]

    def evidence(self, outputs: Floats, y: Any) -> Scores:
        if self.folds_ is None:
            return Scores(super().evidence(outputs, y).values, self._score.lowest, "approximate")
        return Scores(self.scores(outputs, y), kind="approximate")

    def nested_sets(self, outputs: Floats, thresholds: Floats) -> Bools:
        if self.folds_ is None:
            return super().nested_sets(outputs, thresholds)
        limits = thresholds if thresholds.ndim == 3 else thresholds[:, None]
        return self.class_scores(outputs)[..., None] <= limits

    def class_probabilities(self, outputs: Floats) -> Floats:
        return outputs if self.folds_ is None else outputs.mean(axis=1)

    def class_scores(self, outputs: Floats) -> Floats:
        """With method="plus", each label's rank among the held-out scores."""
        if self.folds_ is None:
            return super().class_scores(outputs)
        (folds,), mean = self.folds_, self.class_probabilities(outputs)
        ranks, shares = np.empty(mean.shape), self._shares(mean)
        for rows, block in folds.by_fold(outputs):
            share = None if shares is None else shares[rows].repeat(block.shape[1])
            p = block.reshape(-1, mean.shape[1])
            scores = every_score(self._score, p, share, self.allow_empty)
            ranks[rows] = folds.ranks(scores.reshape(block.shape))
        if not self.allow_empty:  # the models may disagree on every label
            ranks[mean == row_maxima(mean)[:, None]] = 1
        return ranks

    @property
    def _outputs_per_model(self) -> int:
        return len(self.classes_)


def _probabilities(classes: NDArray[Any], member: Any, X: Any) -> Floats:
    """A class that was missing from the member's training rows has probability 0."""
    known = np.asarray(predictions_of(member, "predict_proba", X), dtype=np.float64)
    if np.array_equal(member.classes_, classes):
        return known
    table = np.zeros((len(known), len(classes)))
    table[:, class_codes(member.classes_, classes)] = known
    return table
