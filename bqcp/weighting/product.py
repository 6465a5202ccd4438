"""Weightings that multiply."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, as_records, ratio, require_fits, row_blocks
from bqcp.inputs.codes import joint_codes, rows_by_code
from bqcp.inputs.columns import require_aligned
from bqcp.inputs.errors import InputError
from bqcp.inputs.labels import as_labels
from bqcp.posterior.masses.tails import RowTails, SharedTails
from bqcp.posterior.masses.unseen import Unseen
from bqcp.posterior.masses.weights import rescaled
from bqcp.posterior.shortage import MORE_WEIGHT
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.clipping import CutOff
from bqcp.weighting.layout import Layout
from bqcp.weighting.weights import Batch, Factors, RowWeights, Weights


@dataclass(frozen=True)
class Product(Weighting):
    """What a list of weightings stands for. `context` is a list too, with one for each, or None.

    >>> from bqcp import ConformalRegressor, Decay, Groups
    >>> shop, day = ["a", "b"] * 300, np.arange(600) // 2
    >>> errors = np.where(day < 150, 9, 1) * np.tile([1, 5], 300)
    >>> reg = ConformalRegressor(weighting=[Groups(), Decay(30)])
    >>> reg = reg.calibrate(0 * errors, errors, context=[shop, day])
    >>> reg.threshold(context=[["a", "b"], [300, 300]])
    array([1., 5.])
    """

    parts: tuple[Weighting, ...]

    def __post_init__(self) -> None:
        if not self.parts:
            raise InputError("weighting is an empty list.", "Pass None.", field="weighting")
        for part in self.parts:
            if part.by_label:
                raise InputError(
                    f"{part!r} has a threshold for each class, and cannot be multiplied.",
                    "Use it alone.",
                    field="weighting",
                )
        over = " in ".join(dict.fromkeys(part.averages_over for part in self.parts))
        assumes = " ".join(dict.fromkeys(part.assumes for part in self.parts))
        vars(self).update(averages_over=over, assumes=assumes)

    @property
    def clips(self) -> bool:
        return any(part.clips for part in self.parts)

    def read(self, context: Any, X: Any) -> Context | None:
        pairs = zip(self.parts, self.split(context), strict=True)
        return _together([part.read(own, X) for part, own in pairs])

    def layout(self, context: Any) -> Layout:
        pairs = zip(self.parts, self.split(context), strict=True)
        return Layout(parts=tuple(astuple(part.layout(own)) for part, own in pairs))

    def split(self, context: Any) -> Sequence[Any]:
        """A user's context for each part."""
        if context is None:
            return [None] * len(self.parts)
        if not isinstance(context, list | tuple) or len(context) != len(self.parts):
            raise InputError(
                f"There are {len(self.parts)} weightings, so context must be a list of as many.",
                "Give each its own, in the same order, and None for one that takes none.",
                field="context",
            )
        require_aligned(**{f"context[{place}]": own for place, own in enumerate(context)})
        return context

    def bind(self, rows: CalibrationRows) -> Weigher:
        return ProductWeigher(self, rows)

    def reads_like(self, other: Weighting) -> bool:
        others = getattr(other, "parts", ())
        alike = (part.reads_like(one) for part, one in zip(self.parts, others, strict=True))
        return len(others) == len(self.parts) and all(alike)

    def require_renewable(self) -> None:
        for part in self.parts:
            part.require_renewable()


