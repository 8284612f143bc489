"""The rows of one file, under the table's column names."""

from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ad_assets.errors import Problem
from ad_assets.sources.files.settings import FileFormat
from ad_assets.sources.files.tables import COLUMNS
from ad_assets.spreadsheet import Field, Hints, Rows, Sheet, SheetColumn, SheetFile, currencies_of, fold, read_rows

SCHEMA = pa.schema((column.name, column.kind.arrow) for column in COLUMNS)
_FIELDS = {
    "date": Field("date", "date", required=True),
    "amount": Field("amount", "money", adds_up=True),
    "currency": Field("currency", "text"),
    "account": Field("account_id", "id"),
    "network": Field("network", "text"),
    "campaign": Field("campaign", "text"),
    **{name: Field(name, "count", adds_up=True) for name in ("clicks", "impressions", "installs")},
}


def read_file(payload: bytes, name: str, form: FileFormat) -> pa.Table:
    """An amount that is empty stays null, so that it spoils only its own day."""
    headers = form.columns.model_dump(exclude_none=True)
    wanted = {fold(header) for header in headers.values()}

    def identify(sheet: Sheet) -> tuple[dict[Field, SheetColumn], list[SheetColumn]]:
        known = {_FIELDS[key]: _column(sheet, name, key, header) for key, header in headers.items()}
        return known, [column for column in sheet.columns[:1] if fold(column.header) not in wanted]

    hints = Hints(form.date_order, form.decimal_mark, lambda hint, value: f'{hint} = "{value}"')
    with TemporaryDirectory() as folder:
        file = SheetFile(Path(folder) / "file", name, lambda label: fold(label) in wanted)
        file.path.write_bytes(payload)
        file.whole()  # refuses one that unpacks to more than memory should hold
        return pa.concat_tables(_table(rows, name, form) for rows in read_rows(file, identify, hints))


def _column(sheet: Sheet, name: str, key: str, header: str) -> SheetColumn:
    found = [column for column in sheet.columns if column.header == header]
    found = found or [column for column in sheet.columns if fold(column.header) == fold(header)]
    if len(found) > 1:
        raise Problem(f"{name}: both {found[0].header!r} and {found[1].header!r} pass for {header!r}. Rename one.")
    if not found:
        present = [column.header for column in sheet.columns]
        listed = ", ".join(repr(each[:60]) for each in get_close_matches(header, present) or present[:10])
        raise Problem(f"{name} has no column {header!r}, but has {listed}. Rename it, or correct `columns.{key}`.")
    return found[0]


def _table(rows: Rows, name: str, form: FileFormat) -> pa.Table:
    numbers = rows.cells["date"].rows
    values = rows.values | {
        "currency": _currencies(rows, form),
        "file": pa.repeat(name, len(numbers)),
        "file_row": pa.array(numbers),
    }
    return pa.table([values.get(each.name, pa.nulls(len(numbers))).cast(each.type) for each in SCHEMA], SCHEMA)


def _currencies(rows: Rows, form: FileFormat) -> pa.Array:
    """Each row's code. A sign beside the amount has to agree with it."""
    codes = pa.repeat(pa.scalar(form.currency, pa.string()), len(rows.values["date"]))
    if column := rows.cells.get("currency"):
        texts, index = column.distinct()
        codes = pa.array([_code(text, form.currency) for text in texts.to_pylist()], pa.string()).take(index)
        column.refuse(_mask(codes.is_null()), "names no single currency. Write its code, such as USD.")
    signs = rows.signs["amount"]
    for sign in signs.drop_null().unique().to_pylist():
        if meant := currencies_of(sign):
            differs = pc.and_(pc.equal(signs, sign), pc.invert(pc.is_in(codes, pa.array(meant))))
            cure = "Correct the cell or `currency`, or give the rows a column for their currency."
            rows.cells["amount"].refuse(_mask(differs), f"is in another currency than its row. {cure}")
    return codes


def _code(text: str, usual: str | None) -> str | None:
    meant = currencies_of(text)
    if not text or usual in meant:
        return usual
    return next(iter(meant)) if len(meant) == 1 else None


def _mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)
