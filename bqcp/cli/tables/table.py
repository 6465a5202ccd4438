"""A table's columns as numbers and labels. Every fault is named by its line and column."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bqcp.cli.tables.database import Database
from bqcp.cli.tables.header import matches, require_columns
from bqcp.cli.tables.sources import Reading, load_source
from bqcp.inputs.arrays import Bools, Floats, Ints
from bqcp.inputs.errors import warn
from bqcp.inputs.labels import factorize

EMPTY = "the cell is empty. Fill it in or remove the row."


class Table:
    """The rows of a file that has the `wanted` columns."""

    def __init__(
        self, database: Database, path: Path, wanted: Sequence[str], reading: Reading
    ) -> None:
        if not path.is_file():
            raise ValueError(f"{path} is not a regular file. Save the table to one first.")
        self.database, self.path, self.reading = database, path, reading
        self.source = load_source(database, path, wanted, reading)
        self.header, self.name = self.source.header, self.source.name
        self._relation = database.connection.sql(f"FROM {self.name}")
        self.rows: Ints = np.arange(len(self._relation))
        """The position in the file of each row that is in use."""
        types = zip(self._relation.columns, self._relation.types, strict=True)
        self.text_columns = [column for column, type in types if type == "VARCHAR"]
        self.own_columns: list[int] = []
        """Those that `predict` wrote. They have decimal points, unless saved again with commas."""
        self._parsed: dict[int, Floats] = {}
        self.drop(np.zeros(len(self.rows), bool))

    def drop(self, unwanted: Bools) -> None:
        """Leave these rows out from now on."""
        self.rows = self.rows[~unwanted]
        if len(self.rows) == 0:
            raise ValueError(f"{self.path} has a header but no rows.")

    def close(self) -> None:
        """Free the memory that the rows take."""
        self.database.connection.execute(f"DROP {self.source.kind} {self.name}")

    @property
    def kept(self) -> str:
        """SQL for the rows in use."""
        dropped = np.ones(len(self._relation), bool)
        dropped[self.rows] = False
        if not dropped.any():
            return self.name
        positions = ", ".join(map(str, np.flatnonzero(dropped)))
        return f"(FROM {self.name} WHERE rowid NOT IN ({positions}) ORDER BY rowid)"

    def position(self, name: str) -> int:
        """Where the column `name` stands."""
        require_columns(self.path, self.header, [name], "")
        if len(found := matches(self.header, name)) != 1:
            raise ValueError(f"{self.path} has {len(found)} columns called {name!r}; it needs one.")
        return found[0]

    def parse(self, names: Sequence[str]) -> Floats:
        """The columns as (rows, names) numbers, with NaN for a cell that is not one."""
        columns = [self.position(name) for name in names]
        if unread := [column for column in columns if column not in self._parsed]:
            arrays = self._relation.project(", ".join(map(self._as_number, unread))).fetchnumpy()
            self._parsed.update(zip(unread, map(np.asarray, arrays.values()), strict=True))
        return np.array([self._parsed[column][self.rows] for column in columns]).T

    def numbers(self, names: Sequence[str], allow_infinite: bool = False) -> Floats:
        """The columns as (rows, names) numbers."""
        values = self.parse(names)
        bad = np.isnan(values) if allow_infinite else ~np.isfinite(values)
        if bad.any():
            row, column = np.argwhere(bad)[0]
            cell = self.text(names[column])[row]
            self.refuse(row, names[column], self._why_no_number(cell))
        return values

    def text(self, name: str) -> NDArray[Any]:
        """The column's cells as text. Lists are written as JSON."""
        column = self.position(name)
        cell = f"to_json(c{column})" if self._relation.types[column].id == "list" else f"c{column}"
        cells = self._relation.project(f"coalesce({cell}::VARCHAR, '') AS cell")
        return np.asarray(cells.fetchnumpy()["cell"])[self.rows]

    def labels(self, name: str, known: Iterable[Any] = ()) -> NDArray[Any]:
        """The column's labels. One that has the `spelling` of a `known` label becomes that."""
        codes, distinct = factorize(self.text(name), name)
        by_spelling = {spelling(label): label for label in known}
        labels = [by_spelling.setdefault(spelling(cell), cell.strip()) for cell in distinct]
        for code, cell in enumerate(distinct):
            if cell.strip() in ("", "nan", "NaN"):
                self.refuse(np.argmax(codes == code), name, EMPTY)
        _warn_of_lookalikes(by_spelling.values(), f"{self.path}, column {name!r}")
        return np.fromiter(labels, object)[codes]

    def locate(self, row: Any) -> str:
        """Where a user finds this row."""
        return self.source.locate(int(self.rows[row]))

    def refuse(self, row: Any, name: str, fault: str) -> NoReturn:
        raise ValueError(f"{self.path}, {self.locate(row)}, column {name!r}: {fault}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Inside, the library's errors about "row 0" name this file and its line."""
        try:
            yield
        except ValueError as error:
            located = re.sub(r"\brow (\d+)", lambda row: self.locate(int(row[1])), str(error))
            raise ValueError(f"{self.path}: {located}") from error

    def _as_number(self, column: int) -> str:
        cell = f"c{column}"
        if self.reading.decimal_comma and cell in self.text_columns:
            plain = "true" if column in self.own_columns else f"NOT contains({cell}, '.')"
            cell = f"CASE WHEN {plain} THEN replace({cell}, ',', '.') END"
        return f"coalesce(TRY_CAST({cell} AS DOUBLE), 'nan'::DOUBLE) AS v{column}"

    def _why_no_number(self, cell: str) -> str:
        if not cell.strip():
            return EMPTY
        if not re.fullmatch(r"[-+]?[\d\s.,']*\d([eE][-+]?\d+)?", cell.strip()):
            return f"{cell!r} is not a finite number. Correct it or remove the row."
        if self.reading.decimal_comma:
            advice = "With --decimal-comma, write 1234,5: no point and no thousands separator."
        elif cell.count(",") == 1 and "." not in cell:
            advice = "If its comma is the decimal mark, give --decimal-comma; or else remove it."
        else:
            advice = "Remove the thousands separators; for a decimal comma, give --decimal-comma."
        return f"{cell!r} is not a plain number. {advice}"


def _warn_of_lookalikes(labels: Iterable[Any], where: str) -> None:
    by_look: dict[str, Any] = {}
    for label in labels:
        look = unicodedata.normalize("NFKC", str(label)).casefold()
        if (twin := by_look.setdefault(re.sub(r"[\s\0]|[.,;]$", "", look), label)) is not label:
            warn(f"{where}: {twin!r} and {label!r} look alike, but count as different labels.")
            return


def spelling(label: Any) -> str:
    """One text for all the ways that programs write a label.

    >>> [spelling(label) for label in (1, "1.0", " 1", True, "TRUE", "007", "A\\xa0b")]
    ['1', '1', '1', 'true', 'true', '007', 'A b']
    """
    text = unicodedata.normalize("NFC", str(label)).replace("\N{NO-BREAK SPACE}", " ").strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
