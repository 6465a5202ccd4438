"""One trial's rows, and a method tried on them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bqcp.comparison.base import Level, Outcome
from bqcp.comparison.truth import true_coverage
from bqcp.evaluation.metrics import covered, interval_score, sizes_of
from bqcp.inputs.arrays import Ints, as_vector, require_same_length
from bqcp.inputs.columns import require_aligned, row_count, take_rows
from bqcp.inputs.errors import InputError
from bqcp.posterior.dependence.design import column_of
from bqcp.posterior.dependence.serial import Serial
from bqcp.posterior.quantity import COVERAGE, RISK


@dataclass(frozen=True, eq=False)
class Rows:
    """The arguments of `calibrate`."""

    X: Any
    y: Any
    context: Any = None
    units: Any = None

    def __len__(self) -> int:
        return row_count(self.X)

    def checked(self) -> Self:
        units = column_of(self.units)
        columns = {"X": self.X, "y": self.y, "units": None if isinstance(units, str) else units}
        contexts = self.context if self._has_several_contexts else [self.context]
        for context in contexts:
            given = {k: v for k, v in (columns | {"context": context}).items() if v is not None}
            require_aligned(**given)
            require_same_length(**{name: range(row_count(one)) for name, one in given.items()})
        return self

    def take(self, rows: Ints) -> "Rows":
        def part(values: Any) -> Any:
            return values if values is None or isinstance(values, str) else take_rows(values, rows)

        several, units = self._has_several_contexts, self.units
        context = list(map(part, self.context)) if several else part(self.context)
        units = Serial(part(units.times)) if isinstance(units, Serial) else part(units)
        return Rows(part(self.X), part(self.y), context, units)

    @property
    def _has_several_contexts(self) -> bool:
        """Whether the context is a list with a column for each of several weightings."""
        return isinstance(self.context, list | tuple) and len(self.context) != len(self)


@dataclass(frozen=True, eq=False)
class Given:
    """What a method that is a function is given."""

    train: Rows | None
    calibration: Rows
    test: Rows
    """Its y is None."""
    alpha: float
    confidence: float | None
    rng: np.random.Generator
    truth: Any = field(repr=False)


@dataclass(frozen=True, eq=False)
class Trial:
    labelled: Rows
    """The training rows, and then the calibration rows."""
    n_train: int
    test: Rows
    seed: int
    truth: Any
    loss: Callable[[Any, Any], Any] | None

    def outcomes(self, method: Any, levels: Sequence[Level]) -> Iterator[Outcome]:
        if _is_predictor(method):
            yield from self._of_predictor(self._calibrated(method), levels)
            return
        if not callable(method):
            raise InputError(
                f"A method must be a predictor of sets or a function, not {method!r}.",
                "For a law, pass a predictor with law=, or use SimulatedScores.",
                field="methods",
            )
        for level in levels:
            # Copies, so that a method that sorts or edits its rows cannot harm the next.
            rows = copy.deepcopy((*self._parts, replace(self.test, y=None)))
            answer = method(Given(*rows, *level, np.random.default_rng(self.seed), self.truth))
            if _is_predictor(answer):
                ready = (
                    answer if hasattr(answer, "calibration") else self._calibrated(answer, False)
                )
                yield from self._of_predictor(ready, [level])
            else:
                yield self._of_sets(answer, level.alpha)

    @cached_property
    def _parts(self) -> tuple[Rows | None, Rows]:
        if not self.n_train:
            return None, self.labelled
        train, calibration = np.split(np.arange(len(self.labelled)), [self.n_train])
        return self.labelled.take(train), self.labelled.take(calibration)

    def _calibrated(self, method: Any, trains_model: bool = True) -> Any:
        predictor, (train, rows) = copy.copy(method), self._parts
        predictor.random_state = self.seed
        if hasattr(predictor, "cv"):  # it makes its own folds, of all the rows
            predictor.model, rows = self._seeded(predictor.model), self.labelled
            return predictor.fit(rows.X, rows.y, _context(predictor, rows), rows.units)
        if train is not None and trains_model:
            predictor.model = self._fitted(predictor.model, train)
        if train is not None and hasattr(predictor, "fit"):
            predictor.fit(train.X, train.y)
        return predictor.calibrate(rows.X, rows.y, _context(predictor, rows), rows.units)

    def _fitted(self, model: Any, train: Rows) -> Any:
        if isinstance(model, tuple | list):
            return [self._fitted(one, train) for one in model]
        if hasattr(model, "fit"):
            (model := self._seeded(model)).fit(train.X, train.y)
        return model

    def _seeded(self, model: Any) -> Any:
        """An unfitted copy, whose random draws are the same in any worker."""
        from sklearn.base import clone

        if not hasattr(model := clone(model, safe=False), "get_params"):
            return model
        unset = [name for name, value in model.get_params().items() if value is None]
        return model.set_params(**{one: self.seed for one in unset if one.endswith("random_state")})

    def _of_predictor(self, predictor: Any, levels: Sequence[Level]) -> Iterator[Outcome]:
        X, calibration = self.test.X, predictor.calibration
        outputs = predictor.outputs(X)
        context = calibration.read(_context(predictor, self.test), X, len(outputs))
        for level in levels:
            thresholds = predictor.answers(predictor.question(*level), context)["threshold"]
            sets = predictor.nested_sets(outputs, thresholds)[..., 0]
            outcome = self._judged(sets, calibration.evidence.quantity, predictor.evaluate)
            are_intervals = hasattr(predictor, "predict_interval")
            yield self._sized(outcome, sets, predictor.sizes(sets), are_intervals, level.alpha)

    def _of_sets(self, sets: Any, alpha: float) -> Outcome:
        sizes = sizes_of(sets, y=self.test.y)
        if sizes.shape != (len(self.test),):
            raise InputError(
                f"A function must return a predictor, or an interval or set for each of the "
                f"{len(self.test):,} test rows, not shape {np.shape(sets)}.",
                field="methods",
            )
        are_intervals = sizes.dtype.kind == "f"
        sets = np.asarray(sets, dtype=np.float64) if are_intervals else sets
        outcome = self._judged(sets, COVERAGE, lambda sets, y: covered(y, sets))
        return self._sized(outcome, sets, sizes, are_intervals, alpha)

    def _judged(self, sets: Any, quantity: Any, evaluate: Callable[[Any, Any], Any]) -> Outcome:
        if self.loss is not None:
            losses = as_vector(self.loss(sets, self.test.y), "loss")
            require_same_length(y=self.test, loss=losses)
            return Outcome(RISK, losses.mean())
        if self.truth is not None and quantity == COVERAGE:
            return Outcome(COVERAGE, true_coverage(self.truth, sets).mean())
        return Outcome(quantity, np.mean(evaluate(sets, self.test.y)))

    def _sized(
        self, outcome: Outcome, sets: Any, sizes: Any, are_intervals: bool, alpha: float
    ) -> Outcome:
        if sizes is None:
            return outcome
        finite = sizes[np.isfinite(sizes)]
        is_scored = are_intervals and sets.ndim == 2 and outcome.quantity == COVERAGE
        return outcome._replace(
            finite_size=finite.mean() if len(finite) else np.nan,
            infinite=1 - len(finite) / len(sizes),
            interval_score=interval_score(self.test.y, sets, alpha) if is_scored else np.nan,
        )


def _is_predictor(method: Any) -> bool:
    return hasattr(method, "nested_sets") and not isinstance(method, type)


def _context(predictor: Any, rows: Rows) -> Any:
    return None if predictor.weighting is None else rows.context
