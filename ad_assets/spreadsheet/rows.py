"""Reads a file's rows as values, part by part. Each row is yielded, checked as a total, or refused by its number."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.errors import Problem
from ad_assets.spreadsheet.currencies import sign_in
from ad_assets.spreadsheet.dates import is_date, orders_shown, read_dates
from ad_assets.spreadsheet.files import SheetFile
from ad_assets.spreadsheet.numbers import Numbers, read_ids, read_numbers, spellings_shown
from ad_assets.spreadsheet.sheet import (
    NO_VALUE,
    UNCALCULATED,
    BadCells,
    Field,
    Identified,
    Layout,
    Mask,
    NumberFormat,
    Sheet,
    SheetColumn,
    as_mask,
    matches,
)
from ad_assets.spreadsheet.totals import Role, Tally, labels_emptied, roles_of

Known = dict[Field, SheetColumn]
_NO_FIGURE = rf"{NO_VALUE}|^\D{{0,4}}(0[0.,]*|-)\P{{L}}{{0,2}}$"
_ROW_IN_A_CELL = r'\d{1,4}[-/.]\d\d?[-/.]\d{2,4}"?([;\t|]|,\S).*\d'
_IN_THOUSANDS = re.compile(r"(?i)(?<![\d.,])000s?\b|\b(thousands|millions)\b|[$€£( ](k|mn?)\)|\(k[$€£ ]")
_MOST_BAD_CELLS = 1000  # Beyond that, it is the file that is wrong.


class Fault(NamedTuple):
    """A row that gives no sure figure, and those of its values that could be read."""

    message: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Rows:
    """Some of a file's rows."""

    values: dict[str, pa.Array]
    """They are listed by the field's name."""
    cells: dict[str, SheetColumn]
    """The values came from these cells."""
    signs: list[tuple[str, pa.Array]]
    """Each has a field of money, and the currency that its cells, their formats or its header show for each row."""
    others: list[SheetColumn]

    def where(self, keep: Mask) -> "Rows":
        if keep.all():
            return self
        return Rows(
            {name: values.filter(keep) for name, values in self.values.items()},
            {name: column.where(keep) for name, column in self.cells.items()},
            [(name, signs.filter(keep)) for name, signs in self.signs],
            [column.where(keep) for column in self.others],
        )

    def currencies(self) -> list[tuple[str, str]]:
        """Returns each sign or code, after its column's header."""
        found = ((name, signs.drop_null().unique().to_pylist()) for name, signs in self.signs)
        return [(self.cells[name].header, sign) for name, signs in found for sign in signs]


