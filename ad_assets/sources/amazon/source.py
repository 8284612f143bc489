from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import pyarrow as pa

from ad_assets.days import CURRENT, now, today
from ad_assets.engine.events import Answer, Event, Publish
from ad_assets.engine.group import Context
from ad_assets.engine.imports.file import ImportFile
from ad_assets.engine.jobs import Tickets
from ad_assets.engine.loop import ReportLoop
from ad_assets.engine.payloads import unzipped
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import ImportOptions, Source, WorkItem
from ad_assets.engine.witnesses import Witness
from ad_assets.errors import BadUsage
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.conform import stamp
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import Rank, fingerprint, version
from ad_assets.lake.table import Table
from ad_assets.lake.views import ViewSchema
from ad_assets.sources.amazon import imports
from ad_assets.sources.amazon.accounts import Accounts
from ad_assets.sources.amazon.catalogue import report_types
from ad_assets.sources.amazon.entities import PORTFOLIOS, SNAPSHOTS
from ad_assets.sources.amazon.json_array import Records, pieces
from ad_assets.sources.amazon.ordering import Orders
from ad_assets.sources.amazon.policies import (
    V3_SHUTDOWN,
    Learnt,
    ListingPolicy,
    PortfolioPolicy,
    ReportPolicy,
    SnapshotPolicy,
)
from ad_assets.sources.amazon.profiles import PROFILES, Profile, list_profiles, profile_rows
from ad_assets.sources.amazon.report_rows import v1_rows, v3_rows
from ad_assets.sources.amazon.settings import AmazonSettings
from ad_assets.sources.amazon.v1_fields import v1_fields
from ad_assets.sources.amazon.views import view_schemas

_ENTITIES = {entity.table: entity for entity in (PORTFOLIOS, *SNAPSHOTS.values())}
_SAME_COST = (
    ("sp_campaigns", "sp_ad_groups", "sp_placements", "sp_targeting", "sp_advertised_products"),
    ("sb_campaigns", "sb_ad_groups", "sb_ads", "sb_placements"),
    ("sd_campaigns", "sd_ad_groups", "sd_targeting", "sd_advertised_products"),
)


