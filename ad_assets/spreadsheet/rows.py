"""Read a file's rows as values, part by part, so that its size does not matter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from ad_assets.spreadsheet.dates import orders_shown, read_dates
from ad_assets.spreadsheet.files import SheetFile
from ad_assets.spreadsheet.numbers import marks_shown, read_ids, read_numbers
from ad_assets.spreadsheet.sheet import Field, Hints, Mask, NumberFormat, Sheet, SheetColumn, matches
from ad_assets.spreadsheet.totals import ColumnTotal, find_totals

Identify = Callable[[Sheet], tuple[dict[Field, SheetColumn], list[SheetColumn]]]
"""Says which columns hold the caller's fields, and which others are to be kept as text."""


@dataclass(frozen=True)
class Rows:
    """Some of a file's rows."""

    values: dict[str, pa.Array]
    """By the field's name."""
    cells: dict[str, SheetColumn]
    """Where they came from."""
    signs: dict[str, pa.Array]
    """For each field of money: the currency's sign or code in each cell, or null."""
    others: list[SheetColumn]

    def where(self, keep: Mask) -> "Rows":
        if keep.all():
            return self
        return Rows(
            {name: values.filter(keep) for name, values in self.values.items()},
            {name: column.where(keep) for name, column in self.cells.items()},
            {name: signs.filter(keep) for name, signs in self.signs.items()},
            [column.where(keep) for column in self.others],
        )

    def currencies(self) -> list[tuple[str, str]]:
        """Each sign or code in the cells, after its column's header."""
        found = ((name, signs.drop_null().unique().to_pylist()) for name, signs in self.signs.items())
        return [(self.cells[name].header, sign) for name, signs in found for sign in signs]


def read_rows(file: SheetFile, identify: Identify, hints: Hints) -> Iterator[Rows]:
    """Without the totals row, which is checked at the end. So use no row before the last has come."""
    spelling, sums = _Spelling(file, identify, hints), dict[Field, ColumnTotal]()
    for sheet in file.parts():
        known, others = identify(sheet)
        numbers = read_numbers(_numeric(known), hints.decimal_mark, elsewhere=lambda: spelling.marks, spell=hints.spell)
        # The word "Total" stands in the first column, which need not be one of ours.
        first = sheet.columns[0]
        dimensions = [column for field, column in known.items() if field.name not in numbers]
        dimensions += [column for column in others if column is first]
        totals = find_totals(dimensions, any(field.format == "date" for field in known), len(first.rows))
        values, signs, data = {}, {}, ~totals
        cells = {field.name: column.where(data) for field, column in known.items()}
        for field, column in known.items():
            name, is_money = field.name, field.format in ("money", "micros")
            if field.format == "date":
                values[name] = read_dates(
                    cells[name], hints.date_order, elsewhere=lambda: spelling.orders, spell=hints.spell
                )
            elif name not in numbers:
                values[name] = read_ids(cells[name]) if field.format == "id" else cells[name].text()
            else:
                values[name] = numbers[name].values.filter(data)
                if field.adds_up:
                    sums.setdefault(field, ColumnTotal(is_money)).add(column, numbers[name], totals)
                if is_money:
                    signs[name] = numbers[name].signs.filter(data)
            if field.required:
                cure = "is no amount. Write 0 if there was none." if is_money else "is not allowed here. Fill it in."
                cells[name].refuse(values[name].is_null().to_numpy(zero_copy_only=False), cure)
        yield Rows(values, cells, signs, [column.where(data) for column in others])
    for total in sums.values():
        total.check()


class _Spelling:
    """What the whole file shows of its way of writing. It is read for that only if a value has two readings."""

    def __init__(self, file: SheetFile, identify: Identify, hints: Hints) -> None:
        self._file, self._identify, self._hints = file, identify, hints

    @cached_property
    def marks(self) -> set[str]:
        return {mark for known in self._parts() for mark in marks_shown(_numeric(known))}

    @cached_property
    def orders(self) -> set[str]:
        orders, dotted = set[str](), True
        for column in (column for known in self._parts() for field, column in known.items() if field.format == "date"):
            orders |= orders_shown(column)
            dotted &= not matches(column.cells, r"^\d\d?[-/]").any()
        if orders or self._hints.date_order or not dotted:
            return orders
        # Nobody who writes 1,5 puts the month first in 02.12.2026.
        return {"dmy"} if self._hints.decimal_mark == "," or self.marks == {","} else set()

    def _parts(self) -> Iterator[dict[Field, SheetColumn]]:
        return (self._identify(sheet)[0] for sheet in self._file.parts())


def _numeric(known: dict[Field, SheetColumn]) -> dict[str, tuple[SheetColumn, NumberFormat]]:
    return {
        field.name: (column, field.format)
        for field, column in known.items()
        if field.format != "text" and field.format != "id" and field.format != "date"
    }
