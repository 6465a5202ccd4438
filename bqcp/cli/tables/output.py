"""Writing a table's own cells, unchanged, beside the columns that bqcp adds."""

import csv
import io
import json
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from bqcp.cli.tables.database import literal
from bqcp.cli.tables.header import folded
from bqcp.cli.tables.table import Table
from bqcp.inputs.errors import warn
from bqcp.storage.files import replacing

PREFIX = "bqcp_"
DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d*$)")
"""How a cell starts if a spreadsheet would run it."""


def write_table(table: Table, added: pd.DataFrame, path: Path | None) -> None:
    """Write in the format that the extension names, or as CSV to standard output."""
    delimiter = DELIMITERS.get(path.suffix.lower()) if path else ","
    added, cells = added.copy(deep=False), {name: f'"{name}"' for name in added}
    if "set" in added:
        added["set"] = _as_text(map(tuple, added["set"]), _set_text)
        added["prediction"] = _as_text(added["prediction"], _inert if delimiter else str)
        if not delimiter:
            cells["set"] = """from_json("set"::VARCHAR, '["VARCHAR"]')"""
    table.database.connection.register("added", added)
    header = [*table.header, *_unused(list(added), table.header)]
    columns = [*(f"c{column}" for column in range(len(table.header))), *cells.values()]
    if path is None:
        _write_text(table, columns, header, ",", sys.stdout.buffer)
        return
    with replacing(path) as draft:
        if delimiter:
            with draft.open("wb") as file:
                _write_text(table, columns, header, delimiter, file)
        else:
            _write_parquet(table, columns, header, draft)


def added_column(header: Sequence[str], name: str) -> str | None:
    """The column that the latest `write_table` added as `name`, if there is one."""
    return next(
        (one for one in header[::-1] if re.fullmatch(f"({PREFIX})*{name}", folded(one))), None
    )


def _write_text(
    table: Table, columns: list[str], header: list[str], delimiter: str, file: BinaryIO
) -> None:
    # DuckDB would rename empty and repeated names, so it writes only the rows.
    body, first_line = table.database.scratch(), io.StringIO()
    _copy(table, columns, body, f"FORMAT csv, HEADER false, DELIMITER '{delimiter}'")
    csv.writer(first_line, delimiter=delimiter).writerow(header)
    file.write(first_line.getvalue().removesuffix("\r\n").encode() + b"\n")
    with body.open("rb") as rows:
        shutil.copyfileobj(rows, file)
    file.flush()


def _write_parquet(table: Table, columns: list[str], header: list[str], path: Path) -> None:
    layout = "FORMAT parquet"
    if notes := table.source.pandas_notes:
        layout += f", KV_METADATA {{pandas: {literal(notes)}}}"
    named = map(" AS ".join, zip(columns, _parquet_names(header), strict=True))
    _copy(table, list(named), path, layout)


def _copy(table: Table, columns: list[str], path: Path, layout: str) -> None:
    rows = f"SELECT {', '.join(columns)} FROM {table.kept} POSITIONAL JOIN added"
    table.database.connection.execute(f"COPY ({rows}) TO {literal(str(path))} ({layout})")


def _unused(names: list[str], header: Sequence[str]) -> list[str]:
    taken = set(map(folded, header))

    def prefixed(name: str) -> str:
        return prefixed(PREFIX + name) if name in taken else name

    return list(map(prefixed, names))


def _parquet_names(header: Sequence[str]) -> list[str]:
    """The names as SQL identifiers, which DuckDB needs filled and distinct in any letter case."""
    names: dict[str, str] = {}
    for column, given in enumerate(header):
        name = given or f"column{column + 1}"
        while name.lower() in names:
            name += "_"
        if name != given:
            warn(f"Column {column + 1}, {given!r}, is {name!r} in Parquet: names must be distinct.")
        names[name.lower()] = name
    return ['"' + name.replace('"', '""') + '"' for name in names.values()]


def _as_text(values: Any, spell: Any) -> pd.Categorical:
    codes, distinct = pd.factorize(np.fromiter(values, object))
    return pd.Categorical([spell(value) for value in distinct]).take(codes)


def _set_text(labels: tuple[Any, ...]) -> str:
    return json.dumps(list(map(str, labels)), ensure_ascii=False)


def _inert(label: Any) -> str:
    return f"'{label}" if FORMULA.match(str(label)) else str(label)
