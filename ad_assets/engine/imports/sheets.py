"""What the sources' readers of CSV, XLSX, JSON and Parquet tables have in common."""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.engine.imports.file import ImportFile
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.table import EXTRA, Table
from ad_assets.spreadsheet import Hints, Layout, RowReader, Rows, Sheet, SheetColumn, SheetFile, fold, matches

Lookup = Callable[[str], str | None]
"""It returns the table's column for a header, if it knows one."""

_LOADER = re.compile(r"(?i)_(fivetran|airbyte|sdc|dlt)_")
_GUARDED_FORMULA = r"^'(\s*[=+\-@])"


def squash(header: str) -> str:
    """Gives `campaign_id`, `campaignId` and `Campaign ID` the same spelling."""
    return fold(header).replace(" ", "")


def is_from_a_loader(sheet: Sheet) -> bool:
    """Tells whether a loader such as Fivetran or Airbyte wrote the table. They add columns of their own."""
    return any(_LOADER.match(column.header) for column in sheet.columns)


class Headers(Layout):
    """Tells which of a table's columns each of a file's holds. `--column` has the first word."""

    def __init__(self, table: Table, file: ImportFile) -> None:
        self.table, self.file, self._seen = table, file, set[str]()
        self._own = {squash(name): name for name in table.by_name}
        self._chosen = {fold(theirs) or theirs: self._column(ours) for theirs, ours in file.options.columns.items()}

    @abstractmethod
    def name_of(self, header: str) -> str | None:
        """Returns the table's column that a header may stand for."""

    def knows(self, header: str) -> bool:
        return self.name_of(header) is not None

    def own(self, header: str) -> str | None:
        return self._own.get(squash(header))

    def chosen(self, header: str) -> str | None:
        return self._chosen.get(fold(header) or header)

    def sort(self, sheet: Sheet, *lookups: Lookup) -> tuple[dict[str, SheetColumn], list[SheetColumn]]:
        """Returns the table's columns by name, and the others. A later lookup gets only the names that are left."""
        known: dict[str, SheetColumn] = {}
        self._seen.update(fold(column.header) or column.header for column in sheet.columns)
        others, set_aside = _without_loaders(sheet.columns), list[SheetColumn]()
        for lookup in (self.chosen, *lookups):
            taken, waiting, others = set(known), others, []
            for column in waiting:
                name = lookup(column.header)
                if name is None or name in taken:
                    others.append(column)
                elif name == EXTRA.name and lookup == self.chosen:
                    set_aside.append(column)
                elif name in known:
                    raise Problem(
                        f"{sheet.header_place}: the columns {known[name].header!r} and {column.header!r} both hold "
                        f"{name}. Delete one, or set it aside with --column THEIRS=extra."
                    )
                else:
                    known[name] = column
        # Our own `sql` writes this column, and puts a mark before text that looks like a formula.
        if "time_zone" in known:
            known = {name: _unguarded(column) for name, column in known.items()}
        return known, others + set_aside

    def require(self, sheet: Sheet, missing: Sequence[str], advice: str = "") -> None:
        if missing:
            found = ", ".join(repr(column.header[:80]) for column in sheet.columns[:40])
            raise Problem(
                f"{sheet.header_place}: no column for {', '.join(missing)}. Found: {found}. Check the table's name, "
                f"or say which column holds it, as in --column 'THEIRS={missing[0].split()[0]}'. {advice}".strip()
            )

    def read(self) -> Iterator[Rows]:
        file, options = self.file, self.file.options
        hints = Hints(
            options.date_order, options.decimal_mark, options.sheets, options.encoding, is_lenient=file.is_lenient
        )
        yield from RowReader(SheetFile(file.path, file.name, hints), self)
        if unused := [theirs for theirs in options.columns if (fold(theirs) or theirs) not in self._seen]:
            file.warnings.append(f"It has no column {', '.join(map(repr, unused))}, which --column names.")

    def as_table(self, rows: Rows, values: Mapping[str, pa.Array]) -> pa.Table:
        """Joins the values with the other columns as text, under names that the table does not have."""
        columns = {name: each.dictionary_encode() if name == EXTRA.name else each for name, each in values.items()}
        for column in rows.others:
            name = column.header
            while name in self.table.by_name or name in columns:
                name += " "
            columns[name] = column.text()
        return pa.table(columns)

    def _column(self, ours: str) -> str:
        if name := self.own(ours):
            return name
        similar = get_close_matches(ours.lower(), self.table.by_name)
        hint = f"Try {' or '.join(similar)}." if similar else f"It has {', '.join(self.table.by_name)}."
        raise BadUsage(f"--column: {self.table.name} has no column {ours}. {hint}")


def grouped(rows: Rows, names: Collection[str]) -> Iterator[tuple[dict[str, str], Rows]]:
    """Yields each combination of values in these columns, less the empty ones, and its rows without those columns."""
    keys = {name: rows.values[name].fill_null("") for name in names if name in rows.values}
    rest = replace(rows, values={name: values for name, values in rows.values.items() if name not in keys})
    for group in pa.table(keys).group_by(list(keys), use_threads=False).aggregate([]).to_pylist() if keys else [{}]:
        fits = [pc.equal(keys[name], value).to_numpy(zero_copy_only=False) for name, value in group.items()]
        filled = {name: value for name, value in group.items() if value}
        yield filled, rest.where(np.logical_and.reduce(fits)) if fits else rest


def _without_loaders(columns: Sequence[SheetColumn]) -> list[SheetColumn]:
    """A loader's bookkeeping says nothing of the figures, unless it withdraws them."""
    for column in columns:
        if column.header.lower() == "_fivetran_deleted":
            cure = "marks a deleted row. Export the table without those."
            column.refuse(matches(column.cells, "(?i)^(t|true|1)$"), cure)
    return [column for column in columns if not _LOADER.match(column.header)]


def _unguarded(column: SheetColumn) -> SheetColumn:
    if not pc.starts_with(column.cells, "'").true_count:
        return column
    return replace(column, cells=pc.replace_substring_regex(column.cells, _GUARDED_FORMULA, r"\1"))