class Amazon(Source):
    """Profiles, portfolios, reports and snapshots from Amazon Ads."""

    name, label = "amazon", "Amazon"

    def __init__(self, settings: AmazonSettings, context: Context) -> None:
        super().__init__(context)
        self.settings = settings
        self.accounts = Accounts(settings, context)
        chosen = {table for profile_id in ("", *settings.profiles) for table in self._tables_of(profile_id)}
        self.tables = [table for table in self.declared_tables() if table is PROFILES or table in chosen]

    @cached_property
    def _learnt(self) -> Learnt:
        return Learnt(self.lake)

    def declared_tables(self) -> list[Table]:
        return [PROFILES, *(report.table for report in report_types().values()), *_ENTITIES]

    def schedules(self) -> dict[str, Sequence[Table]]:
        snapshots = [table for table in self.tables if table in _ENTITIES and table.partitioned]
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
        for profile in profiles.values():
            if profile.account_type != "agency" and table in self._tables_of(profile.profile_id):
                yield self._policy(table, profile)
        # Until a login has answered once, it stands for its profiles, so that no day passes for complete.
        for login in self.accounts.unheard_of():
            if table in self._tables_of(""):
                policy = self._policy(table, Profile(profile_id=login, currency="", time_zone="UTC"))
                yield replace(policy, placeholder=True)

    def witnesses(self, table: Table) -> list[Witness]:
        alike = next((names for names in _SAME_COST if table.short_name in names), ())
        others = (report_types()[name].table for name in alike if name != table.short_name)
        return [Witness(other) for other in others if other in self.tables]

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        yield from self._listing(asked=any(item.table is PROFILES for item in work))
        work = [item for item in work if item.table is not PROFILES]
        while work:
            tickets = Tickets(self.lake, self.name)
            orders = Orders(self.accounts, self._learnt, tickets, self.lake)
            yield from ReportLoop(self.name, self.settings, tickets, scratch).run(orders.jobs(work))
            yield from orders.findings
            work = list(self._left_to_v1(work, orders.cut_short))

    def replay(self, table: Table, days: list[date]) -> Iterator[Event]:
        if table is PROFILES:  # it may just have come back
            yield Publish()
            self.accounts = Accounts(self.settings, self.context)
            listings = (m for m in self.context.archive.manifests(table, CURRENT, CURRENT) if isinstance(m, Manifest))
            self.accounts.remember([place for listing in listings for place in listing.facts["answered"]])

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        for payload in payloads:
            if table is PROFILES:
                yield [profile_rows(payload.read())]
                continue
            with unzipped(payload) as file:
                yield from (self._rows(table, manifest, records) for records in pieces(file))

    def read_import(self, table: Table, file: ImportFile) -> Iterable[pa.Table]:
        from ad_assets.sources.amazon.imports import read_import  # the spreadsheet readers are slow to import

        return read_import(table, self.accounts.profiles, file)

    def read_file(self, table: Table, path: Path, name: str, options: ImportOptions) -> tuple[str, Iterable[pa.Table]]:
        if not table.partitioned:
            raise BadUsage(f"{table.name} holds the current state, which `sync` fetches. It takes no files.")
        profile_id = imports.profile_id(options)
        if table in _ENTITIES:
            return profile_id, imports.export_file(_ENTITIES[table], path, options)
        report = report_types()[table.short_name]
        return profile_id, imports.report_file(report, path, options, self.accounts.profiles.get(profile_id))

    def view_schemas(self) -> Sequence[ViewSchema]:
        profiles = (profile for profile in self.accounts.profiles.values() if profile.account_type != "agency")
        return view_schemas((profile, self._tables_of(profile.profile_id)) for profile in profiles)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def count(reference: str) -> str:
            login = self.accounts.login(reference)
            return "profiles: " + ", ".join(f"{len(list_profiles(login, r))} in {r}" for r in self.settings.regions)

        return [(f"Amazon login {reference}", partial(count, reference)) for reference in self.settings.logins]

    @property
    def _listing_hash(self) -> str:
        return fingerprint(self.settings.logins, self.settings.regions)

    def _tables_of(self, profile_id: str) -> list[Table]:
        if (chosen := self.settings.of_profile(profile_id)) is None:
            return []
        reports, snapshots = chosen
        return [
            PORTFOLIOS.table,
            *(report_types()[name].table for name in reports),
            *(SNAPSHOTS[name].table for name in snapshots),
        ]

    def _policy(self, table: Table, profile: Profile) -> FetchPolicy:
        account, zone = profile.profile_id, ZoneInfo(profile.time_zone)
        last_day = date.max if profile.active else profile.last_seen
        if table in _ENTITIES:
            return (SnapshotPolicy if table.partitioned else PortfolioPolicy)(account, zone=zone, last_day=last_day)
        report, api = report_types()[table.short_name], self.settings.api
        has_v1 = bool(v1_fields(report, 14))
        uses_v3 = api == "v3" or (today() < V3_SHUTDOWN and (api == "auto" or not has_v1))
        retention = self._learnt.get(f"retention {report.name}")
        return ReportPolicy(
            account,
            fingerprint(report.requested(self.settings.columns.get(report.name)), profile.time_zone, profile.currency),
            zone,
            last_day=last_day,
            lookback_days=self.settings.lookback_days,
            v3_retention_days=(report.retention_days if retention is None else retention) if uses_v3 else None,
            uses_v1=has_v1 and api != "v3" and not (uses_v3 and self._learnt.get(f"no v1 {account}")),
        )

    def _listing(self, asked: bool) -> Iterator[Event]:
        """Also when other tables alone are asked for: the planner knows the profiles from here."""
        profiles = list(self.accounts.profiles.values())
        for problem in self.accounts.failures.values() if asked else ():
            yield Finding.of(Severity.FAILED, problem, PROFILES, days=[CURRENT])
        if self.accounts.answered and (asked or profiles != self.accounts.stored):
            scope = Scope("", [CURRENT], version(Rank.VENDOR, now()), self._listing_hash)
            manifest = Manifest(
                scopes=[scope], fetched_at=now(), format="profiles", facts={"answered": self.accounts.answered}
            )
            yield Answer(PROFILES, manifest, [msgspec.json.encode(profiles)], ".json")
            yield Publish()
            self.accounts.stored = profiles
        self.accounts.remember(self.accounts.answered)

    def _left_to_v1(self, work: Sequence[WorkItem], oldest_by_v3: dict[Table, date]) -> Iterator[WorkItem]:
        for item in work:
            if (
                item.table in oldest_by_v3
                and isinstance(before := item.policy, ReportPolicy)
                and item.account in self.accounts.profiles
            ):
                policy = self._policy(item.table, self.accounts.profiles[item.account])
                days = [
                    d for d in item.days if before.by_v3(d) and d < oldest_by_v3[item.table] and not policy.absence(d)
                ]
                if days:
                    yield replace(item, policy=policy, days=days)

    def _rows(self, table: Table, manifest: Manifest, records: Records) -> Iterator[pa.Table]:
        profile_id = manifest.scopes[0].account
        if table in _ENTITIES:
            for rows in _ENTITIES[table].rows(records):
                yield stamp(rows, {"profile_id": profile_id, **manifest.facts["stamp"]})
        elif manifest.format == "v1":
            yield from v1_rows(report_types()[table.short_name], records, manifest.facts)
        else:
            yield from v3_rows(report_types()[table.short_name], records, profile_id, manifest.facts)
