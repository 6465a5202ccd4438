"""The weighting protocol: from a context to weights, and what those weights mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bqcp.inputs.arrays import Floats, Ints, require_fits, row_blocks
from bqcp.inputs.errors import CalibrationWarning, InputError
from bqcp.posterior.masses.choice import LawChoice
from bqcp.posterior.masses.tails import RowTails
from bqcp.posterior.masses.weights import as_weights, rescaled
from bqcp.posterior.shortage import MORE_WEIGHT
from bqcp.storage.objects import Stored
from bqcp.weighting.layout import Layout
from bqcp.weighting.weights import Batch, RowWeights, Weights

Context: TypeAlias = NDArray[Any]
"""One row for each point: its group, ratio, time or place."""
Entries: TypeAlias = Literal["all", "group", "class", "weight", "place", "row"]

JOB_ROWS = 2**14


class Weighting(Stored):
    """Says which calibration rows speak for a test point, and how loudly.

    A subclass writes `weights`, and describes itself for frames and reports. The built-in
    weightings write `bind` instead, which can spare the m x n matrix.

    >>> from bqcp import ConformalRegressor
    >>> class Window(Weighting):
    ...     averages_over = "rows of similar x"
    ...     def weights(self, context, calibration_context):
    ...         return abs(context[:, None] - calibration_context) <= 10, 1.0
    >>> x = np.arange(100)
    >>> reg = ConformalRegressor(weighting=Window()).calibrate(0 * x, x, context=x)
    >>> reg.predict_interval([0], context=[50])
    array([[-59.,  59.]])
    """

    averages_over: str = "the weighted population"
    """The rows that coverage or risk is an average over."""
    assumes: str = (
        "New rows come from the population that the weights describe. An error in the weights is "
        "not counted here."
    )
    entries: Entries = "row"
    """What has a posterior of its own. With "weight", rows differ only in their own weight."""
    by_label: bool = False
    """Whether the context is the row's class, so that each candidate class has a threshold."""

    @property
    def clips(self) -> bool:
        """Whether a confidence charges a share of all target rows, for which no row speaks."""
        return False

    def weights(self, context: Any, calibration_context: Any) -> Any:
        """The weights, (m, n), that m test rows give to n calibration rows, and their own, (m,).

        If only the first is returned, each row's largest weight is its own. That is too low for a
        test point that is far from every calibration row.
        """
        if type(self).bind is Weighting.bind:
            raise NotImplementedError(f"{type(self).__name__} must define weights.")
        known = self.read(calibration_context, None)
        assert known is not None
        rows = CalibrationRows(np.zeros(len(known)), known, self.layout(calibration_context))
        weigher = self.bind(rows)
        read = weigher.read(context, None)
        weights = weigher.weights(read if read is None else weigher.drawn(read), False)
        return weights.dense(len(known))

    def read(self, context: Any, X: Any) -> Context | None:
        """Check a user's `context`, and reduce it to the array that the weights depend on."""
        if self.by_label:
            if context is not None:
                raise InputError(
                    f"{type(self).__name__} weights rows by their label, so it takes no context.",
                    field="context",
                )
            return None
        return np.atleast_1d(np.asarray(required(context, "Your weighting", "what it looks at")))

    def layout(self, context: Any) -> Layout:
        """What the calibration rows' `context` says of itself, for later ones to match."""
        return Layout.of(context)

    def bind(self, rows: "CalibrationRows") -> "Weigher":
        """Do the work that depends on the calibration set alone."""
        return DenseWeigher(self, rows)

    def reads_like(self, other: "Weighting") -> bool:
        """Whether a context that `other` has read serves this weighting too."""
        return type(self) is type(other) or (self.by_label and other.by_label)

    def needing(self, rows: int) -> "Weighting":
        """Itself or, if it depends on the level, its form where a threshold needs so many rows."""
        return self

    def require_renewable(self) -> None:
        """Raise if rows that are labelled in service cannot become calibration rows."""


@dataclass(frozen=True, eq=False)
class CalibrationRows:
    """What a weighting is told of the calibration rows."""

    scores: Floats
    """For losses, the threshold from which a row's loss is at its lowest."""
    context: Any
    layout: Layout = field(default_factory=Layout)
    law: LawChoice = "kish"
    seed: int = 0
    steps: Ints | None = None
    """Each row's position in time, if the rows are known not to come oldest first."""
    classes: tuple[Any, ...] = ()

    def ascending(self, tie_breakers: NDArray[Any]) -> Ints:
        """The rows in the order of their scores. Ties go by numbers of theirs, not by row order."""
        order = np.argsort(self.scores)
        if not (self.scores[order[1:]] == self.scores[order[:-1]]).any():
            return order
        keys = tie_breakers.reshape(len(order), -1).T if tie_breakers.dtype.kind in "biuf" else ()
        return np.lexsort((*keys, self.scores))


