"""The Amazon source, which joins its timetable, jobs and decoders to the engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from ad_assets.days import CURRENT
from ad_assets.engine.events import Answer, Event, Publish, WorkItem
from ad_assets.engine.feeds import AccountDetails, Feed
from ad_assets.engine.group import Context
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source
from ad_assets.engine.status.evidence import accounts_with_rows
from ad_assets.lake.archive import Manifest, Scope, Stream, unzipped
from ad_assets.lake.conform import stamp
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.lake.table import Table, ViewSchema
from ad_assets.sources.amazon.api.accounts import Accounts
from ad_assets.sources.amazon.api.advertisers import list_advertisers
from ad_assets.sources.amazon.api.json_array import Records, chunks
from ad_assets.sources.amazon.api.profiles import PROFILES, list_profiles, profile_rows
from ad_assets.sources.amazon.catalogue import report_of, report_types
from ad_assets.sources.amazon.entities.tables import PORTFOLIOS, SNAPSHOTS
from ad_assets.sources.amazon.feed import amazon_accounts, amazon_feeds
from ad_assets.sources.amazon.ordering import split_by_api
from ad_assets.sources.amazon.policies import ListingPolicy
from ad_assets.sources.amazon.redaction import redacted_listing, redacted_report
from ad_assets.sources.amazon.reports.rows import V3Rows
from ad_assets.sources.amazon.reports.v1.budget import batches, describe_queue
from ad_assets.sources.amazon.reports.v1.quota import is_in_use
from ad_assets.sources.amazon.reports.v1.rows import is_finer, v1_rows
from ad_assets.sources.amazon.reports.v2 import v2_rows
from ad_assets.sources.amazon.rounds import fetch_in_rounds
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.amazon.timetable import Timetable
from ad_assets.sources.amazon.views import view_schemas

_ENTITIES = {entity.table: entity for entity in (PORTFOLIOS, *SNAPSHOTS.values())}
# Not every ad has a product, a clicked search term or, in legacy Sponsored Brands, an id. Those reports fall short.
_SAME_COST = (
    ("sp_campaigns", "sp_ad_groups", "sp_placements", "sp_targeting", "sp_advertised_products"),
    ("sb_campaigns", "sb_ad_groups", "sb_placements"),
    ("sd_campaigns", "sd_ad_groups", "sd_targeting"),
)


class Amazon(Source):
    """Profiles, portfolios, reports and snapshots from Amazon Ads."""

    name, label = "amazon", "Amazon"
    settings: AmazonSettings

    def __init__(self, settings: AmazonSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.accounts = Accounts(settings, context)
        self._timetable = Timetable(self.accounts, self.lake, partial(accounts_with_rows, self))
        chosen = {table for profile_id in ("", *settings.profiles) for table in self._timetable.chosen(profile_id)}
        self.tables = [table for table in self.declared_tables() if table is PROFILES or table in chosen]

    def declared_tables(self) -> list[Table]:
        return [PROFILES, *(report.table for report in report_types().values()), *_ENTITIES]

    def feeds(self) -> Iterable[Feed]:
        return amazon_feeds(self.lake)

    def account_details(self) -> Iterable[AccountDetails]:
        return amazon_accounts(self.lake)

    def schedules(self) -> dict[str, Sequence[Table]]:
        snapshots = [table for table in self.tables if table.is_snapshot]
        reports = [table for table in self.tables if table.short_name in report_types()]
        return {
            "amazon_profiles": [PROFILES],
            "amazon_portfolios": [PORTFOLIOS.table],
            "amazon_reports": reports,
            "amazon_snapshots": snapshots,
        }

    def discover(self) -> None:
        self.accounts.list_all()

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        profiles = self.accounts.profiles
        if table is PROFILES:
            changed = list(profiles.values()) != self.accounts.stored or bool(self.accounts.failures)
            yield ListingPolicy(input_hash=self._listing_hash, changed=changed)
            return
        yield from self._timetable.policies(table)

    def witnesses(self, table: Table) -> list[Table]:
        alike = next((names for names in _SAME_COST if table.short_name in names), ())
        others = (report_types()[name].table for name in alike if name != table.short_name)
        return [other for other in others if other in self.tables]

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        yield from self._listing(asked=any(item.table is PROFILES for item in work))
        for event in fetch_in_rounds(self, self._timetable, [i for i in work if i.table is not PROFILES], scratch):
            if self.forgotten and isinstance(event, Answer):  # A v1 report has all its accounts' marketplaces.
                files = (pa.OSFile(str(payload)) for payload in event.payloads)
                if redacted := self.redacted(event.table, event.manifest, files, scratch):
                    event.payloads = redacted.payloads
            yield event

    def redacted(
        self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile], scratch: Path
    ) -> Answer | None:
        if manifest.format == "profiles":
            return redacted_listing(table, manifest, payloads, self.forgotten)
        return redacted_report(table, manifest, payloads, self.forgotten, scratch) if manifest.format == "v1" else None

    def status_lines(self, due: Iterable[WorkItem]) -> Iterable[str]:
        """Returns how far behind Reporting v1's queue is."""
        if not is_in_use(self.lake):
            return []
        tables = [table for table in self.schedules()["amazon_reports"] if report_of(table).api != "v2"]
        by_v1 = (split_by_api(item)[1] for item in due if item.table in tables)
        return describe_queue(
            batches(self.lake, [item for item in by_v1 if item.days]), self.settings.v1_reports_per_day
        )

    def replay(self, table: Table, days: list[date]) -> Iterator[Event]:
        if table is PROFILES:  # A rebuild may just have restored the profiles, so they are read again.
            yield Publish()
            self.accounts = self._timetable.accounts = Accounts(self.settings, self.context)
            listings = (m for m in self.context.archive.manifests(table, CURRENT, CURRENT) if isinstance(m, Manifest))
            self.accounts.remember([place for listing in listings for place in listing.facts["answered"]])

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        if table is PROFILES:
            yield from ([profile_rows(payload.read())] for payload in payloads)
        elif manifest.format == "v1" and is_finer(report_of(table), manifest.facts["fields"]):
            yield v1_rows(report_of(table), _chunks(payloads), manifest.facts)
        else:
            yield from (self._rows(table, manifest, records) for records in _chunks(payloads))

    def read_import(self, table: Table, file: ImportFile) -> Iterable[pa.Table]:
        from ad_assets.sources.amazon.imports.reader import read_import  # The spreadsheet readers are slow to import.

        return read_import(table, self.accounts.profiles, file)

    def view_schemas(self) -> Sequence[ViewSchema]:
        profiles = (profile for profile in self.accounts.profiles.values() if profile.has_ads)
        return view_schemas((profile, self._timetable.chosen_for(profile)) for profile in profiles)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def count(reference: str) -> str:
            login = self.accounts.login(reference)
            found = ", ".join(f"{len(list_profiles(login, r))} in {r}" for r in self.settings.regions)
            advertisers = list_advertisers(login, self.settings.regions) if self.accounts.fetches_dsp else []
            return f"profiles: {found}" + (f"; DSP advertisers: {len(advertisers)}" if advertisers else "")

        return [(f"Amazon login {reference}", partial(count, reference)) for reference in self.settings.logins]

    @property
    def _listing_hash(self) -> str:
        return fingerprint(self.settings.logins, self.settings.regions)

    def _listing(self, asked: bool) -> Iterator[Event]:
        """Stores the list of profiles.

        It does so even if only other tables are asked for, since the planner reads it.
        """
        profiles = list(self.accounts.profiles.values())
        for problem in self.accounts.failures.values() if asked else ():
            yield Finding.of(Severity.FAILED, problem, PROFILES, days=[CURRENT])
        if self.accounts.answered and (asked or profiles != self.accounts.stored):
            moment = self.accounts.now()
            scope = Scope("", [CURRENT], version(Rank.VENDOR, moment), self._listing_hash)
            manifest = Manifest(
                scopes=[scope], fetched_at=moment, format="profiles", facts={"answered": self.accounts.answered}
            )
            yield Answer(PROFILES, manifest, [msgspec.json.encode(profiles)], ".json")
            yield Publish()
            self.accounts.stored = profiles
        self.accounts.remember(self.accounts.answered)

    def _rows(self, table: Table, manifest: Manifest, records: Records) -> Stream:
        profile_id, facts = manifest.scopes[0].account, manifest.facts
        if table in _ENTITIES:
            return (
                stamp(rows, {"profile_id": profile_id, **facts["stamp"]}) for rows in _ENTITIES[table].rows(records)
            )
        if manifest.format == "v1":
            return v1_rows(report_of(table), [records], facts)
        if manifest.format == "v2":
            return v2_rows(records, profile_id, facts)
        return V3Rows(report_of(table), records, profile_id, facts)


def _chunks(payloads: Iterable[pa.NativeFile]) -> Iterator[Records]:
    for payload in payloads:
        with unzipped(payload) as file:
            yield from chunks(file)
