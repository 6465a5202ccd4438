"""What a study is given and what it gives back.

A study is a module in `experiments/studies`. Its docstring is its title and its description on the
results page. It defines:

- ``SOURCE``, the `Source` it follows;
- ``compute(run) -> Tables``. The table "summary" is shown on the page;
- ``draw(tables) -> Figures``;
- ``judge(tables) -> list[Finding]``: a `Claim` for what the paper says, a `Finding` for the rest.

`draw` and `judge` see only the saved tables, so either can change without a rerun.
Imports within this folder are relative, because it is installed as `bqcp.experiments`.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

import bqcp

Tables: TypeAlias = dict[str, pd.DataFrame]
Figures: TypeAlias = dict[str, Figure]
Rng: TypeAlias = np.random.Generator
Array: TypeAlias = np.ndarray[Any, Any]
Rows: TypeAlias = Iterable[dict[str, Any]]
"""A dict for each row of a table. A dict that holds arrays is a row for each of their entries."""
Size = TypeVar("Size")

SNELL = "Snell & Griffiths, Conformal Prediction as Bayesian Quadrature (arXiv 2502.13228)"
LOU = "Lou & Luo, Weighted Bayesian Conformal Prediction (arXiv 2604.06464)"
TIBSHIRANI = "Tibshirani, Barber, Candès & Ramdas, Conformal Prediction Under Covariate Shift"
QIU = (
    "Qiu, Yao & Yu, Metric Conformal Prediction via the Conditional Expected Local Radius "
    "(arXiv 2610.31336)"
)
OWN = "The package's own checks"
PAPERS = (SNELL, LOU, TIBSHIRANI, QIU, OWN)


@dataclass(frozen=True)
class Source:
    """The paper that a study follows, and how closely it can."""

    paper: str
    basis: Literal["as published", "reconstructed", "on stand-in data"] = "as published"


@dataclass(frozen=True)
class Finding:
    """A check of our own, whether the tables bear it out, and the figures that say so."""

    claim: str
    holds: bool
    evidence: str
    why_not: str = ""
    """Shown if it does not hold."""
    published: ClassVar[bool] = False


class Claim(Finding):
    """What the paper itself states or prints, in its own sense. Only these decide a verdict."""

    published = True


@dataclass(frozen=True)
class Run:
    """The size, random stream and workers of one study."""

    name: str
    rng: Rng
    quick: bool = False
    jobs: int = 1
    scores: Path | None = None
    """A user's own scores, for the studies that take them."""

    def size(self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full

    def table(self, rows_of: Callable[..., Rows], cases: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
        """Stack ``rows_of(rng, *case)`` for each case, in parallel.

        Each case has a random stream of its own, so the result does not depend on `jobs`.
        """
        cases = list(cases)
        streams = self.rng.spawn(len(cases))
        tasks = (delayed(_rows)(rows_of, *task) for task in zip(streams, cases, strict=True))
        parts = Parallel(self.jobs, return_as="generator")(tasks)
        progress = tqdm(parts, self.name, len(cases), leave=False, disable=None)
        return pd.concat(progress, ignore_index=True)

    def repeat(self, rows_of: Callable[..., Rows], trials: int, *arguments: Any) -> pd.DataFrame:
        """`table` for `trials` copies of one case."""
        return self.table(rows_of, [arguments] * trials)

    def compare(self, *arguments: Any, **options: Any) -> bqcp.Comparison:
        """`bqcp.compare`, on this run's stream and workers."""
        return bqcp.compare(*arguments, **options, rng=self.rng, n_jobs=self.jobs)


def as_table(rows: Rows) -> pd.DataFrame:
    rows = list(rows)
    if any(np.ndim(value) for value in rows[0].values()):
        return pd.concat(map(pd.DataFrame, rows), ignore_index=True)
    return pd.DataFrame(rows)


def means(trials: pd.DataFrame, by: str | list[str], errors: Iterable[str] = ()) -> pd.DataFrame:
    """Each column's mean in each group, and the standard error of those named in `errors`."""
    groups = trials.groupby(by, sort=False, observed=True)
    table = groups.mean()
    for column in errors:
        table.insert(table.columns.get_loc(column) + 1, f"{column}_se", groups[column].sem())
    return table.reset_index()


def histogram(trials: pd.DataFrame, by: list[str], column: str, width: float) -> pd.DataFrame:
    """The density of `column` in each group, in bins of this `width` named by their centres."""
    values = trials[column] / width + 1e-9  # a value on an edge stays there despite rounding
    edges = np.arange(np.floor(values.min()), np.floor(values.max()) + 2)
    return as_table(
        dict(zip(by, names, strict=True))
        | {
            column: (edges[1:] - 0.5) * width,
            "density": np.histogram(group, edges)[0] / len(group) / width,
        }
        for names, group in values.groupby([trials[name] for name in by], sort=False)
    )


def share_error(share: Any, trials: Any) -> Any:
    """The standard error of a share of independent trials."""
    return np.sqrt(share * (1 - share) / trials)


@contextmanager
def study_conditions() -> Iterator[None]:
    """One thread, so that sums round alike. Studies count infinite thresholds: no warning."""
    quiet = warnings.catch_warnings(action="ignore", category=bqcp.CalibrationWarning)
    with quiet, _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    import sklearn  # noqa: F401  (its OpenMP pool must be loaded to be found)

    return ThreadpoolController()


def _rows(rows_of: Callable[..., Rows], rng: Rng, case: tuple[Any, ...]) -> pd.DataFrame:
    with study_conditions():
        return as_table(rows_of(rng, *case))
