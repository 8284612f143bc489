from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from zoneinfo import ZoneInfo

import pyarrow as pa

from ad_assets.days import DAY
from ad_assets.engine.jobs import Job, Tickets
from ad_assets.engine.loop import ReportLoop
from ad_assets.engine.payloads import unzipped
from ad_assets.engine.policy import FetchPolicy, RollingPolicy
from ad_assets.engine.publisher import Loader
from ad_assets.engine.source import Context, ImportOptions, Source, WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.conform import stamp
from ad_assets.lake.findings import Severity
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.sources.adx.network import Network
from ad_assets.sources.adx.rows import read_csv
from ad_assets.sources.adx.settings import AdxSettings
from ad_assets.sources.adx.tables import Report, own_report, revenue_report

if TYPE_CHECKING:
    from ad_assets.sources.adx.client import AdManager

_EXCHANGE_ZONE = "America/Los_Angeles"
_LONGEST_REPORT_DAYS = 366
_NETWORKS = "adx/networks"


@dataclass
class AdxPolicy(RollingPolicy):
    retention_days: int = 3 * 365
    delay: timedelta = timedelta(hours=4)
    lookback_days: int = 7

    def last_reread(self, day: date) -> date:
        daily = min(self.reporting_day, day + self.lookback_days * DAY)
        month_end = _third_of_next_month(day)
        return max(daily, month_end) if month_end <= self.reporting_day else daily

    def settled(self, day: date) -> bool:
        return self.reporting_day >= max(_third_of_next_month(day), day + self.lookback_days * DAY)


def _third_of_next_month(day: date) -> date:
    """Google has finalized the month by then."""
    return date(day.year + day.month // 12, day.month % 12 + 1, 3)


class Adx(Source):
    name = "adx"

    def __init__(self, settings: AdxSettings, context: Context) -> None:
        super().__init__(context)
        self.settings = settings
        reports = [revenue_report(), *(own_report(name, own) for name, own in settings.reports.items())]
        self._reports = {report.table: report for report in reports}
        self.tables = list(self._reports)
        self._found: dict[str, Network | Problem] = {}

    @cached_property
    def api(self) -> "AdManager":
        from ad_assets.sources.adx.client import AdManager  # Google's libraries are slow to import

        return AdManager(self.settings, self.context.credentials)

    def discover(self) -> None:
        """Only a network's time zone is needed to plan, so one that is known is not asked."""
        for code in set(self.settings.network_codes) - self.lake.state(_NETWORKS, Network).keys():
            self._network(code)

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        networks = self.lake.state(_NETWORKS, Network)
        settings_hash = fingerprint(self._definition(self._reports[table]))
        for code in dict.fromkeys(self.settings.network_codes):
            zone = ZoneInfo(self._zone(networks[code].time_zone if code in networks else "UTC"))
            yield AdxPolicy(code, settings_hash, zone, lookback_days=self.settings.lookback_days)

    def fetch(self, work: Sequence[WorkItem], loader: Loader) -> None:
        from ad_assets.sources.adx.job import AdxJob

        tickets = Tickets(self.lake, self.name)
        jobs: list[Job] = []
        for item in work:
            network, report = self._network(item.account), self._reports[item.table]
            if isinstance(network, Problem):
                loader.report(Severity.FAILED, network, item.table, item.account, item.days)
                continue
            request = {
                "definition": self._definition(report) | {"currencyCode": network.currency_code},
                "currency": network.currency_code,
                "time_zone": self._zone(network.time_zone),
            }
            series = fingerprint(item.table.name, item.account, request)
            for span in tickets.spans(series, [item], _LONGEST_REPORT_DAYS):
                jobs.append(AdxJob(self.api, report, item, series, span, request))
        ReportLoop(self.name, self.settings, tickets, loader).run(jobs)

    def replay(self, table: Table, days: list[date], loader: Loader) -> None:
        """The networks' zones, if they were lost with the state. Without them, days would end at UTC's midnight."""
        if set(self.settings.network_codes) <= self.lake.state(_NETWORKS, Network).keys():
            return
        answers = [each for each in loader.archive.answers(table, date.min, date.max) if isinstance(each, Manifest)]
        newest = {
            (code := answer.scopes[0].account): Network(code, answer.facts["time_zone"], answer.facts["currency"])
            for answer in sorted(answers, key=lambda answer: answer.fetched_at)
            if answer.facts.get("definition", {}).get("timeZoneSource") == "PUBLISHER"
        }
        self.lake.update_state(_NETWORKS, Network, lambda known: newest | known)

    def decode(self, table: Table, answer: Manifest) -> Iterator[Stream]:
        facts = answer.facts
        with unzipped(self.context.archive.open(answer.payloads[0])) as file:
            for rows in read_csv(self._reports[table], file):
                yield [_stamped(rows, answer.scopes[0].account, facts["currency"], facts["time_zone"])]

    def read_file(self, table: Table, path: Path, name: str, options: ImportOptions) -> tuple[str, list[pa.Table]]:
        from ad_assets.sources.adx.exports import ExportField, read_export
        from ad_assets.spreadsheet import Hints

        fields = self._reports[table].fields
        only_network = self.settings.network_codes[0] if len(self.settings.network_codes) == 1 else None
        export = read_export(
            path,
            [ExportField(f.name, f.ui_label, f.data_format, table.by_name[c].required) for c, f in fields.items()],
            name=name,
            account=options.account or None,
            only_network=only_network,
            currency=options.currency,
            time_zone=options.time_zone,
            hints=Hints(cast(Any, options.date_order), cast(Any, options.decimal_mark)),
        )
        columns = {field.name: column for column, field in fields.items()}
        rows = export.rows.rename_columns([columns.get(name, name) for name in export.rows.column_names])
        return export.account, [_stamped(rows, export.account, export.currency, export.time_zone)]

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def describe(code: str) -> str:
            network = self.api.network(code)
            return f"{network.display_name}, {network.currency_code}, {network.time_zone}"

        return [(f"AdX network {code}", partial(describe, code)) for code in self.settings.network_codes]

    def _network(self, code: str) -> Network | Problem:
        if code not in self._found:
            try:
                self._found[code] = network = self.api.network(code)
            except Problem as problem:
                self._found[code] = problem
            else:
                self.lake.update_state(_NETWORKS, Network, lambda known: known | {code: network})
        return self._found[code]

    def _definition(self, report: Report) -> dict[str, Any]:
        return {
            "reportType": "HISTORICAL",
            "dimensions": report.names("dimension"),
            "metrics": report.names("metric"),
            "timeZoneSource": self.settings.time_zone,
        } | ({"expandedCompatibility": True} if self.settings.expanded_compatibility else {})

    def _zone(self, of_network: str) -> str:
        return of_network if self.settings.time_zone == "PUBLISHER" else _EXCHANGE_ZONE


def _stamped(rows: pa.Table, network_code: str, currency: str, time_zone: str) -> pa.Table:
    return stamp(rows, {"network_code": network_code, "currency": currency, "time_zone": time_zone})
