"""A file's table as columns of text that remember where each cell came from."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ad_assets.errors import Problem

Mask = NDArray[np.bool_]
NumberFormat = Literal["count", "micros", "money", "percent", "float"]
Format = NumberFormat | Literal["text", "id", "date"]

NO_VALUE = r"(?i)^(|-|–|—|n/a|null|\\N)$"  # noqa: RUF001


@dataclass(frozen=True)
class Field:
    """What a caller wants a column read as."""

    name: str
    format: Format
    required: bool = False
    """No cell may be empty."""
    adds_up: bool = False
    """A totals row holds its sum, as it does not for a rate."""


def as_flag(hint: str, value: str) -> str:
    return f"--{hint.replace('_', '-')} {value}"


@dataclass(frozen=True)
class Hints:
    """What the user says about values that can be read two ways."""

    date_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    spell: Callable[[str, str], str] = as_flag
    """How the user gives a hint, from its name and value. Errors quote it."""


@dataclass(frozen=True)
class SheetColumn:
    """One column's cells."""

    file: str
    header: str
    cells: pa.Array  # trimmed text; an empty cell is ""
    rows: NDArray[np.int64]  # as a spreadsheet numbers them
    typed: Mask  # real numbers and dates, whose text we wrote and which have one reading

    def where(self, keep: Mask) -> "SheetColumn":
        if keep.all():
            return self
        return replace(self, cells=self.cells.filter(keep), rows=self.rows[keep], typed=self.typed[keep])

    def text(self) -> pa.Array:
        """The cells, with null for the empty ones."""
        return pc.if_else(pc.equal(self.cells, ""), None, self.cells)

    def distinct(self) -> tuple[pa.Array, NDArray[np.int32]]:
        """The different cells, and each row's place among them. Reports repeat themselves: parse these."""
        encoded = self.cells.dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy()

    def refuse(self, wrong: Mask, cause_and_cure: str) -> None:
        """Stop at the first wrong cell, if there is one."""
        if wrong.any():
            at = int(wrong.argmax())
            cell = self.cells[at].as_py()
            shown = repr(cell[:60]) if cell else "an empty cell"
            raise Problem(f"{self.file}, row {self.rows[at]}, column {self.header!r}: {shown} {cause_and_cure}")


@dataclass(frozen=True)
class Sheet:
    """A file's table, or some of its rows."""

    file: str
    columns: list[SheetColumn]
    header_row: int  # 0 in JSON and Parquet
    notes: list[list[str]]  # the rows above the header, and the first rows of any other worksheet
    separator: str | None  # None unless it is CSV

    @property
    def header_place(self) -> str:
        return f"{self.file}, row {self.header_row}" if self.header_row else self.file


def matches(cells: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def fold(label: str) -> str:
    """A label's words, without the case, accents and punctuation that retyping changes."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", label) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+|%", letters.casefold()))
