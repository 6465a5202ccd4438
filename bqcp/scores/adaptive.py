"""Where a model's residuals lie and how far they spread, learnt by extremely randomized trees.

One forest learns the residual, and another the size of what is left. Each counts only as far as it
predicts rows that it has not seen, so on even noise the score is the absolute residual again.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Ints, row_blocks
from bqcp.scores.features import Features
from bqcp.scores.trees import RankedCovariates, Trees
from bqcp.storage.objects import Stored

FEWEST_ROWS, MOST_ROWS = 20, 20_000
"""With fewer rows nothing is learnt. With more, a sample is enough."""
FOLDS = 4
"""Each tree leaves out one of so many parts of the rows."""
CENTRE_TREES, SCALE_TREES = 96, 48
MOST_LEAVES = 400
"""Leaves grow with the rows, which bounds the size of a saved file and the time of a prediction."""
FLOOR = 0.05
"""The share of the mean size that is added to every scale."""
TAIL = 0.05


@dataclass(frozen=True, eq=False)
class Forest(Stored):
    trees: Trees
    values: Floats

    def __call__(self, table: Floats) -> Floats:
        return np.asarray(self.values[self.trees.leaves(table)].mean(axis=1))


@dataclass(frozen=True, eq=False)
class Guess(Stored):
    """A forest's value, and the slope of the truth against it. At a slope of 0 none is kept."""

    forest: Forest | None = None
    slope: float = 0.0

    def __call__(self, table: Floats) -> Floats:
        return np.zeros(len(table)) if self.forest is None else self.forest(table)

    @classmethod
    def fit(
        cls,
        table: Floats,
        target: Floats,
        blocks: Ints,
        rng: np.random.Generator,
        trees: int,
        leaf_size: int,
        share_of_columns: float,
    ) -> tuple[Self, Floats]:
        """Also each row's value under the trees that saw no row of its block."""
        # Imported here, so that a loaded score predicts without scikit-learn's start-up time.
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        count = int(blocks.max()) + 1
        if count < FOLDS:
            return cls(), np.zeros(len(table))
        # Sums of these multiples are exact, so no split depends on the unit of y through rounding.
        target = np.rint(target.clip(*np.quantile(target, [0.005, 0.995])) * 2**16) / 2**16
        covariates = RankedCovariates(table)
        grower = ExtraTreeRegressor(
            min_samples_leaf=leaf_size + len(table) // (2 * MOST_LEAVES),
            max_features=min(int(np.ceil(share_of_columns * table.shape[1])), 32),
            random_state=np.random.RandomState(rng.integers(2**32)),
        )
        grown, held_out = [], np.zeros(len(table))
        with config_context(skip_parameter_validation=True):
            for _ in range(trees // FOLDS):
                folds = (rng.permutation(count) % FOLDS)[blocks]
                for out in folds == np.arange(FOLDS)[:, None]:
                    grower.fit(covariates.ranks[~out], target[~out], check_input=False)
                    held_out[out] += grower.predict(covariates.ranks[out], check_input=False)
                    grown.append(grower.tree_)
        held_out /= trees // FOLDS
        if slope := _shrunken_slope(held_out, target, blocks):
            return cls(Forest(*Trees.joined(grown, covariates)), slope), held_out
        return cls(), np.zeros(len(table))


@dataclass(frozen=True, eq=False)
class LearntScale(Stored):
    """Turns one output's predictions into the four columns that the "adaptive" score reads."""

    features: Features
    unit: float
    """The mean size of the residuals. The forests work in this unit."""
    centre: Guess
    offset: float
    size: Guess
    tails: Floats
    """In units of the scale: the median, and its distances from the lower and the upper tail."""

    def __call__(self, table: Floats, points: Floats) -> Floats:
        """`table` is X as `features` read it."""
        outputs = np.empty((len(points), 4))
        for rows in row_blocks(len(points), CENTRE_TREES):
            inputs = np.column_stack([self.features.flagged(table[rows]), points[rows]])
            shift = self.offset + self.centre.slope * self.centre(inputs)
            sizes = self.size(np.column_stack([inputs, shift]))
            outputs[rows] = self.columns(points[rows], shift, _scale(sizes, self.size.slope))
        return outputs

    @classmethod
    def fit(
        cls,
        features: Features,
        table: Floats,
        points: Floats,
        y: Floats,
        blocks: Ints,
        rng: np.random.Generator,
    ) -> tuple[Self, Floats]:
        """Also these rows' outputs, from trees that saw no row of their block."""
        if len(y) < FEWEST_ROWS:
            plain = cls(features, 1.0, Guess(), 0.0, Guess(), np.array([0.0, 1, 1]))
            return plain, plain(table, points)
        unit = _mean_size(y - points)
        residuals = (y - points) / unit
        inputs = np.column_stack([features.flagged(table), points])
        blocks = np.unique(blocks, return_inverse=True)[1]

        centre, guesses = Guess.fit(inputs, residuals, blocks, rng, CENTRE_TREES, 1, 1.0)
        offset = float(np.median(residuals - centre.slope * guesses))
        shift = offset + centre.slope * guesses
        left = residuals - shift

        inputs, sizes = np.column_stack([inputs, shift]), np.abs(left) / _mean_size(left)
        size, guesses = Guess.fit(inputs, sizes, blocks, rng, SCALE_TREES, 5, 0.5)
        scale = _scale(guesses, size.slope)

        learnt = cls(features, unit, centre, offset, size, _tails(left / scale))
        return learnt, learnt.columns(points, shift, scale)

    def columns(self, points: Floats, shift: Floats, scale: Floats) -> Floats:
        median, below, above = self.unit * self.tails[:, None] * scale
        return np.column_stack([points, points + self.unit * shift + median, below, above])


def learnt_scales(
    X: Any,
    each: list[Floats],
    targets: Floats,
    blocks: Ints,
    learning: Ints,
    rng: np.random.Generator,
) -> tuple[list[LearntScale], list[Floats]]:
    """A scale for `each` output's predictions, from the `learning` rows that are not NaN in it.

    Also every row's outputs, none of which come from trees that saw the row.
    """
    features, scales, adapted = Features.fit(X, learning), [], []
    table = features.read(X, len(targets))
    for points, y in zip(each, targets.T, strict=True):
        rows, outputs = learning[~np.isnan(y[learning])], np.empty((len(y), 4))
        told = table[rows], points[rows], y[rows], blocks[rows]
        scale, outputs[rows] = LearntScale.fit(features, *told, rng)
        others = np.delete(np.arange(len(y)), rows)
        outputs[others] = scale(table[others], points[others])
        scales.append(scale)
        adapted.append(outputs)
    return scales, adapted


def _scale(sizes: Floats, slope: float) -> Floats:
    """The slope is a power, which keeps a scale positive. At 0, the scale is 1."""
    return np.asarray((sizes + FLOOR) ** slope)


def _mean_size(values: Floats) -> float:
    """An outlier counts as no more than the other large values."""
    sizes = np.abs(values)
    return float(np.minimum(sizes, np.quantile(sizes, 0.995)).mean()) or float(sizes.max()) or 1.0


def _tails(residuals: Floats) -> Floats:
    lower, median, upper = np.quantile(residuals, [TAIL, 0.5, 1 - TAIL])
    half = (upper - lower) / 2 or _mean_size(residuals)
    # A tail's quantile is noisy, so with few rows each side leans on the other.
    skew = (upper + lower - 2 * median) / 2 * 0.9 * len(residuals) / (len(residuals) + 100)
    return np.array([median, half - skew, half + skew])


def _shrunken_slope(guesses: Floats, target: Floats, blocks: Ints) -> float:
    """The least squares slope, shrunk to 0 as it nears its standard error, and at most 1.5."""
    guesses, target = guesses - guesses.mean(), target - target.mean()
    squares, products = guesses @ guesses, guesses @ target
    if products <= 0:
        return 0.0
    slope = products / squares
    variance = np.sum(np.bincount(blocks, guesses * (target - slope * guesses)) ** 2) / squares**2
    return float(np.clip(slope - variance / slope, 0, 1.5))
