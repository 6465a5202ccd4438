"""All that comes before a question: from a model's outputs to a `Calibration`, and its file."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bqcp.calibration.calibration import Calibration
from bqcp.calibration.evidence import Evidence, as_evidence
from bqcp.calibration.question import Columns, Question
from bqcp.inputs.arrays import Floats, Ints, Seed, require_fits, require_same_length
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.hashing import data_seed
from bqcp.posterior.dependence.design import StatedUnits, column_of, stated_or_tested
from bqcp.posterior.levels import as_alphas, as_confidence
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.estimator import Estimator
from bqcp.predictors.keeping import kept_rows
from bqcp.predictors.row_order import first_errors, simply_sorted
from bqcp.scores.classes import by_class
from bqcp.storage.objects import Stored
from bqcp.weighting.base import Context
from bqcp.weighting.choice import as_weighting

if TYPE_CHECKING:
    from os import PathLike


class NotCalibratedError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` can ask for what calibration gives."""


class Learnt(NamedTuple):
    """The outputs and the evidence of every row, and the `rows` that calibrate if not all do."""

    outputs: NDArray[Any]
    evidence: Evidence
    rows: Ints | None = None


class Calibrated(Estimator, Stored, ABC):
    """A model around a `Calibration`, with its weighting, units, thresholds and saved form.

    A subclass writes `outputs` and `scores`, and then the question that it puts to the posterior.
    `Predictor` asks for sets.
    """

    model: Any = None
    weighting: Any = None
    law: LawChoice = "guarded"
    random_state: Seed = 0
    n_jobs: int | None = None

    row_numbers: Ints | None = None
    """See `numbered`."""

    def __init__(
        self,
        model: Any = None,
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.weighting = weighting
        self.law = law
        self.random_state = random_state
        self.n_jobs = n_jobs

    # The protocol

    @abstractmethod
    def outputs(self, X: Any) -> NDArray[Any]:
        """What the model says about each row of X."""

    @abstractmethod
    def scores(self, outputs: NDArray[Any], y: Any) -> Any:
        """Each row's score, (m,), where higher is a worse fit; or its loss, as a `StepLosses`."""

    # What a subclass may add

    def point_predictions(self, outputs: NDArray[Any]) -> Floats | None:
        """The model's estimate of each y, if that is a number. Reports set the two side by side."""
        return None

    def class_probabilities(self, outputs: NDArray[Any]) -> NDArray[Any] | None:
        """For reports: each class's probability, (m, K), in the order of `label_codes`."""
        return None

    def calibration_outputs(self, X: Any, y: Any) -> NDArray[Any]:
        """`outputs` for the calibration rows, from which it may learn names and classes."""
        return self.outputs(X)

    def evidence(self, outputs: NDArray[Any], y: Any) -> Evidence:
        """`scores` for rows that are to calibrate."""
        return as_evidence(self.scores(outputs, y))

    def learn(self, X: Any, y: Any, units: Any) -> Learnt:
        """All that `calibrate` takes from X and y. A predictor may spend some rows on learning."""
        outputs = self.calibration_outputs(X, y)
        return Learnt(outputs, self.evidence(outputs, y))

    def narrowed(self, whole: Calibration, rows: Ints) -> Calibration:
        """The calibration on the `rows` that `learn` chose, from that on the `whole` table."""
        return whole.subset(rows)

    def label_codes(self, y: Any) -> tuple[Ints, tuple[Any, ...]]:
        """For a weighting by label: the position of each y among the classes, and the classes."""
        raise InputError(
            f"{self.weighting!r} is for a classifier, which has one class for each row.",
            "For several labels in a row, calibrate each label on its own true rows.",
            field="weighting",
        )

    # Calibration

    def calibrate(self, X: Any, y: Any, context: Any = None, units: Any = None) -> Self:
        """Score rows that the model was not trained on. This replaces any earlier calibration.

        `units` says which rows hang together: a label for each row, such as its subject or site;
        `Serial(times)` for a series or panel; or "independent". Statements of confidence allow
        for it, and the mean rule is unchanged. With None, the first such statement tests the row
        order, and treats the rows as a series if neighbours are alike.
        """
        require_aligned(X=X, y=y, context=context, units=column_of(units))
        weighting = as_weighting(self.weighting)
        fresh = copy.copy(self)  # so that a failure leaves the earlier calibration whole
        outputs, evidence, rows = fresh.learn(X, y, units)
        require_same_length(X=outputs, scores=evidence)
        read, classes = weighting.read(context, X), tuple[Any, ...]()
        if weighting.by_label:
            read, classes = fresh.label_codes(y)
        stated = stated_or_tested(units, len(evidence))
        if stated.basis in ("row order", "series"):
            stated = replace(stated, errors=first_errors(fresh, outputs, y, evidence.largest))
        fresh.calibration = Calibration(
            evidence,
            weighting,
            None if read is None else read.copy(),
            self.law,
            data_seed(self.draw_seed(), evidence.points),
            weighting.layout(context),
            _steps_in_time(X, y),
            classes,
            stated=stated,
            kept=kept_rows(fresh, X, outputs, y),
        )
        if units is None and simply_sorted(fresh, outputs, y, fresh.calibration.weigher.groups):
            fresh.calibration = replace(fresh.calibration, stated=StatedUnits())
        if rows is not None:
            fresh.calibration = fresh.narrowed(fresh.calibration, rows)
        vars(self).update(vars(fresh))
        return self

    def require_calibrated(self) -> None:
        if "_calibration" not in vars(self):
            raise NotCalibratedError(
                f"This {type(self).__name__} is not calibrated.", "Call calibrate first."
            )

    @property
    def calibration(self) -> Calibration:
        self.require_calibrated()
        known: Calibration = vars(self)["_calibration"]
        return known

    @calibration.setter
    def calibration(self, calibration: Calibration) -> None:
        vars(self)["_calibration"] = calibration

    @property
    def scores_(self) -> Floats:
        """The calibration scores, in the order of the rows."""
        return self.calibration.evidence.largest

    @property
    def context_(self) -> Context | None:
        """What the weighting keeps of each calibration row: its group, ratio, time or place."""
        return self.calibration.context

    @property
    def seed_(self) -> int:
        return self.calibration.seed

    def draw_seed(self) -> int:
        return int(np.random.default_rng(self.random_state).integers(2**63))

    def with_weighting(self, weighting: Any) -> Self:
        """A calibrated copy under other settings of the same weighting, or under none.

        It reuses the scores and the context, so the model is not called again.
        """
        other = copy.copy(self)
        other.weighting = weighting
        other.calibration = self.calibration.reweighted(as_weighting(weighting))
        return other

    def numbered(self, row_numbers: Any) -> Self:
        """A copy for the next rows, whose random draws depend on these whole numbers.

        Equal rows draw apart within one call. With a number for each, they do so across calls.
        """
        other = copy.copy(self)
        other.row_numbers = np.asarray(row_numbers, dtype=np.intp)
        return other

    # Questions

    def posterior(self, context: Any = None, confidence: float | None = None) -> Any:
        """The posterior behind the thresholds: one for each row of `context`, if that is given.

        Without `context`, `Groups` and `ByClass` give one for each group or class. `confidence`
        matters only to a `DensityRatio`, whose test weight depends on the rule. An adaptive
        kernel's fallback is the predictor's, so the posterior's own thresholds may be infinite.
        """
        read = None if context is None else self.calibration.read(context)
        return self.calibration.posterior(read, as_confidence(confidence) is not None)

    def threshold(
        self, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Any:
        """The score threshold that predictions use, in the shape of ``posterior(context)``."""
        by_label = self.calibration.weighting.by_label
        if context is None and not by_label:
            return self.posterior(None, confidence).threshold(alpha, confidence)
        question = self.question(alpha, confidence)
        thresholds = self.answers(question, self.calibration.read(context))["threshold"]
        return thresholds.reshape(thresholds.shape[-2], *np.shape(alpha))

    def question(self, alpha: Any, confidence: float | None, diagnose: bool = False) -> Question:
        """The levels, checked."""
        calibration, asked = self.calibration, None
        if isinstance(alpha, Mapping):
            if calibration.weighting.entries != "class":
                raise InputError(
                    "An alpha for each class needs a threshold for each class.",
                    "Pass weighting=ByClass() to a classifier.",
                    field="alpha",
                )
            own = as_alphas(by_class(alpha, calibration.classes, "alpha"))
            asked = own[:, None] == (alpha := np.unique(own))
        elif _is_indexed_by(alpha, calibration.classes):
            raise InputError(
                "alpha is indexed by the classes, but a sequence asks for sets at each level.",
                "For an alpha for each class, pass alpha.to_dict(); otherwise alpha.to_numpy().",
                field="alpha",
            )
        alphas = as_alphas(alpha, calibration.evidence.bound).reshape(-1)
        return Question(alphas, as_confidence(confidence), diagnose, asked=asked)

    def answers(self, question: Question, context: Context | None) -> Columns:
        """Columns (rows, alphas), for a context that the calibration has read.

        They are (1, alphas) if all rows share their posterior, and (1, K, alphas) by label.
        """
        calibration = self.calibration
        if not calibration.weighting.by_label:
            return calibration.thresholds(question, context, self.n_jobs, self.row_numbers)
        each = [calibration.at_level(one, question.confidence) for one in question.alphas.tolist()]
        if all(one is each[0] for one in each):
            answers = each[0].thresholds(question)
        else:
            parts = [one.thresholds(question.only(place)) for place, one in enumerate(each)]
            answers = {name: np.hstack([part[name] for part in parts]) for name in parts[0]}
        if question.asked is None:
            return {name: values[None] for name, values in answers.items()}
        return {name: values[question.asked][None, :, None] for name, values in answers.items()}

    # Saving

    def save(self, path: "str | PathLike[str]") -> None:
        """Write the calibration, without the model or any other code, for `bqcp.load`."""
        from bqcp.predictors.storage import save

        save(self, path)

    def state(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        if not isinstance(parameters.get("random_state"), int | np.integer | None):
            parameters["random_state"] = self.calibration.seed  # its draw is all that was used
        if parameters.get("classes") is not None and "classes_" in vars(self):
            parameters["classes"] = vars(self)["classes_"]
        return parameters

    def _answers_for(self, question: Question, X: Any, rows: int, context: Any) -> Columns:
        require_fits(rows * question.alphas.size, "The thresholds", "Pass fewer at a time.")
        if context is not None:
            require_aligned(X=X, context=context)
        return self.answers(question, self.calibration.read(context, X, rows))


def _is_indexed_by(values: Any, classes: tuple[Any, ...]) -> bool:
    labels = list(values.index) if hasattr(values, "iloc") else []
    return labels != list(range(len(labels))) and set(labels) == set(classes)


def _steps_in_time(*arguments: Any) -> Ints | None:
    """Each row's position in time, if a pandas argument's index has dates that do not rise."""
    for index in (one.index for one in arguments if hasattr(one, "iloc")):
        dated = index.inferred_type in ("datetime64", "datetime", "date", "period")
        if dated and not index.hasnans:
            return None if index.is_monotonic_increasing else index.argsort(kind="stable").argsort()
    return None
