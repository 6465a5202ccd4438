"""Prediction sets for responses that have distances but no residuals."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bqcp.calibration.question import Columns
from bqcp.inputs.arrays import Bools, Floats, Seed, as_matrix, require_fits, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import InputError, warn
from bqcp.metric.features import kernel_features
from bqcp.metric.forest import MetricForest
from bqcp.metric.grids import Grid, default_grid
from bqcp.metric.index import IndexKernel
from bqcp.metric.intervals import line_intervals
from bqcp.metric.membership import Candidates
from bqcp.metric.neighbors import LocalWeights, weight_matrix
from bqcp.metric.scores import CELR, CPS, LocalScore, MeanDistance, MetricScore
from bqcp.metric.spaces import Coordinates, Euclidean, Space, SpaceLike, as_space
from bqcp.posterior.levels import as_fraction
from bqcp.predictors.base import Predictor
from bqcp.predictors.frames import as_objects

SCORES = ("celr", "cps", "distance")
FEWEST_TRAINING_ROWS = 4


class MetricConformal(Predictor):
    """Prediction sets in a metric space. `fit` learns the score, and `calibrate` its threshold.

    Parameters
    ----------
    space : name, `Space`, or function of two points
        "euclidean", "sphere", "compositions", "wasserstein", "wasserstein_samples",
        "log_cholesky", "log_euclidean" or "networks".
    score : {"celr", "cps", "distance"}
        The conditional expected local radius, the conditional profile score, or the distance to
        the local Fréchet mean.
    mass : float
        The share of the local law of responses that "celr" averages its radius over. Keep it below
        the probability of the smallest mode that should have a part of the set to itself.
    smoother : `MetricForest` or `IndexKernel`, optional
        The source of local weights. By default `IndexKernel()` for "cps", else `MetricForest()`.
    weighting, law, n_jobs
        As for `ConformalRegressor`.
    random_state : int, Generator or None
        Seeds the smoother and a randomized kernel.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(1, 2, 1000)
    >>> y = rng.choice([-1, 1], 1000) * x + rng.normal(0, 0.1, 1000)
    >>> model = MetricConformal().fit(x[:500], y[:500]).calibrate(x[500:], y[500:])
    >>> model.predict_set([1.5], candidates=[-1.5, 0, 1.5]).tolist()
    [[True, False, True]]
    """

    most_measured = 100
    space_: Space
    columns_: list[str] | None
    covariates_: Floats
    responses_: Coordinates
    smoother_: LocalWeights
    scorer_: MetricScore

    def __init__(
        self,
        space: SpaceLike = "euclidean",
        score: str = "celr",
        mass: float = 0.25,
        smoother: MetricForest | IndexKernel | None = None,
        weighting: Any = None,
        law: str = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.space = space
        self.score = score
        self.mass = mass
        self.smoother = smoother
        self.weighting = weighting
        self.law = law
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn the score from numeric covariates and their responses. Any calibration is lost."""
        require_aligned(X=X, Y=Y)
        space, smoother = as_space(self.space), self._checked_smoother()
        covariates, responses = as_matrix(X, "X").copy(), space.encode(Y, "Y").copy()
        require_same_length(X=covariates, Y=responses)
        if len(covariates) < FEWEST_TRAINING_ROWS:
            raise InputError(
                f"X has {len(covariates)} rows; fit needs {FEWEST_TRAINING_ROWS}.", field="X"
            )
        rng = np.random.default_rng(self.random_state)
        weights = smoother.fit(covariates, kernel_features(space, responses, rng), rng)
        scorer: MetricScore = MeanDistance(space, responses)
        if self.score == "celr":
            scorer = CELR(space, responses, weights, self.mass)
        elif self.score == "cps":
            scorer = CPS(space, responses, weights)
        self.set_params()
        self.space_, self.covariates_, self.responses_ = space, covariates, responses
        self.smoother_, self.scorer_, self.columns_ = weights, scorer, column_names(X)
        return self

    def calibrate(self, X: Any, Y: Any, context: Any = None) -> Self:
        """Score rows that `fit` did not see. This replaces any earlier calibration."""
        return super().calibrate(X, Y, context)

    # The predictor protocol

    def outputs(self, X: Any) -> Floats:
        return self._covariates(X)

    def calibration_outputs(self, X: Any, y: Any) -> Floats:
        covariates, points = self._pairs(X, y)
        if np.array_equal(covariates, self.covariates_) and self._are_responses(points):
            warn("These are the training rows, so coverage is not guaranteed. Calibrate on others.")
        return covariates

    def scores(self, outputs: Floats, y: Any) -> Floats:
        return self._pair_scores(*self._pairs(outputs, y))

    def sets(self, outputs: Floats, thresholds: Floats) -> NDArray[Any]:
        """A set is known by its `x` and its `threshold`, the two fields of each record."""
        sets = np.empty(len(outputs), [("x", float, outputs.shape[1:]), ("threshold", float)])
        sets["x"], sets["threshold"] = outputs, thresholds
        return sets

    def evaluate(self, sets: NDArray[Any], y: Any) -> Bools:
        return np.asarray(self.scores(sets["x"], y) <= sets["threshold"])

    def sizes(self, sets: NDArray[Any]) -> Floats | None:
        try:
            grid = None if self._on_line else self.grid()
        except InputError:  # this space has no grid, and so no measure of size
            return None
        return self._sizes(sets["x"], sets["threshold"][:, None], grid)[:, 0]

    def columns(self, outputs: Floats, sets: NDArray[Any]) -> Columns:
        """The local Fréchet mean, and the set's radius; on the line, its intervals and size."""
        thresholds = sets["threshold"][:, None]
        own = {
            "prediction": as_objects(self.predict(outputs)),
            "radius": self._limits(outputs, thresholds)[:, 0],
        }
        if self._on_line:
            own["intervals"] = self._intervals(outputs, thresholds)[:, 0]
            own["size"] = _lengths(own["intervals"])
        return own

    # What the fitted score says

    def predict(self, X: Any) -> NDArray[Any]:
        """The local Fréchet mean at each row, in the form of the responses."""
        covariates = self._covariates(X)
        neighborhoods = self.smoother_.at(covariates)
        means = [self.space_.center(self.responses_[rows], each) for rows, each in neighborhoods]
        return self.space_.decode(np.concatenate(means))

    def local_weights(self, X: Any) -> sparse.csr_array:
        """The weight a_i(x) of each training row, sparse (m, n). Each row sums to 1."""
        covariates = self._covariates(X)
        return weight_matrix(self.smoother_.at(covariates), len(self.responses_))

    def conformity_scores(self, X: Any, Y: Any) -> Floats:
        """The score of each row's own response. If at most the threshold, the set holds it."""
        return np.asarray(super().conformity_scores(X, Y))

    def candidate_scores(self, X: Any, candidates: Any = None) -> Floats:
        """The score of every candidate at every row, (m, G). Candidates default to `grid()`."""
        covariates, points = self._table(X, candidates)
        return np.array([each.scale.score(each.radii(points)) for each in self._locals(covariates)])

    def candidate_radii(self, X: Any, candidates: Any = None) -> Floats:
        """The radius surface, (m, G): R(y | x), the transport cost, or the distance to the mean."""
        covariates, points = self._table(X, candidates)
        return np.array([each.radii(points) for each in self._locals(covariates)])

    def grid(self, size: int | None = None) -> Grid:
        """About `size` default candidates for the line, plane, circle, sphere or simplex."""
        self._require_fitted()
        return default_grid(self.space_, self.responses_, size)

    # Sets

    def contains(
        self, X: Any, Y: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Bools:
        """Whether each row's set holds its `Y`, (m,), with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give the whole space and a warning.
        """
        covariates, points = self._pairs(X, Y)
        thresholds = self._thresholds(X, len(covariates), alpha, confidence, context)
        inside: Bools = self._pair_scores(covariates, points)[:, None] <= thresholds
        return inside.reshape(-1, *np.shape(alpha))

    def predict_set(  # type: ignore[override]
        self,
        X: Any,
        candidates: Any = None,
        alpha: Any = 0.1,
        confidence: float | None = None,
        context: Any = None,
    ) -> Bools:
        """Which candidates each set holds, (m, G), with a last axis for several alphas.

        Candidates are points of the space, by default `grid()`.
        """
        covariates, points = self._table(X, candidates, np.size(alpha))
        thresholds = self._thresholds(X, len(covariates), alpha, confidence, context)
        sets = np.array(list(self._sets(covariates, points, thresholds)))
        return sets.reshape(*sets.shape[:2], *np.shape(alpha))

    def predict_intervals(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> list[Any]:
        """Each set on the line as (k, 2) sorted, disjoint intervals; for several alphas, a list."""
        covariates = self._covariates(X)
        if not self._on_line:
            raise InputError("Only sets of single numbers are intervals.", "Use predict_set.")
        thresholds = self._thresholds(X, len(covariates), alpha, confidence, context)
        intervals = self._intervals(covariates, thresholds)
        return list(intervals[:, 0]) if np.ndim(alpha) == 0 else list(map(list, intervals))

    def set_size(
        self,
        X: Any,
        alpha: Any = 0.1,
        confidence: float | None = None,
        context: Any = None,
        grid: Grid | None = None,
    ) -> Floats:
        """The length or area of each set, (m,), with a last axis for several alphas.

        On the line that is the length of the intervals. Elsewhere, or if `grid` is given, it counts
        the grid's cells, and warns if a set runs off the grid or covers too few cells to measure.
        """
        covariates = self._covariates(X)
        thresholds = self._thresholds(X, len(covariates), alpha, confidence, context)
        sizes = self._sizes(covariates, thresholds, grid)
        return sizes.reshape(-1, *np.shape(alpha))

    # Rows, one x at a time

    def _locals(self, covariates: Floats) -> Iterator[LocalScore]:
        return map(self.scorer_.near, self.smoother_.at(covariates))

    def _pair_scores(self, covariates: Floats, points: Coordinates) -> Floats:
        pairs = zip(self._locals(covariates), points[:, None], strict=True)
        return np.concatenate([local.scale.score(local.radii(point)) for local, point in pairs])

    def _sets(self, covariates: Floats, points: Coordinates, thresholds: Floats) -> Iterator[Bools]:
        return map(Candidates(self.space_, points).within, self._locals(covariates), thresholds)

    def _sizes(self, covariates: Floats, thresholds: Floats, grid: Grid | None) -> Floats:
        if grid is None and self._on_line:
            sizes = _lengths(self._intervals(covariates, thresholds))
        elif isinstance(grid := self.grid() if grid is None else grid, Grid):
            points = self.space_.encode_like(self.responses_, grid, "grid")
            unbounded = self._limits(covariates, thresholds) == np.inf
            sizes = grid.measure(self._sets(covariates, points, thresholds), unbounded)
        else:
            raise InputError(
                "grid must be a Grid, which knows its cells' size: see Grid.box.", field="grid"
            )
        return sizes

    def _limits(self, covariates: Floats, thresholds: Floats) -> Floats:
        rows = zip(self._locals(covariates), thresholds, strict=True)
        return np.array([local.scale.limit(levels) for local, levels in rows])

    def _intervals(self, covariates: Floats, thresholds: Floats) -> NDArray[Any]:
        rows = zip(self._locals(covariates), thresholds, strict=True)
        found = (line_intervals(local, level) for local, levels in rows for level in levels)
        return np.fromiter(found, object).reshape(thresholds.shape)

    def _thresholds(
        self, X: Any, rows: int, alpha: Any, confidence: float | None, context: Any
    ) -> Floats:
        thresholds = self._answers_for(self.question(alpha, confidence), X, rows, context)[
            "threshold"
        ]
        return np.broadcast_to(thresholds, (rows, thresholds.shape[1]))

    # Input

    @property
    def _on_line(self) -> bool:
        return isinstance(self.space_, Euclidean) and self.responses_.shape[1] == 1

    def _checked_smoother(self) -> MetricForest | IndexKernel:
        if self.score not in SCORES:
            raise InputError(f"score must be one of {SCORES}, not {self.score!r}.", field="score")
        as_fraction(self.mass, "mass")
        if self.smoother is None:
            return IndexKernel() if self.score == "cps" else MetricForest()
        if not isinstance(self.smoother, MetricForest | IndexKernel):
            raise InputError(
                f"smoother must be a MetricForest or an IndexKernel, not {self.smoother!r}.",
                field="smoother",
            )
        return self.smoother

    def _require_fitted(self) -> None:
        if not hasattr(self, "responses_"):
            raise InputError("This MetricConformal is not fitted.", "Call fit first.")

    def _covariates(self, X: Any) -> Floats:
        self._require_fitted()
        X = in_known_order(X, self.columns_, "X")
        covariates, columns = as_matrix(X, "X"), column_names(X)
        if covariates.shape[1] != self.covariates_.shape[1]:
            raise InputError(
                f"X has shape {np.shape(X)}, but fit saw {self.covariates_.shape[1]} columns.",
                "Put each x in a row, also if there is only one.",
                field="X",
            )
        if columns and self.columns_ and columns != self.columns_:
            raise InputError(
                f"X has the columns {columns}, but fit saw {self.columns_}.", field="X"
            )
        return covariates

    def _pairs(self, X: Any, Y: Any) -> tuple[Floats, Coordinates]:
        require_aligned(X=X, Y=Y)
        covariates, points = self._covariates(X), self.space_.encode_like(self.responses_, Y, "Y")
        require_same_length(X=covariates, Y=points)
        return covariates, points

    def _table(self, X: Any, candidates: Any, levels: int = 1) -> tuple[Floats, Coordinates]:
        covariates = self._covariates(X)
        candidates = self.grid() if candidates is None else candidates
        points = self.space_.encode_like(self.responses_, candidates, "candidates")
        require_fits(len(covariates) * len(points) * levels, "The table", "Pass fewer rows of X.")
        return covariates, points

    def _are_responses(self, points: Coordinates) -> bool:
        """Whether the first of these points are those that `fit` saw."""
        return not self.space_.between(points[:16], self.responses_[:16]).diagonal().any()


def _lengths(intervals: NDArray[Any]) -> Floats:
    return np.reshape([np.diff(each).sum() for each in intervals.flat], intervals.shape)
