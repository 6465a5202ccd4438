"""From --units, --time and --independent to the `units` of a table's rows."""

from typing import Any

import numpy as np

import bqcp
from bqcp.cli.dates import read_dates
from bqcp.cli.recipe import Recipe
from bqcp.cli.tables.table import Batch


def read_units(batch: Batch, recipe: Recipe) -> Any:
    """None if no option speaks of them, so that the row order is tested."""
    if recipe.independent:
        return "independent"
    if recipe.units:
        return batch.labels(recipe.units, {})
    if not recipe.time:
        return None
    if np.isfinite(batch.parse([recipe.time])[0]).all() and not recipe.is_dated:
        return bqcp.Serial(batch.numbers([recipe.time]))
    return bqcp.Serial(read_dates(batch, recipe.time))
