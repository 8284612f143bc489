"""Find the header in a grid of cells, and cut out the table below it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ad_assets.errors import Problem
from ad_assets.spreadsheet.sheet import Mask, SheetColumn, matches

HEADER_WITHIN = 100  # rows

Knows = Callable[[str], bool]


@dataclass(frozen=True)
class TopRows:
    """The first rows of a worksheet, or of a text as split at one separator, and their likeliest header."""

    rows: list[list[str]]
    header_row: int  # counted from 1
    score: tuple[int, int]  # the header's labels that the caller knows, then its filled cells

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]], knows: Knows) -> "TopRows":
        trimmed = [[cell.strip() for cell in row] for row in rows] or [[]]
        scores = [(sum(map(knows, row)), sum(map(bool, row))) for row in trimmed]
        return cls(trimmed, scores.index(max(scores)) + 1, max(scores))

    @property
    def header(self) -> list[str]:
        return self.rows[self.header_row - 1]

    @property
    def above_header(self) -> list[list[str]]:
        return self.rows[: self.header_row - 1]


def likeliest(tops: dict[str, TopRows], name: str) -> tuple[str, TopRows]:
    if not any(any(top.header) for top in tops.values()):
        raise Problem(f"{name} is empty: it has no header in its first {HEADER_WITHIN} rows. Save it again.")
    return max(tops.items(), key=lambda item: item[1].score)


def gathered(batches: Iterable[pa.RecordBatch], rows_at_once: int) -> Iterator[pa.Table]:
    """Small batches, joined into tables of at least so many rows. The last may have fewer."""
    waiting, rows = list[pa.RecordBatch](), 0
    for batch in batches:
        if rows >= rows_at_once:
            yield pa.Table.from_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    yield pa.Table.from_batches(waiting)


def columns_below(
    top: TopRows, name: str, grid: Sequence[tuple[pa.Array, Mask]], rows: NDArray[np.int64]
) -> list[SheetColumn]:
    """Name the grid's columns (each is its text, and which cells are typed), less empty rows and columns."""
    texts = [pc.utf8_trim_whitespace(text) for text, _ in grid]
    below = rows > top.header_row
    filled = [below & pc.not_equal(text, "").to_numpy(zero_copy_only=False) for text in texts]
    keep = np.logical_or.reduce(filled)
    columns: list[SheetColumn] = []
    for i, (text, (_, typed)) in enumerate(zip(texts, grid, strict=True)):
        label = top.header[i] if i < len(top.header) else ""
        column = SheetColumn(name, label or f"column {i + 1}", text, rows, typed)
        if not any(top.header[i:]):
            # Most often the second half of a number that was split at its comma. A note in a margin is harmless.
            stray = filled[i] & matches(text, r"^\d[\d.]*\PL*$") if i < len(top.header) else filled[i]
            column.refuse(stray, "has no header. Name the column, or quote the value that was split.")
        if any(column.header == other.header for other in columns):
            raise Problem(f"{name}, row {top.header_row}: two columns are named {label!r}. Delete one.")
        if label or filled[i].any():
            columns.append(column.where(keep))
    return columns
