"""Writes tables of lines into a workbook: numbers as numbers, dates as dates, and text never as a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range

from ad_assets.close.lines import Line
from ad_assets.errors import Problem

_MOST_LINES = 1_000_000  # A sheet has 1,048,576 rows.
_WIDEST_COLUMN = 50
_MONEY = {"num_format": "#,##0.00"}
_TOTAL = {"bold": True, "top": 1}
_HEADING = {"bold": True, "bottom": 1, "bg_color": "#E9EDF2", "text_wrap": True, "valign": "bottom"}
_STYLES: dict[object, dict[str, Any]] = {
    str: {"num_format": "@"},  # This format keeps it text when someone edits the cell.
    date: {"num_format": "yyyy-mm-dd", "align": "left"},
    float: {"num_format": "0.000000####"},
    Decimal: _MONEY,
    "title": {"bold": True, "font_size": 14},
    "heading": _HEADING,
    "number heading": _HEADING | {"align": "right"},
    "total": _TOTAL | _MONEY,
}


@dataclass
class Block:
    """A table on a sheet. A column in which no line has a value is left out."""

    headings: Mapping[str, str]
    lines: Sequence[Line]
    summed: Sequence[str] = ()


@dataclass
class Tab:
    """Its tables lie one below another, under any notes. The first note is the title."""

    name: str
    blocks: Sequence[Block]
    notes: Sequence[str] = field(default_factory=list)


def to_xlsx(sheets: Sequence[Tab]) -> bytes:
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        for sheet in sheets:
            _SheetWriter(book.add_worksheet(sheet.name), styles).write(sheet)
    return content.getvalue()


class _SheetWriter:
    def __init__(self, worksheet: Any, styles: Mapping[object, Any]) -> None:
        self._cells, self._styles = worksheet, styles
        self._widths: dict[int, int] = {}

    def write(self, sheet: Tab) -> None:
        for row, note in enumerate(sheet.notes):
            self._cells.write_string(row, 0, note, self._styles[str if row else "title"])
        top = len(sheet.notes) + 1 if sheet.notes else 0
        for block in sheet.blocks:
            self._block(top, block)
            top += len(block.lines) + 3
        for column, width in self._widths.items():
            self._cells.set_column(column, column, min(width + 3, _WIDEST_COLUMN))
        self._cells.set_landscape()
        self._cells.fit_to_pages(1, 0)

    def _block(self, top: int, block: Block) -> None:
        if len(block.lines) > _MOST_LINES:
            raise Problem(f"{len(block.lines):,} lines do not fit a sheet. Write a workbook for each --client.")
        columns = {key: [line.get(key) for line in block.lines] for key in block.headings}
        columns = {key: values for key, values in columns.items() if any(value is not None for value in values)}
        last = top + len(block.lines)
        for column, (key, values) in enumerate(columns.items()):
            numeric = any(isinstance(value, Decimal | float) for value in values)
            self._cells.write_string(
                top, column, block.headings[key], self._styles["number heading" if numeric else "heading"]
            )
            longest = 13 if numeric else max(len(str(value)) for value in values)
            self._widths[column] = max(self._widths.get(column, 0), longest, len(block.headings[key]))
            for row, value in enumerate(values, top + 1):
                if isinstance(value, str):
                    self._cells.write_string(row, column, value, self._styles[str])
                elif value is not None:
                    self._cells.write(row, column, value, self._styles[type(value)])
            if key in block.summed:  # SUBTOTAL follows the reader's filter.
                formula = f"=SUBTOTAL(9,{xl_range(top + 1, column, last, column)})"
                self._cells.write_formula(last + 1, column, formula, self._styles["total"], sum(filter(None, values)))
            elif block.summed:
                self._cells.write(last + 1, column, None if column else "Total", self._styles["total"])
        if top == 0 and columns:
            self._cells.autofilter(0, 0, last, len(columns) - 1)
            self._cells.freeze_panes(1, 0)
            self._cells.repeat_rows(0)
