"""Independent tasks, spread by joblib."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bqcp.inputs.arrays import Seed, require_fits, row_blocks

Result = TypeVar("Result")
TASK_SCORES = 2**20


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[Iterable[Any]],
    n_jobs: int | None,
    description: str,
) -> Iterator[Result]:
    """Yield ``function(*task)`` for each task, in order.

    Callers cut their work without regard to `n_jobs`, so results do not depend on it. Work that
    passes two seconds shows a progress bar on a terminal.
    """
    if len(tasks) == 1:
        yield function(*tasks[0])
        return
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend
    from tqdm import tqdm

    # Dask's backend moves large arguments to one worker, and loses them if it dies. Bound into the
    # function, they stay with the scheduler, which can then run the task again.
    calls = (partial(function, *task) for task in tasks)
    if get_active_backend()[0].supports_return_generator:
        results = Parallel(n_jobs, return_as="generator")(delayed(call)() for call in calls)
    else:  # the multiprocessing backend, whose plain pickle also refuses lambdas
        results = Parallel(n_jobs)(delayed(wrap_non_picklable_objects(call))() for call in calls)
    yield from tqdm(results, description, len(tasks), leave=False, delay=2, disable=None)


def seeded_tasks(trials: int, size: int, rng: Seed) -> list[tuple[int, np.random.Generator]]:
    """Trials of `size` values each, cut into tasks that have random streams of their own."""
    require_fits(8 * max(trials, size), "The simulation", "Use fewer trials or a smaller n.")
    counts = [rows.stop - rows.start for rows in row_blocks(trials, size, TASK_SCORES)]
    return list(zip(counts, np.random.default_rng(rng).spawn(len(counts)), strict=True))
