"""Prediction sets."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Bools, Floats, Ints, Seed, require_fits, require_same_length
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.errors import InputError
from bqcp.inputs.hashing import row_uniforms
from bqcp.posterior.base import Terms
from bqcp.posterior.masses.order import SortedScores
from bqcp.posterior.posterior import Posterior
from bqcp.predictors.answers import Columns
from bqcp.predictors.base import ConformalPredictor
from bqcp.predictors.classes import class_codes, in_class_order, infer_classes
from bqcp.predictors.models import predictions_of
from bqcp.scores.classification import OwnScore, as_score
from bqcp.scores.probabilities import checked_blocks
from bqcp.weighting.base import Context
from bqcp.weighting.groups import ByClass

if TYPE_CHECKING:
    import pandas as pd


class ConformalClassifier(ConformalPredictor):
    """Sets of labels from a fitted model's probabilities.

    Parameters
    ----------
    model : fitted object with `predict_proba`, function, or None
        With None, X is the probabilities, (n, K).
    score : {"aps", "lac", "raps", "aps_inclusive"}, `RAPS`, or function
        A function maps probabilities (m, K) to scores (m, K), each row by itself.
    classes : sequence, optional
        The label of each column. By default the model's, a data frame's column names, or 0 to
        K - 1. Columns that are named after the classes are matched by name.
    allow_empty : bool
        If false, the most probable label has the lowest score, so it is in every set.
    randomized : bool
        Add a uniform share of the label's own probability to "aps" or "raps". The uniform is a
        hash of the row and `random_state`, so a row's set does not depend on its batch.
    weighting : `ByClass`, `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
    law, random_state, n_jobs
        As for `ConformalRegressor`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> p = rng.dirichlet([0.5] * 3, 500)
    >>> y = [rng.choice(["cat", "dog", "fox"], p=row) for row in p]
    >>> clf = ConformalClassifier(classes=["cat", "dog", "fox"]).calibrate(p, y)
    >>> clf.predict_labels([[0.96, 0.03, 0.01], [0.05, 0.45, 0.5]])
    [['cat'], ['dog', 'fox']]
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        model: Any = None,
        score: Any = "aps",
        classes: Any = None,
        allow_empty: bool = False,
        randomized: bool = False,
        weighting: Any = None,
        law: str = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.score = score
        self.classes = classes
        self.allow_empty = allow_empty
        self.randomized = randomized
        self.weighting = weighting
        self.law = law
        self.random_state = random_state
        self.n_jobs = n_jobs

    def calibrate(self, X: Any, y: Any, context: Any = None) -> Self:
        """Score rows that the model was not trained on. This replaces any earlier calibration."""
        probabilities, seed = predictions_of(self.model, "predict_proba", X), self._new_seed()
        classes = infer_classes(self.classes, self.model, probabilities, y)
        codes = class_codes(y, classes)
        scores = self._scores(in_class_order(probabilities, classes, self.model), codes, seed)
        # Work on a copy, so that a failure leaves the earlier calibration whole.
        fresh = self.__sklearn_clone__()
        fresh.classes_, fresh._columns = classes, column_names(probabilities)
        if self._by_class:
            self._read_context(context, X, None)
            fresh._bind(scores, codes, seed)
        else:
            fresh._calibrate(scores, X, context, seed)
        vars(self).update(vars(fresh))
        return self

    def conformity_scores(self, X: Any, y: Any) -> Floats:
        """The score of each label in `y`, which is in the set if that is at most the threshold."""
        return self._scores(self._probabilities(X), class_codes(y, self.classes_), self.seed_)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row."""
        return self._top_labels(self._probabilities(X))

    def predict_set(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Bools:
        """Membership, (m, K) in the order of `classes_`, with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give every label and a warning.
        """
        table = self._probabilities(X)
        thresholds = self._answers(X, len(table), alpha, confidence, context)["threshold"]
        return self._sets(table, thresholds).reshape(*table.shape, *np.shape(alpha))

    def predict_labels(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> list[list[Any]]:
        """Each row's set as a list of labels; for several alphas, a list of those."""
        sets = self.predict_set(X, alpha, confidence, context)
        lists = self._as_lists(sets.reshape(*sets.shape[:2], -1))
        return lists[:, 0].tolist() if sets.ndim == 2 else lists.tolist()  # type: ignore[no-any-return]

    def predict_frame(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> "pd.DataFrame":
        """A row for each prediction and alpha: its set, and what the posterior says of it.

        The columns are prediction, set (a list of labels) and size, then those from alpha on in
        `ConformalRegressor.predict_frame`. With `ByClass`, each shows its worst class.
        """
        table = self._probabilities(X)
        answers = self._answers(X, len(table), alpha, confidence, context, diagnose=True)
        sets = self._sets(table, answers["threshold"])
        own = {
            "prediction": self._top_labels(table)[:, None],
            "set": self._as_lists(sets),
            "size": sets.sum(axis=1),
        }
        return self._frame(
            X, own, _worst(answers) if self._by_class else answers, alpha, confidence
        )

    @property
    def coverage_of(self) -> str:
        return "its class" if self._by_class else super().coverage_of

    @property
    def _by_class(self) -> bool:
        return isinstance(self.weighting, ByClass)

    def _bind(self, scores: Floats, context: Context | None, seed: int) -> None:
        if not self._by_class or context is None:
            return super()._bind(scores, context, seed)
        order = SortedScores.grouped(scores, context, len(self.classes_))
        self._shared = Posterior.assemble(
            order, Terms(self.law, labels=tuple(self.classes_.tolist()))
        )
        self._bound = self._pooled = None
        self.scores_, self.context_, self.seed_ = scores, context, seed
        return None

    def _read_context(self, context: Any, X: Any, rows: int | None) -> Context | None:
        if not self._by_class:
            return super()._read_context(context, X, rows)
        if context is not None:
            raise InputError("ByClass() groups rows by their label, so it takes no context.")
        return None

    def _probabilities(self, X: Any) -> NDArray[Any]:
        self._require_calibrated()
        probabilities = predictions_of(self.model, "predict_proba", X)
        ordered = in_known_order(probabilities, self._columns, "probabilities")
        return in_class_order(ordered, self.classes_, self.model)

    def _shares(self, p: Floats, seed: int) -> Floats:
        return row_uniforms(p, seed)[:, 0] if self.randomized else np.zeros(1)

    def _scores(self, table: NDArray[Any], codes: Ints, seed: int) -> Floats:
        require_same_length(X=table, y=codes)
        score = as_score(self.score, self.randomized)
        scores, tops = np.empty(len(codes)), np.empty(len(codes))
        for rows, p, top in checked_blocks(table):
            scores[rows], tops[rows] = score.of(p, codes[rows], self._shares(p, seed)), top
        if self.allow_empty:
            return scores
        return np.where(table[np.arange(len(table)), codes] == tops, score.lowest, scores)

    def _sets(self, table: NDArray[Any], thresholds: Floats) -> Bools:
        """(m, K, alphas), from thresholds for each row or, with `ByClass`, for each class."""
        score, levels = as_score(self.score, self.randomized), thresholds.shape[1]
        require_fits(table.size * levels, "The sets", "Predict fewer rows at a time.")
        sets = np.empty((levels, *table.shape), dtype=bool)
        for rows, p, top in checked_blocks(table):
            share = self._shares(p, self.seed_)
            always = np.inf if self.allow_empty else top[:, None]
            limits = thresholds if self._by_class or len(thresholds) == 1 else thresholds[rows]
            if self._by_class or isinstance(score, OwnScore):
                limits = limits.T[:, None] if self._by_class else limits.T[..., None]
                sets[:, rows] = (score.every(p, share) <= limits) | (p >= always)
            else:
                cutoffs = score.cutoffs(p, limits, share)
                if (always < cutoffs).any():  # otherwise one cutoff may serve all rows, and faster
                    cutoffs = np.minimum(cutoffs, always)
                np.greater_equal(p, cutoffs.T[..., None], out=sets[:, rows])
        return np.moveaxis(sets, 0, -1)

    def _top_labels(self, table: NDArray[Any]) -> NDArray[Any]:
        codes: Ints = np.concatenate([p.argmax(axis=1) for _, p, _ in checked_blocks(table)])
        return self.classes_[codes]

    def _as_lists(self, sets: Bools) -> NDArray[Any]:
        """(m, alphas) lists of labels."""
        members = sets.transpose(0, 2, 1).reshape(-1, sets.shape[1])
        labels = self.classes_[np.nonzero(members)[1]].tolist()
        edges = pairwise([0, *np.cumsum(members.sum(axis=1)).tolist()])
        lists = np.fromiter((labels[start:stop] for start, stop in edges), object, len(members))
        return lists.reshape(len(sets), -1)


def _worst(answers: Columns) -> Columns:
    """One row that holds the least favourable value of each column."""
    lower_is_worse = ("n_eff", "coverage_mean", "coverage_lower")
    return {
        name: (np.min if name in lower_is_worse else np.max)(values, axis=0, keepdims=True)
        for name, values in answers.items()
    }
