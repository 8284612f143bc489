"""Read a report that was exported from Ad Manager: a SOAP dump, or a CSV or XLSX from the UI."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ad_assets.errors import Problem
from ad_assets.sources.adx.export_ad_units import take_leaves
from ad_assets.sources.adx.export_headers import ExportField, Heading, Vocabulary, is_added_id
from ad_assets.sources.adx.export_properties import Properties
from ad_assets.sources.adx.export_totals import check_total, find_totals
from ad_assets.spreadsheet import (
    Hints,
    NumberFormat,
    Sheet,
    SheetColumn,
    read_dates,
    read_ids,
    read_numbers,
    read_sheet,
)

__all__ = ["Export", "ExportField", "read_export"]

_KINDS: dict[str, NumberFormat] = {"INTEGER": "count", "MONEY": "money", "PERCENT": "percent", "DOUBLE": "float"}


@dataclass(frozen=True)
class Export:
    rows: pa.Table  # the fields that the file has, by REST name; then its other columns, as text
    account: str
    currency: str
    time_zone: str


def read_export(
    path: Path,
    fields: Sequence[ExportField],
    *,
    name: str,
    account: str | None,
    currency: str | None,
    time_zone: str | None,
    hints: Hints,
    only_network: str | None = None,
) -> Export:
    """Read the file at `path`, which errors call `name`. `only_network` is from the settings, the rest are flags."""
    vocabulary = Vocabulary(fields)
    sheet = read_sheet(path, name, lambda header: vocabulary.heading(header) is not None)
    properties = Properties(name, sheet.notes)
    headings, known, unknown = _identify(sheet, name, vocabulary)
    take_leaves(known, unknown, {field.rest_name for field in fields})
    only_day = None if "DATE" in known else properties.only_day(hints.date_order)
    _check_required(sheet, name, fields, {*known, "DATE"} if only_day else set(known))

    kinds: dict[str, NumberFormat] = {
        key: "micros" if kind == "money" and heading.micros else kind
        for key, heading in headings.items()
        if (kind := _KINDS.get(heading.field.data_format))
    }
    numbers = read_numbers({key: (known[key], kind) for key, kind in kinds.items()}, hints.decimal_mark)
    # The word "Total" stands in the first column, which need not be one of ours.
    first = sheet.columns[0]
    dimensions = [column for key, column in known.items() if key not in kinds]
    totals = find_totals(dimensions + [column for column in unknown if column is first], len(first.rows))
    data = ~totals

    values: dict[str, pa.Array] = {}
    for field in fields:
        key = field.rest_name
        if key in numbers:
            values[key] = numbers[key].values.filter(data)
            if field.required:
                missing = values[key].is_null().to_numpy(zero_copy_only=False)
                known[key].where(data).refuse(missing, "is no amount. Write 0 if there was none.")
            check_total(field, known[key], numbers[key], totals)
        elif key in known:
            values[key] = _read_dimension(field, known[key].where(data), hints)
        elif key == "DATE" and only_day:
            values[key] = pa.repeat(only_day, int(data.sum()))
    values |= {column.header: column.text().filter(data) for column in unknown}

    signs = [(f"the header {known[key].header!r}", h.currency) for key, h in headings.items() if h.currency]
    signs += [(f"a cell of {known[key].header!r}", s) for key, n in numbers.items() for s in n.currencies]
    pacific = [("the header DATE_PT", "America/Los_Angeles") for h in headings.values() if h.pacific]
    return Export(
        pa.table(values),
        properties.account(account, only_network),
        properties.currency(currency, signs),
        properties.time_zone(time_zone, pacific),
    )


def _identify(
    sheet: Sheet, name: str, vocabulary: Vocabulary
) -> tuple[dict[str, Heading], dict[str, SheetColumn], list[SheetColumn]]:
    """The headings and columns of the table's fields, by REST name, and the other columns."""
    headings: dict[str, Heading] = {}
    known: dict[str, SheetColumn] = {}
    unknown = []
    for column in sheet.columns:
        if heading := vocabulary.heading(column.header):
            key = heading.field.rest_name
            if key in known:
                raise Problem(
                    f"{name}, row {sheet.header_row}: the columns {known[key].header!r} and "
                    f"{column.header!r} both hold {heading.field.ui_label!r}. Delete one."
                )
            headings[key], known[key] = heading, column
        elif not is_added_id(column.header, [other.header for other in sheet.columns]):
            unknown.append(column)
    return headings, known, unknown


def _check_required(sheet: Sheet, name: str, fields: Sequence[ExportField], present: set[str]) -> None:
    if missing := [field.ui_label for field in fields if field.required and field.rest_name not in present]:
        raise Problem(
            f"{name}, row {sheet.header_row}: no column for {_listed(missing)}. "
            f"Found: {_listed([column.header for column in sheet.columns])}. "
            f"Expected: {_listed([field.ui_label for field in fields])}, or their SOAP names. "
            "Export the report in English with these columns, or rename the headers. "
            "Only a report whose 'Date range' line gives one day can do without 'Date'."
        )


def _listed(labels: list[str]) -> str:
    return ", ".join(repr(label[:80]) for label in labels[:40])


def _read_dimension(field: ExportField, column: SheetColumn, hints: Hints) -> pa.Array:
    if field.data_format == "DATE":
        return read_dates(column, hints.date_order)
    return read_ids(column) if field.data_format == "IDENTIFIER" else column.text()