class ProductWeigher(Weigher):
    """Groups, decay and ratios multiply in linear time. Any other part takes a matrix."""

    def __init__(self, product: Product, rows: CalibrationRows) -> None:
        super().__init__(product, rows)
        self.product, self.size = product, len(rows.scores)
        told = zip(product.parts, self._apart(rows.context), rows.layout.parts, strict=True)
        self.parts = [
            part.bind(replace(rows, context=context, layout=Layout(*layout)))
            for part, context, layout in told
        ]
        self.members = np.argsort(rows.scores, kind="stable")
        self.spatial = any(part.spatial for part in self.parts)
        self.raises_level = any(part.raises_level for part in self.parts)
        if groups := [part.groups for part in self.parts if part.groups is not None]:
            self.groups = joint_codes(groups)
        self.remedy = next((p.remedy for p in self.parts if p.remedy != MORE_WEIGHT), MORE_WEIGHT)
        self._factored = all(part.entries in ("all", "group", "weight") for part in product.parts)

    def factors(self) -> list[Weigher]:
        return self.parts

    def read(self, context: Any, X: Any) -> Context | None:
        pairs = zip(self.parts, self.product.split(context), strict=True)
        return _together([part.read(own, X) for part, own in pairs])

    def facing(self, context: Context) -> Weigher:
        other = copy.copy(self)
        other.parts = [
            part if own is None else part.facing(own) for part, own in self._each(context)
        ]
        return self if other.parts == self.parts else other

    def drawn(self, context: Context, numbers: Ints | None = None) -> Context:
        parts = [
            own if own is None else part.drawn(own, numbers) for part, own in self._each(context)
        ]
        return np.asarray(_together(parts))

    @property
    def effective_size(self) -> float:
        gaps = self.size + 1
        return max(gaps * math.prod(part.effective_size / gaps for part in self.parts), 1)

    def weights(self, context: Context | None, confident: bool) -> Weights:
        rows = 1 if context is None else len(context)
        if context is None and any(part.entries == "group" for part in self.product.parts):
            raise InputError(
                "These weightings need context=: a list with one for each.", field="context"
            )
        require_fits(4 * rows * self.size, "The weights", "Use predict_frame, which takes blocks.")
        each = [part.weights(own, confident) for part, own in self._each(context)]
        matrices, tests = zip(*(one.dense(self.size) for one in each), strict=True)
        matrix = np.broadcast_to(math.prod(matrices), (rows, self.size))
        weights, test = rescaled(matrix[:, self.members], _test_weights(tests, rows), self.size)
        test = test.reshape(()) if context is None else test
        unseen = None
        if cut_off := self._cut_off(each, context, confident):
            unseen = cut_off.among(slice(None), self._nearness(matrices, tests))
        return RowWeights(self.members, RowTails(weights), test, "approximate", unseen)

    def group_labels(self, context: Context) -> Context | None:
        found = [part.group_labels(own) for part, own in self._each(context) if own is not None]
        keys = [labels.astype(object) for labels in found if labels is not None]
        return as_labels(np.column_stack(keys), "context") if keys and self._factored else None

    def jobs(self, context: Context) -> list[Ints | slice]:
        return [slice(None)] if self._factored else super().jobs(context)

    def batches(self, context: Context, confident: bool) -> Iterator[Batch]:
        if self._factored:
            yield from self._group_by_group(context, confident)
            return
        for rows in row_blocks(len(context), self.size, 2**21):
            yield Batch(rows, self.weights(context[rows], confident))

    def _group_by_group(self, context: Context, confident: bool) -> Iterator[Batch]:
        each = [part.weights(own, confident) for part, own in self._each(context)]
        factors = [one.factors(self.size) or Factors() for one in each]
        weights = np.broadcast_to(math.prod(one.weights for one in factors), self.size)
        tests = _test_weights([one.test for one in factors], len(context))
        keys = joint_codes(
            np.append(np.broadcast_to(codes, self.size), np.broadcast_to(groups, len(context)))
            for codes, groups, *_ in factors
        )
        count, cut_off = int(keys.max()) + 1, self._cut_off(each, context, confident)
        inside = rows_by_code(keys[self.members], count)
        for places, rows in zip(inside, rows_by_code(keys[self.size :], count), strict=True):
            if len(rows):
                # An unseen group has no rows, which one of weight 0 says as well.
                members = self.members[places] if len(places) else self.members[:1]
                distinct, index = np.unique(tests[rows], return_inverse=True)
                own, test = rescaled(weights[members] * bool(len(places)), distinct, len(members))
                tails = SharedTails(own, len(test))
                near = np.ones(len(places))
                unseen = cut_off.among(self.members[places], near) if cut_off else None
                yield Batch(rows, RowWeights(members, tails, test, "approximate", unseen), index)

    def _cut_off(
        self, each: list[Weights], context: Context | None, confident: bool
    ) -> CutOff | None:
        """What a density ratio among the parts lacks; of several, the one that lacks the most."""
        shares = [-1 if one.unseen is None else float(one.unseen.share) for one in each]
        if max(shares) < 0:
            return None
        place = int(np.argmax(shares))
        clipped = self.parts[place].weights(self._apart(context)[place], True)
        shared = [
            (clipped if other == place else one).factors(self.size) or Factors()
            for other, one in enumerate(each)
        ]
        weights = np.asarray(math.prod(one.weights for one in shared))
        gap = 0.0 if confident else float(np.max(shared[place].test))
        return CutOff(clipped.unseen or Unseen(0.0, 0.0), shared[place].weights, weights, gap)

    def _nearness(self, matrices: Sequence[Floats], tests: Sequence[Floats]) -> Floats:
        """From 0 to 1: how far each calibration row is in each test row's group or place."""
        near = np.ones((1, self.size))
        for part, matrix, test in zip(self.product.parts, matrices, tests, strict=True):
            if part.entries != "weight":
                near = near * ratio(matrix, np.maximum(matrix.max(axis=1), test)[:, None])
        return near[0] if len(near) == 1 else near

    def _apart(self, context: Context | None) -> list[Context | None]:
        names = () if context is None else context.dtype.names or ()
        places = map(str, range(len(self.product.parts)))
        return [context[name] if context is not None and name in names else None for name in places]

    def _each(self, context: Context | None) -> Iterator[tuple[Weigher, Context | None]]:
        return zip(self.parts, self._apart(context), strict=True)


def _together(contexts: list[Context | None]) -> Context | None:
    """One array, with a field for each part that has a context."""
    given = {str(place): one for place, one in enumerate(contexts) if one is not None}
    if len(lengths := {len(one) for one in given.values()}) > 1:
        raise InputError(
            f"The contexts have different numbers of rows: {sorted(lengths)}.",
            "Give each one for every row.",
            field="context",
        )
    return as_records(given) if given else None


def _test_weights(parts: Sequence[Any], rows: int) -> Floats:
    with np.errstate(over="ignore"):
        return np.broadcast_to(np.clip(math.prod(parts), 1e-300, 1e300), rows)
