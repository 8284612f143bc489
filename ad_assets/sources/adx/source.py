"""The AdX source: one report for each network and table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import pyarrow as pa

from ad_assets.engine.events import Event, WorkItem
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import Context
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.reports.job import Job, Tickets
from ad_assets.engine.reports.loop import ReportLoop
from ad_assets.engine.source import Source
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Stream, unzipped
from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.table import Table
from ad_assets.sources.adx.feed import adx_feeds
from ad_assets.sources.adx.network import Network
from ad_assets.sources.adx.policy import AdxPolicy
from ad_assets.sources.adx.rows import read_csv, stamped
from ad_assets.sources.adx.settings import AdxSettings
from ad_assets.sources.adx.tables import Report, app_report, own_report, revenue_report, totals_report

if TYPE_CHECKING:
    from ad_assets.sources.adx.client import AdManager

_EXCHANGE_ZONE = "America/Los_Angeles"
_LONGEST_REPORT_DAYS = 366
_NETWORKS = "adx/networks"


class Adx(Source):
    """Ad Exchange revenue from Google Ad Manager."""

    name, label = "adx", "AdX"
    settings: AdxSettings

    def __init__(self, settings: AdxSettings, context: Context) -> None:
        super().__init__(settings, context)
        own = [own_report(name, report) for name, report in settings.reports.items()]
        built_in = [(totals_report(), settings.check_totals), (revenue_report(), True), (app_report(), context.by_app)]
        built_in = [(report, on) for report, on in built_in if report.table.short_name not in settings.reports]
        self._reports = {report.table: report for report in (*(report for report, _ in built_in), *own)}
        self._same_money = [report.table for report, on in built_in if on]
        self.tables = sorted([*self._same_money, *(report.table for report in own)], key=lambda table: table.name)
        self._found: dict[str, Network | Problem] = {}

    @cached_property
    def api(self) -> "AdManager":
        from ad_assets.sources.adx.client import AdManager  # Google's libraries are slow to import.

        return AdManager(self.settings, self.context.credentials)

    @property
    def _codes(self) -> list[str]:
        return [code for code in dict.fromkeys(self.settings.network_codes) if code not in self.forgotten]

    def declared_tables(self) -> list[Table]:
        return sorted(self._reports, key=lambda table: table.name)

    def feeds(self) -> Iterable[Feed]:
        return adx_feeds(self.declared_tables())

    def account_details(self) -> Iterator[AccountDetails]:
        for code, network in self.lake.state(_NETWORKS, Network).items():
            zone = self._zone(network.time_zone)
            yield AccountDetails(code, network.display_name or None, None, network.currency_code, zone)

    def witnesses(self, table: Table) -> list[Table]:
        return [other for other in self._same_money if other is not table and table in self._same_money]

    def discover(self) -> None:
        """Only a network's time zone is needed to plan, so one that is known is not asked."""
        for code in set(self._codes) - self.lake.state(_NETWORKS, Network).keys():
            self._network(code)

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        networks = self.lake.state(_NETWORKS, Network)
        report = self._reports[table]
        metrics = [name for name in report.names("metric") if name not in report.only_for_checks]
        input_hash = fingerprint(self._definition(report) | {"metrics": metrics})
        for code in self._codes:
            zone = ZoneInfo(self._zone(networks[code].time_zone if code in networks else "UTC"))
            yield AdxPolicy(code, input_hash, zone, lookback_days=self.settings.lookback_days)

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        from ad_assets.sources.adx.job import AdxJob

        tickets = Tickets(self.lake, self.name)
        jobs: list[Job] = []
        for item in work:
            network, report = self._network(item.account), self._reports[item.table]
            if isinstance(network, Problem):
                yield item.failed(network)
                continue
            request = {
                "definition": self._definition(report) | {"currencyCode": network.currency_code},
                "currency": network.currency_code,
                "time_zone": self._zone(network.time_zone),
            }
            series = fingerprint(item.table.name, item.account, request)
            request["name"] = network.display_name  # It goes into the manifest. A new name needs no new report.
            for span in tickets.spans(series, [item], _LONGEST_REPORT_DAYS):
                jobs.append(AdxJob(self.api, report, item, series, span, request))
        yield from ReportLoop(self.name, self.settings, tickets, scratch).run(jobs)

    def replay(self, table: Table, days: list[date]) -> list[Event]:
        """Restores the networks' zones and names if they were lost with the state.

        Without zones, days would end by UTC.
        """
        if set(self._codes) <= self.lake.state(_NETWORKS, Network).keys():
            return []
        manifests = [
            each for each in self.context.archive.manifests(table, date.min, date.max) if isinstance(each, Manifest)
        ]
        newest = {
            code: Network(code, facts["time_zone"], facts["currency"], facts.get("name", ""))
            for manifest in sorted(manifests, key=lambda manifest: manifest.fetched_at)
            for code, facts in [(manifest.scopes[0].account, manifest.facts)]
            if facts.get("definition", {}).get("timeZoneSource") == "PUBLISHER"
        }
        self.lake.update_state(_NETWORKS, Network, lambda known: newest | known)
        return []

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        (payload,), facts = payloads, manifest.facts
        with unzipped(payload) as file:
            for rows in read_csv(self._reports[table], file):
                yield [stamped(rows, manifest.scopes[0].account, facts["currency"], facts["time_zone"])]

    def read_import(self, table: Table, file: ImportFile) -> Iterable[pa.Table]:
        from ad_assets.sources.adx.imports import read_import

        return read_import(self._reports[table], self.settings.network_codes, file)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def describe(code: str) -> str:
            network = self.api.network(code)
            for table in self.tables:
                self.api.try_report(
                    code, self._definition(self._reports[table]) | {"currencyCode": network.currency_code}
                )
            return f"{network.display_name}, {network.currency_code}, {network.time_zone}, and reports can be run"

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
            **report.key_id_lists,
        } | ({"expandedCompatibility": True} if self.settings.expanded_compatibility else {})

    def _zone(self, of_network: str) -> str:
        return of_network if self.settings.time_zone == "PUBLISHER" else _EXCHANGE_ZONE
