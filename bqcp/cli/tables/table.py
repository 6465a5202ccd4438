"""A table in batches of numbers and labels. Every fault is named by its line and column."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, pairwise
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from python_calamine import CalamineError

from bqcp.cli.files import Input
from bqcp.cli.options import Reading
from bqcp.cli.tables.cells import as_text, spelling, warn_of_lookalikes
from bqcp.cli.tables.formats import open_source
from bqcp.cli.tables.notation import as_numbers, decimal_mark
from bqcp.cli.tables.totals import find_totals, is_sum
from bqcp.inputs.arrays import Floats, Ints
from bqcp.inputs.errors import InputError, warn

EMPTY = "the cell is empty. Fill it in or remove the row."
BATCH_ROWS, BATCH_BYTES = 2**19, 2**25


class Table:
    """A file with the `wanted` columns. The `numeric` share a decimal mark, and a totals row would
    sum the `summed`."""

    def __init__(self, file: Input, wanted: Sequence[str], reading: Reading) -> None:
        self.file, self.reading = file, reading
        with self._explained():
            self.source = open_source(file, wanted, reading)
        self.header = self.source.header
        self.header.require(wanted, file)
        self.numeric: list[str] = []
        self.summed: list[str] = []
        self.decimal_mark = cache(self._decimal_mark)

    def position(self, name: str) -> int:
        self.header.require([name], self.file)
        if len(found := self.header.matches(name)) != 1:
            raise InputError(f"{self.file} has {len(found)} columns called {name!r}; it needs one.")
        return found[0]

    def whole(self, names: Sequence[str]) -> "Batch":
        """These columns of all the rows."""
        cells = pa.Table.from_batches(list(self._blocks(columns := self._positions(names))))
        batch = Batch(self, columns, cells, np.arange(len(cells)))
        return self._without(find_totals(batch.parse(self.summed)) if self.summed else [], batch)

    def batches(self) -> Iterator["Batch"]:
        """All columns. If there are several batches, only the last row can be a total."""
        columns, start, sums = range(len(self.header.names)), 0, np.zeros(len(self.summed))
        for cells, following in pairwise(chain(_gathered(self._blocks(columns)), [None])):
            batch = Batch(self, columns, cells, start + np.arange(len(cells or ())))
            values, start = batch.parse(self.summed), start + len(batch.rows)
            if following is None and batch.rows[0] == 0:
                batch = self._without(find_totals(values), batch)
            elif following is None and is_sum(values[-1], values[:-1], sums):
                batch = self._without([len(values) - 1], batch)
            sums += values.sum(axis=0)
            if len(batch.rows):
                yield batch

    def _positions(self, names: Sequence[str]) -> list[int]:
        return sorted(set(map(self.position, names)))

    def _blocks(self, columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        with self._explained():
            blocks = filter(len, self.source.blocks(columns))
            if (first := next(blocks, None)) is None:
                raise InputError(f"{self.file} has a header but no rows.")
            yield from chain([first], blocks)

    def _decimal_mark(self) -> str | None:
        given = "," if self.reading.decimal_comma else "." if self.reading.decimal_point else None
        text = (list(map(as_text, x.columns)) for x in self._blocks(self._positions(self.numeric)))
        return decimal_mark(text, given, usual=self.source.delimiter != ";")

    def _without(self, totals: list[int], batch: "Batch") -> "Batch":
        """Stop at totals, unless --totals says what to do with them."""
        if self.reading.totals == "keep" or not totals:
            return batch
        if self.reading.totals is None:
            raise InputError(
                f"{batch.locate(totals[0])} looks like a totals row: it sums other rows.",
                "Give --totals drop to leave it out, or --totals keep if it is an observation.",
            )
        warn(f"Left out {len(totals):,} totals row(s), from {batch.locate(totals[0])}.")
        kept = np.delete(np.arange(len(batch.rows)), totals)
        return Batch(self, batch.columns, batch.cells.take(kept), batch.rows[kept])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            remedy = "Save it as UTF-8, or name its encoding, such as --encoding cp1251."
            raise InputError(f"{self.file} is not text in one known encoding.", remedy) from error
        except (OSError, pa.ArrowException, CalamineError) as error:
            raise InputError(f"{self.file} cannot be read as a table. {error}") from error


class Batch:
    """The `cells` that stand at these `columns` and `rows` of the table."""

    def __init__(self, table: Table, columns: Sequence[int], cells: pa.Table, rows: Ints) -> None:
        self.table, self.columns, self.cells, self.rows = table, columns, cells, rows
        self._cells = dict(zip(columns, cells.columns, strict=True))
        self._parsed: dict[str, Floats] = {}

    def parse(self, names: Sequence[str]) -> Floats:
        """The columns as (rows, names) numbers, with NaN for a cell that is not one."""
        self._parsed |= {x: self._as_numbers(x) for x in names if x not in self._parsed}
        return np.array([self._parsed[name] for name in names]).T

    def numbers(self, names: Sequence[str], allow_infinite: bool = False) -> Floats:
        values = self.parse(names)
        if (bad := np.isnan(values) if allow_infinite else ~np.isfinite(values)).any():
            row, place = np.argwhere(bad)[0]
            self._refuse_number(row, names[place])
        return values

    def features(self, name: str) -> NDArray[Any]:
        """Each cell as a number if it is one, and otherwise as its text, which may be empty."""
        numbers: Floats = self.parse([name])[:, 0]
        if not (is_text := np.isnan(numbers)).any():
            return numbers
        codes, cells = self.distinct(name)
        is_ambiguous = is_text & np.isfinite(as_numbers(pa.array(cells), lambda: "."))[codes]
        for row in np.flatnonzero(is_ambiguous)[:1]:
            self._refuse_number(row, name)
        texts = np.array([str(spelling(cell)) for cell in cells], dtype=object)
        return np.where(is_text, texts[codes], numbers)

    def distinct(self, name: str) -> tuple[Ints, list[str]]:
        """Each row's position among the column's distinct cells, and those cells as text."""
        coded = as_text(self._column(name).combine_chunks()).dictionary_encode()
        return np.asarray(coded.indices, np.intp), coded.dictionary.to_pylist()

    def labels(self, name: str, known: dict[str, Any]) -> NDArray[Any]:
        """The column's labels. `known` has those seen so far by `spelling`, and takes new ones."""
        (codes, cells), count = self.distinct(name), len(known)
        for code, cell in enumerate(cells):
            if cell.strip() in ("", "nan", "NaN"):
                self.refuse(np.argmax(codes == code), name, EMPTY)
        labels = [known.setdefault(spelling(cell), cell.strip()) for cell in cells]
        if len(known) > count:
            warn_of_lookalikes(known.values(), f"{self.table.file}, column {name!r}")
        return np.fromiter(labels, object)[codes]

    def cell(self, row: Any, name: str) -> str:
        return str(as_text(self._column(name).slice(row, 1))[0].as_py())

    def locate(self, row: Any) -> str:
        return f"{self.table.file}, {self.table.source.locate(int(self.rows[row]))}"

    def refuse(self, row: Any, name: str, fault: str) -> NoReturn:
        raise InputError(f"{self.locate(row)}, column {name!r}: {fault}")

    def _refuse_number(self, row: Any, name: str) -> NoReturn:
        cell = self.cell(row, name)
        fault = f"{cell!r} is not a finite number. Correct it or remove the row."
        if np.isfinite(meant := as_numbers(pa.array([cell]), lambda: ".")[0]):
            fault = f"{cell!r} may have decimals or thousands. Give --decimal-point for "
            fault += f"{meant:g}, or --decimal-comma."
        self.refuse(row, name, fault if cell.strip() else EMPTY)

    def _column(self, name: str) -> pa.ChunkedArray:
        return self._cells[self.table.position(name)]

    def _as_numbers(self, name: str) -> Floats:
        column, is_users = self._column(name), name in self.table.numeric
        if pa.types.is_primitive(column.type) and not pa.types.is_temporal(column.type):
            return np.asarray(column.cast(pa.float64(), safe=False), float)
        return as_numbers(as_text(column), self.table.decimal_mark if is_users else lambda: ".")


def _gathered(blocks: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Blocks, joined until they have `BATCH_ROWS` or `BATCH_BYTES`."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for block in blocks:
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(block)
        rows, size = rows + len(block), size + block.nbytes
    yield pa.Table.from_batches(waiting)
