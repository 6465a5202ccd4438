"""Writing a table's own cells, unchanged, beside the columns that bqcp adds."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bqcp.cli.tables.cells import as_text
from bqcp.cli.tables.header import folded
from bqcp.cli.tables.table import Batch
from bqcp.inputs.errors import warn
from bqcp.storage.files import replacing

PREFIX = "bqcp_"
DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d*\.?\d*$)")
"""How a cell starts if a spreadsheet would run it."""


def write_table(parts: Iterable[tuple[Batch, pd.DataFrame]], path: Path | None) -> None:
    """Write in the format that the extension names, or as CSV to standard output."""
    delimiter = DELIMITERS.get(path.suffix.lower()) if path else ","
    tables = (_joined(batch, added, bool(delimiter)) for batch, added in parts)
    if path is None:
        return _write_text(tables, ",", sys.stdout.buffer)
    with replacing(path) as draft, draft.open("wb") as file:
        return _write_text(tables, delimiter, file) if delimiter else _write_parquet(tables, file)


def added_column(header: Sequence[str], name: str) -> str | None:
    """The column that the latest `write_table` added as `name`, if there is one."""
    return next((x for x in header[::-1] if re.fullmatch(f"({PREFIX})*{name}", folded(x))), None)


def _joined(batch: Batch, added: pd.DataFrame, for_text: bool) -> pa.Table:
    header, own = batch.table.header, batch.cells
    table = own.rename_columns(header.names).replace_schema_metadata(own.schema.metadata)
    for name, values in added.items():
        while header.matches(name):
            name = PREFIX + name
        table = table.append_column(name, _as_column(values, for_text))
    return table


def _as_column(values: pd.Series, for_text: bool) -> pa.Array:
    """Most added columns hold a few values, so each of those is spelt once."""
    if values.dtype.kind in "biuf":
        column = pa.array(values, from_pandas=True)
        repeats = for_text and len(column[:1000].unique()) < 500
        return column.dictionary_encode() if repeats else column
    if are_sets := isinstance(values.iloc[0], list):
        values = np.fromiter(map(tuple, values), object)
    positions, distinct = pd.factorize(values)
    codes = pa.array(positions, mask=positions < 0)  # an abstention is an empty cell
    spelt: list[Any] = [list(map(str, one)) if are_sets else str(one) for one in distinct]
    if not for_text:
        return pa.array(spelt, pa.list_(pa.string()) if are_sets else pa.string()).take(codes)
    cells = [json.dumps(one, ensure_ascii=False) if are_sets else one for one in spelt]
    safe = ["'" * bool(FORMULA.match(x)) + x for x in cells]
    return pa.DictionaryArray.from_arrays(codes, pa.array(safe, pa.string()))


def _write_parquet(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    first, names = next(tables), dict[str, None]()
    for column, given in enumerate(first.column_names, 1):
        name = given or f"column{column}"
        while name in names:
            name += "_"
        if name != given:
            warn(f"Column {column}, {given!r}, is {name!r} in Parquet: names must be distinct.")
        names[name] = None
    schema = pa.schema(map(pa.Field.with_name, first.schema, names), first.schema.metadata)
    with pq.ParquetWriter(file, schema, dictionary_pagesize_limit=2**16) as writer:
        for table in chain([first], tables):
            writer.write_table(pa.table(table.columns, schema=schema))


def _write_text(tables: Iterator[pa.Table], delimiter: str, file: BinaryIO) -> None:
    # Arrow's own writer puts quotes around all text, which here is every number of the input.
    for number, table in enumerate(tables):
        if number == 0:
            file.write(_join(_cells(pa.array(table.column_names), delimiter), delimiter))
            file.write(b"\n")
        for block in table.combine_chunks().to_batches(2**14):
            cells = [_cells(column, delimiter) for column in block.columns]
            file.writelines([_join(pc.binary_join_element_wise(*cells, delimiter), "\n"), b"\n"])
    file.flush()


def _cells(column: pa.Array, delimiter: str) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _cells(column.dictionary, delimiter).take(column.indices).fill_null("")
    text, special = as_text(column), f'{delimiter}"\r\n'
    if not any(map(bytes(_join(text, "")).__contains__, special.encode())):
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)


def _join(text: pa.Array, separator: str) -> Any:
    return pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), separator)[0].as_buffer()
