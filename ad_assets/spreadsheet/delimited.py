"""Read text whose cells are parted by commas, semicolons, tabs or bars."""

import csv
import io
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from ad_assets.errors import Problem
from ad_assets.spreadsheet.layout import HEADER_WITHIN, Knows, Top, columns_below, likeliest
from ad_assets.spreadsheet.sheet import Sheet

SEPARATORS = ",;\t|"


def read_delimited(payload: bytes, name: str, knows: Knows) -> Sheet:
    start = payload.decode("utf-8-sig")[: 2**16]
    separator, top = likeliest({s: Top.of(_first_rows(start, s), knows) for s in SEPARATORS}, name)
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

    try:
        table = read_csv(
            pa.BufferReader(payload),
            ReadOptions(column_names=names, use_threads=False),  # with threads, rows have no number
            ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not broken:
            raise
        row = broken[0]
        raise Problem(
            f"{name}, row {row.number}: {row.text[:60]!r} has {row.actual_columns} cells, not {width}. "
            f"Complete or delete the row, and put quotes around any value that holds {separator!r}."
        ) from error
    rows = np.setdiff1d(np.arange(len(table) + len(skipped)) + 1, skipped, assume_unique=True)
    # An open quote in the last column swallows the rest of the file, and Arrow does not mind.
    if len(table) and "\n" in table[-1][-1].as_py() and not payload.rstrip().endswith(b'"'):
        raise Problem(f"{name}, row {rows[-1]}: a quote is opened and never closed. Close or delete it.")
    grid = [(column.combine_chunks(), np.zeros(len(rows), bool)) for column in table.columns]
    return Sheet(columns_below(top, name, grid, rows), top.header_row, top.above_header, separator)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator), HEADER_WITHIN))
