"""The posterior over the share of selected rows that are right: precision, or accuracy."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import special

from bqcp.inputs.arrays import Ints
from bqcp.inputs.errors import CalibrationWarning, InputError
from bqcp.inputs.labels import listed
from bqcp.posterior.base import BasePosterior
from bqcp.posterior.dependence.units import Units
from bqcp.posterior.distributions.coverage import CoverageLaw, Kind
from bqcp.posterior.levels import as_fraction, describe_level
from bqcp.posterior.masses.dirichlet import tail_unit
from bqcp.posterior.masses.laws import Weighted
from bqcp.posterior.masses.order import SortedScores, as_threshold_columns
from bqcp.posterior.masses.tails import EqualTails
from bqcp.posterior.planning import required_calibration_size
from bqcp.posterior.quantity import COVERAGE
from bqcp.posterior.selection.ranking import Ranking
from bqcp.posterior.terms import Terms


class SelectivePosterior(BasePosterior):
    """A threshold selects the rows whose value reaches it, and +inf selects none.

    Entry i of the batch rests on ``rankings[entries[i]]``, whose thresholds are its `candidates`.
    """

    quantity = COVERAGE
    rankings: Sequence[Ranking]
    entries: Ints

    def __init__(
        self,
        rankings: Sequence[Ranking],
        candidates: SortedScores,
        entries: Ints,
        terms: Terms,
        single: bool,
    ) -> None:
        sizes = candidates.sizes
        tails = EqualTails(sizes)
        weighted = Weighted(tails, sizes, np.ones(len(sizes)), partial(tail_unit, tails))
        vars(self).update(rankings=rankings, candidates=candidates, entries=entries, terms=terms)
        vars(self).update(weighted=weighted, shape=() if single else sizes.shape)

    @classmethod
    def of(cls, rankings: Sequence[Ranking], terms: Terms, single: bool = False) -> Self:
        sizes = np.array([len(one) for one in rankings])
        rising = np.concatenate([one.thresholds for one in rankings])
        candidates = SortedScores(rising, np.cumsum(sizes) - sizes, sizes)
        return cls(rankings, candidates, np.arange(len(sizes)), terms, single)

    def law_at(self, threshold: Any, alpha: float = 0.1) -> CoverageLaw:
        columns, last = as_threshold_columns(threshold, self.shape)
        own = [self.rankings[entry] for entry in self.entries.tolist()]
        shapes = [one.shapes(one.selected_at(at)) for one, at in zip(own, columns, strict=True)]
        right, wrong = np.stack(shapes, axis=1)
        return CoverageLaw(self._shaped(right, last), self._shaped(wrong, last), self.kind)

    def law_under(self, alpha: float = 0.1, confidence: float | None = 0.95) -> CoverageLaw:
        """A threshold passes partly by luck, so this is the law of as many rows that just pass.

        Where nothing is selected, nothing is wrong: the share is 1.
        """
        alpha, confidence = as_fraction(alpha, "alpha"), _required(confidence)
        selected = self.candidates.sizes + 1 - self._rank(alpha, confidence)
        _, first, inverse = np.unique(self.entries, return_index=True, return_inverse=True)
        shapes = [self.rankings[self.entries[row]].shapes(selected[row]) for row in first]
        right, wrong = np.transpose(shapes)
        rows, some = right + wrong - 1, selected[first] > 0
        wrong = np.fmax(special.bdtrik(1 - confidence, rows, alpha) + 1, wrong) * some
        right = rows + 1 - wrong
        return CoverageLaw(self._shaped(right[inverse]), self._shaped(wrong[inverse]), self.kind)

    def shortage(self, rows: Ints, alpha: float, confidence: float | None) -> CalibrationWarning:
        ranking, level = self.rankings[self.entries[rows[0]]], describe_level(alpha, confidence)
        where, there = "", ""
        if self.labels is not None:
            names = list(dict.fromkeys(self.labels[row] for row in rows))
            where, there = f" for {listed(names)}", f" in {names[0]!r}" * (len(names) > 1)
        problem = f"Nothing is selected{where}: no threshold qualifies at {level}."
        if len(ranking) < (needed := required_calibration_size(alpha, confidence)):
            problem += (
                f" That needs {needed} calibration rows, and there are {len(ranking)}{there}."
            )
            return CalibrationWarning(problem)
        best = ranking.best()
        right, effect = best - ranking.errors[best], ranking.design_effect(best)
        problem += f" At best{there}, {right:,} of the first {best:,} calibration rows are right"
        problem += f" ({right / best:.1%})."
        if effect > 1.05:
            problem += f" They count as {best / effect:,.0f}, since {self.units}."
        lucky = right >= (1 - alpha) * best
        remedy = "more calibration rows, a lower confidence" if lucky else "a better model"
        return CalibrationWarning(problem, f"Use {remedy} or a larger alpha.")

    @property
    def units(self) -> Units | None:
        return self.terms.units

    @cached_property
    def kind(self) -> Kind:
        return self.kind_if_independent if self.units is None else "approximate"

    @property
    def kind_if_independent(self) -> Kind:
        return "at least"

    def __repr__(self) -> str:
        size = f"batch={self.shape[0]}" if self.shape else f"n={self.n}"
        return f"SelectivePosterior({size}, kind={self.kind!r})"

    def _search(self, alpha: float, confidence: float | None) -> Ints:
        confidence = _required(confidence)
        distinct, inverse = np.unique(self.entries, return_inverse=True)
        selected = [self.rankings[entry].most_selected(alpha, confidence) for entry in distinct]
        return self.candidates.sizes + 1 - np.array(selected, np.intp)[inverse]

    def _take(self, rows: Ints, single: bool) -> Self:
        parts = self.candidates.take(rows), self.entries[rows], self.terms.take(rows)
        return type(self)(self.rankings, *parts, single)


def _required(confidence: float | None) -> float:
    if confidence is None:
        raise InputError(
            "Precision and accuracy have no threshold that holds on average.",
            "Pass a confidence, such as 0.95. ConformalOutliers(cut=) selects from one table with "
            "its false discovery rate controlled on average.",
            field="confidence",
        )
    return as_fraction(confidence, "confidence")
