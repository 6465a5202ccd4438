"""A design of scores or losses alone, whose trials are answered many at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from bqcp.calibration.parallel import seeded_tasks
from bqcp.comparison.base import Level, Outcome
from bqcp.inputs.arrays import Floats, as_count, as_floats, as_vector, require_same_length
from bqcp.inputs.errors import InputError
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.posterior import Posterior
from bqcp.posterior.quantity import COVERAGE, RISK, Quantity
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.posterior.risk.step_losses import are_steps


@dataclass(frozen=True, eq=False)
class SimulatedScores:
    """A design for `compare` with no model and no test rows, so exact and much faster.

    A method is a law, such as "guarded", a concentration or a `Law`, or a function that returns a
    threshold for each trial of a batch.

    Parameters
    ----------
    draw : function of (rng, shape), or a frozen SciPy distribution
        `shape` is (trials, n). It returns scores of that shape or, for a risk, losses: a ready
        loss with the trials' rows one after another, or a table (trials, n, L). For a shift, it
        returns a pair: those, and the weights (trials, n).
    n : int
    truth : function of thresholds
        The true coverage, or risk, at each. A distribution has its own. An infinite threshold
        stands for the whole set, whose risk counts as 0.
    size : function of thresholds, optional
        The size of the sets; by default the threshold itself.
    thresholds, bound, test_weight, units
        As for `RiskPosterior` and `Posterior`.

    Examples
    --------
    >>> from scipy import stats
    >>> from bqcp import compare
    >>> def quantile(trial):
    ...     return np.quantile(trial.scores, 1 - trial.alpha, axis=1)
    >>> design = SimulatedScores(stats.expon(), n=19)
    >>> result = compare({"conformal": "kish", "plug-in": quantile}, design, trials=10_000, rng=0)
    >>> result.table.coverage.round(2).tolist()
    [0.9, 0.86, 0.9]
    """

    draw: Any
    n: int
    truth: Callable[[Floats], Any] | None = None
    _: KW_ONLY
    size: Callable[[Floats], Any] | None = None
    thresholds: Any = None
    bound: float | None = None
    test_weight: float | None = None
    units: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", as_count(self.n, "n"))
        if not hasattr(self.draw, "rvs") and not (callable(self.draw) and callable(self.truth)):
            raise InputError(
                "draw must be a frozen distribution, or a function that comes with truth=.",
                field="draw",
            )

    def tasks(self, trials: int, rng: np.random.Generator) -> Sequence[tuple[Any, ...]]:
        return seeded_tasks(trials, self.n * np.size(self.thresholds), rng)

    def drawn(self, trials: int, rng: np.random.Generator) -> Iterator["TrialBatch"]:
        shape = trials, self.n
        drawn = self.draw.rvs(shape, rng) if hasattr(self.draw, "rvs") else self.draw(rng, shape)
        values, weights = drawn if isinstance(drawn, tuple) else (drawn, None)
        scores = losses = None
        if are_steps(values) and len(values) == trials * self.n:
            losses = values.split(trials)
        elif are_steps(values) or np.shape(values)[:2] != shape:
            gave = f"{len(values)} rows" if are_steps(values) else np.shape(values)
            raise InputError(f"draw was asked for shape {shape}, and gave {gave}.", field="draw")
        elif np.ndim(values) == 2:
            scores = _read_only(as_floats(values, "scores", allow_infinite=True))
        else:
            losses = _read_only(values)
        weights = None if weights is None else _read_only(weights)
        yield TrialBatch(self, trials, int(rng.integers(2**63)), scores, losses, weights)

    def true_values(self, thresholds: Floats, quantity: Quantity) -> Floats:
        truth = self.draw.cdf if self.truth is None else self.truth
        return _where_finite(truth, "truth", thresholds, quantity.of_loss(0.0))

    def oracle(self, trial: "TrialBatch") -> float:
        """The lowest threshold that truly meets the target, by bisection among the candidates."""
        candidates = trial.posterior().candidates.values
        finite, quantity = candidates[np.isfinite(candidates)], trial.quantity

        def meets(threshold: float) -> bool:
            true = self.true_values(np.array([threshold]), quantity)[0]
            return bool(quantity.of_loss(true) <= trial.alpha)

        if not len(finite) or not meets(finite.max()):
            return np.inf
        low, high = float(finite.min()), float(finite.max())
        while low < (middle := (low + high) / 2) < high and high - low > 1e-12 * abs(high):
            low, high = (low, middle) if meets(middle) else (middle, high)
        return high


@dataclass(frozen=True, eq=False, repr=False)
class TrialBatch:
    """Many trials at once, as a method that is a function is given them."""

    design: SimulatedScores
    trials: int
    seed: int
    scores: Floats | None
    losses: Any
    weights: Floats | None
    alpha: float = 0.1
    confidence: float | None = None
    rng: np.random.Generator | None = None
    posteriors: dict[Any, Any] = field(default_factory=dict)

    @property
    def quantity(self) -> Quantity:
        return RISK if self.scores is None else COVERAGE

    def posterior(self, law: LawChoice = "guarded") -> Any:
        """A batch, with the design's weights and units."""
        design, key = self.design, law if isinstance(law, str) else None
        if key is None or key not in self.posteriors:
            terms = self.weights, design.test_weight, law, design.units
            self.posteriors[key] = (
                RiskPosterior(self.losses, design.thresholds, design.bound, *terms)
                if self.scores is None
                else Posterior(self.scores, *terms)
            )
        return self.posteriors[key]

    def outcomes(self, method: Any, levels: Sequence[Level]) -> Iterator[Outcome]:
        if hasattr(method, "require_calibrated"):
            raise InputError(
                "A predictor needs rows, and SimulatedScores has none.",
                "Use Simulated, or pass a law or a function.",
                field="methods",
            )
        posterior = None if callable(method) else self.posterior(as_law(method))
        for alpha, confidence in levels:
            if posterior is None:
                rng = np.random.default_rng(self.seed)
                answer = method(replace(self, alpha=alpha, confidence=confidence, rng=rng))
            else:
                answer = posterior.threshold(alpha, confidence)
            yield self._outcome(as_floats(answer, "The thresholds", allow_infinite=True))

    def _outcome(self, thresholds: Floats) -> Outcome:
        if thresholds.shape not in ((), (self.trials,)):
            raise InputError(
                f"A function must return a threshold for each of {self.trials:,} trials, not "
                f"shape {thresholds.shape}.",
                field="methods",
            )
        thresholds = thresholds.reshape(-1)
        sizes = _where_finite(self.design.size or np.asarray, "size", thresholds, np.nan)
        values = self.design.true_values(thresholds, self.quantity)
        values = np.broadcast_to(values, self.trials)
        return Outcome(self.quantity, values, sizes, thresholds == np.inf)


def _where_finite(function: Any, name: str, thresholds: Floats, otherwise: float) -> Floats:
    values, finite = np.full(len(thresholds), otherwise), thresholds < np.inf
    if finite.any():
        answer = as_vector(function(thresholds[finite]), name)
        require_same_length(**{"thresholds": thresholds[finite], name: answer})
        values[finite] = answer
    return values


def _read_only(values: Any) -> Any:
    """So that one method cannot change what the next is given."""
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view
