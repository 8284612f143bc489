"""Read text whose cells are parted by commas, semicolons, tabs or bars."""

import codecs
import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, open_csv

from ad_assets.errors import Problem
from ad_assets.spreadsheet.layout import HEADER_WITHIN, Knows, TopRows, columns_below, gathered, likeliest
from ad_assets.spreadsheet.sheet import Sheet

SEPARATORS = ",;\t|"

Opener = Callable[[], pa.NativeFile]


def read_delimited(open_file: Opener, name: str, knows: Knows, rows_at_once: int) -> Iterator[Sheet]:
    with open_file() as stream:
        start = codecs.getincrementaldecoder("utf-8-sig")().decode(stream.read(2**16))
    separator, top = likeliest({s: TopRows.of(_first_rows(start, s), knows) for s in SEPARATORS}, name)
    for table in gathered(_numbered_rows(open_file, name, separator, top), rows_at_once):
        rows, *texts = (column.combine_chunks() for column in table.columns)
        grid = [(text, np.zeros(len(rows), bool)) for text in texts]
        yield Sheet(name, columns_below(top, name, grid, rows.to_numpy()), top.header_row, top.above_header, separator)


def _numbered_rows(open_file: Opener, name: str, separator: str, top: TopRows) -> Iterator[pa.RecordBatch]:
    """Each row's number, then its cells."""
    # Some programs end the rows with a separator and not the header, or the other way round.
    first = next((row for row in top.rows[top.header_row :] if any(row)), [])
    width = max(len(first), *(i for i, label in enumerate(top.header, 1) if label))
    names = [str(i) for i in range(width)]
    skipped: list[int] = []
    broken: list[InvalidRow] = []

    def on_other_width(row: InvalidRow) -> str:
        if row.number > top.header_row and row.text.replace(separator, "").strip():
            broken.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    last_row, last_cell = 0, ""
    yield pa.record_batch([pa.array([], pa.int64()), *[pa.array([], pa.string())] * width], ["row", *names])
    try:
        with open_file() as stream:
            for batch in open_csv(
                stream,
                ReadOptions(column_names=names, use_threads=False),  # with threads, rows have no number
                ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_other_width,
                ),
                ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                if len(batch):
                    skipped[:] = [number for number in skipped if number > last_row]
                    rows = np.setdiff1d(np.arange(len(batch) + len(skipped)) + last_row + 1, skipped)[: len(batch)]
                    last_row, last_cell = int(rows[-1]), batch[-1][-1].as_py()
                    yield batch.add_column(0, "row", pa.array(rows))
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        if not broken:
            raise
        row = broken[0]
        raise Problem(
            f"{name}, row {row.number}: {row.text[:60]!r} has {row.actual_columns} cells, not {width}. "
            f"Complete or delete the row, and put quotes around any value that holds {separator!r}."
        ) from error
    # An open quote in the last column swallows the rest of the file, and Arrow does not mind.
    if "\n" in last_cell and not _ends_with_a_quote(open_file):
        raise Problem(f"{name}, row {last_row}: a quote is opened and never closed. Close or delete it.")


def _ends_with_a_quote(open_file: Opener) -> bool:
    end = b""
    with open_file() as stream:
        while block := stream.read(8 << 20):
            end = block.rstrip() or end
    return end.endswith(b'"')


def _first_rows(text: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), HEADER_WITHIN))
