"""A calibration set under its weighting: all that predictions, reports and saved files rest on."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bqcp.calibration.evidence import Evidence
from bqcp.calibration.kept import KeptRows
from bqcp.calibration.level import MapLevel
from bqcp.calibration.parallel import run_tasks
from bqcp.calibration.question import Columns, Question
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import CalibrationWarning, InputError, warn
from bqcp.inputs.labels import factorize, listed
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.design import Design, StatedUnits
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.levels import describe_level
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.shortage import weight_shortage
from bqcp.posterior.terms import Terms
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.layout import Layout
from bqcp.weighting.weights import Batch

FEWEST_TARGET_ROWS = 30
"""If fewer rows stand in for the target, a bound on coverage falls by ten points or more."""


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What a calibrated predictor holds as `calibration`. It never changes.

    Its methods take a context that `read` has checked.

    Attributes
    ----------
    evidence
        Each row's score or loss.
    weighting, context, layout
        The weighting, what it keeps of each row, and the names and coordinate system that had.
    law, seed
        The law of the gap masses, and the seed of a randomized weighting.
    steps
        Each row's position in time, if an index of dates showed that it is not the row order.
    classes
        The labels that the context stands for, under a weighting by label.
    stated
        What `calibrate` was told of the rows' dependence. `units` is what came of it.
    kept
        A sample of the rows' predictions, outcomes and features, for reports to check.
    """

    evidence: Evidence
    weighting: Weighting
    context: Context | None = None
    law: LawChoice = "guarded"
    seed: int = 0
    layout: Layout = field(default_factory=Layout)
    steps: Ints | None = None
    classes: tuple[Any, ...] = ()
    stated: StatedUnits = field(default_factory=StatedUnits, kw_only=True)
    kept: KeptRows | None = field(default=None, kw_only=True)
    weigher: Weigher = field(init=False)

    def __post_init__(self) -> None:
        _require_rows(self.context, len(self.evidence))
        told = self.context, self.layout, as_law(self.law), self.seed, self.steps, self.classes
        rows = CalibrationRows(self.evidence.largest, *told)
        object.__setattr__(self, "weigher", self.weighting.bind(rows))

    def __len__(self) -> int:
        return len(self.evidence)

    def __repr__(self) -> str:
        return f"Calibration(n={len(self)}, weighting={self.weighting!r}, law={self.law!r})"

    @property
    def units(self) -> Units | None:
        """None for independent rows. Otherwise its text says why they are not."""
        return None if self._design is None else self._design.units

    def design_effect(self, alpha: float = 0.1) -> float:
        """How many rows of the whole table, without weights, count as one."""
        return 1.0 if self.units is None else float(self._pooled.design_effect(alpha))

    def read(self, context: Any, X: Any = None, rows: int | None = None) -> Context | None:
        """The context of `rows` test rows, as the weighting sees it; None if all rows are alike."""
        return _require_rows(self.weigher.read(context, X), rows)

    def posterior(
        self, context: Context | None = None, confident: bool = False, among: Context | None = None
    ) -> BasePosterior:
        """One posterior for each row of `context`; without one, what all rows or groups share.

        `among` holds all the test rows, if `context` is only some of them.
        """
        if context is not None:
            weigher = self.weigher.facing(context if among is None else among)
            weights = weigher.weights(weigher.drawn(context), confident)
            return weights.posterior(self.evidence, self.terms)
        if confident not in self._shared:
            weights = self.weigher.weights(None, confident)
            self._shared[confident] = weights.posterior(self.evidence, self.terms)
        return self._shared[confident]

    def thresholds(
        self,
        question: Question,
        context: Context | None = None,
        n_jobs: int | None = None,
        numbers: Ints | None = None,
    ) -> Columns:
        """The answer for each row of `context`, or for each entry of ``posterior()``.

        A randomized weighting draws by the rows' `numbers`, if there are any.
        """
        columns: Columns = {}
        if context is None:
            posterior = self.posterior(None, question.confidence is not None)
            columns = _with_bandwidth(question.ask(posterior, self.evidence), np.nan)
        else:
            weigher = self.weigher
            if question.confidence is not None or question.diagnose:
                weigher = weigher.facing(context)
                _ = self.units  # found here, and not by each worker
            if question.confidence is None and weigher is not self.weigher:
                _warn_if_few(len(context), weigher.remedy)
            drawn = weigher.drawn(context, numbers)
            jobs, ask = weigher.jobs(drawn), partial(self._answer, weigher, question, self.terms)
            parts = run_tasks(ask, [(drawn[rows],) for rows in jobs], n_jobs, "Thresholds")
            for rows, part in zip(jobs, parts, strict=True):
                _fill(columns, rows, part, len(context))
        if warning := self._advice(question, context, columns):
            warn(warning)
        return columns

    def parts(
        self, context: Context | None, rows: int, confident: bool, numbers: Ints | None = None
    ) -> Iterator[tuple[Ints, Any, Ints]]:
        """The posteriors of `rows` test rows, in turn: some rows, a batch, and their entries."""
        if context is None:
            yield np.arange(rows), self.posterior(None, confident), np.zeros(rows, np.intp)
            return
        weigher = self.weigher.facing(context) if confident else self.weigher
        drawn, positions = weigher.drawn(context, numbers), np.arange(rows)
        for job in weigher.jobs(drawn):
            for batch in weigher.batches(drawn[job], confident):
                some = positions[job][batch.rows]
                entries = np.arange(len(some)) if batch.index is None else batch.index
                yield some, batch.weights.posterior(self.evidence, self.terms), entries

    def at_level(self, alpha: float, confidence: float | None) -> Self:
        """Itself, unless its weighting depends on the level, as a pool of rare classes does."""
        if not self.weighting.by_label:
            return self
        weighting = self.weighting.needing(required_calibration_size(alpha, confidence))
        if weighting is self.weighting:
            return self
        if weighting not in self._at_levels:
            self._at_levels[weighting] = self.reweighted(weighting)
        return self._at_levels[weighting]

    def reweighted(self, weighting: Weighting) -> Self:
        """The same rows under other settings of their weighting, or under none."""
        if not weighting.reads_like(self.weighting):
            raise InputError(
                f"{weighting!r} needs a context of its own.",
                "Calibrate a new predictor.",
                field="weighting",
            )
        context = None if weighting.entries == "all" else self.context
        return replace(self, weighting=weighting, context=context)

    def renewed(self, evidence: Evidence, context: Context | None) -> Self:
        """Other rows, oldest first, under the same settings.

        They have no units of their own. If the old rows had, the new ones count as a series whose
        design effect is at least that of the old units.
        """
        stated = replace(self.stated, codes=None, errors=None)
        if stated.basis == "units":
            stated = StatedUnits("series", least=self.design_effect(0.1 * self.evidence.bound))
        parts: dict[str, Any] = {"steps": None, "kept": None, "stated": stated}
        return replace(self, evidence=evidence, context=context, **parts)

    def subset(self, rows: Ints, evidence: Evidence | None = None) -> Self:
        """Only these rows, each at its old place in time. `evidence` replaces that of all rows."""
        return replace(
            self,
            evidence=(self.evidence if evidence is None else evidence)[rows],
            context=None if self.context is None else self.context[rows],
            steps=rows if self.steps is None else self.steps[rows],
            stated=self.stated.take(rows),
            kept=None if self.kept is None else self.kept.subset(rows, len(self)),
        )

    def state(self) -> dict[str, Any]:
        """All but the weighting and the law, which are a predictor's parameters."""
        saved = ("evidence", "context", "seed", "steps", "classes", "stated", "kept")
        return {name: getattr(self, name) for name in saved} | {"layout": astuple(self.layout)}

    @classmethod
    def from_state(cls, state: dict[str, Any], weighting: Weighting, law: LawChoice) -> Self:
        parts: dict[str, Any] = state | {"layout": Layout(*state["layout"])}
        return cls(weighting=weighting, law=law, **parts)

    @cached_property
    def terms(self) -> Terms:
        """What each of its posteriors is told."""
        checked = self.weigher.raises_level and self.law == "guarded"
        level = MapLevel.of(self.evidence, self.weigher) if checked else None
        return Terms(self.law, level=level, remedy=self.weigher.remedy, design=self._design)

    @cached_property
    def _design(self) -> Design | None:
        if self.stated.basis == "row order" and self.weigher.spatial:
            return None
        return self.stated.design(self.evidence.largest.view, self.weigher.groups)

    @cached_property
    def _at_levels(self) -> dict[Weighting, Self]:
        return {}

    @cached_property
    def _shared(self) -> dict[bool, BasePosterior]:
        return {}

    @property
    def _pooled(self) -> BasePosterior:
        return self.evidence.pooled(Terms(self.law, design=self._design))

    def _answer(
        self, weigher: Weigher, question: Question, terms: Terms, context: Context
    ) -> Columns:
        """One job of `thresholds`."""
        columns: Columns = {}
        for batch in weigher.batches(context, question.confidence is not None):
            fall_back = partial(self._wider, question, batch) if self.weigher.falls_back else None
            posterior = batch.weights.posterior(self.evidence, terms)
            if batch.index is not None and self.weighting.entries == "group":
                part = self._of_every_group(posterior, question)
            else:
                part = question.ask(posterior, self.evidence, fall_back)
            part = _with_bandwidth(part, batch.bandwidth)
            if batch.index is not None:
                part = {name: values.take(batch.index, axis=0) for name, values in part.items()}
            _fill(columns, batch.rows, part, len(context))
        return columns

    def _of_every_group(self, posterior: BasePosterior, question: Question) -> Columns:
        """The latest answer is kept, because each batch of a long table asks for the same."""
        key = posterior, vars(question) | {"alphas": question.alphas.tolist()}
        if (known := vars(self).get("_groups_answer")) is None or known[0] != key:
            known = vars(self)["_groups_answer"] = key, question.ask(posterior, self.evidence)
        answer: Columns = known[1]
        return answer

    def _wider(self, question: Question, batch: Batch, entries: Ints) -> Floats:
        """The larger of the unweighted threshold and the one that spares every row nearby."""
        assert batch.nearby is not None
        rows, inside = batch.nearby(entries)
        largest = np.where(inside, self.evidence.largest[rows], -np.inf).max(axis=1, keepdims=True)
        rank = self._pooled.rank(question.alphas, question.confidence)
        return np.asarray(np.maximum(largest, self._pooled.threshold_at(rank)))

    def _advice(
        self, question: Question, context: Context | None, columns: Columns
    ) -> CalibrationWarning | None:
        """Why some thresholds are infinite, or why many fell back."""
        short, fallback, confidence = columns["short"], columns["fallback"], question.confidence
        if short.any():
            rows, alpha = np.flatnonzero(short.any(axis=1)), question.strictest(short)
            if context is None:
                posterior = self.posterior(None, confidence is not None)
                return posterior.shortage(rows, alpha, confidence)
            if self.weigher.falls_back:
                return self._pooled.shortage(np.array([0]), alpha, confidence)
            if self.weighting.entries == "group":
                groups = self.posterior(context[rows])
                return groups.shortage(np.arange(len(rows)), alpha, confidence)
            where = f" in {len(rows):,} of {len(context):,} rows"
            if (labels := self.weigher.group_labels(context[rows])) is not None:
                where += f", for {listed(factorize(labels, 'context')[1])}"
            remedy = self.terms.remedy
            if confidence is not None and self.units is not None:
                remedy += f" The rows count for less, since {self.units}."
            return weight_shortage(where, alpha, confidence, self.evidence.bound, remedy)
        if not fallback.any():
            return None
        count, alpha = int(fallback.any(axis=1).sum()), question.strictest(fallback)
        share, level = alpha / self.evidence.bound, describe_level(alpha, confidence)
        return self.weigher.fallback_advice(count, len(fallback), share, level, confidence)


def _warn_if_few(rows: int, remedy: str) -> None:
    if rows < FEWEST_TARGET_ROWS:
        problem = (
            "The bounds are wide: they allow for heavy rows that the calibration set may lack, "
            f"and this call shows only {rows} of the target's rows. The thresholds are as usual."
        )
        warn(CalibrationWarning(problem, remedy))


def _require_rows(context: Context | None, rows: int | None) -> Context | None:
    if context is not None and rows is not None and len(context) != rows:
        raise InputError(
            f"context has {len(context)} rows, but X has {rows}.",
            "Give one for each.",
            field="context",
        )
    return context


def _with_bandwidth(columns: Columns, bandwidth: Floats | float) -> Columns:
    if "n_eff" not in columns:
        return columns
    shape = columns["n_eff"].shape
    return columns | {"bandwidth": np.broadcast_to(np.reshape(bandwidth, (-1, 1)), shape)}


def _fill(columns: Columns, rows: Any, part: Columns, total: int) -> None:
    if isinstance(rows, slice) and len(part["threshold"]) == total:
        columns.update(part)
        return
    for name, values in part.items():
        if name not in columns:
            columns[name] = np.empty((total, values.shape[1]), values.dtype)
        columns[name][rows] = values
