"""Prediction sets for responses that have distances but no residuals."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bqcp.calibration.question import Columns
from bqcp.inputs.arrays import Bools, Floats, Seed, as_records, require_fits, require_same_length
from bqcp.inputs.columns import column_names, in_known_order, require_aligned
from bqcp.inputs.errors import InputError, warn
from bqcp.metric.choice import as_score_name, as_smoother, fitted_score
from bqcp.metric.covariates import AllColumns, CovariateReader, NumericColumns
from bqcp.metric.grids import Grid
from bqcp.metric.intervals import line_intervals, total_lengths
from bqcp.metric.membership import Candidates
from bqcp.metric.neighbors import LocalWeights, Smoother, weight_matrix
from bqcp.metric.scores import LocalScore, MetricScore
from bqcp.metric.spaces import Coordinates, Space, SpaceLike, as_space
from bqcp.metric.training import Errors, Sites, Training, as_sites
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.masses.choice import LawChoice
from bqcp.predictors.base import Predictor
from bqcp.predictors.calibrated import NotCalibratedError
from bqcp.predictors.frames import as_objects
from bqcp.predictors.models import predictions_of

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
        the prediction.
    mass : float
        The share of the local law of responses that "celr" averages its radius over. Keep it below
        the probability of the smallest mode that should have a part of the set to itself.
    smoother : `MetricForest` or `IndexKernel`, optional
        The source of local weights. By default `IndexKernel()` for "cps", else `MetricForest()`.
    weighting, law, n_jobs
        As for `ConformalRegressor`.
    random_state : int, Generator or None
        Seeds the smoother and a randomized kernel.
    model : fitted object with `predict`, or function, optional
        Predicts a point for each row of X, which reaches it untouched. Sets are then centred on its
        predictions, and take their shape from its errors on the rows given to `fit`.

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
    reader_: CovariateReader
    training_: Training
    scorer_: MetricScore

    columns_: list[str] | None = None
    """The names of the responses' columns, if they had any."""

    def __init__(
        self,
        space: SpaceLike = "euclidean",
        score: str = "celr",
        mass: float = 0.25,
        smoother: Smoother | None = None,
        weighting: Any = None,
        law: LawChoice = "guarded",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        model: Any = None,
    ) -> None:
        self.space = space
        self.score = score
        self.mass = mass
        self.smoother = smoother
        super().__init__(model, weighting, law, random_state, n_jobs)

    def fit(self, X: Any, Y: Any) -> Self:
        """Learn the score from covariates and their responses. Any calibration is lost."""
        require_aligned(X=X, Y=Y)
        space, score = self.space_, as_score_name(self.score)
        as_fraction(self.mass, "mass")
        smoother = as_smoother(self.smoother, score, has_model=self.model is not None)
        responses = space.encode(Y, "Y").copy()
        predictions = self._predictions(X, responses, column_names(Y))
        reader = AllColumns.fit(X) if predictions is None else NumericColumns.fit(X, predictions)
        sites = as_sites(space, responses, reader.read(X, predictions), predictions)
        require_same_length(X=sites, Y=responses)
        if len(sites) < FEWEST_TRAINING_ROWS:
            raise InputError(
                f"X has {len(sites)} rows; fit needs {FEWEST_TRAINING_ROWS}.", field="X"
            )
        errors = None
        if predictions is not None and score != "distance":
            errors = Errors.of(space, responses, predictions)
        rng = np.random.default_rng(self.random_state)
        training = Training.fit(space, sites, responses, errors, smoother, rng)
        scorer = fitted_score(score, self.mass, space, training)
        self.set_params()
        self.reader_, self.training_, self.scorer_ = reader, training, scorer
        self.columns_ = column_names(Y)
        return self

    @property
    def space_(self) -> Space:
        return as_space(self.space)

    @property
    def responses_(self) -> Coordinates:
        """The training responses, in the coordinates of their space."""
        return self._training.responses

    @property
    def smoother_(self) -> LocalWeights:
        """The fitted source of local weights."""
        return self._training.smoother

    def calibrate(self, X: Any, Y: Any, context: Any = None, units: Any = None) -> Self:
        """Score rows that `fit` did not see. This replaces any earlier calibration."""
        return super().calibrate(X, Y, context, units)

    # The predictor protocol

    def outputs(self, X: Any) -> Sites:
        """The covariates of each row and, if there is a model, its prediction."""
        responses = self.responses_
        predictions = self._predictions(X, responses, self.columns_)
        return as_sites(self.space_, responses, self.reader_.read(X, predictions), predictions)

    def calibration_outputs(self, X: Any, y: Any) -> Sites:
        self.columns_ = self.columns_ or column_names(y)
        sites = self.outputs(X)
        if np.array_equal(sites["x"], self.training_.covariates) and self._are_responses(y):
            warn("These are the training rows, so coverage is not guaranteed. Calibrate on others.")
        return sites

    def scores(self, outputs: Sites, y: Any) -> Floats:
        points = self._points(y, "Y")
        require_same_length(X=outputs, Y=points)
        pairs = zip(self._locals(outputs), points[:, None], strict=True)
        return np.concatenate([local.scale.score(local.radii(point)) for local, point in pairs])

    def sets(self, outputs: Sites, thresholds: Floats) -> NDArray[Any]:
        """A set is known by its `site` and its `threshold`, the two fields of each record."""
        return as_records({"site": outputs, "threshold": thresholds})

    def evaluate(self, sets: NDArray[Any], y: Any) -> Bools:
        return np.asarray(self.scores(sets["site"], y) <= sets["threshold"])

    def sizes(self, sets: NDArray[Any]) -> Floats | None:
        if self.space_.grid(self.responses_, 1) is None:
            return None
        return self._sizes(sets["site"], sets["threshold"][:, None], None)[:, 0]

    def columns(self, outputs: Sites, sets: NDArray[Any]) -> Columns:
        """The prediction, and the set's radius; on the line, its intervals and size."""
        thresholds = sets["threshold"][:, None]
        own = {
            "prediction": as_objects(self._centers(outputs)),
            "radius": self._limits(outputs, thresholds)[:, 0],
        }
        if self._on_line:
            own["intervals"] = self._intervals(outputs, thresholds)[:, 0]
            own["size"] = total_lengths(own["intervals"])
        return own

    # What the fitted score says

    def predict(self, X: Any) -> NDArray[Any]:
        """The model's prediction at each row, or else the local Fréchet mean, as a response."""
        return self._centers(self.outputs(X))

    def local_weights(self, X: Any) -> sparse.csr_array:
        """The weight a_i(x) of each training row, sparse (m, n). Each row sums to 1."""
        return weight_matrix(self.smoother_.at(self.outputs(X)["x"]), len(self.responses_))

    def conformity_scores(self, X: Any, Y: Any) -> Floats:
        """The score of each row's own response. If at most the threshold, the set holds it."""
        return np.asarray(super().conformity_scores(X, Y))

    def candidate_scores(self, X: Any, candidates: Any = None) -> Floats:
        """The score of every candidate at every row, (m, G). Candidates default to `grid()`."""
        sites, points = self._table(X, candidates)
        return np.array([each.scale.score(each.radii(points)) for each in self._locals(sites)])

    def candidate_radii(self, X: Any, candidates: Any = None) -> Floats:
        """The radius surface, (m, G): R(y | x), the transport cost or the distance to `predict`."""
        sites, points = self._table(X, candidates)
        return np.array([each.radii(points) for each in self._locals(sites)])

    def grid(self, size: int | None = None) -> Grid:
        """About `size` default candidates for the line, plane, circle, sphere or simplex."""
        grid = self.space_.grid(self.responses_, size)
        if grid is None:
            raise InputError(
                "Default grids cover the line, the plane, the circle, the sphere and compositions "
                f"of three parts, not these points of {type(self.space_).__name__}.",
                "Pass your own candidates, such as the training responses.",
            )
        return grid

    # Sets

    def contains(
        self, X: Any, Y: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Bools:
        """Whether each row's set holds its `Y`, (m,), with a last axis for several alphas.

        Coverage is at least 1 - alpha on average over calibration sets or, with `confidence`, for
        this calibration set with that probability. Too few rows give the whole space and a warning.
        """
        scores = self.conformity_scores(X, Y)
        thresholds = self._thresholds(X, len(scores), alpha, confidence, context)
        inside: Bools = scores[:, None] <= thresholds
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
        sites, points = self._table(X, candidates, np.size(alpha))
        thresholds = self._thresholds(X, len(sites), alpha, confidence, context)
        sets = np.array(list(self._sets(sites, points, thresholds)))
        return sets.reshape(*sets.shape[:2], *np.shape(alpha))

    def predict_intervals(
        self, X: Any, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> list[Any]:
        """Each set on the line as (k, 2) sorted, disjoint intervals; for several alphas, a list."""
        sites = self.outputs(X)
        if not self._on_line:
            raise InputError("Only sets of single numbers are intervals.", "Use predict_set.")
        thresholds = self._thresholds(X, len(sites), alpha, confidence, context)
        intervals = self._intervals(sites, thresholds)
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
        sites = self.outputs(X)
        thresholds = self._thresholds(X, len(sites), alpha, confidence, context)
        sizes = self._sizes(sites, thresholds, grid)
        return sizes.reshape(-1, *np.shape(alpha))

    # Rows, one x at a time

    def _locals(self, sites: Sites) -> Iterator[LocalScore]:
        return map(self.scorer_.near, self.training_.laws(self.space_, sites))

    def _centers(self, sites: Sites) -> NDArray[Any]:
        centers = [law.center() for law in self.training_.laws(self.space_, sites)]
        return self.space_.decode(np.concatenate(centers))

    def _sets(self, sites: Sites, points: Coordinates, thresholds: Floats) -> Iterator[Bools]:
        return map(Candidates(self.space_, points).within, self._locals(sites), thresholds)

    def _sizes(self, sites: Sites, thresholds: Floats, grid: Grid | None) -> Floats:
        if grid is None and self._on_line:
            return total_lengths(self._intervals(sites, thresholds))
        grid = self.grid() if grid is None else grid
        if not hasattr(grid, "cell_size"):
            raise InputError(
                "grid must be a Grid, which knows its cells' size: see Grid.box.", field="grid"
            )
        points = self.space_.encode_like(self.responses_, grid, "grid")
        unbounded = self._limits(sites, thresholds) == np.inf
        return grid.measure(self._sets(sites, points, thresholds), unbounded)

    def _limits(self, sites: Sites, thresholds: Floats) -> Floats:
        rows = zip(self._locals(sites), thresholds, strict=True)
        return np.array([local.scale.limit(levels) for local, levels in rows])

    def _intervals(self, sites: Sites, thresholds: Floats) -> NDArray[Any]:
        rows = zip(self._locals(sites), thresholds, strict=True)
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
        return self.space_.is_line(self.responses_)

    @property
    def _training(self) -> Training:
        if "training_" not in vars(self):
            raise NotCalibratedError("This MetricConformal is not fitted.", "Call fit first.")
        return self.training_

    def _points(self, given: Any, name: str) -> Coordinates:
        ordered = in_known_order(given, self.columns_, name)
        return self.space_.encode_like(self.responses_, ordered, name)

    def _predictions(
        self, X: Any, responses: Coordinates, columns: list[str] | None
    ) -> Coordinates | None:
        if self.model is None:
            return None
        name = "model's output"
        raw = in_known_order(predictions_of(self.model, "predict", X), columns, name)
        points = self.space_.nearest(raw, name)
        return self.space_.encode_like(responses, points, name)

    def _table(self, X: Any, candidates: Any, levels: int = 1) -> tuple[Sites, Coordinates]:
        sites = self.outputs(X)
        candidates = self.grid() if candidates is None else candidates
        points = self._points(candidates, "candidates")
        require_fits(len(sites) * len(points) * levels, "The table", "Pass fewer rows of X.")
        return sites, points

    def _are_responses(self, Y: Any) -> bool:
        """Whether the first of these points are those that `fit` saw."""
        points = self._points(Y, "Y")
        return not self.space_.between(points[:16], self.responses_[:16]).diagonal().any()
