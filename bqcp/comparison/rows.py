"""Designs that give each trial rows of data: simulated, or resplit from a table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bqcp.comparison.trial import Rows, Trial
from bqcp.comparison.truth import oracle_sets
from bqcp.inputs.arrays import Ints, as_count, as_floats
from bqcp.inputs.errors import InputError
from bqcp.posterior.dependence.design import StatedUnits, as_stated

Draw = Callable[[np.random.Generator, int], Any]
Loss = Callable[[Any, Any], Any]
MOST_TASKS = 64


class _RowDesign:
    def tasks(self, trials: int, rng: np.random.Generator) -> list[tuple[Ints]]:
        seeds = rng.integers(2**63, size=trials)
        return [(some,) for some in np.array_split(seeds, min(trials, MOST_TASKS))]


@dataclass(frozen=True, eq=False)
class Simulated(_RowDesign):
    """A design for `compare` that draws fresh rows in each trial.

    Parameters
    ----------
    draw : function of (rng, size)
        Returns (X, y), or a dict with the keys X, y and, if there are any, context and units.
    n, n_test, n_train : int
        The numbers of calibration, test and training rows. One draw gives the training rows and
        then the calibration rows, and another the test rows.
    test : function of (rng, size), optional
        Draws the test rows, if they are shifted.
    truth : function of X, optional
        The law of y in each row: a frozen SciPy distribution, or class probabilities (m, K).
        Coverage is then free of the test outcomes' noise, and the table gains the oracle.
    loss : function of (sets, y), optional
        Each test row's loss, to compare risks. Predictors that control a risk have their own.

    Examples
    --------
    >>> from scipy import stats
    >>> def draw(rng, size):
    ...     x = rng.uniform(1, 5, size)
    ...     return x, rng.normal(x, x / 10)
    >>> design = Simulated(draw, n=200, truth=lambda x: stats.norm(x, x / 10))
    """

    draw: Draw
    n: int
    n_test: int = 1000
    _: KW_ONLY
    n_train: int = 0
    test: Draw | None = None
    truth: Callable[[Any], Any] | None = None
    loss: Loss | None = None

    def __post_init__(self) -> None:
        for name, least in (("n", 1), ("n_test", 1), ("n_train", 0)):
            object.__setattr__(self, name, as_count(getattr(self, name), name, least))
        if not callable(self.draw):
            raise InputError(
                "draw must be a function of (rng, size).", "For data, use Resplits.", field="draw"
            )

    @property
    def oracle(self) -> Any:
        return None if self.truth is None or self.loss is not None else self._oracle

    def drawn(self, seeds: Ints) -> Iterator[Trial]:
        for rng in map(np.random.default_rng, seeds):
            labelled = _drawn(self.draw, "draw", rng, self.n_train + self.n)
            test = _drawn(self.test or self.draw, "test" if self.test else "draw", rng, self.n_test)
            truth = None if self.truth is None else self.truth(test.X)
            yield Trial(labelled, self.n_train, test, int(rng.integers(2**32)), truth, self.loss)

    @staticmethod
    def _oracle(trial: Any) -> Any:
        return oracle_sets(trial.truth, trial.alpha, len(trial.test))


def _drawn(draw: Draw, name: str, rng: np.random.Generator, size: int) -> Rows:
    drawn = draw(rng, size)
    if isinstance(drawn, tuple) and len(drawn) == 2:
        rows = Rows(*drawn).checked()
    elif isinstance(drawn, Mapping) and {"X", "y"} <= set(drawn) <= {"X", "y", "context", "units"}:
        rows = Rows(**drawn).checked()
    else:
        raise InputError(
            f"{name} must return (X, y), or a dict of X, y and perhaps context and units.",
            "For scores or losses alone, use SimulatedScores.",
            field=name,
        )
    if len(rows) != size:
        raise InputError(f"{name} was asked for {size} rows, and gave {len(rows)}.", field=name)
    return rows


@dataclass(frozen=True, eq=False, repr=False)
class Resplits(_RowDesign):
    """A design for `compare` that divides your rows anew in each trial.

    Parameters
    ----------
    X, y, context, units
        As for `calibrate`. Units stay whole, and the sizes below then count units. Under `Serial`
        they count times, and a trial is a window that starts at random: training, calibration and
        test rows follow each other.
    n, n_test, n_train : int, optional
        How many calibrate, test and train. By default those that do not train are halved; a series
        gives each part a quarter, so that the window can move.
    loss : function of (sets, y), optional
        As for `Simulated`.

    Resplits share their rows, so standard errors are of the Monte Carlo on this table, and do not
    say how another table would differ. Coverage has the noise of the test rows.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=1000)
    >>> design = Resplits(np.zeros(1000), y, units=np.arange(1000) // 10, n=50)
    """

    X: Any
    y: Any
    context: Any = None
    units: Any = None
    _: KW_ONLY
    n: int | None = None
    n_test: int | None = None
    n_train: int = 0
    loss: Loss | None = None

    oracle = None

    def __post_init__(self) -> None:
        _ = self._ends
        if (y := np.asarray(self.y)).dtype.kind == "f" and y.ndim == 1:
            as_floats(y, "y")  # here, the error can still name the row in the user's table

    def drawn(self, seeds: Ints) -> Iterator[Trial]:
        codes, count, ends = self._codes, self._codes.max() + 1, self._ends
        for rng in map(np.random.default_rng, seeds):
            if self._stated.basis == "series":
                places = codes - rng.integers(count - ends[-1] + 1)
            else:
                places = rng.permutation(count)[codes]
            order = np.argsort(places, kind="stable")
            start, trained, labelled, stop = np.searchsorted(places[order], [0, *ends])
            known, test = map(self._rows.take, (order[start:labelled], order[labelled:stop]))
            yield Trial(known, trained - start, test, int(rng.integers(2**32)), None, self.loss)

    @cached_property
    def _rows(self) -> Rows:
        # A shuffle leaves no order for a predictor to test.
        units = "independent" if self.units is None else self.units
        return Rows(self.X, self.y, self.context, units).checked()

    @cached_property
    def _stated(self) -> StatedUnits:
        return as_stated(self.units, len(self._rows))

    @cached_property
    def _codes(self) -> Ints:
        return self._stated.codes_for(len(self._rows))

    @cached_property
    def _ends(self) -> Ints:
        """Where the training, calibration and test parts end, in rows, units or times."""
        count, basis = int(self._codes.max()) + 1, self._stated.basis
        n_train = as_count(self.n_train, "n_train", 0)
        usual = max((count - n_train) // (4 if basis == "series" else 2), 1)
        n = as_count(usual if self.n is None else self.n, "n")
        rest = usual if basis == "series" else max(count - n_train - n, 1)
        n_test = as_count(rest if self.n_test is None else self.n_test, "n_test")
        if n_train + n + n_test > count:
            what = {"series": "times", "units": "units"}.get(basis, "rows")
            raise InputError(
                f"{count:,} {what} are too few for n_train={n_train}, n={n} and n_test={n_test}.",
                f"The sizes count {what}.",
                field="n",
            )
        return np.cumsum([n_train, n, n_test])
