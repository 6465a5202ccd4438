"""Whether each labelled row of a table was covered."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import bqcp
from bqcp.cli.calibration import opened
from bqcp.cli.options import gathered
from bqcp.cli.tables.database import open_database
from bqcp.cli.tables.output import added_column
from bqcp.cli.tables.sources import Reading
from bqcp.cli.tables.table import Table, spelling
from bqcp.cli.tables.totals import settle_totals
from bqcp.inputs.arrays import Bools
from bqcp.inputs.errors import warn
from bqcp.inputs.labels import factorize, listed


def predicted_hits(cal: Path, path: Path, given: dict[str, Any]) -> Bools:
    """Under the intervals or sets that the calibration `cal` gives the table's predictions."""
    with opened(cal, given) as calibration:
        if calibration.was_made_on(path):
            raise ValueError(f"{path} is the calibration table, whose coverage proves nothing.")
        rows, predictor = calibration.read(path, labelled=True), calibration.predictor
        classes = getattr(predictor, "classes_", None)
        predict = predictor.predict_interval if classes is None else predictor.predict_set
        with rows.table.blamed():
            found = predict(
                rows.X, given["alpha"] or 0.1, given["predict_confidence"], rows.context
            )
            return bqcp.covered(rows.y, found, classes)


def recorded_hits(path: Path, given: dict[str, Any]) -> Bools:
    """Under the intervals or sets that the table holds."""
    observed = given["observed"]
    named = [given["set"]] if given["set"] else list(given["interval"] or ())
    with open_database() as database:
        table = Table(database, path, [observed, *named], gathered(Reading, given))
        columns = named or _added_columns(table)
        table.own_columns = [] if named else list(map(table.position, columns))
        settle_totals(table, [observed, *columns] if len(columns) == 2 else [])
        if len(columns) == 1:
            return _in_sets(table, observed, columns[0])
        y, intervals = table.numbers([observed]), table.numbers(columns, allow_infinite=True)
        with table.blamed():
            return bqcp.covered(y, intervals)


def _added_columns(table: Table) -> list[str]:
    lower, upper, sets = (added_column(table.header, name) for name in ("lower", "upper", "set"))
    choices = [[lower, upper]] if lower and upper else []
    choices += [[sets]] if sets else []
    if not choices:
        raise ValueError(
            f"{table.path} has neither lower and upper nor set among its columns. Name them with "
            "--interval or --set, or give a calibration: bqcp check CAL TABLE."
        )
    return max(choices, key=lambda columns: table.position(columns[0]))  # the last to be added


def _in_sets(table: Table, observed: str, column: str) -> Bools:
    set_codes, cells = factorize(table.text(column), column)
    label_codes, labels = factorize(table.labels(observed), observed)
    sets = []
    for code, cell in enumerate(cells):
        try:
            members = json.loads(cell)
        except ValueError:
            members = None
        if not isinstance(members, list):
            fault = f'{cell!r} is not a set, which is written as ["cat", "dog"].'
            table.refuse(np.argmax(set_codes == code), column, fault)
        sets.append(set(map(spelling, members)))
    spellings, offered = list(map(spelling, labels)), set().union(*sets)
    if never := [label for label in labels if spelling(label) not in offered]:
        warn(f"No set holds {listed(never)}. Those rows count as misses: is the spelling right?")
    pairs, which = np.unique(set_codes * len(labels) + label_codes, return_inverse=True)
    hits = [spellings[pair % len(labels)] in sets[pair // len(labels)] for pair in pairs.tolist()]
    return np.array(hits)[which]