class RowReader:
    """Reads one file. Given a list of `faults`, it notes each bad row there and reads on. Otherwise it stops."""

    def __init__(self, file: SheetFile, layout: Layout, faults: list[Fault] | None = None) -> None:
        self._file, self._layout, self._hints, self._faults = file, layout, file.hints, faults
        self._tabs_by_key: dict[tuple, str] = {}

    def __iter__(self) -> Iterator[Rows]:
        """The totals are checked at the end, so use no row before the last has come."""
        for name, sheets in groupby(self._file.parts(self._layout), lambda sheet: sheet.file):
            for rows in self._of_tab(name, sheets):
                if name != self._file.name and not self._hints.is_lenient:
                    self._check_in_one_tab(name, rows)
                yield rows

    @contextmanager
    def noting(self, rows: Rows) -> Iterator[None]:
        """Takes the bad cells that the block finds among these rows for faults."""
        try:
            yield
        except BadCells as bad:
            self._note(bad, rows.values)

    def _note(self, bad: BadCells, values: Mapping[str, pa.Array]) -> None:
        if self._faults is None or bad.wrong.sum() > _MOST_BAD_CELLS:
            raise bad
        self._faults += [
            Fault(text, {name: each[at].as_py() for name, each in values.items()}) for at, text in bad.messages()
        ]

    def _of_tab(self, name: str, sheets: Iterator[Sheet]) -> Iterator[Rows]:
        tally, earlier = None, len(self._faults or ())
        for sheet in sheets:
            known, others, dated = _without_notes(*self._identify(sheet))
            roles = roles_of(known, others, dated, is_first=tally is None and sheet.header_row > 0)
            if not any(field.adds_up for field in known):
                roles[roles < Role.TOTAL] = Role.DATA
            if self._hints.is_lenient:
                roles[roles == Role.SUSPECT if dated is None else dated] = Role.DATA
            rows, numbers = self._parse(labels_emptied(known, roles > Role.SUSPECT, dated), others)
            tally = tally or Tally(name, known)
            tally.add(roles, next(iter(known.values())).rows, rows.values, numbers)
            self._check_filled(sheet, known, rows := rows.where(roles <= Role.SUSPECT))
            yield rows
        is_whole = len(self._faults or ()) == earlier
        for message, scope in tally.faults(is_whole, self._hints.is_lenient) if tally else ():
            if self._faults is None:
                raise Problem(message)
            self._faults.append(Fault(message, scope))

    def _identify(self, sheet: Sheet) -> Identified:
        """A merged figure counts once. A stray quote, such as a ditto mark, draws the next lines into its cell."""
        known, others = self._layout.identify(sheet)
        for field, column in known.items():
            if field.is_money and field.adds_up and _IN_THOUSANDS.search(column.header) and not self._hints.is_lenient:
                cure = "Give the amounts in whole units, under a header that says so."
                raise Problem(f"{sheet.header_place}: {column.header!r} is in thousands or millions. {cure}")
            if field.is_number and column.merged:
                known[field] = replace(column, cells=pc.if_else(np.isin(column.rows, column.merged), "0", column.cells))
        for column in () if self._hints.is_lenient else sheet.columns:
            cause = "holds another row, since a quote is opened and not closed. Close or delete it."
            if sheet.separator and pc.ends_with(column.cells, sheet.separator).true_count:
                column.refuse(matches(column.cells, f"{_ROW_IN_A_CELL}.*[{sheet.separator}]$"), cause)
        return known, others

    def _parse(self, known: Known, others: list[SheetColumn]) -> tuple[Rows, dict[str, Numbers]]:
        """A cell that cannot be read is noted, and then read as empty."""
        hints, found, left = self._hints, list[BadCells](), known
        while True:
            try:
                for column in left.values():
                    cure = "is a formula that was never calculated. Open the workbook in a spreadsheet, and save it."
                    column.refuse(as_mask(pc.equal(column.cells, UNCALCULATED)), cure)
                numbers = read_numbers(_numeric(left), hints, lambda: self._spellings)
                values = {
                    field.name: numbers[field.name].values if field.is_number else self._read(field, column)
                    for field, column in left.items()
                }
                break
            except BadCells as bad:
                if self._faults is None:
                    raise
                found.append(bad)
                left = {f: column.emptied(bad.wrong) if column is bad.column else column for f, column in left.items()}
        for each in found:
            self._note(each, values)
        money = {field.name: column for field, column in known.items() if field.is_money}
        signs = [(name, each) for name, column in money.items() for each in self._signs(column, numbers[name])]
        return Rows(values, {field.name: column for field, column in known.items()}, signs, others), numbers

    def _read(self, field: Field, column: SheetColumn) -> pa.Array:
        if field.is_date:
            return read_dates(column, self._hints, lambda: self._orders, field.format == "date or month")
        return read_ids(column) if field.format == "id" else column.text()

    def _signs(self, column: SheetColumn, numbers: Numbers) -> Iterator[pa.Array]:
        yield numbers.signs
        if column.signs:
            yield pa.array(map(column.signs.get, column.rows.tolist()), pa.string())
        if (sign := sign_in(column.header)) and not self._hints.is_lenient:
            yield pa.repeat(sign, len(column.rows))

    def _check_filled(self, sheet: Sheet, known: Known, rows: Rows) -> None:
        """A short line may lack only columns that are not read, since it cannot be told which cells it has left out."""
        headers = {column.header: field.name for field, column in known.items()}
        last = rows.cells[[headers[column.header] for column in sheet.columns if column.header in headers][-1]]
        with self.noting(rows):
            cause = f"ends a row that has more cells than the header. Quote any value that holds {sheet.separator!r}."
            last.refuse(np.isin(last.rows, sheet.long_rows), cause)
        if sheet.short_rows:
            with self.noting(rows):
                cause = "ends a row that has fewer cells than the header. Complete or delete the row."
                last.refuse(np.isin(last.rows, sheet.short_rows) & matches(last.cells, "^$"), cause)
        for field in (field for field in known if field.required):
            with self.noting(rows):
                cure = (
                    "is no amount. Write 0 if there was none." if field.is_money else "is not allowed here. Fill it in."
                )
                rows.cells[field.name].refuse(as_mask(rows.values[field.name].is_null()), cure)

    def _check_in_one_tab(self, name: str, rows: Rows) -> None:
        """A copy of a tab, or one that gathers the others, would count twice."""
        keys = {n: each for n, each in sorted(rows.values.items()) if each.type in (pa.string(), pa.date32())}
        tabs = [
            self._tabs_by_key.setdefault(key, name) for key in zip(*(k.to_pylist() for k in keys.values()), strict=True)
        ]
        for other in set(tabs) - {name}:
            hint = self._hints.spell and f", or name the tabs to read, as in {self._hints.spell('sheets', 'NAME')}"
            with self.noting(rows):
                cause = f"is in a row that {other} has too, which may be the same money twice."
                cure = f"Delete one, or tell them apart by a column{hint or ''}."
                rows.cells[next(iter(keys))].refuse(np.array(tabs) == other, f"{cause} {cure}")

    @cached_property
    def _spellings(self) -> set[str]:
        """The whole file is read for these, but only if a value has two readings."""
        return {found for known in self._parts() for found in spellings_shown(_numeric(known))}

    @cached_property
    def _orders(self) -> set[str]:
        orders, dotted = set[str](), True
        for column in (column for known in self._parts() for field, column in known.items() if field.is_date):
            orders |= orders_shown(column)
            dotted &= not matches(column.cells, r"^\d\d?[-/]").any()
        if orders or self._hints.date_order or not dotted:
            return orders
        # Nobody who writes 1,5 puts the month first in 02.12.2026.
        return {"dmy"} if self._hints.decimal_mark == "," or self._spellings & {".", ","} == {","} else set()

    def _parts(self) -> Iterator[Known]:
        return (self._layout.identify(sheet)[0] for sheet in self._file.parts(self._layout))


def _without_notes(known: Known, others: list[SheetColumn]) -> tuple[Known, list[SheetColumn], Mask | None]:
    """A heading, a footer or a repeated header has neither a date nor a figure. Also returns which rows have a date."""
    field, days = next(((field, column) for field, column in known.items() if field.is_date), (None, None))
    if field is None or days is None:
        return known, others, None
    if (keep := is_date(days, or_month=False)).all():
        return known, others, keep
    dated, is_odd = is_date(days, field.format != "date"), ~keep
    for each, column in known.items():
        if each.is_number:
            keep |= ~matches(column.cells, _NO_FIGURE) & as_mask(pc.not_equal(column.cells, column.header))
        if column is not days:  # A month alone is a heading.
            keep |= dated & matches(column.cells, ".")
    for column in (*known.values(), *others):
        keep[is_odd] |= matches(column.where(is_odd).cells, _ROW_IN_A_CELL)
    return (
        {f: column.where(keep) for f, column in known.items()},
        [column.where(keep) for column in others],
        dated[keep],
    )


def _numeric(known: Known) -> dict[str, tuple[SheetColumn, NumberFormat]]:
    return {field.name: (column, field.format) for field, column in known.items() if field.is_number}  # type: ignore[misc]
