"""The rows of one file, under the table's column names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ad_assets.errors import Problem
from ad_assets.lake.ledger import STRICT_FROM
from ad_assets.sources.files.settings import FileFormat
from ad_assets.sources.files.tables import COLUMNS
from ad_assets.spreadsheet import (
    Fault,
    Field,
    Hints,
    Identified,
    Layout,
    RowReader,
    Rows,
    Sheet,
    SheetColumn,
    SheetFile,
    as_mask,
    currencies_of,
    fold,
    is_date,
)

SCHEMA = pa.schema((column.name, column.kind.arrow) for column in COLUMNS)
_OWN = b"ad_assets.rows"
OWN_NAME = "rows"
"""A manifest gives this name to a payload that is no sheet. Its rows name their own files."""
_FIELDS = {
    "date": Field("date", "date or month", required=True),
    "amount": Field("amount", "money", required=True, adds_up=True),
    "currency": Field("currency", "text", is_scope=True),
    "account": Field("account_id", "id", is_scope=True),
    "network": Field("network", "text", is_scope=True),
    "campaign": Field("campaign", "text"),
    **{name: Field(name, "count", adds_up=True) for name in ("clicks", "impressions", "installs")},
}


class BadRow(msgspec.Struct, frozen=True):
    """A row that cannot be read. It spoils its own day and account, or all of them where it does not show which."""

    day: date | None
    account: str | None
    message: str


class Reading(NamedTuple):
    """A file's rows and its bad rows. Those of a spoilt day and account are included as far as they could be read."""

    rows: pa.Table
    bad_rows: list[BadRow]


def read_file(payload: bytes, name: str, form: FileFormat, is_lenient: bool = False) -> Reading:
    hints = Hints(form.date_order, form.decimal_mark, form.sheets or (), form.encoding, _as_key, is_lenient)
    with TemporaryDirectory() as folder:
        file, faults = SheetFile(Path(folder) / "file", name, hints), list[Fault]()
        file.path.write_bytes(payload)
        file.whole()  # This refuses one that unpacks to more than memory should hold.
        reader = RowReader(file, _Columns(form), faults)
        parts = list(reader)
        rows = pa.concat_tables(_table(reader, each, name, form) for each in parts)
    _check_months(reader, parts)
    messages = {(each.values.get("date"), each.values.get("account_id")): each.message for each in reversed(faults)}
    return Reading(rows.filter(pc.field("date").is_valid()), [BadRow(*key, text) for key, text in messages.items()])


def as_own_parquet(rows: pa.Table) -> bytes:
    """Returns a payload that says for itself that it is no sheet, so that a killed `forget` leaves all readable."""
    pq.write_table(rows.replace_schema_metadata({_OWN: "true"}), content := pa.BufferOutputStream())
    return content.getvalue().to_pybytes()


def read_archived(payload: bytes, name: str, form: FileFormat, written_in: int) -> Reading:
    with suppress(pa.ArrowException):
        if payload.startswith(b"PAR1") and _OWN in (pq.read_schema(pa.BufferReader(payload)).metadata or {}):
            return Reading(pq.read_table(pa.BufferReader(payload)), [])
    return read_file(payload, name, form, is_lenient=written_in < STRICT_FROM)


def _as_key(hint: str, value: str) -> str:
    return f'{hint} = ["{value}"]' if hint == "sheets" else f'{hint} = "{value}"'


class _Columns(Layout):
    """The headers that the section names."""

    def __init__(self, form: FileFormat) -> None:
        self._headers = form.columns.model_dump(exclude_none=True)

    def is_header(self, cells: Sequence[str]) -> bool:
        return set(map(fold, cells)) >= set(map(fold, self._headers.values()))

    def identify(self, sheet: Sheet) -> Identified:
        known = {_FIELDS[key]: _column(sheet, key, header) for key, header in self._headers.items()}
        return known, [column for column in sheet.columns if all(column is not each for each in known.values())]


def _column(sheet: Sheet, key: str, header: str) -> SheetColumn:
    found = [column for column in sheet.columns if column.header == header]
    found = found or [column for column in sheet.columns if fold(column.header) == fold(header)]
    if len(found) > 1:
        raise Problem(
            f"{sheet.file}: both {found[0].header!r} and {found[1].header!r} pass for {header!r}. "
            "If they are of two tables, give each a tab. Otherwise rename one."
        )
    if not found:
        present = [column.header for column in sheet.columns]
        listed = ", ".join(repr(each[:60]) for each in get_close_matches(header, present) or present[:10])
        raise Problem(
            f"{sheet.file} has no column {header!r}, but has {listed}. Rename it, or correct `columns.{key}`."
        )
    return found[0]


def _table(reader: RowReader, rows: Rows, name: str, form: FileFormat) -> pa.Table:
    numbers = rows.cells["date"].rows
    values = rows.values | {
        "currency": _currencies(reader, rows, form),
        "file": pa.repeat(name, len(numbers)),
        "file_row": pa.array(numbers),
    }
    return pa.table([values.get(each.name, pa.nulls(len(numbers))).cast(each.type) for each in SCHEMA], SCHEMA)


def _check_months(reader: RowReader, parts: list[Rows]) -> None:
    """A month's own row may be a heading or a summary, which only sums up the rows of its days, in any tab."""
    is_daily = [is_date(rows.cells["date"], or_month=False) for rows in parts]
    if all(each.all() for each in is_daily):
        return
    sums = defaultdict[date, Decimal](Decimal)
    for rows, daily in zip(parts, is_daily, strict=True):
        for day, amount in _amounts(rows.where(daily)):
            sums[day and day.replace(day=1)] += amount or 0
    for rows, daily in zip(parts, is_daily, strict=True):
        is_sum = np.array([bool(amount) and sums[day] == amount for day, amount in _amounts(rows)], bool)
        with reader.noting(rows):
            cause = "may be the total of its month's other rows. If it is, delete it. If not, give the row a day."
            rows.cells["amount"].refuse(is_sum & ~daily, cause)


def _amounts(rows: Rows) -> Iterator[tuple[date, Decimal]]:
    return zip(rows.values["date"].to_pylist(), rows.values["amount"].to_pylist(), strict=True)


def _currencies(reader: RowReader, rows: Rows, form: FileFormat) -> pa.Array:
    """Returns each row's code. A sign beside the amount, in its format or in its header has to agree with it."""
    codes = pa.repeat(pa.scalar(form.currency, pa.string()), len(rows.values["date"]))
    if column := rows.cells.get("currency"):
        texts, index = column.distinct()
        codes = pa.array([_code(text, form.currency) for text in texts.to_pylist()], pa.string()).take(index)
        with reader.noting(rows):
            column.refuse(as_mask(codes.is_null()), "names no single currency. Write its code, such as USD.")
    for _, signs in rows.signs:
        for sign in filter(currencies_of, signs.drop_null().unique().to_pylist()):
            differs = pc.and_(pc.equal(signs, sign), pc.invert(pc.is_in(codes, pa.array(currencies_of(sign)))))
            cure = (
                "Correct the cell, its format, its header or `currency`, or give the rows a column for their currency."
            )
            with reader.noting(rows):
                rows.cells["amount"].refuse(as_mask(differs), f"is in {sign}, another currency than its row. {cure}")
    return codes


def _code(text: str, usual: str | None) -> str | None:
    meant = currencies_of(text)
    if not text or usual in meant:
        return usual
    return next(iter(meant)) if len(meant) == 1 else None
