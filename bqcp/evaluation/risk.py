"""The Monte Carlo check for risk: calibrate many times, and see each rule's true risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bqcp.calibration.parallel import run_tasks, seeded_tasks
from bqcp.evaluation.risk_result import RiskCheck
from bqcp.inputs.arrays import (
    Floats,
    Ints,
    Seed,
    as_count,
    as_vector,
    require_same_length,
    row_blocks,
)
from bqcp.inputs.errors import InputError, require_able
from bqcp.inputs.labels import listed
from bqcp.posterior.levels import as_fraction
from bqcp.posterior.masses.choice import LawChoice, as_law
from bqcp.posterior.masses.weights import as_weights
from bqcp.posterior.risk.posterior import RiskPosterior
from bqcp.posterior.risk.step_losses import are_steps

RCPS_RULES = {"rcps": "hoeffding", "rcps_bentkus": "hoeffding_bentkus"}
RULES = ("crc", *RCPS_RULES, "hpd")


def simulate_risk(
    source: Any,
    n: int,
    alpha: float = 0.1,
    confidence: float = 0.95,
    *,
    true_risk: Callable[[Floats], Any] | None = None,
    rules: Sequence[str] = ("crc", "rcps", "hpd"),
    thresholds: Any = None,
    bound: float | None = None,
    test_weight: float | None = None,
    law: LawChoice = "guarded",
    trials: int = 2000,
    n_test: int | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
) -> dict[str, RiskCheck]:
    """Calibrate `trials` times on `n` rows, and check each of `rules` on the same draws.

    Parameters
    ----------
    source
        - A function of (rng, size) that draws the losses of `size` independent rows: a ready loss,
          or a table (size, L). For a shift, it returns them in a pair with the rows' weights.
        - A pool of such losses, or a calibrated `ConformalMultilabel`. Trials draw n rows with
          replacement, so the pool's mean loss is the true risk. With `n_test` they resplit it
          instead, and measure the risk on that many other rows.
    true_risk : function
        With a function as `source`: the risk at each of an array of thresholds. An infinite
        threshold stands for the whole set, whose risk counts as 0.
    rules : some of "crc", "rcps", "rcps_bentkus" and "hpd"
        Conformal risk control; RCPS under Hoeffding's or the Hoeffding-Bentkus inequality, which
        ignores weights; and the confidence rule.
    thresholds, bound, test_weight, law
        As for `RiskPosterior`.
    n_jobs : int, optional
        joblib's workers. Results do not depend on it.

    Examples
    --------
    >>> from bqcp import step_loss
    >>> def draw(rng, size):
    ...     return step_loss(rng.random((size, 4)), drops=1 / 4)
    >>> checks = simulate_risk(draw, n=10, alpha=0.4, true_risk=lambda t: 1 - t, rng=0)
    >>> {rule: round(check.failure_rate, 1) for rule, check in checks.items()}
    {'crc': 0.2, 'rcps': 0.0, 'hpd': 0.0}
    """
    n, trials, rules = as_count(n, "n"), as_count(trials, "trials"), _as_rules(rules)
    confidence = as_fraction(confidence, "confidence")
    plan = _Plan(n, alpha, confidence, rules, thresholds, bound, test_weight, as_law(law))
    sampler: _Fresh | _Pool
    if callable(source):
        if true_risk is None or n_test is not None:
            raise InputError("A function as source needs true_risk=, and takes no n_test.")
        sampler, size = _Fresh(source, true_risk), n
    else:
        if true_risk is not None or test_weight is not None:
            raise InputError(
                "A pool of losses is its own truth.", "Pass no true_risk or test_weight."
            )
        sampler = _Pool(source, plan, n_test)
        size = n if n_test is None else sampler.posterior.n
    tasks = seeded_tasks(trials, size * np.size(thresholds), rng)
    parts = run_tasks(sampler.run, [(plan, *task) for task in tasks], n_jobs, "Trials")
    risks, chosen = np.concatenate(list(parts), axis=-1)
    return {
        rule: RiskCheck(
            risks[place],
            chosen[place],
            rule,
            float(str(alpha)),
            None if rule == "crc" else confidence,
            n_test,
        )
        for place, rule in enumerate(rules)
    }


@dataclass(frozen=True)
class _Plan:
    """What every trial does with its losses."""

    n: int
    alpha: float
    confidence: float
    rules: tuple[str, ...]
    thresholds: Any
    bound: float | None
    test_weight: float | None
    law: LawChoice

    def calibrate(self, losses: Any, weights: Any, trials: int) -> Floats:
        """Thresholds, (rules, trials), from the losses of all the trials, one after another."""
        if len(losses) != trials * self.n:
            raise InputError(
                f"source was asked for {trials * self.n} rows, and gave {len(losses)}.",
                field="source",
            )
        if are_steps(losses):
            batch: Any = losses.split(trials)
        else:
            batch = np.reshape(np.asarray(losses), (trials, self.n, -1))
        plain = weighted = RiskPosterior(batch, self.thresholds, self.bound)
        if weights is not None or self.test_weight is not None:
            weights = np.ones(len(losses)) if weights is None else as_weights(weights)
            require_same_length(losses=losses, weights=weights)
            weights = weights.reshape(trials, self.n)
            options = self.thresholds, self.bound, weights, self.test_weight, self.law
            weighted = RiskPosterior(batch, *options)

        def rank(rule: str) -> Any:
            if rule in RCPS_RULES:
                return plain.rcps_rank(self.alpha, self.confidence, RCPS_RULES[rule])
            return weighted.rank(self.alpha, self.confidence if rule == "hpd" else None)

        return np.stack([plain.threshold_at(rank(rule)) for rule in self.rules])


@dataclass(frozen=True)
class _Fresh:
    draw: Callable[[np.random.Generator, int], Any]
    true_risk: Callable[[Floats], Any]

    def run(self, plan: _Plan, trials: int, rng: np.random.Generator) -> Floats:
        drawn = self.draw(rng, trials * plan.n)
        losses, weights = drawn if isinstance(drawn, tuple) else (drawn, None)
        chosen = plan.calibrate(losses, weights, trials)
        risks, finite = np.zeros(chosen.shape), chosen < np.inf
        if finite.any():
            true = as_vector(self.true_risk(chosen[finite]), "true_risk's answer")
            require_same_length(thresholds=chosen[finite], true_risk=true)
            risks[finite] = true
        return np.stack([risks, chosen])


class _Pool:
    def __init__(self, source: Any, plan: _Plan, n_test: int | None) -> None:
        if hasattr(source, "require_calibrated"):
            require_able(source, "predict_set", "source", "losses, or a predictor of sets")
            if source.calibration.weighting.entries != "all":
                raise InputError("Draws from a pool are unweighted.", "Pass a predictor's losses_.")
            source = source.calibration.evidence.steps
        self.losses: Any = source if are_steps(source) else np.asarray(source)
        self.posterior = RiskPosterior(self.losses, plan.thresholds, plan.bound)
        self.n_test = None if n_test is None else as_count(n_test, "n_test")
        if n_test is not None and plan.n + n_test > len(self.losses):
            raise InputError(
                f"{len(self.losses)} rows are too few for n={plan.n} and {n_test} test rows."
            )

    def run(self, plan: _Plan, trials: int, rng: np.random.Generator) -> Floats:
        size, test = len(self.losses), None
        if self.n_test is None:
            rows = rng.integers(size, size=(trials, plan.n))
        else:
            drawn = [rng.choice(size, plan.n + self.n_test, replace=False) for _ in range(trials)]
            rows, test = np.hsplit(np.array(drawn), [plan.n])
        chosen = plan.calibrate(self.losses[rows.reshape(-1)], None, trials)
        risks = np.stack([self._risks(thresholds, test) for thresholds in chosen])
        return np.stack([np.where(chosen < np.inf, risks, 0), chosen])

    def _risks(self, thresholds: Floats, test: Ints | None) -> Floats:
        distinct, which = np.unique(thresholds, return_inverse=True)
        if test is not None:
            return np.asarray(self.posterior.losses(distinct)[which[:, None], test].mean(axis=1))
        blocks = row_blocks(len(distinct), len(self.losses), 2**20)
        means = [self.posterior.losses(distinct[block]).mean(axis=1) for block in blocks]
        return np.concatenate(means)[which]


def _as_rules(rules: Sequence[str]) -> tuple[str, ...]:
    chosen = (rules,) if isinstance(rules, str) else tuple(rules)
    if not chosen or not set(chosen) <= set(RULES):
        raise InputError(f"rules must be some of {listed(RULES)}, not {rules!r}.", field="rules")
    return chosen
