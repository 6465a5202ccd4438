"""Prediction sets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Columns
from bqcp.inputs.arrays import Bools, Floats, Ints, Seed, require_same_length
from bqcp.inputs.columns import column_names, in_known_order
from bqcp.inputs.hashing import data_seed, row_uniforms
from bqcp.inputs.labels import label_sets
from bqcp.inputs.sampling import spaced_rows
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.base import Predictor
from bqcp.predictors.models import class_outputs
from bqcp.scores.classes import class_codes, in_class_order, infer_classes, warn_if_misordered
from bqcp.scores.classification import Score, as_score
from bqcp.scores.probabilities import from_log_odds, likeliest, probability_blocks, softmax
from bqcp.scores.sets import every_score, label_scores, sets_at


class ConformalClassifier(Predictor):
    """Sets of labels from a fitted model's probabilities.

    Parameters
    ----------
    model : fitted object with `predict_proba`, function, or None
        With None, X is the probabilities, (n, K).
    score : {"aps", "lac", "raps", "aps_inclusive", "top_k"}, `RAPS`, or function
        A function maps probabilities (m, K) to scores (m, K), each row by itself.
    classes : sequence, optional
        The label of each column. By default the model's, a data frame's column names, or 0 to
        K - 1. Columns that are named after the classes are matched by name.
    allow_empty : bool
        If false, the most probable label has the lowest score, so it is in every set.
    randomized : bool
        Add a uniform share of the label's own probability to "aps" or "raps". The uniform is a
        hash of the row, `random_state` and the calibration rows. Equal rows draw apart.
    weighting : `ByClass`, `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, or None
    law, random_state, n_jobs
        As for `ConformalRegressor`.
    logits : bool
        The model gives logits (n, K), or the log odds (n,) of the second of two classes.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> p = rng.dirichlet([0.5] * 3, 500)
    >>> y = [rng.choice(["cat", "dog", "fox"], p=row) for row in p]
    >>> clf = ConformalClassifier(classes=["cat", "dog", "fox"]).calibrate(p, y)
    >>> clf.predict_labels([[0.96, 0.03, 0.01], [0.05, 0.45, 0.5]])
    [['cat'], ['dog', 'fox']]
    """

    measure = "set size"
    classes_: NDArray[Any]
    columns_: list[str] | None = None
    """The names of the probabilities' columns at calibration, if they had any."""
    share_seed_ = 0

    def __init__(
        self,
        model: Any = None,
        score: Any = "aps",
        classes: Any = None,
        allow_empty: bool = False,
        randomized: bool = False,
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        logits: bool = False,
    ) -> None:
        super().__init__(model, weighting, law, random_state, n_jobs)
        self.score = score
        self.classes = classes
        self.allow_empty = allow_empty
        self.randomized = randomized
        self.logits = logits

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each row."""
        return self._top_labels(self.outputs(X))

    def predict_labels(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Any:
        """Each row's set as a list of labels; for several alphas, a list of those.

        `predict_set` gives the same as booleans, (m, K), in the order of `classes_`.
        """
        sets = np.atleast_3d(self.predict_set(X, alpha, confidence, context))
        return label_sets(sets, self.classes_).reshape(len(sets), *np.shape(alpha)).tolist()

    # The predictor protocol

    def outputs(self, X: Any) -> NDArray[Any]:
        self.require_calibrated()
        ordered = in_known_order(self._raw(X), self.columns_, "probabilities")
        return self._table(ordered)

    def calibration_outputs(self, X: Any, y: Any) -> NDArray[Any]:
        raw = self._raw(X)
        self.classes_ = infer_classes(self.classes, self.model, raw, y)
        self.columns_, table = column_names(raw), self._table(raw)
        codes = self._codes(table, y)
        some = spaced_rows(len(table), min(5000, max(500, 2**20 // table.shape[1])))
        if not hasattr(self.model, "classes_"):  # which would leave no doubt about the order
            warn_if_misordered(likeliest(table, some), codes[some], self.classes_, "probabilities")
        self._seed_shares(table, codes)
        return table

    def scores(self, outputs: NDArray[Any], y: Any) -> Floats:
        return self._scores(outputs, y, self._shares(outputs))

    def evidence(self, outputs: NDArray[Any], y: Any) -> Scores:
        # Counting repeats backwards keeps these draws apart from those of equal test rows.
        scores = self._scores(outputs, y, self._shares(outputs, step=-1))
        return Scores(scores, self._score.lowest)

    def class_scores(self, outputs: NDArray[Any]) -> Floats:
        return every_score(self._score, outputs, self._shares(outputs), self.allow_empty)

    def label_codes(self, y: Any) -> tuple[Ints, tuple[Any, ...]]:
        return class_codes(y, self.classes_), tuple(self.classes_.tolist())

    def sets(self, outputs: NDArray[Any], thresholds: Floats) -> Bools:
        return self.nested_sets(outputs, thresholds[..., None])[..., 0]

    def nested_sets(self, outputs: NDArray[Any], thresholds: Floats) -> Bools:
        score = self._score
        return sets_at(score, outputs, thresholds, self._shares(outputs), self.allow_empty)

    def evaluate(self, sets: Bools, y: Any) -> Bools:
        return sets[np.arange(len(sets)), self._codes(sets, y)]

    def sizes(self, sets: Bools) -> Ints:
        return np.asarray(np.count_nonzero(sets, axis=1))

    def class_probabilities(self, outputs: NDArray[Any]) -> NDArray[Any]:
        return outputs

    def columns(self, outputs: NDArray[Any], sets: Bools) -> Columns:
        lists = label_sets(sets[..., None], self.classes_)[:, 0]
        top = self._top_labels(self.class_probabilities(outputs))
        return {"prediction": top, "set": lists, "size": self.sizes(sets)}

    @property
    def _chosen_score(self) -> Any:
        return self.score

    @property
    def _score(self) -> Score:
        return as_score(self._chosen_score, self.randomized)

    def _seed_shares(self, table: NDArray[Any], codes: Ints) -> None:
        if self.randomized:
            own = table[np.arange(len(table)), codes]
            self.share_seed_ = data_seed(self.draw_seed(), own + codes)

    def _codes(self, table: NDArray[Any], y: Any) -> Ints:
        codes = class_codes(y, self.classes_)
        require_same_length(X=table, y=codes)
        return codes

    def _raw(self, X: Any) -> Any:
        raw = class_outputs(self.model, self.logits, X)
        return from_log_odds(raw) if self.logits and np.shape(raw)[1:] in ((), (1,)) else raw

    def _table(self, raw: Any) -> NDArray[Any]:
        table = in_class_order(raw, self.classes_, self.model)
        return softmax(table) if self.logits else table

    def _shares(self, table: NDArray[Any], step: int = 1) -> Floats | None:
        if not self.randomized:
            return None
        return row_uniforms(table, self.share_seed_, 1, self.row_numbers, step)[:, 0]

    def _scores(self, table: NDArray[Any], y: Any, shares: Floats | None) -> Floats:
        score, codes = self._score, class_codes(y, self.classes_)
        return label_scores(score, table, codes, shares, self.allow_empty)

    def _top_labels(self, table: NDArray[Any]) -> NDArray[Any]:
        codes: Ints = np.concatenate([p.argmax(axis=1) for _, p in probability_blocks(table)])
        return self.classes_[codes]
