"""Try several methods on the same draws."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bqcp.calibration.parallel import run_tasks
from bqcp.comparison.base import Design, Level, Outcome
from bqcp.comparison.result import ORACLE, Comparison
from bqcp.inputs.arrays import Floats, Seed, as_count, require_fits
from bqcp.inputs.errors import InputError, collected_warnings
from bqcp.inputs.labels import listed
from bqcp.posterior.levels import as_alphas, as_confidence
from bqcp.posterior.quantity import COVERAGE, Quantity

MEASURES = Outcome._fields[1:]


class _Entry(NamedTuple):
    name: str
    method: Any
    levels: list[Level]


def compare(
    methods: Mapping[str, Any],
    design: Design,
    alpha: Any = 0.1,
    confidence: Any = None,
    *,
    trials: int = 1000,
    baseline: str | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Calibrate each method `trials` times, on the same draws, and measure what it gives.

    Parameters
    ----------
    methods : dict from names to methods
        - A predictor. Each trial calibrates a copy and, if the design has training rows, first
          fits a copy of its model. It is given the context if it has a weighting.
        - A function of one `trial`, which has `train`, `calibration` and `test` rows (each with
          `X`, `y`, `context` and `units`), `alpha`, `confidence` and `rng`. It returns the test
          rows' intervals or sets, or a predictor, which is calibrated unless it is already.
        - Under `SimulatedScores`, a law, or a function whose `trial` is a batch: `scores` or
          `losses`, `weights`, ``posterior(law)``, `alpha`, `confidence` and `rng`.
        - A pair of any of these and the `confidence` that it alone is asked for.
    design : `Simulated`, `Resplits` or `SimulatedScores`
    alpha, confidence : one, or a list
        Every combination is tried. None is the posterior-mean rule.
    baseline : name, optional
        Paired differences are from this method; by default the first.
    n_jobs : int, optional
        joblib's workers. Results do not depend on it. Long runs show progress on a terminal.

    Examples
    --------
    >>> from bqcp import ConformalRegressor, Simulated
    >>> def draw(rng, size):
    ...     x = rng.uniform(1, 5, size)
    ...     return x, rng.normal(x, x / 10)
    >>> methods = {name: ConformalRegressor(score=name) for name in ("absolute", "relative")}
    >>> result = compare(methods, Simulated(draw, n=200), trials=100, rng=0)
    >>> result.table[["method", "coverage", "size", "size_diff"]].round(2)
         method  coverage  size  size_diff
    0  absolute       0.9  1.07       0.00
    1  relative       0.9  1.00      -0.07
    """
    if not hasattr(design, "drawn") or isinstance(design, type):
        raise InputError(
            f"design must be Simulated, Resplits or SimulatedScores, not {type(design).__name__}.",
            field="design",
        )
    entries, trials = _entries(methods, design, alpha, confidence), as_count(trials, "trials")
    names = [entry.name for entry in entries]
    if (baseline := names[0] if baseline is None else str(baseline)) not in names:
        raise InputError(f"baseline must be one of {listed(names)}.", field="baseline")
    cells = [(entry.name, *level) for entry in entries for level in entry.levels]
    require_fits(16 * trials * len(cells), "The comparison", "Use fewer trials.")

    tasks = [(design, entries, task) for task in design.tasks(trials, np.random.default_rng(rng))]
    parts, quantities = zip(*run_tasks(_run, tasks, n_jobs, "Trials"), strict=True)
    keys = pd.DataFrame(cells, columns=["method", "alpha", "confidence"])
    measured = dict(zip(MEASURES, np.concatenate(parts, axis=-1).swapaxes(0, 1), strict=True))
    return Comparison(keys.astype({"confidence": float}), measured, quantities[0], baseline)


def _entries(methods: Any, design: Design, alpha: Any, confidence: Any) -> list[_Entry]:
    if not isinstance(methods, Mapping) or not methods:
        raise InputError("methods must be a dict from names to methods.", field="methods")
    if len(set(map(str, methods))) < len(methods):
        raise InputError("Two methods' names read the same.", field="methods")
    alphas = as_alphas(alpha, np.inf).reshape(-1)  # how large a loss can be is not yet known
    named = {str(name): method for name, method in methods.items()}
    if design.oracle is not None:
        named.setdefault(ORACLE, (design.oracle, None))
    entries = []
    for name, method in named.items():
        method, own = method if isinstance(method, tuple) else (method, confidence)
        confidences = list(map(as_confidence, own if np.ndim(own) else [own]))
        if not confidences:
            raise InputError("confidence is empty.", "Pass None for none.", field="confidence")
        levels = (Level(one, other) for one in alphas.tolist() for other in confidences)
        entries.append(_Entry(name, method, list(dict.fromkeys(levels))))
    return entries


def _run(design: Design, entries: list[_Entry], task: tuple[Any, ...]) -> tuple[Floats, Quantity]:
    """Measures (cells, measures, trials), and what the first of them is."""
    parts: list[Floats] = []
    named: dict[Quantity, str] = {}
    for drawn in design.drawn(*task):
        outcomes: list[Outcome] = []
        for name, method, levels in entries:
            try:
                with collected_warnings():  # the table counts the infinite sets
                    outcomes += drawn.outcomes(method, levels)
            except Exception as error:
                error.add_note(f"This arose in the method {name!r}.")
                if getattr(error, "row", None) is not None:
                    error.add_note("The row is counted among a trial's calibration or test rows.")
                raise
            named[outcomes[-1].quantity] = name
        if not parts and COVERAGE in named:
            as_alphas([level.alpha for level in levels])
        if len(named) > 1:
            sides = (f"{name!r} is about {one.name}" for one, name in named.items())
            raise InputError(
                f"{' and '.join(sides)}.", "Give the design a loss= for all.", field="methods"
            )
        parts.append(np.atleast_3d([np.broadcast_arrays(*one[1:]) for one in outcomes]))
    return np.concatenate(parts, axis=-1), outcomes[0].quantity