class Weigher(ABC):
    """A weighting that is bound to one calibration set. Only `weights` must be written."""

    falls_back = False
    """Whether an infinite threshold gives way to the unweighted one, or to the largest nearby."""
    spatial = False
    """Whether the rows are places, whose order in a table is not tested for dependence."""
    raises_level = False
    """Whether local quantiles could cover the whole population too little, and must be checked."""
    groups: Ints | None = None
    """Each calibration row's group, if rows speak only for their own."""
    remedy = MORE_WEIGHT
    """For an infinite threshold."""

    def __init__(self, weighting: Weighting, rows: CalibrationRows) -> None:
        self.weighting, self.rows = weighting, rows

    def factors(self) -> list["Weigher"]:
        """The weighers whose weights multiply to its own: itself, unless it is a product."""
        return [self]

    @abstractmethod
    def weights(self, context: Context | None, confident: bool) -> Weights:
        """An entry for each row of `context`; without one, what all rows share.

        `confident` says that a confidence was asked for.
        """

    def read(self, context: Any, X: Any) -> Context | None:
        """The context of test rows, in the form of the calibration rows'."""
        return self.weighting.read(self.rows.layout.match(context), X)

    def facing(self, context: Context) -> "Weigher":
        """Itself or, if its bounds depend on the population of test rows, a copy for these."""
        return self

    def drawn(self, context: Context, numbers: Ints | None = None) -> Context:
        """`context` with any random numbers that its weights need, drawn for all rows together."""
        return context

    def jobs(self, context: Context) -> list[Ints | slice]:
        """The test rows, cut into pieces that workers can take."""
        return list(row_blocks(len(context), cells=JOB_ROWS))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        """One job's weights, a few at a time."""
        yield Batch(slice(None), self.weights(context, confident))

    @property
    def effective_size(self) -> float:
        """How many gaps of equal weight the calibration set is worth, over all test rows."""
        return len(self.rows.scores) + 1

    def typical(self, context: Context | None) -> Context | None:
        """Where rows differ only in their own weight: one row that stands for all of them."""
        return None

    def group_labels(self, context: Context) -> Context | None:
        """Where rows speak only for their own group: the group of each row of `context`."""
        return None

    def places(self, context: Context) -> Floats:
        """Where the entries are places: their two coordinates on a map."""
        return context[:, :2]

    def fallback_advice(
        self, count: int, rows: int, share: float, level: str, confidence: float | None
    ) -> CalibrationWarning | None:
        """A warning for `count` fallbacks among `rows`, unless that is nothing unusual."""
        return None


class DenseWeigher(Weigher):
    """Calls the weighting's `weights` on blocks of test rows."""

    def __init__(self, weighting: Weighting, rows: CalibrationRows) -> None:
        super().__init__(weighting, rows)
        self.members = rows.ascending(rows.context)

    def weights(self, context: Context | None, confident: bool) -> Weights:
        context = required(context, "Your weighting", "the rows to give posteriors for")
        shape = len(context), len(self.members)
        require_fits(
            4 * shape[0] * shape[1], "The weights", "Use predict_frame, which takes blocks."
        )
        answer = self.weighting.weights(context, self.rows.context)
        weights, test = answer if isinstance(answer, tuple) else (answer, None)
        weights = as_weights(weights, "The weighting's answer")
        if weights.shape != shape:
            raise InputError(
                f"The weighting returned shape {weights.shape}, not {shape}.", field="weighting"
            )
        if test is None:
            largest = weights.max(axis=1)
            test = np.where(largest > 0, largest, 1.0)
        weights, test = rescaled(weights.take(self.members, axis=1), test, shape[1])
        return RowWeights(self.members, RowTails(weights), np.broadcast_to(test, shape[0]))

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        for rows in row_blocks(len(context), len(self.members), 2**21):
            yield Batch(rows, self.weights(context[rows], confident))


def required(context: Any, weighting: str, meaning: str) -> Any:
    """`context`, unless it is missing."""
    if context is None:
        raise InputError(f"{weighting} needs context=: {meaning}.", field="context")
    return context
