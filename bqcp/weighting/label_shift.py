"""Weights for label shift: the classes' shares change, and each class's rows do not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, as_vector, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.weights import as_weights
from bqcp.scores.classes import by_class, class_codes, in_class_order, infer_classes
from bqcp.scores.probabilities import probability_blocks
from bqcp.weighting.base import CalibrationRows, Context, Weigher, Weighting
from bqcp.weighting.shared import SharedWeigher
from bqcp.weighting.weights import RowWeights


@dataclass(frozen=True, eq=False)
class LabelShift(Weighting):
    """Weight each class by its share of the target over its share of the calibration rows.

    `shares` maps each class to its share of the target, or lists them in the order of the classes,
    on any scale. It takes no `context`. A class without calibration rows is in every set.

    >>> from bqcp import ConformalClassifier
    >>> rng = np.random.default_rng(0)
    >>> p = rng.dirichlet([8, 1], 2000)
    >>> y = np.where(rng.random(2000) < p[:, 0], "well", "ill")
    >>> for weighting in (None, LabelShift({"well": 0.5, "ill": 0.5})):
    ...     clf = ConformalClassifier(classes=["well", "ill"], weighting=weighting)
    ...     print(clf.calibrate(p, y).predict_labels([[0.85, 0.15]]))
    [['well']]
    [['well', 'ill']]
    """

    shares: Any

    averages_over = "the target population"
    assumes = (
        "Only the classes' shares change, to those given. An error in the shares is not counted "
        "here."
    )
    entries = "weight"
    by_label = True

    def __post_init__(self) -> None:
        named = isinstance(self.shares, Mapping) or hasattr(self.shares, "iloc")
        shares = dict(self.shares.items()) if named else self.shares
        values = as_weights(
            as_vector(list(shares.values()) if named else shares, "shares"), "shares"
        )
        if not values.any():
            raise InputError("shares are all zero.", "Give some class a share.", field="shares")
        object.__setattr__(self, "shares", shares if named else values.copy())

    @classmethod
    def fit(cls, p_source: Any, y_source: Any, p_target: Any, classes: Any = None) -> Self:
        """Estimate the shares from a model's probabilities on labelled and on target rows.

        They are the mixture of the classes' mean probabilities that is nearest to the target's
        mean. That needs no calibrated model, but one that was not trained on these rows.
        """
        from scipy.optimize import nnls

        require_aligned(p_source=p_source, y_source=y_source)
        classes = infer_classes(classes, None, p_source, y_source)
        p_target = in_known_order(p_target, column_names(p_source), "p_target")
        source, target = (in_class_order(one, classes, None) for one in (p_source, p_target))
        codes, sums = class_codes(y_source, classes), np.zeros((len(classes), len(classes)))
        require_same_length(p_source=source, y_source=codes)
        for rows, p in probability_blocks(source):
            np.add.at(sums, codes[rows], p)
        means = sums / np.maximum(np.bincount(codes, minlength=len(classes)), 1)[:, None]
        if np.linalg.matrix_rank(means, 1e-6) < len(classes):
            raise InputError(
                "p_source does not tell all the classes apart, or y_source lacks one, so their "
                "shares cannot be estimated.",
                "Use labelled rows of every class, or pass the shares yourself.",
                field="p_source",
            )
        mean = sum(p.sum(axis=0) for _, p in probability_blocks(target)) / len(target)
        shares = nnls(means.T, mean)[0]
        return cls(dict(zip(classes.tolist(), (shares / shares.sum()).tolist(), strict=True)))

    def bind(self, rows: CalibrationRows) -> Weigher:
        return ShiftWeigher(
            self, rows, as_vector(by_class(self.shares, rows.classes, "shares"), "shares")
        )


class ShiftWeigher(SharedWeigher):
    """Its context is a candidate class. Without one, it has an entry for each class."""

    def __init__(self, shift: LabelShift, rows: CalibrationRows, shares: Floats) -> None:
        counts = np.bincount(rows.context, minlength=len(shares))
        self.shares = shares / shares.max()
        self.ratios = np.where(counts > 0, self.shares / np.maximum(counts, 1), np.inf)
        super().__init__(shift, rows, self.ratios[rows.context])

    def test_weights(self, context: Context | None, confident: bool) -> Floats:
        ratios = self.ratios if context is None else self.ratios[context]
        # The largest ratio is a bound, which a confidence rule takes as every row's.
        return np.maximum(ratios, self.scale) if confident else ratios

    def weights(self, context: Context | None, confident: bool) -> RowWeights:
        labels = self.rows.classes if context is None else None
        return replace(super().weights(context, confident), labels=labels)

    def typical(self, context: Context | None) -> Context:
        order = np.argsort(self.ratios)
        passed = np.cumsum(self.shares[order])
        return order[[np.searchsorted(passed, passed[-1] / 2)]]
