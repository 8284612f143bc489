"""Reads each tab of a workbook that holds the table."""

import io
import zipfile
from collections.abc import Iterator
from datetime import date
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ad_assets.errors import Problem
from ad_assets.spreadsheet.grid import HEADER_WITHIN, TopRows, columns_below, fullest
from ad_assets.spreadsheet.markup import Markup
from ad_assets.spreadsheet.sheet import UNCALCULATED, Hints, Layout, Sheet, SheetColumn, fold


def read_workbook(
    payload: bytes, archive: zipfile.ZipFile, name: str, layout: Layout, hints: Hints, rows_at_once: int
) -> Iterator[Sheet]:
    book, markup = CalamineWorkbook.from_filelike(io.BytesIO(payload)), Markup(archive)
    worksheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible or hints.is_lenient]
    by_name = {fold(each.name): each.name for each in worksheets}
    if absent := [title for title in hints.sheets if fold(title) not in by_name]:
        raise Problem(f"{name} has no tab {absent[0]!r}, but has {', '.join(map(repr, by_name.values()))}.")
    titles = list(dict.fromkeys(by_name[fold(title)] for title in hints.sheets)) or visible
    names = {title: f"{name}, tab {title!r}" if len(titles) > 1 else name for title in titles}
    tabs = {title: _Tab(book, markup, title, names[title], layout, hints) for title in titles}
    tops = {title: tab.top for title, tab in tabs.items()}
    wanted = [title for title in titles if tops[title].has_header] or [fullest(tops, name)]
    if hints.is_lenient:
        wanted = [max(wanted, key=lambda title: sum(map(layout.knows, tops[title].header)))]
    elif tops[wanted[0]].has_header:
        for title, top in tops.items():
            if not top.has_header and top.has_figures and not layout.is_about_the_table(top.rows):
                named = f"name the tabs to read, as in {hints.spell('sheets', wanted[0])}" if hints.spell else "hide it"
                raise Problem(
                    f"{names[title]} has figures, but not the columns of tab {wanted[0]!r}: its fullest row has "
                    f"{[cell[:40] for cell in top.header if cell][:10]}. Give it the same headers, or {named}."
                )
    others = [title for title in visible if title not in wanted]
    notes = [
        row for each in others for row in (tabs.get(each) or _Tab(book, markup, each, name, layout, hints)).top.rows
    ]
    for title in wanted:
        yield from tabs.pop(title).parts(notes, rows_at_once)


class _Tab:
    """One worksheet, with its cells as a person sees them."""

    def __init__(
        self, book: CalamineWorkbook, markup: Markup, title: str, name: str, layout: Layout, hints: Hints
    ) -> None:
        self._name, self._hints = name, hints
        self._signs, uncalculated = ({}, []) if hints.is_lenient else markup.of_tab(title, name)
        self._sheet = sheet = book.get_sheet_by_name(title, load_merged_cells=True)
        self._merged: dict[int, list[int]] = {}
        self._patches: dict[int, dict[int, Any]] = {}
        for column, row in uncalculated:
            self._patches.setdefault(row, {})[column] = UNCALCULATED
        self._rows = self._patched(sheet.iter_rows(preserve_errors=True) if sheet.height else iter(()))
        self._start = list(islice(self._rows, HEADER_WITHIN))
        self.top = TopRows.of((map(_text, row) for row in self._start), layout)

    def parts(self, notes: list[list[str]], rows_at_once: int) -> Iterator[Sheet]:
        top, rows, first = self.top, chain(self._start, self._rows), 1
        if not self._hints.is_lenient:
            top.check_above_header(self._name)
        while part := list(islice(rows, rows_at_once)):
            numbers, grid = np.arange(len(part)) + first, []
            for place, cells in enumerate(zip_longest(*part, fillvalue="")):
                texts, typed = pa.array(map(_text, cells), pa.string()), [isinstance(c, (float, date)) for c in cells]
                signs, merged = self._signs.get(place, {}), self._merged.get(place, ())
                grid.append(SheetColumn(self._name, "", texts, numbers, np.array(typed), signs, merged))
            yield Sheet(self._name, columns_below(top, grid), top.header_row, notes + top.above_header)
            first += len(part)

    def _patched(self, rows: Iterator[list[Any]]) -> Iterator[list[Any]]:
        """Yields the rows from column A on. A merged cell stands in each of its rows."""
        margin, last = [""] * (self._sheet.start or (0, 0))[1], max(self._patches, default=0)
        merged: dict[int, list[tuple[int, int]]] = {}
        for (top, left), (bottom, _) in self._sheet.merged_cell_ranges if not self._hints.is_lenient else ():
            merged.setdefault(top + 1, []).append((left, min(bottom, (self._sheet.end or (0, 0))[0]) + 1))
        for number, row in enumerate(chain(rows, ([] for _ in range((self._sheet.end or (-1, 0))[0] + 1, last))), 1):
            row = margin + row if margin else row
            for column, value in self._patches.pop(number, {}).items():
                row += [""] * (column + 1 - len(row))
                row[column] = value
            for column, bottom in merged.get(number, ()):
                if column < len(row):
                    self._merged.setdefault(column, []).extend(range(number + 1, bottom + 1))
                    for below in range(number + 1, bottom + 1):
                        self._patches.setdefault(below, {})[column] = row[column]
            yield row


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # That is all that a spreadsheet keeps, so a longer id shows as 1.2e+17.
    return str(getattr(cell, "value", cell))  # An error such as #DIV/0! must not pass for an empty cell.
