"""Finds the header in a grid of cells, and cuts out the table below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.errors import Problem
from ad_assets.spreadsheet.currencies import CURRENCY
from ad_assets.spreadsheet.dates import readings_of_date
from ad_assets.spreadsheet.sheet import UNCALCULATED, Layout, SheetColumn, matches

HEADER_WITHIN = 100  # The header must lie within so many rows.
_NUMBER = re.compile(rf"[-(]?({CURRENCY})?\s*-?\d[\d.,\s]*({CURRENCY})?\)?")


@dataclass(frozen=True)
class TopRows:
    """The first rows of a tab, or of a text as split at one separator."""

    rows: list[list[str]]
    header_row: int
    """It is counted from 1. Without a header this is the fullest row, so that an error can say what it lacks."""
    has_header: bool

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]], layout: Layout) -> "TopRows":
        trimmed = [[cell.strip() for cell in row] for row in rows] or [[]]
        header = next(filter(layout.is_header, trimmed), None)
        return cls(trimmed, trimmed.index(header or max(trimmed, key=_filled)) + 1, header is not None)

    @property
    def header(self) -> list[str]:
        return self.rows[self.header_row - 1]

    @property
    def above_header(self) -> list[list[str]]:
        return self.rows[: self.header_row - 1]

    @property
    def first_below(self) -> list[str]:
        return next(filter(any, self.rows[self.header_row :]), [])

    @property
    def has_figures(self) -> bool:
        """It may also have them further down, or as formulas."""
        is_long = len(self.rows) == HEADER_WITHIN
        return is_long or any("number" in _kinds(row).values() or UNCALCULATED in row for row in self.rows)

    def check_above_header(self, name: str) -> None:
        """A row of the table gets there by sorting, or under another header."""
        usual = _kinds(self.first_below).items()
        for number, row in enumerate(self.above_header, 1):
            if len({kind for _, kind in usual & _kinds(row).items()}) == 2:
                raise Problem(
                    f"{name}, row {number}: it has a date and a figure, but is above the header. Move it down."
                )


def fullest(tops: dict[str, TopRows], name: str) -> str:
    """Returns the first that has a header, or else the one that an error is to describe."""
    key = max(tops, key=lambda key: (tops[key].has_header, _filled(tops[key].header)), default=None)
    if key is None or not any(tops[key].header):
        raise Problem(f"{name} is empty: it has no header in its first {HEADER_WITHIN} rows. Save it again.")
    return key


def gathered(batches: Iterable[pa.RecordBatch], rows_at_once: int) -> Iterator[pa.Table]:
    """Joins small batches into tables of at least so many rows. The last may have fewer."""
    waiting, rows = list[pa.RecordBatch](), 0
    for batch in batches:
        if rows >= rows_at_once:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    yield pa.Table.from_batches(waiting)


def columns_below(top: TopRows, grid: Sequence[SheetColumn]) -> list[SheetColumn]:
    """Names the grid's columns, and leaves out empty rows, empty columns and a column's exact repeat."""
    texts = [_as_shown(pc.utf8_trim_whitespace(column.cells)) for column in grid]
    below = grid[0].rows > top.header_row
    filled = [below & pc.not_equal(text, "").to_numpy(zero_copy_only=False) for text in texts]
    keep = np.logical_or.reduce(filled)
    columns: list[SheetColumn] = []
    for i, text in enumerate(texts):
        label = top.header[i] if i < len(top.header) else ""
        column = replace(grid[i], header=label or f"column {i + 1}", cells=text)
        if not any(top.header[i:]) and top.has_header:
            # Most often this is the second half of a number that was split at its comma. A margin's note is harmless.
            stray = filled[i] & matches(text, r"^\d[\d.]*\PL*$") if i < len(top.header) else filled[i]
            column.refuse(stray, "has no header. Name the column, or quote the value that was split.")
        column = column.where(keep)
        if (label or filled[i].any()) and not any((c.header, c.cells) == (label, column.cells) for c in columns):
            columns.append(column)
    return columns


def _as_shown(cells: pa.Array) -> pa.Array:
    """An export writes `="123"` so that a spreadsheet keeps the digits."""
    return (
        pc.replace_substring_regex(cells, r'^="([^"]*)"$', r"\1") if pc.starts_with(cells, '="').true_count else cells
    )


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _kinds(row: list[str]) -> dict[int, str]:
    kinds = ("date" if readings_of_date(cell) else "number" if _NUMBER.fullmatch(cell) else "" for cell in row)
    return {place: kind for place, kind in enumerate(kinds) if kind}
