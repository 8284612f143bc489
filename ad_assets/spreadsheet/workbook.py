"""Read the worksheet that holds a workbook's table."""

import io
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from ad_assets.errors import Problem
from ad_assets.spreadsheet.layout import HEADER_WITHIN, Knows, TopRows, columns_below, likeliest
from ad_assets.spreadsheet.sheet import Sheet


def read_workbook(payload: bytes, name: str, knows: Knows, rows_at_once: int) -> Iterator[Sheet]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(payload))
    sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in book.sheet_names}
    # An error such as #DIV/0! must not pass for an empty cell.
    rows = {title: sheet.iter_rows(preserve_errors=True) for title, sheet in sheets.items() if sheet.height}
    starts: dict[str, list[Any]] = {title: list(islice(each, HEADER_WITHIN)) for title, each in rows.items()}
    tops = {title: TopRows.of((map(_text, row) for row in start), knows) for title, start in starts.items()}
    title, top = likeliest(tops, name)
    rivals = [title for title, other in tops.items() if other.score[0] == top.score[0] > 0]
    if len(rivals) > 1:
        raise Problem(f"{name} has a table on each of the sheets {rivals}. Save each as a file of its own.")
    notes = [row for other in tops.values() if other is not top for row in other.rows] + top.above_header
    all_rows, first = chain(starts[title], rows[title]), 1
    while part := list(islice(all_rows, rows_at_once)):
        grid = [
            (pa.array(map(_text, cells), pa.string()), np.array([isinstance(c, (float, date)) for c in cells]))
            for cells in zip(*part, strict=True)
        ]
        yield Sheet(name, columns_below(top, name, grid, np.arange(len(part)) + first), top.header_row, notes, None)
        first += len(part)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # all that a spreadsheet keeps, so a longer id shows as 1.2e+17
    return str(getattr(cell, "value", cell))  # an error cell has a value
