"""Sets of grid cells as a small table, so that they can be saved and drawn again."""

import numpy as np
import pandas as pd

from ..study import Array


def as_runs(sets: Array) -> pd.DataFrame:
    """The runs of cells, from `start` to before `stop`, in each `row` of boolean (m, G) sets."""
    rows, edges = np.nonzero(np.diff(sets, prepend=False, append=False))
    return pd.DataFrame({"row": rows[::2], "start": edges[::2], "stop": edges[1::2]})


def from_runs(runs: pd.DataFrame, shape: tuple[int, int]) -> Array:
    """The sets again, as 0 and 1."""
    sets = np.zeros(shape)
    for run in runs.itertuples():
        sets[run.row, run.start : run.stop] = 1
    return sets
