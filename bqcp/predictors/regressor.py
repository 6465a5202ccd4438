"""Prediction intervals, and boxes for several outputs."""

import copy
from itertools import repeat
from typing import Any

import numpy as np

from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Columns, Question
from bqcp.inputs.arrays import Bools, Floats, Ints, Seed, require_fits, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned, row_labels
from bqcp.inputs.errors import InputError, warn
from bqcp.posterior.dependence.serial import Serial
from bqcp.posterior.distributions.coverage import Kind
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.base import Predictor
from bqcp.predictors.calibrated import Learnt
from bqcp.predictors.distribution import PredictiveDistribution, signed_calibration
from bqcp.predictors.folds import Split, blocks_of, learning_and_calibrating
from bqcp.predictors.targets import (
    as_targets,
    box_sizes,
    each_output,
    in_boxes,
    leading_columns,
    model_outputs,
)
from bqcp.scores.adaptive import LearntScale, learnt_scales
from bqcp.scores.boxes import Box
from bqcp.scores.intervals import covering_scores, intervals_at
from bqcp.scores.regression import Score, as_score
from bqcp.scores.sides import Side, TailScores, as_bounds, on_side, require_within
from bqcp.weighting.base import Context


class ConformalRegressor(Predictor):
    """Intervals around a fitted model's predictions. If y is (n, d), boxes that hold a whole row.

    Parameters
    ----------
    model : fitted object with `predict`, function, several of those, or None
        Several give the columns that "normalized" and "cqr" need. With None, X is the predictions:
        (n,) points, (n, 2) point and scale, or (n, 2 or 3) quantiles. For "adaptive" it is then a
        table that has the prediction first and the features after it.
    score : {"absolute", "adaptive", "relative", "log", "normalized", "cqr"} or `RegressionScore`
        "adaptive" learns each interval's place and width from X, on up to two thirds of the
        calibration rows. The others calibrate it, so the guarantee stays the same.
    weighting : `Groups`, `DensityRatio`, `GeoKernel`, `Decay`, function, `Weighting`, or None
    law : {"guarded", "kish", "scaled"}
        The law of the gap masses under unequal weights; see `Posterior`.
    random_state : int, Generator or None
        Seeds a randomized kernel and the "adaptive" score.
    n_jobs : int, optional
        joblib's workers for large weighted predictions. Results do not depend on it.
    side : {"both", "upper", "lower", "equal_tails"}
        "upper" and "lower" give one bound. "equal_tails" corrects each end by itself, so that each
        is passed by at most alpha / 2 of the rows.
    bounds : (lowest, highest), optional
        The range that y can have, to which predictions and intervals keep. Either may be None.

    Examples
    --------
    >>> reg = ConformalRegressor().calibrate(np.zeros(200), np.arange(1, 201))
    >>> reg.predict_interval([1000.0], alpha=0.1).tolist()
    [[819.0, 1181.0]]
    >>> reg.predict_interval([1000.0], alpha=0.1, confidence=0.95).tolist()
    [[812.0, 1188.0]]
    """

    measure = "width"
    columns_: list[str] | None = None
    """The names of the predictions' columns at calibration, if they had any."""
    n_outputs_ = 1
    output_names_: list[str] | None = None
    scales_: list[LearntScale] | None = None
    tails_: TailScores | None = None
    box_: Box | None = None

    def __init__(
        self,
        model: Any = None,
        score: Any = "absolute",
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        side: Side = "both",
        bounds: Any = None,
    ) -> None:
        super().__init__(model, weighting, law, random_state, n_jobs)
        self.score = score
        self.side = side
        self.bounds = bounds

    def predict(self, X: Any) -> Floats:
        """The model's predictions, within `bounds`. For "cqr", the median or the point midway."""
        return np.array(_stacked([self._score.point(one) for one in self._read(self._raw(X))]))

    def predict_interval(
        self,
        X: Any,
        alpha: Any = 0.1,
        confidence: float | None = None,
        context: Any = None,
        *,
        joint: bool = True,
    ) -> Floats:
        """Closed intervals, (m, 2), with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give the whole line and a warning.

        For d outputs they are (m, d, 2), and hold all of a row's outputs at once. With
        ``joint=False``, each output has that coverage by itself.
        """
        if joint or self.box_ is None:
            return self.predict_set(X, alpha, confidence, context)
        if not np.array_equal(self.box_.joint, self.scores_):
            raise InputError(
                "This box was recalibrated in service, which keeps no score for each output.",
                "For joint=False, call calibrate on the new rows.",
                field="joint",
            )
        require_aligned(X=X, context=context)
        question, outputs = self.question(alpha, confidence), self.outputs(X)
        read, thresholds = self.calibration.read(context, X, len(outputs)), []
        for scores in self.box_.alone.T:
            seen = np.flatnonzero(~np.isnan(scores))
            alone = self.calibration.subset(seen, Scores(scores, self._sided.lowest))
            answers = alone.thresholds(question, read, self.n_jobs, self.row_numbers)
            thresholds.append(answers["threshold"])
        intervals = self._intervals(outputs, thresholds)
        return intervals if np.ndim(alpha) else intervals[..., 0]

    def predict_distribution(self, X: Any, context: Any = None) -> PredictiveDistribution:
        """Each row's distribution of y, with `cdf`, `ppf`, `crps`, `pit` and `band`."""
        require_aligned(X=X, context=context)
        (signed, origin), outputs = signed_calibration(self.calibration), self.outputs(X)
        read = self.calibration.read(context, X, len(outputs))
        # The copy keeps this calibration's score, whatever the regressor learns next.
        sets = copy.copy(self).sets
        return PredictiveDistribution(sets, outputs.copy(), signed, read, origin, row_labels(X))

    # The predictor protocol

    def outputs(self, X: Any) -> Floats:
        each = self._read(self._raw(X))
        if self._adapts:
            self.require_calibrated()
            assert self.scales_ is not None
            table = self.scales_[0].features.read(X, len(each[0]))
            each = self._clipped(list(map(LearntScale.__call__, self.scales_, repeat(table), each)))
        return _stacked(each)

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        return self._learn_from(X, self._raw(X), y, units, None)

    def scores(self, outputs: Floats, y: Any) -> Floats:
        scores = self._scores_by_output(self._each(outputs), self._targets(y, outputs))
        return scores[:, 0] if self.box_ is None else self.box_.scores(scores)

    def evidence(self, outputs: Floats, y: Any) -> Scores:
        scores, targets = self.scores(outputs, y), self._targets(y, outputs)
        return self._evidence(scores, self._each(outputs), targets)

    def sets(self, outputs: Floats, thresholds: Floats) -> Floats:
        return self.nested_sets(outputs, thresholds[:, None])[..., 0]

    def nested_sets(self, outputs: Floats, thresholds: Floats) -> Floats:
        if (box := self.box_) is None:
            return self._intervals(outputs, [thresholds])
        each = [box.thresholds(thresholds, output) for output in range(self.n_outputs_)]
        return self._intervals(outputs, each)

    def evaluate(self, sets: Floats, y: Any) -> Bools:
        return in_boxes(self._targets(y, sets), sets.reshape(len(sets), -1, 2))

    def sizes(self, sets: Floats) -> Floats | None:
        """Widths, or the geometric mean of a box's widths. One-sided intervals have none."""
        lower, upper = sets[..., 0], sets[..., 1]
        if np.isinf(lower).all() != np.isinf(upper).all():
            return None
        return upper - lower if self.box_ is None else box_sizes(sets)

    def point_predictions(self, outputs: Floats) -> Floats:
        return _stacked([self._sided.point(one) for one in self._each(outputs)])

    def columns(self, outputs: Floats, sets: Floats) -> Columns:
        points = self.point_predictions(outputs)
        columns = {"prediction": points, "lower": sets[..., 0], "upper": sets[..., 1]}
        if self.box_ is None:
            return columns
        return {
            f"{what}_{name}": values[:, output]
            for output, name in enumerate(self.output_names_ or range(self.n_outputs_))
            for what, values in columns.items()
        }

    @property
    def threshold_measure(self) -> str:
        return self._sided.measure if self.box_ is None else "threshold"

    def answers(self, question: Question, context: Context | None) -> Columns:
        answers = super().answers(question, context)
        if self.tails_ is not None and (np.isinf(answers["threshold"]) > answers["short"]).any():
            warn(
                "The threshold is infinite: equal tails need enough calibration points to spare "
                "one at each end. Use more points, or side='both'."
            )
        return answers

    # Settings

    @property
    def _chosen_score(self) -> Any:
        return self.score

    @property
    def _score(self) -> Score:
        return as_score(self._chosen_score)

    @property
    def _sided(self) -> Score:
        return on_side(self._score, self.side, self.tails_)

    @property
    def _adapts(self) -> bool:
        return isinstance(self._chosen_score, str) and self._chosen_score == "adaptive"

    @property
    def _kind(self) -> Kind | None:
        return None if self.box_ is None else "approximate"

    # Reading rows. `each` is a list with the predictions of each output.

    def _raw(self, X: Any) -> Any:
        return model_outputs(self.model, X)

    def _read(self, raw: Any) -> list[Floats]:
        raw = in_known_order(raw, self.columns_ or self.output_names_, "predictions")
        if self.model is None and self._adapts:
            raw = leading_columns(raw, self.n_outputs_)
        each = self._clipped([self._score.read(one) for one in each_output(raw, self.n_outputs_)])
        for one in each:
            self._score.require_usable(one)
        return each

    def _clipped(self, each: list[Floats]) -> list[Floats]:
        if self.bounds is None:
            return each
        return list(map(self._score.clipped, each, *as_bounds(self.bounds, self.n_outputs_).T))

    def _each(self, outputs: Floats) -> list[Floats]:
        return [outputs] if self.n_outputs_ == 1 else list(outputs.swapaxes(0, 1))

    def _targets(self, y: Any, beside: Floats) -> Floats:
        one_each = len(self.columns_ or ()) == self.n_outputs_ > 1
        names = self.output_names_ or (self.columns_ if one_each else None)
        targets = as_targets(y, names, self.n_outputs_)
        require_same_length(X=beside, y=targets)
        return targets

    def _scores_by_output(self, each: list[Floats], targets: Floats) -> Floats:
        """(m, d), with NaN where an output was not observed."""
        if self.bounds is not None:
            require_within(targets, as_bounds(self.bounds, self.n_outputs_))
        if len(each) == 1:
            return covering_scores(self._sided, each[0], targets[:, 0])[:, None]
        # A gap is scored as if y were the prediction, so that errors name the right row.
        scores = [
            covering_scores(self._sided, one, np.where(np.isnan(y), self._score.point(one), y))
            for one, y in zip(each, targets.T, strict=True)
        ]
        return np.where(np.isnan(targets), np.nan, np.column_stack(scores))

    def _intervals(self, outputs: Floats, thresholds: list[Floats]) -> Floats:
        cells = 2 * len(outputs) * len(thresholds) * thresholds[0].shape[1]
        require_fits(cells, "The intervals", "Predict fewer rows at a time.")
        each = list(map(intervals_at, repeat(self._sided), self._each(outputs), thresholds))
        if self.bounds is not None:
            each = list(map(np.clip, each, *as_bounds(self.bounds, self.n_outputs_).T))
        return _stacked(each)

    # Learning from the calibration rows

    def _learn_from(self, X: Any, raw: Any, y: Any, units: Any, rows: Ints | None) -> Learnt:
        """`raw` has predictions that did not see y, for all rows or only for these `rows`."""
        targets, each = self._first_look(raw, y)
        if self._adapts:
            usable = np.arange(len(targets)) if rows is None else rows
            rng = np.random.default_rng(self.draw_seed())
            blocks = blocks_of(units, X, each[0], targets[:, 0])
            learning, rows = (usable[part] for part in self._divided(blocks[usable], units, rng))
            self.scales_, each = learnt_scales(X, each, targets, blocks, learning, rng)
            each = self._clipped(each)
        return self._ranked(each, targets, rows)

    def _divided(self, blocks: Ints, units: Any, rng: np.random.Generator) -> Split:
        """The rows that learn the "adaptive" score, and those that calibrate it."""
        return learning_and_calibrating(blocks, isinstance(units, Serial), rng)

    def _first_look(self, raw: Any, y: Any) -> tuple[Floats, list[Floats]]:
        """Forget earlier rows, note the shapes and names of these, and read them."""
        targets = as_targets(y)
        self.scales_ = self.tails_ = self.box_ = None
        self.n_outputs_ = targets.shape[1]
        self.output_names_ = column_names(y) if self.n_outputs_ > 1 else None
        if len(column_names(raw) or ()) == self.n_outputs_:
            raw = in_known_order(raw, self.output_names_, "predictions")
        self.columns_ = column_names(raw)
        each = self._read(raw)
        require_same_length(X=each[0], y=targets)
        return targets, each

    def _ranked(self, each: list[Floats], targets: Floats, rows: Ints | None) -> Learnt:
        """The scores of the `rows` that calibrate. Tails and boxes rank them among each other."""
        scores, some = self._scores_by_output(each, targets), slice(None) if rows is None else rows
        if self.side == "equal_tails":
            if self.n_outputs_ > 1:
                raise InputError(
                    f"side='equal_tails' is for one output, and y has {self.n_outputs_}.",
                    "Use side='both', or a regressor for each output.",
                    field="side",
                )
            told = each[0][some], targets[some, 0]
            self.tails_, scores[some, 0] = TailScores.fit(self._score, *told)
        elif self.n_outputs_ > 1:
            self.box_ = Box.fit(scores[some])
            scores = np.zeros((len(scores), 1))
            scores[some, 0] = self.box_.joint
        evidence = self._evidence(np.ascontiguousarray(scores[:, 0]), each, targets)
        return Learnt(_stacked(each), evidence, rows)

    def _evidence(self, scores: Floats, each: list[Floats], targets: Floats) -> Scores:
        two_sided = self.side == "both" and len(each) == 1
        above = self._score.is_above(each[0], targets[:, 0]) if two_sided else None
        return Scores(scores, self._sided.lowest, self._kind, above)


def _stacked(each: list[Floats]) -> Floats:
    """An axis of outputs, after that of the rows, unless there is only one."""
    return each[0] if len(each) == 1 else np.stack(each).swapaxes(0, 1)
