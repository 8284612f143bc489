"""Reads what was exported from Ad Manager, by SOAP or its UI, and tables of the same rows from elsewhere."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

import pyarrow as pa

from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.imports.sheets import Headers, grouped, squash
from ad_assets.errors import Problem
from ad_assets.sources.adx.export_ad_units import take_leaves
from ad_assets.sources.adx.export_headers import Heading, Vocabulary, heading, is_added_id, repeats_impressions
from ad_assets.sources.adx.export_properties import Properties, Statement
from ad_assets.sources.adx.rows import stamped
from ad_assets.sources.adx.tables import Report
from ad_assets.spreadsheet import Field, Format, Identified, Sheet, SheetColumn, fold

_FORMATS: dict[str, Format] = {
    **{"INTEGER": "count", "MONEY": "money", "PERCENT": "percent", "DOUBLE": "float"},
    **{"DATE": "date", "IDENTIFIER": "id"},
}
_ADDS_UP = re.compile(r"(CLICKS|IMPRESSIONS|REQUESTS|SERVED|REVENUE)$")  # An eCPM or an hour does not add up.
_NETWORK = "network_code"
_STAMPED = (_NETWORK, "currency", "time_zone")


def read_import(report: Report, network_codes: Sequence[str], file: ImportFile) -> Iterator[pa.Table]:
    export, options = _Export(report, file), file.options
    only_network = network_codes[0] if len(network_codes) == 1 else None
    for part in export.read():
        for stated, rows in grouped(part, _STAMPED):
            account = stated.get(_NETWORK) or export.properties.account(options.account, only_network)
            if not file.takes(account):
                continue
            said = {name: [(f"its column {rows.cells[name].header!r}", value)] for name, value in stated.items()}
            signs = [(f"the column {header!r}", sign) for header, sign in rows.currencies()]
            currency = export.properties.currency(options.currency, signs + said.get("currency", []))
            time_zone = export.properties.time_zone(options.time_zone, export.zones + said.get("time_zone", []))
            table = export.as_table(rows, rows.values)
            if export.only_day:
                table = table.add_column(0, "date", pa.repeat(export.only_day, table.num_rows))
            yield stamped(table, account, currency, time_zone)


class _Export(Headers):
    """Identifies a file's columns, and keeps what its header and properties say."""

    def __init__(self, report: Report, file: ImportFile) -> None:
        super().__init__(report.table, file)
        self._report, self._by_google = report, Vocabulary(report.fields).column
        self.properties = Properties(file.name, [])
        self.only_day: date | None = None
        self.zones: list[Statement] = []

    def name_of(self, header: str) -> str | None:
        return self.chosen(header) or self._by_google(header) or self.own(header)

    def is_header(self, cells: Sequence[str]) -> bool:
        """It names a metric, as does the line of the properties that lists them."""
        has_metric = any(self._field(name, Heading()).is_number for name in map(self.name_of, cells) if name)
        return has_metric and fold(cells[0]) not in ("metrics", "metricas")

    def is_about_the_table(self, rows: list[list[str]]) -> bool:
        return Properties(self.file.name, rows).are_given

    def identify(self, sheet: Sheet) -> Identified:
        file, labels = self.file, [column.header for column in sheet.columns]
        is_ours = squash(_NETWORK) in map(squash, labels)

        def by_us(header: str) -> str | None:
            """In Ad Manager's own files, `Revenue` and `Clicks` count more than Ad Exchange's."""
            name = self.own(header)
            return name if (is_ours or name == header) and file.written_in > 1 else None

        known, others = self.sort(sheet, self._by_google, by_us)
        others = [column for column in others if not is_added_id(column.header, labels)]
        take_leaves(known, others, {field.name: name for name, field in self._report.fields.items()})
        self.properties = Properties(file.name, sheet.notes)
        if file.written_in > 1:
            self.properties.check_unfiltered()
            _check_counted_once(sheet, others)
        self.only_day = None if "date" in known else self.properties.only_day(file.options.date_order)
        required = [name for name in self._report.fields if self._report.table.by_name[name].required]
        missing = [name for name in required if name not in known and not (name == "date" and self.only_day)]
        advice = "Only a report whose 'Date range' line gives one day needs no date." if "date" in missing else ""
        self.require(sheet, missing, advice)
        headings = {name: heading(column.header) for name, column in known.items()}
        self.zones = [("the header DATE_PT", "America/Los_Angeles") for h in headings.values() if h.pacific]
        return {self._field(name, headings[name]): column for name, column in known.items()}, others

    def _field(self, name: str, heading: Heading) -> Field:
        if (field := self._report.fields.get(name)) is None:
            return Field(name, "id" if name == _NETWORK else "text", required=name == _NETWORK, is_scope=True)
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
