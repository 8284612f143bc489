"""The AppsFlyer source: each day comes from the newest sound delivery that has rows for it."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa

from ad_assets.days import DAY, between, describe, now, today
from ad_assets.engine.events import Answer, Event, Progress, Publish, WorkItem
from ad_assets.engine.feeds import Feed
from ad_assets.engine.group import Context
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.source import Source
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.ledger import FORMAT, Entry
from ad_assets.lake.storage import Changed, Storage
from ad_assets.lake.table import Table
from ad_assets.sources.appsflyer import deliveries, parts
from ad_assets.sources.appsflyer.deliveries import Delivery
from ad_assets.sources.appsflyer.feed import appsflyer_feeds
from ad_assets.sources.appsflyer.index import Indexed, stored_index, update_index
from ad_assets.sources.appsflyer.policy import DeliveryPolicy
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.appsflyer.tables import CHANNEL, GEO, SUMMARY, TABLES

_TICK_SECONDS = 20
_RECENT = 10 * DAY
_SECONDS_FOR_EACH_OLD_MONTH = 30
_WITHOUT_GEO_COST = re.compile(r"(twitter|x ?ads|x)(_int)?", re.IGNORECASE)
_SAME_COST = (SUMMARY, CHANNEL, GEO)


class AppsFlyer(Source):
    """Cost ETL's deliveries. They stay in AppsFlyer's bucket, which is their archive."""

    name, label = "appsflyer", "AppsFlyer"
    settings: AppsFlyerSettings
    tables = TABLES

    def __init__(self, settings: AppsFlyerSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._found: dict[str, Delivery] = {}
        """They are listed by origin, the newest first."""

    @cached_property
    def _index(self) -> dict[str, Indexed]:
        return stored_index(self.lake)

    @cached_property
    def places(self) -> list[Storage]:
        return [self.context.storage(location, self.settings.s3) for location in self.settings.locations]

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def feeds(self) -> Iterable[Feed]:
        return appsflyer_feeds(self.settings, self.context.by_app)

    def witnesses(self, table: Table) -> Sequence[Table]:
        return [other for other in _SAME_COST if other is not table and table in _SAME_COST]

    def may_lack(self, table: Table, network: str) -> bool:
        """A report leaves out a network that lacks its dimension. The summary's is the country, which X lacks."""
        if table.short_name == self.settings.spend_report:
            return False
        return table is not SUMMARY or bool(_WITHOUT_GEO_COST.fullmatch(network))

    def discover(self) -> None:
        found = self._look(self._months(self.context.start_date - DAY), math.inf)
        self._found = {delivery.origin: delivery for delivery in found}

    def discover_recent(self) -> None:
        """Looks at the recent folders, and at one older month in turn, since AppsFlyer may rewrite any folder."""
        recent = self._months(today() - _RECENT)
        older = [month for month in self._months(self.context.start_date - DAY) if month not in recent]
        turn = int(time.time() / _SECONDS_FOR_EACH_OLD_MONTH)
        self._look(recent + ([older[turn % len(older)]] if older else []), _TICK_SECONDS)

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        own = (delivery for delivery in self._index.values() if delivery.table == table.name)
        yield DeliveryPolicy(own, is_required=table.short_name == self.settings.spend_report)

    def fetch(self, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
        """The report that is counted comes last, so that the others are there to check it."""
        for item in sorted(work, key=lambda item: item.table.short_name == self.settings.spend_report):
            stored = self.lake.ledgers(item.table, item.days, damaged={})
            yield from self._answers(item.table, item.days, {day: ledger[""] for day, ledger in stored.items()})
            yield Publish()

    def replay(self, table: Table, days: list[date]) -> Iterator[Event]:
        self.discover_once()
        return self._answers(table, days, {})

    def decode(self, table: Table, manifest: Manifest, payloads: Iterable[pa.NativeFile]) -> Iterator[Stream]:
        delivery = self._found[manifest.origin]
        for part in delivery.parts:
            if part.key not in self._index[delivery.origin].copies:
                yield from parts.streams(delivery.storage, part.key, part.tag, delivery.origin)
        if not deliveries.unchanged(delivery):
            raise Changed(delivery.origin)

    def out_of_reach(self) -> list[str]:
        return [f"AppsFlyer's deliveries in {location}" for location in self.settings.locations]

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def newest(location: str) -> str:
            storage = self.context.storage(location, self.settings.s3)
            if not (found := deliveries.find([storage], [""])):
                raise NotYetDelivered(
                    f"{storage.url} is empty: it holds no complete delivery, one with a _SUCCESS file. "
                    "Check the Cost ETL connection in AppsFlyer, and that this is its prefix."
                )
            for part in found[0].parts[:1]:  # Listing takes another right than reading.
                storage.open(part.key)
            return f"{len(found)} complete deliveries, the newest {found[0].folder}"

        return [(f"AppsFlyer {location}", partial(newest, location)) for location in self.settings.locations]

    def _look(self, months: list[str], seconds: float) -> list[Delivery]:
        found = deliveries.find(self.places, months)
        counted = next(table for table in TABLES if table.short_name == self.settings.spend_report)
        witnesses = self.witnesses(counted)
        of_witnesses = (each for each in found if each.table in witnesses)
        newest = max(of_witnesses, key=lambda each: (each.dt, each.number), default=None)
        found = [each for each in found if each.table is not counted or not deliveries.is_early(each, newest)]
        self._index = update_index(self.lake, found, months, seconds)
        return found

    def _months(self, first: date) -> list[str]:
        return sorted({f"{day:%Y-%m}" for day in between(first, today() + DAY)})

    def _answers(self, table: Table, days: list[date], stored: dict[date, Entry]) -> Iterator[Event]:
        """Yields every delivery that could win a day. The engine reads an older one only if the newer are unsound."""
        wanted, unmentioned = set(days), set(days)
        for delivery in (each for each in self._found.values() if each.table is table):
            indexed = self._index[delivery.origin]
            with_rows = {day for day in wanted.intersection(indexed.days) if not _beats(stored.get(day), indexed)}
            newest_for = unmentioned.intersection(indexed.window + indexed.days)
            unmentioned -= newest_for
            if newest_for:
                yield Progress(f"{table.name}: reading {delivery.origin}")
                yield from (Finding.of(Severity.WARNING, each, table) for each in _oddities(delivery.origin, indexed))
            if spoken_for := with_rows | newest_for.difference(indexed.days):
                scope = Scope("", sorted(spoken_for), delivery.version, delivery.contents, indexed.open_from)
                manifest = Manifest(
                    scopes=[scope],
                    fetched_at=delivery.marked_at,
                    origin=delivery.origin,
                    format="parquet" if indexed.days else "",
                    storage_format=FORMAT,
                )
                yield Answer(table, manifest)


class NotYetDelivered(Problem):
    """The error for a place that is empty, as that of a new connection is."""


def _oddities(origin: str, delivery: Indexed) -> Iterator[str]:
    if not delivery.days:
        yield f"{origin} is complete but has no rows."
    if delivery.strays:
        yield f"{origin} has a few stray rows for {describe(delivery.strays)}, outside its window. They are left out."
    for key in delivery.copies:
        yield f"{key} is a copy of another part, and is left out. Delete it."


def _beats(entry: Entry | None, delivery: Indexed) -> bool:
    """Tells whether what is stored stays, whatever the delivery holds."""
    if entry is None:
        return False
    is_rewritten = delivery.version == entry.version and delivery.contents != entry.input_hash
    is_beaten = delivery.version < entry.version or (is_rewritten and now() < delivery.at_rest_from)
    return delivery.version <= entry.accepted_empty or (entry.rows > 0 and is_beaten)
