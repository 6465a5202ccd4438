"""What all predictors share: from calibration scores and a weighting to each row's threshold."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bqcp.inputs.arrays import Floats, Seed, require_fits
from bqcp.inputs.columns import column_names
from bqcp.inputs.errors import InputError
from bqcp.posterior.levels import as_alphas, as_confidence
from bqcp.posterior.masses.laws import as_law
from bqcp.posterior.posterior import Posterior
from bqcp.predictors.answers import KINDS, Columns, Question
from bqcp.predictors.estimator import Estimator
from bqcp.weighting.base import BoundWeighting, Calibration, Context
from bqcp.weighting.density_ratio import DensityRatio
from bqcp.weighting.own import as_weighting

if TYPE_CHECKING:
    from os import PathLike

    import pandas as pd

    from bqcp.reporting.report import Report

POSTERIOR_COLUMNS = (
    "threshold",
    "n_eff",
    "bandwidth",
    "threshold_std",
    "p_infinite",
    "coverage_mean",
    "coverage_lower",
    "fallback",
)


class ConformalPredictor(Estimator):
    """A score, a weighting, and questions put to their posterior.

    Attributes
    ----------
    scores_ : (n,)
        The calibration scores, in the order of the rows.
    context_ : array or None
        What the weighting keeps of each calibration row: its group, ratio, time or place.
    """

    weighting: Any
    law: str
    random_state: Seed
    n_jobs: int | None

    scores_: Floats
    context_: Context | None
    seed_: int
    _bound: BoundWeighting | None
    _pooled: Posterior | None
    _shared: Posterior | None
    _layout: tuple[Any, Any] = (None, None)
    _columns: list[str] | None = None
    """The names of the columns that scores were computed from, if they had any."""

    def posterior(self, context: Any = None, confidence: float | None = None) -> Posterior:
        """The posterior behind the thresholds: one for each row of `context`, if that is given.

        Without `context`, `Groups` and `ByClass` give one for each group or class. `confidence`
        matters only to a `DensityRatio` with a bound, which is then the test weight. An adaptive
        kernel's fallback is the predictor's, so the posterior's own thresholds may be infinite.
        """
        self._require_calibrated()
        read = None if context is None else self._test_context(context, None, None)
        if self._bound is not None:
            return self._bound.posterior(read, as_confidence(confidence) is not None)
        assert self._shared is not None
        return self._shared

    def threshold(
        self, alpha: Any = 0.1, confidence: float | None = None, context: Any = None
    ) -> Any:
        """The score threshold that predictions use, in the shape of ``posterior(context)``."""
        if context is None:
            return self.posterior(None, confidence).threshold(alpha, confidence)
        thresholds = self._answers(None, None, alpha, confidence, context)["threshold"]
        return thresholds.reshape(len(thresholds), *np.shape(alpha))

    def with_weighting(self, weighting: Any) -> Self:
        """A calibrated copy under other settings of the same weighting, or under none.

        It reuses the scores and the context, so the model is not called again.
        """
        self._require_calibrated()
        same_context = type(weighting) is type(self.weighting) and not isinstance(
            weighting, DensityRatio
        )
        if weighting is not None and not same_context:
            raise InputError(
                f"{weighting!r} needs a context of its own.", "Calibrate a new predictor."
            )
        other = copy.copy(self)
        other.weighting = weighting
        other._bind(self.scores_, None if weighting is None else self.context_, self.seed_)
        return other

    def report(
        self,
        X: Any = None,
        y: Any = None,
        alpha: float = 0.1,
        confidence: float = 0.95,
        context: Any = None,
        *,
        margin: float | None = None,
    ) -> "Report":
        """What this calibration set supports, to print, show or save.

        Test rows `X` give the price of confidence in width or set size and, with `y`, realized
        coverage. `margin` asks how many points would keep coverage that close to 1 - alpha.
        """
        from bqcp.reporting.findings.gather import of_predictor
        from bqcp.reporting.report import Report

        return Report(of_predictor(self, X, y, alpha, confidence, context, margin))

    def save(self, path: "str | PathLike[str]") -> None:
        """Write the calibration, without the model or any other code, for `bqcp.load`."""
        from bqcp.predictors.storage import save

        save(self, path)

    @property
    def coverage_of(self) -> str:
        """Which rows a prediction's coverage is an average over, in words."""
        self._require_calibrated()
        return "all rows" if self._bound is None else self._bound.coverage_of

    # For subclasses: calibration

    def _new_seed(self) -> int:
        return int(np.random.default_rng(self.random_state).integers(2**63))

    def _calibrate(self, scores: Floats, X: Any, context: Any, seed: int | None = None) -> None:
        """Read the context and take the scores. Nothing changes unless all of it succeeds."""
        read = self._read_context(context, X, len(scores))
        self._bind(
            scores,
            None if read is None else read.copy(),
            self._new_seed() if seed is None else seed,
        )
        self._layout = _layout_of(context)

    def _bind(self, scores: Floats, context: Context | None, seed: int) -> None:
        """Build the posterior from `scores_`, `context_` and `seed_`: all that a calibration is."""
        law, bound = as_law(self.law), None
        if self.weighting is not None:
            bound = as_weighting(self.weighting).bind(Calibration(scores, context, law, seed))
        pooled = Posterior(scores, law=law) if bound is None or bound.falls_back else None
        self._bound, self._pooled, self._shared = bound, pooled, pooled if bound is None else None
        self.scores_, self.context_, self.seed_ = scores, context, seed

    def _read_context(self, context: Any, X: Any, rows: int | None) -> Context | None:
        if self.weighting is None:
            if context is not None:
                raise InputError(
                    "context was given, but there is no weighting to look at it.",
                    "Pass weighting=Groups(), GeoKernel() or another when you make the predictor.",
                    field="context",
                )
            return None
        read = as_weighting(self.weighting).read(context, X)
        if read is not None and rows is not None and len(read) != rows:
            raise InputError(
                f"context has {len(read)} rows, but X has {rows}.",
                "Give one for each.",
                field="context",
            )
        return read

    # For subclasses: prediction

    def _require_calibrated(self) -> None:
        if not hasattr(self, "scores_"):
            raise InputError(
                f"This {type(self).__name__} is not calibrated.", "Call calibrate first."
            )

    def _answers(
        self,
        X: Any,
        rows: int | None,
        alpha: Any,
        confidence: float | None,
        context: Any,
        diagnose: bool = False,
    ) -> Columns:
        """Columns of shape (rows, alphas), or (1, alphas) if all rows share their posterior."""
        self._require_calibrated()
        question = Question(as_alphas(alpha).reshape(-1), as_confidence(confidence), diagnose)
        require_fits((rows or 1) * question.alphas.size, "The thresholds", "Pass fewer at a time.")
        read = self._test_context(context, X, rows)
        if read is None or self._bound is None:
            return question.ask_shared(self.posterior(None, confidence))
        return question.ask_each(self._bound, read, self._pooled, self.n_jobs)

    def _test_context(self, context: Any, X: Any, rows: int | None) -> Context | None:
        (columns, crs), (known_columns, known_crs) = _layout_of(context), self._layout
        if crs and known_crs and crs != known_crs:
            raise InputError(
                f"context is in {crs}, but was in {known_crs}.",
                "Convert it with to_crs.",
                field="context",
            )
        if columns != known_columns and set(columns or ()) == set(known_columns or ()):
            raise InputError(
                f"context has the columns {columns}; calibration had {known_columns}.",
                field="context",
            )
        return self._read_context(context, X, rows)

    def _frame(
        self, X: Any, own: Columns, answers: Columns, alpha: Any, confidence: float | None
    ) -> "pd.DataFrame":
        """One row for each row of X and each alpha. `own` are the subclass's leading columns."""
        import pandas as pd

        alphas = as_alphas(alpha).reshape(-1)
        levels = {"alpha": alphas, "confidence": np.array(as_confidence(confidence) or np.nan)}
        columns = own | levels | {name: answers[name] for name in (*POSTERIOR_COLUMNS, "kind")}
        rows = len(next(iter(own.values())))
        flat: dict[str, Any] = {
            name: np.broadcast_to(values, (rows, len(alphas))).flatten()
            for name, values in columns.items()
        }
        flat["kind"] = pd.Categorical.from_codes(flat["kind"], KINDS)
        flat["coverage_of"] = pd.Categorical.from_codes(
            np.zeros(rows * len(alphas), np.int8), [self.coverage_of]
        )
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(rows)
        index = index.repeat(len(alphas)) if len(alphas) > 1 else index
        return pd.DataFrame(flat, index=index, copy=False)


def _layout_of(context: Any) -> tuple[Any, Any]:
    """A context's column names and coordinate system, which must not change after calibration."""
    crs = getattr(context, "crs", None)
    return column_names(context), None if crs is None else str(crs)
