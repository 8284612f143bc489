"""Read the worksheet that holds a workbook's table."""

import io
from datetime import date

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from ad_assets.errors import Problem
from ad_assets.spreadsheet.layout import HEADER_WITHIN, Knows, Top, columns_below, likeliest
from ad_assets.spreadsheet.sheet import Sheet


def read_workbook(payload: bytes, name: str, knows: Knows) -> Sheet:
    book = CalamineWorkbook.from_filelike(io.BytesIO(payload))
    # An error such as #DIV/0! must not pass for an empty cell.
    sheets = {
        title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
            skip_empty_area=False, preserve_errors=True
        )
        for title in book.sheet_names
    }
    tops = {title: Top.of((map(_text, row) for row in rows[:HEADER_WITHIN]), knows) for title, rows in sheets.items()}
    title, top = likeliest(tops, name)
    rivals = [title for title, other in tops.items() if other.score[0] == top.score[0] > 0]
    if len(rivals) > 1:
        raise Problem(f"{name} has a table on each of the sheets {rivals}. Save each as a file of its own.")
    grid = [
        (pa.array(map(_text, cells), pa.string()), np.array([isinstance(c, (float, date)) for c in cells]))
        for cells in zip(*sheets[title], strict=True)
    ]
    columns = columns_below(top, name, grid, np.arange(len(sheets[title])) + 1)
    elsewhere = [row for other in tops.values() if other is not top for row in other.rows]
    return Sheet(columns, top.header_row, elsewhere + top.above_header, None)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # all that a spreadsheet keeps, so a longer id shows as 1.2e+17
    return str(getattr(cell, "value", cell))  # an error cell has a value
