"""A threshold on a classifier's probabilities, with one rate of its errors controlled."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.evidence import Scores
from bqcp.calibration.question import Columns, Question
from bqcp.calibration.selections import Selections
from bqcp.inputs.arrays import Bools, Floats, Ints, Seed, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import CalibrationWarning, InputError, collected_warnings, warn
from bqcp.inputs.sampling import spaced_rows
from bqcp.posterior.dependence.design import StatedUnits
from bqcp.posterior.distributions.coverage import CoverageLaw
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.calibrated import Calibrated, Learnt
from bqcp.predictors.frames import frame_like
from bqcp.predictors.models import class_outputs
from bqcp.scores.classes import class_codes, infer_classes, warn_if_misordered
from bqcp.scores.decisions import Control, as_control
from bqcp.scores.detectors import warn_if_reversed
from bqcp.scores.probabilities import row_maxima
from bqcp.scores.two_classes import (
    as_class_table,
    class_of_column,
    is_one_column,
    positive_column,
    two_classes,
)
from bqcp.weighting.base import Context
from bqcp.weighting.choice import as_weighting

if TYPE_CHECKING:
    import pandas as pd

    from bqcp.reporting.report import Report


class ConformalDecision(Calibrated):
    """Selects the rows whose probability reaches a threshold, at which one rate is controlled.

    Parameters
    ----------
    model : fitted object with `predict_proba`, function, or None
        With None, X is the probabilities, (n, K); for two classes, the positive one's will do.
    control : {"precision", "recall", "false_positive_rate", "accuracy"}
        `alpha` is the error allowed: 0.1 asks for a precision of 90%, or a false-positive rate of
        10%. "accuracy" answers with the likeliest class where that is likely enough, and abstains
        on the rest.
    positive : label, optional
        The class to select. By default 1 or True, beside 0, -1 or False.
    classes : sequence, optional
        As for `ConformalClassifier`. A single column is that of the second, unless it is named
        after the first.
    weighting : `Groups` or None
        A threshold for each group. Recall and the false-positive rate also take `Decay`,
        `GeoKernel`, a function, and a `DensityRatio` that has a bound.
    random_state
        For a randomized weighting.
    logits : bool
        The model has `decision_function`. A single column may then be any score that rises with
        the odds, and thresholds are on its scale.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> p = rng.beta(0.3, 0.6, 2000)
    >>> decision = ConformalDecision(control="precision").calibrate(p, rng.random(2000) < p)
    >>> print(f"{decision.threshold(alpha=0.1, confidence=0.95):.2f}")
    0.81
    >>> decision.predict([0.5, 0.99], alpha=0.1, confidence=0.95)
    array([False,  True])
    """

    classes_: NDArray[Any]
    columns_: list[str] | None = None
    positive_: int | None = None
    """The position of the positive class."""
    seen_: Selections
    """All calibration rows, also those that the rate is not over."""

    def __init__(
        self,
        model: Any = None,
        control: str = "precision",
        positive: Any = None,
        classes: Any = None,
        weighting: Any = None,
        random_state: Seed = 0,
        logits: bool = False,
    ) -> None:
        super().__init__(model, weighting, random_state=random_state)
        self.control = control
        self.positive = positive
        self.classes = classes
        self.logits = logits

    def select(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = 0.95, context: Any = None
    ) -> Bools:
        """Whether each row is selected, or answered, with a last axis for several alphas.

        With probability `confidence`, the rate keeps its target on new rows. If no threshold
        qualifies, a warning says why, and nothing is selected; for recall, everything is.
        """
        selected = self._decided(self.question(alpha, confidence), X, context)[1]
        return selected if np.ndim(alpha) else selected[:, 0]

    def predict(
        self, X: Any, alpha: float = 0.1, confidence: float | None = 0.95, context: Any = None
    ) -> NDArray[Any]:
        """`select` as labels: the positive class or the likeliest other. To abstain is None."""
        question = self.question(as_fraction(alpha, "alpha"), confidence)
        outputs, selected, _ = self._decided(question, X, context)
        return self._labels(outputs, selected[:, 0])

    def predict_frame(
        self, X: Any, alpha: float = 0.1, confidence: float | None = 0.95, context: Any = None
    ) -> "pd.DataFrame":
        """The columns prediction, selected, alpha, confidence, threshold, the rate's mean and
        bound (such as precision_mean and precision_lower), and kind."""
        question = self.question(as_fraction(alpha, "alpha"), confidence, diagnose=True)
        outputs, selected, answers = self._decided(question, X, context)
        rate, own = self.controlled, {name: one[:, 0] for name, one in answers.items()}
        columns = {"prediction": self._labels(outputs, selected[:, 0]), "selected": selected[:, 0]}
        columns |= {"alpha": question.alphas, "confidence": np.array(confidence or np.nan)}
        columns["threshold"] = rate.sign * own["threshold"]
        side = "upper" if rate.counts_errors else "lower"
        over_no_rows = own["short"] & (rate.among is None)
        for name, right in (("mean", own["mean"]), (side, own["bound"])):
            share = np.where(over_no_rows, np.nan, right)
            columns[f"{self.control}_{name}"] = rate.rate(1 - share)
        return frame_like(X, len(outputs), columns | {"kind": own["kind"]})

    def threshold(
        self, alpha: Any = 0.1, confidence: float | None = 0.95, context: Any = None
    ) -> Any:
        """The least probability that is selected; one for each group, or each row of `context`."""
        read = None if context is None else self.calibration.read(context)
        shape = self.posterior(None, confidence).shape if read is None else (len(read),)
        thresholds = self.answers(self.question(alpha, confidence), read)["threshold"]
        return (self.controlled.sign * thresholds).reshape(shape + np.shape(alpha))[()]

    def rate(
        self, alpha: float = 0.1, confidence: float | None = 0.95, context: Any = None
    ) -> CoverageLaw:
        """The posterior of the controlled rate at `threshold`, which allows for that choice."""
        return self._of_rate(self.posterior(context, confidence).law_under(alpha, confidence))

    def rate_at(self, threshold: Any, context: Any = None) -> CoverageLaw:
        """Its posterior at a threshold that was fixed beforehand, such as 0.5."""
        at = self.controlled.sign * np.asarray(threshold)
        return self._of_rate(self.posterior(context, 0.95).law_at(at, 0.1))

    def hits(
        self,
        X: Any,
        y: Any,
        alpha: float = 0.1,
        confidence: float | None = 0.95,
        context: Any = None,
    ) -> Bools:
        """Whether the decision is right, for those rows that the rate is over.

        `coverage_gate` and `CoverageMonitor` take these, with the target 1 - alpha.
        """
        require_aligned(X=X, y=y, context=context)
        question = self.question(as_fraction(alpha, "alpha"), confidence)
        outputs, selected, _ = self._decided(question, X, context)
        chosen, right = selected[:, 0], ~self.scores(outputs, y).wrong
        return np.asarray((chosen == right)[self.controlled.counted(chosen, right)])

    @property
    def controlled(self) -> Control:
        return as_control(self.control)

    @property
    def positive_class(self) -> Any:
        """None where accuracy is controlled."""
        return None if self.positive_ is None else self.classes_.tolist()[self.positive_]

    def report(
        self,
        X: Any = None,
        y: Any = None,
        alpha: float = 0.1,
        confidence: float = 0.95,
        context: Any = None,
        *,
        units: Any = None,
    ) -> "Report":
        """The threshold, what it promises and what it costs. Test rows with `y` check it."""
        from bqcp.reporting.report import report_on_decision

        return report_on_decision(self, X, y, alpha, confidence, context, units)

    # The protocol

    def outputs(self, X: Any) -> Floats:
        self.require_calibrated()
        raw = class_outputs(self.model, self.logits, X)
        raw = raw if is_one_column(raw) else in_known_order(raw, self.columns_, "probabilities")
        return self._table(raw)

    def scores(self, outputs: Floats, y: Any) -> Selections:
        require_same_length(X=outputs, y=(codes := class_codes(y, self.classes_)))
        chosen = outputs.argmax(axis=1) if self.positive_ is None else self.positive_
        return Selections(self._values(outputs), codes != chosen)

    def class_probabilities(self, outputs: Floats) -> Floats:
        return outputs

    def label_codes(self, y: Any) -> tuple[Ints, tuple[Any, ...]]:
        return class_codes(y, self.classes_), tuple(self.classes_.tolist())

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        rate, raw = self.controlled, class_outputs(self.model, self.logits, X)
        self._require_weighting()
        if is_one_column(raw):
            self.classes_, self.columns_ = (
                two_classes(self.classes, self.model, y, self.positive),
                None,
            )
        else:
            self.classes_ = infer_classes(self.classes, self.model, raw, y)
            self.columns_ = column_names(raw)
        self.positive_ = None if rate.answers else positive_column(self.classes_, self.positive)
        outputs = self._table(raw)
        self.seen_ = seen = self.scores(outputs, y)
        if not rate.answers:
            remedy = "Check positive= and the order of classes=."
            warn_if_reversed(seen.values, ~seen.wrong, "positive rows", remedy)
        elif not hasattr(self.model, "classes_"):
            some, codes = spaced_rows(len(outputs), 5000), self.label_codes(y)[0]
            likeliest = outputs[some].argmax(axis=1)
            warn_if_misordered(likeliest, codes[some], self.classes_, "probabilities")
        if rate.among is None:
            return Learnt(outputs, seen)
        if not len(rows := np.flatnonzero(seen.wrong != rate.among)):
            problem = f"The {rate.name} is over {self._counted_rows}, and y has none."
            raise InputError(problem, "Calibrate on rows of both kinds.", field="y")
        return Learnt(outputs, Scores(rate.scores(seen.values)), rows)

    def narrowed(self, whole: Calibration, rows: Ints) -> Calibration:
        # The rows of a rare class are too few to show a dependence that the whole table shows.
        if whole.stated.basis == "row order" and replace(whole, evidence=self.seen_).units:
            whole = replace(whole, stated=StatedUnits("series"))
        return whole.subset(rows)

    def answers(self, question: Question, context: Context | None) -> Columns:
        among = self.controlled.among
        with collected_warnings() as caught:
            answers = super().answers(question, context)
        for one in caught:
            if among is not None and one.field is None and answers["short"].any():
                effect = f" {'Everything' if among else 'Nothing'} is selected there."
                effect += f" Only {self._counted_rows} count."
                warn(CalibrationWarning(one.problem + effect, one.remedy, fault=one.fault))
            else:
                warn(one)
        return answers

    @property
    def _counted_rows(self) -> str:
        negation = "" if self.controlled.among else "not "
        return f"rows that are {negation}of class {self.positive_class!r}"

    def _require_weighting(self) -> None:
        weighting, rate = as_weighting(self.weighting), self.controlled
        if weighting.by_label or (rate.among is None and weighting.entries not in ("all", "group")):
            remedy = "Use Groups() or no weighting."
        elif weighting.clips:  # by the target's rows of all classes, whose ratios may be far lower
            remedy = "Give the ratio a bound."
        else:
            return
        problem = f"The {rate.name} cannot be controlled under {self.weighting!r}."
        raise InputError(problem, remedy, field="weighting")

    def _table(self, raw: Any) -> Floats:
        table = as_class_table(raw, self.classes_, self.model, self.logits)
        if not is_one_column(raw):
            return table
        has_order = self.classes is not None or hasattr(self.model, "classes_")
        own = class_of_column(raw, self.classes_, None if has_order else self.positive_)
        return table if own else table[:, ::-1]

    def _values(self, outputs: Floats) -> Floats:
        return row_maxima(outputs) if self.positive_ is None else outputs[:, self.positive_].copy()

    def _decided(self, question: Question, X: Any, context: Any) -> tuple[Floats, Bools, Columns]:
        outputs = self.outputs(X)
        answers = self._answers_for(question, X, len(outputs), context)
        thresholds = self.controlled.sign * answers["threshold"]
        return outputs, self._values(outputs)[:, None] >= thresholds, answers

    def _labels(self, outputs: Floats, selected: Bools) -> NDArray[Any]:
        if self.positive_ is None:
            answers: NDArray[Any] = np.array([*self.classes_.tolist(), None], dtype=object)
            return answers[np.where(selected, outputs.argmax(axis=1), -1)]
        others = np.delete(np.arange(len(self.classes_)), self.positive_)
        other = others[outputs[:, others].argmax(axis=1)] if len(others) > 1 else others
        return self.classes_[np.where(selected, self.positive_, other)]

    def _of_rate(self, law: CoverageLaw) -> CoverageLaw:
        return CoverageLaw(law.b, law.a, law.kind) if self.controlled.counts_errors else law
