"""Delimited text. Arrow reads the rows; the csv module, which counts lines as an editor does, finds
the header and the line of a fault."""

import csv
import re
import weakref
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from queue import Empty, SimpleQueue

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, open_csv

from bqcp.cli.tables.header import TOP_ROWS, Header, find_header
from bqcp.inputs.errors import InputError

LONGEST_ROW = 2**21
NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


class Delimited:
    """Every cell stays text. Of the `delimiters`, it has the one that sets `wanted` apart."""

    def __init__(self, path: Path, name: object, wanted: Sequence[str], delimiters: str) -> None:
        csv.field_size_limit(LONGEST_ROW)
        self.path, self.name, self.quoted = path, name, True
        headers = {one: find_header(self._records(one), wanted) for one in delimiters}
        self.delimiter, self.header = min(headers.items(), key=lambda x: x[1].shortfall(wanted))
        self.header.require(wanted, name)
        self.width = len(self.header.names)
        self._fit_header_to_rows()
        self.multiline = self._has_odd_quotes()
        if self.multiline and (fault := self._first_fault()):
            if self.delimiter != "\t":
                raise fault
            self.quoted = self.multiline = False  # most programs that write tabs quote nothing

    def blocks(self, columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """These columns of the rows that are not blank, from the top at each call."""
        names, blank = list(map(str, range(self.width))), f' \t"{self.delimiter}'
        read = ReadOptions(block_size=LONGEST_ROW, skip_rows=self.header.line, column_names=names)
        parse = ParseOptions(delimiter=self.delimiter, newlines_in_values=self.multiline)
        parse.quote_char = self.quoted and '"'
        parse.invalid_row_handler = lambda row: "error" if row.text.strip(blank) else "skip"
        # Arrow may drop the handler on a thread of its own. If Python is exiting by then, the
        # process aborts, so this waits for it.
        dropped: SimpleQueue[object] = SimpleQueue()
        handler = weakref.ref(parse.invalid_row_handler, dropped.put)
        text = ConvertOptions(column_types=dict.fromkeys(names, pa.string()), null_values=[""])
        text.strings_can_be_null, text.quoted_strings_can_be_null = True, False
        try:
            for block in open_csv(pa.input_stream(self.path, None), read, parse, text):
                if any(x.null_count < len(x) for x in block.columns[len(self.header.names) :]):
                    raise pa.ArrowInvalid("A column has no name.")
                yield _without_blank_rows(block).select(columns)
        except pa.ArrowInvalid as error:
            if next(self._rows(), None):
                raise self._first_fault() or error from None
        finally:
            del parse
            if handler() is not None:
                with suppress(Empty):
                    dropped.get(timeout=5)

    def locate(self, row: int) -> str:
        return f"line {next(islice(self._rows(), row, None))[0]}"

    def _records(self, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The line that each row ends on, and its cells."""
        # Under a wrong delimiter, a closing quote can open an endless cell.
        errors = nullcontext() if strict else suppress(csv.Error)
        with self.path.open(encoding="utf-8-sig", newline="") as text, errors:
            quote = '"' if self.quoted else None
            reader = csv.reader(text, delimiter=delimiter, quotechar=quote, strict=strict)
            for cells in reader:
                if "".join(cells).strip(" \t") or cells == [""]:
                    yield reader.line_num, cells

    def _rows(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        return (row for row in self._records(self.delimiter, strict) if row[0] > self.header.line)

    def _fit_header_to_rows(self) -> None:
        """Allow for a delimiter at the end of a line, and for R's row names, which have no name."""
        names, top = self.header.names, [cells for _, cells in islice(self._rows(), TOP_ROWS)]
        if len(widths := set(map(len, top))) == 1:
            [width], firsts = widths, {cells[0] for cells in top}
            # A decimal comma also adds a cell, but its first cells are no names and no count.
            counted = firsts == set(map(str, range(1, len(top) + 1)))
            named = len(firsts) == len(top) and not any(map(NUMBER.fullmatch, firsts))
            with self.path.open(encoding="utf-8", newline="") as text:
                quoted = next(islice(text, self.header.line, None)).startswith('"')
            if any(any(x[len(names) :]) for x in top) and (counted or named or quoted):
                names = ["", *names]
            if not any(names[width:]):
                self.header, self.width = Header(names[:width], self.header.line), width

    def _has_odd_quotes(self) -> bool:
        """Whether some quote opens a cell and does not close it on the same line."""
        mark = f"\\x{ord(self.delimiter):02x}"
        odd = rf'(?m)(^|[\r{mark}])"([^"\r\n]|"")*([\r\n]|\z|"[^"\r\n{mark}])'
        with self.path.open("rb") as file:
            blocks = iter(lambda: file.read(2**20) + file.readline(LONGEST_ROW), b"")
            return any(b'"' in x and pc.match_substring_regex(x, odd).as_py() for x in blocks)

    def _first_fault(self) -> InputError | None:
        """A row with the wrong number of cells, or a stray quote that joins rows into one."""
        line, named = self.header.line, len(self.header.names)
        with suppress(csv.Error):
            for end, cells in self._rows(strict=True):
                text = self.delimiter.join(cells)
                if len(cells) != self.width or any(cells[named:]):
                    return InputError(
                        f"{self.name}, line {end}: {text[:80]!r} has {len(cells)} cell(s), but the "
                        f"header on line {self.header.line} has {named}.",
                        f'Correct the line. A cell such as "1{self.delimiter}5" needs quotes.',
                    )
                if "\n" in text and all(map(self._is_a_row, filter(None, text.splitlines()))):
                    break
                line = end
            else:
                return None
        problem = f"{self.name}, line {line + 1}: a quote is misplaced, or not closed in its row."
        return InputError(problem, 'Close it, or write the cell as "12"" pipe".')

    def _is_a_row(self, line: str) -> bool:
        cells = line.split(self.delimiter)
        return len(cells) == self.width and any(map(NUMBER.fullmatch, cells))


def _without_blank_rows(block: pa.RecordBatch) -> pa.RecordBatch:
    # In a table of one column, "" is a missing value.
    blank = pc.not_equal(block[0], "").fill_null(True) if block.num_columns == 1 else True
    for column in block.columns:
        blank = pc.and_(blank, pc.equal(pc.ascii_trim(column, " \t"), "").fill_null(True))
        if not pc.any(blank).as_py():
            return block
    return block.filter(pc.invert(blank))
