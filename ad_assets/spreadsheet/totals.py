"""Find a report's totals rows, and hold the other rows against them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc

from ad_assets.spreadsheet.numbers import Numbers
from ad_assets.spreadsheet.sheet import NO_VALUE, Mask, SheetColumn, matches

_WORDS = (
    "totals?|totale|totales|totalt|totaal|total geral|total général|sum|summe|summa|suma|gesamt|gesamtsumme|insgesamt|"
    "razem|łącznie|celkem|toplam|итого|всего|الإجمالي|合计|总计|合計|總計|総計|합계|총계"
)
_TOTAL = rf"(?i)^(grand |report )?({_WORDS}):?$"
_SUBTOTAL = rf"(?i)(^|[ -]|sub)({_WORDS})($|[ :])"


def find_totals(dimensions: Sequence[SheetColumn], dated: bool, length: int) -> Mask:
    """Rows whose dimensions are all empty, or say "Total" and nothing else: an ad unit may have that name.

    Where the other rows have a date, a row without one may also say "January total".
    """
    labelled, empty = np.zeros(length, bool), np.full(length, bool(dimensions))
    candidates = np.ones(length, bool)
    for column in dimensions:
        texts, index = column.where(candidates).distinct()
        is_label = matches(texts, _SUBTOTAL if dated else _TOTAL)
        labelled[candidates] |= is_label[index]
        empty[candidates] &= matches(texts, "^$")[index]
        candidates[candidates.copy()] = (is_label | matches(texts, NO_VALUE))[index]
    return candidates & (labelled | empty)


@dataclass
class ColumnTotal:
    """A column's sum so far, and what its totals rows say."""

    is_money: bool
    whole: Decimal = Decimal(0)
    since_last_total: Decimal = Decimal(0)
    rows: int = 0
    places: int = 0
    stated: list[tuple[SheetColumn, Decimal, Decimal]] = field(default_factory=list)
    """Each total's cell and value, and the sum of the rows between it and the one before."""

    def add(self, column: SheetColumn, numbers: Numbers, totals: Mask) -> None:
        start = 0
        for end in (*np.flatnonzero(totals).tolist(), len(totals)):
            amount = pc.sum(numbers.values[start:end], min_count=0).as_py()
            self.whole += amount
            self.since_last_total += amount
            if end < len(totals) and (value := numbers.values[end].as_py()) is not None:
                self.stated.append((column.where(np.arange(len(totals)) == end), value, self.since_last_total))
                self.since_last_total = Decimal(0)
            start = end + 1
        self.rows += int((~totals).sum())
        self.places = max(self.places, min(pc.max(numbers.places.filter(~totals)).as_py() or 0, 6))

    def check(self) -> None:
        # Each row was rounded on its own, and the total perhaps to cents.
        rounding = (self.rows * Decimal(10) ** -self.places + Decimal(10) ** -min(self.places, 2)) / 2
        for cell, value, above in self.stated:
            gap = min(abs(value - self.whole), abs(value - above))
            cell.refuse(
                np.array([gap > (rounding if self.is_money else 0)]),
                f"stands as the total, but the rows add up to {above or self.whole:,}. Rows were lost or changed: "
                "export the report again, or delete the totals row if you meant that.",
            )
