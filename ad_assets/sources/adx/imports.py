"""Reads what was exported from Ad Manager, by SOAP or its UI, and tables of the same rows from elsewhere."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.sheets import Headers, grouped, squash
from ad_assets.errors import Problem
from ad_assets.sources.adx.export_ad_units import take_leaves
from ad_assets.sources.adx.export_headers import Heading, Vocabulary, is_added_id, repeats_impressions
from ad_assets.sources.adx.export_properties import Properties, Statement
from ad_assets.sources.adx.rows import stamped
from ad_assets.sources.adx.tables import Report
from ad_assets.spreadsheet import Field, Format, Sheet, SheetColumn

_FORMATS: dict[str, Format] = {
    **{"INTEGER": "count", "MONEY": "money", "PERCENT": "percent", "DOUBLE": "float"},
    **{"DATE": "date", "IDENTIFIER": "id"},
}
_ADDS_UP = re.compile(r"(CLICKS|IMPRESSIONS|REQUESTS|SERVED|REVENUE)$")  # unlike an eCPM, or the hour
_NETWORK = "network_code"
_STAMPED = (_NETWORK, "currency", "time_zone")


def read_import(report: Report, network_codes: Sequence[str], file: ImportFile) -> Iterator[pa.Table]:
    export, options = _Export(report, file), file.options
    only_network = network_codes[0] if len(network_codes) == 1 else None
    for part in export.headers.read(export.knows, export.identify):
        for stated, rows in grouped(part, _STAMPED):
            account = stated.get(_NETWORK) or export.properties.account(options.account, only_network)
            if not file.takes(account):
                continue
            said = {name: [(f"its column {rows.cells[name].header!r}", value)] for name, value in stated.items()}
            signs = [(f"a cell of {header!r}", sign) for header, sign in rows.currencies()]
            currency = export.properties.currency(options.currency, export.signs + signs + said.get("currency", []))
            time_zone = export.properties.time_zone(options.time_zone, export.zones + said.get("time_zone", []))
            table = export.headers.as_table(rows, rows.values)
            if export.only_day:
                table = table.add_column(0, "date", pa.repeat(export.only_day, table.num_rows))
            yield stamped(table, account, currency, time_zone)


class _Export:
    """Identifies a file's columns, and keeps what its header and properties say."""

    def __init__(self, report: Report, file: ImportFile) -> None:
        self._report, self._file = report, file
        self._vocabulary = Vocabulary(report.fields)
        self.headers = Headers(report.table, file)
        self.properties = Properties(file.name, [])
        self.only_day: date | None = None
        self.signs: list[Statement] = []
        self.zones: list[Statement] = []

    def knows(self, header: str) -> str | None:
        return self._by_google(header) or self.headers.own(header)

    def identify(self, sheet: Sheet) -> tuple[dict[Field, SheetColumn], list[SheetColumn]]:
        file, labels = self._file, [column.header for column in sheet.columns]
        is_ours = squash(_NETWORK) in map(squash, labels)

        def by_us(header: str) -> str | None:
            """In Ad Manager's own files, `Revenue` and `Clicks` count more than Ad Exchange's."""
            name = self.headers.own(header)
            return name if (is_ours or name == header) and not file.from_first_release else None

        known, others = self.headers.sort(sheet, self._by_google, by_us)
        others = [column for column in others if not is_added_id(column.header, labels)]
        take_leaves(known, others, {field.name: name for name, field in self._report.fields.items()})
        self.properties = Properties(file.name, sheet.notes)
        if not file.from_first_release:
            self.properties.check_unfiltered()
            _check_counted_once(sheet, others)
        self.only_day = None if "date" in known else self.properties.only_day(file.options.date_order)
        required = [name for name in self._report.fields if self._report.table.by_name[name].required]
        missing = [name for name in required if name not in known and not (name == "date" and self.only_day)]
        advice = "Only a report whose 'Date range' line gives one day needs no date." if "date" in missing else ""
        self.headers.require(sheet, missing, advice)
        headings = {name: self._vocabulary.heading(name, column.header) for name, column in known.items()}
        self.signs = [(f"the header {known[name].header!r}", h.currency) for name, h in headings.items() if h.currency]
        self.zones = [("the header DATE_PT", "America/Los_Angeles") for h in headings.values() if h.pacific]
        return {self._field(name, headings[name]): column for name, column in known.items()}, others

    def _by_google(self, header: str) -> str | None:
        return self._vocabulary.column(header)

    def _field(self, name: str, heading: Heading) -> Field:
        if (field := self._report.fields.get(name)) is None:
            return Field(name, "id" if name == _NETWORK else "text", required=name == _NETWORK)
        written = _FORMATS.get(field.data_format, "text")
        adds_up = written in ("count", "money") and bool(_ADDS_UP.search(field.name))
        written = "micros" if written == "money" and heading.micros else written
        return Field(name, written, self._report.table.by_name[name].required, adds_up)


def _check_counted_once(sheet: Sheet, others: Sequence[SheetColumn]) -> None:
    for column in others:
        if repeats_impressions(column.header):
            raise Problem(
                f"{sheet.header_place}: it is split by {column.header!r}, under which one impression can have several "
                "rows, so they add up to more than was earned. Export the report without that dimension."
            )
