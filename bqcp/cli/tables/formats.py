"""Opening a file by its format. All but Parquet become delimited text in UTF-8."""

import io
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
from charset_normalizer import from_bytes

from bqcp.cli.files import Input, scratch_file
from bqcp.cli.options import Reading
from bqcp.cli.tables.delimited import Delimited
from bqcp.cli.tables.header import Header, find_header
from bqcp.inputs.errors import InputError, warn
from bqcp.inputs.labels import listed

PARQUET = (".parquet", ".pq", ".parq")
FOREIGN = (".zip", ".xz", ".bz2", ".zst", ".json", ".jsonl", ".feather", ".npy", ".bqcp")


class Parquet:
    """A file, or a folder of them, in which a folder named as site=north gives the column site."""

    def __init__(self, file: Input) -> None:
        folders = {"partitioning": "hive", "partition_base_dir": file.path.as_posix()}
        self.dataset = ds.dataset(file.parts, **(folders if file.path.is_dir() else {}))
        self.header, self.delimiter = Header(self.dataset.schema.names), None

    def blocks(self, columns: Sequence[int]) -> Iterator[pa.RecordBatch]:
        schema, names = self.dataset.schema, [self.header.names[column] for column in columns]
        streamed = ds.ParquetFragmentScanOptions(pre_buffer=False, use_buffered_stream=True)
        for part in self.dataset.get_fragments():
            for group in part.split_by_row_group():  # or Arrow would read far ahead
                yield from group.to_batches(schema, names, fragment_scan_options=streamed)

    def locate(self, row: int) -> str:
        return f"row {row + 1}"


def open_source(file: Input, wanted: Sequence[str], reading: Reading) -> Parquet | Delimited:
    if file.suffix in FOREIGN:
        raise InputError(f"{file} is not CSV, TSV, Parquet or a workbook.", "Save it as one.")
    if file.suffix in PARQUET or file.path.is_dir() or file.starts_with(b"PAR1\x15"):
        return Parquet(file)
    # Many programs export text under a workbook's extension, so the first bytes decide.
    if file.starts_with(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Delimited(_exported(file, wanted, reading.sheet), file, wanted, ",")
    return Delimited(_decoded(file, reading.encoding), file, wanted, reading.delimiter or ",;\t|")


def _decoded(file: Input, code_page: str | None) -> Path:
    compression = "gzip" if file.starts_with(b"\x1f\x8b") else None
    with io.BufferedReader(pa.input_stream(file.path, compression)) as raw:
        sample = next((x for x in iter(lambda: raw.read(2**16), b"") if not x.isascii()), b"")
        sample += b"" if b"\0" in sample else raw.readline(2**16)  # to end on a whole character
    # A few names cannot tell one code page from another, so only Unicode is recognised.
    found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "utf_32"], threshold=99).best()
    if not found and not code_page:
        warn(f"{file} is not Unicode, and is read as cp1252. --encoding names another code page.")
    encoding = found.encoding if found and (sample or not code_page) else code_page or "cp1252"
    if encoding == "utf_8" and not compression:
        return file.path
    text = io.TextIOWrapper(pa.input_stream(file.path, compression), encoding, newline="")
    with text, (copy := scratch_file()).open("w", encoding="utf-8", newline="") as plain:
        shutil.copyfileobj(text, plain)
    return copy


def _exported(file: Input, wanted: Sequence[str], sheet: str | None) -> Path:
    """A workbook's `sheet` as CSV; by default, the one with the `wanted` columns."""
    stream = io.BytesIO(file.path.read_bytes())
    book = pd.read_excel(stream, None, header=None, dtype=str, na_filter=False, engine="calamine")
    lacks = {x: find_header(enumerate(book[x].values), wanted).shortfall(wanted) for x in book}
    if sheet not in book and (sheet or sum(absent == 0 for absent, _ in lacks.values()) > 1):
        raise InputError(f"{file} has the sheets {listed(list(book))}.", "Choose one with --sheet.")
    table = book[sheet or min(book, key=lacks.__getitem__)].replace(
        r"(?<=-\d\d) 00:00:00$", "", regex=True
    )
    table.to_csv(copy := scratch_file(), header=False, index=False)
    return copy
