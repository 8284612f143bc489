"""A file's table as columns of text that remember where each cell came from."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ad_assets.errors import Problem

Mask = NDArray[np.bool_]
NumberFormat = Literal["count", "micros", "money", "percent", "float"]
Format = NumberFormat | Literal["text", "id", "date", "date or month"]

NO_VALUE = r"(?i)^(|--?|–|—|n/a|null|\\N)$"  # noqa: RUF001
UNCALCULATED = "=…"
"""This stands in a cell whose formula has no result yet."""


@dataclass(frozen=True)
class Field:
    """What a caller wants a column read as."""

    name: str
    format: Format
    required: bool = False
    """No cell may be empty."""
    adds_up: bool = False
    """A totals row holds its sum, as it does not for a rate."""
    is_scope: bool = False
    """A subtotal may keep this value, as it keeps its day. A row with any other text is no subtotal."""

    @property
    def is_date(self) -> bool:
        return self.format in ("date", "date or month")

    @property
    def is_money(self) -> bool:
        return self.format in ("money", "micros")

    @property
    def is_number(self) -> bool:
        return not self.is_date and self.format not in ("text", "id")


def as_flag(hint: str, value: str) -> str:
    return f"--{hint.replace('_', '-').removesuffix('s')} {value}"


@dataclass(frozen=True)
class Hints:
    """What the user says about a file that can be read in more than one way."""

    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    sheets: Sequence[str] = ()
    encoding: str | None = None
    spell: Callable[[str, str], str] | None = as_flag
    """It words how the user gives a hint, from its name and value. It is None where the user cannot."""
    is_lenient: bool = False
    """An earlier release has taken the file, so what only this one refuses is let through."""

    def cure(self, hint: str, values: Sequence[str], otherwise: str) -> str:
        return f"Say which with {' or '.join(self.spell(hint, each) for each in values)}" if self.spell else otherwise


@dataclass(frozen=True)
class SheetColumn:
    """One column's cells."""

    file: str
    header: str
    cells: pa.Array
    """The text is trimmed, and an empty cell is ""."""
    rows: NDArray[np.int64]
    """The rows are numbered as a spreadsheet numbers them."""
    typed: Mask
    """These are real numbers and dates, whose text we wrote and which have one reading."""
    signs: Mapping[int, str] = field(default_factory=dict)
    """By row, this is the currency that a cell's format shows."""
    merged: Sequence[int] = ()
    """These rows only repeat the merged cell above them."""

    def where(self, keep: Mask) -> "SheetColumn":
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), rows=self.rows[keep], typed=self.typed[keep])

    def emptied(self, cells: Mask) -> "SheetColumn":
        return replace(self, cells=pc.if_else(cells, "", self.cells)) if cells.any() else self

    def text(self) -> pa.Array:
        """Returns the cells, with null for the empty ones."""
        return pc.if_else(pc.equal(self.cells, ""), None, self.cells)

    def distinct(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """Returns the different cells, and each row's place among them. Reports repeat themselves: parse these."""
        encoded = self.cells.dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def refuse(self, wrong: Mask, cause_and_cure: str) -> None:
        if wrong.any():
            raise BadCells(self, wrong, cause_and_cure)


class BadCells(Problem):
    """The error for some cells of a column. Its own message names the first."""

    def __init__(self, column: SheetColumn, wrong: Mask, cause_and_cure: str) -> None:
        self.column, self.wrong, self._cause_and_cure = column, wrong, cause_and_cure
        super().__init__(next(self.messages())[1])

    def messages(self) -> Iterator[tuple[int, str]]:
        """Yields each with the cell's place in the column."""
        column = self.column
        for at in np.flatnonzero(self.wrong).tolist():
            shown = repr(cell[:60]) if (cell := column.cells[at].as_py()) else "an empty cell"
            yield at, f"{column.file}, row {column.rows[at]}, column {column.header!r}: {shown} {self._cause_and_cure}"


@dataclass(frozen=True)
class Sheet:
    """A file's or a tab's table, or some of its rows."""

    file: str
    """It names the tab too, if several are read."""
    columns: list[SheetColumn]
    header_row: int = 0
    """It is 0 in JSON and Parquet."""
    notes: list[list[str]] = field(default_factory=list)
    """These are the rows above the header, and the first rows of the tabs without a table."""
    separator: str | None = None
    short_rows: Sequence[int] = ()
    long_rows: Sequence[int] = ()
    """These two are the lines of text that have fewer and more cells than the header."""

    @property
    def header_place(self) -> str:
        return f"{self.file}, row {self.header_row}" if self.header_row else self.file


Identified = tuple[dict[Field, SheetColumn], list[SheetColumn]]


class Layout(ABC):
    """What a caller knows of the table that it expects."""

    @abstractmethod
    def is_header(self, cells: Sequence[str]) -> bool:
        """The first such row is taken."""

    @abstractmethod
    def identify(self, sheet: Sheet) -> Identified:
        """Returns the columns that hold the caller's fields, and the others. It refuses a sheet that lacks any."""

    def knows(self, header: str) -> bool:
        """Earlier releases read the one tab with the most such headers, so a rebuild must find that tab again."""
        return False

    def is_about_the_table(self, rows: list[list[str]]) -> bool:
        """Tells whether a tab without the table describes it, so that its numbers are no figures."""
        return False


def matches(cells: pa.Array, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(cells, pattern))


def as_mask(flags: pa.Array) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def fold(label: str) -> str:
    """Returns a label's words, without the case, accents and punctuation that retyping changes."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+|%", letters.casefold()))
