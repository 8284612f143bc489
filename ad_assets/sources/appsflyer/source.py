import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property

from ad_assets.days import DAY, between, now, today
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.publisher import Loader
from ad_assets.engine.source import Context, Source, WorkItem
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.conform import Rejected
from ad_assets.lake.findings import Severity
from ad_assets.lake.ledger import Entry
from ad_assets.lake.storage import Changed, Storage
from ad_assets.lake.table import Check, Table
from ad_assets.sources.appsflyer import deliveries, parts
from ad_assets.sources.appsflyer.deliveries import Delivery
from ad_assets.sources.appsflyer.index import Indexed, stored_index, update_index
from ad_assets.sources.appsflyer.policy import DeliveryPolicy
from ad_assets.sources.appsflyer.settings import AppsFlyerSettings
from ad_assets.sources.appsflyer.summary import compare_with_summary
from ad_assets.sources.appsflyer.tables import TABLES

_TICK_SECONDS = 20
_RECENT = 10 * DAY
_SECONDS_FOR_EACH_OLD_MONTH = 30


class AppsFlyer(Source):
    name = "appsflyer"
    tables = TABLES

    def __init__(self, settings: AppsFlyerSettings, context: Context) -> None:
        super().__init__(context)
        self.settings = settings
        self._found: list[Delivery] = []

    @cached_property
    def _index(self) -> dict[str, Indexed]:
        return stored_index(self.lake)

    @cached_property
    def bucket(self) -> Storage:
        return self.context.storage(self.settings.location, self.settings.s3)

    def schedules(self) -> dict[str, Sequence[Table]]:
        return {}

    def discover(self) -> None:
        self._found = self._look(self._months(self.context.start_date - DAY), math.inf)

    def discover_recent(self) -> None:
        """The recent folders, and one older month in turn: AppsFlyer may rewrite any folder."""
        recent = self._months(today() - _RECENT)
        older = [month for month in self._months(self.context.start_date - DAY) if month not in recent]
        turn = int(time.time() / _SECONDS_FOR_EACH_OLD_MONTH)
        self._look(recent + ([older[turn % len(older)]] if older else []), _TICK_SECONDS)

    def policies(self, table: Table) -> Iterator[FetchPolicy]:
        yield DeliveryPolicy(delivery for delivery in self._index.values() if delivery.table == table.name)

    def fetch(self, work: Sequence[WorkItem], loader: Loader) -> None:
        for item in work:
            self._load_newest(item, loader)
            loader.publish()

    def replay(self, table: Table, days: list[date], loader: Loader) -> None:
        """AppsFlyer's bucket is its own archive."""
        self.discover_once()
        self._load_newest(WorkItem(table, FetchPolicy(), days), loader)

    def decode(self, table: Table, answer: Manifest) -> Iterator[Stream]:
        delivery: Delivery = answer.facts["delivery"]
        if len(delivery.parts) < (most := self._index[delivery.folder].most_parts):
            raise Rejected(Check.ROW_COUNT, f"only {len(delivery.parts)} of its {most} parts are left")
        for part in delivery.parts:
            yield from parts.streams(self.bucket, part.key, part.tag, delivery.folder)
        if not deliveries.unchanged(self.bucket, delivery):
            raise Changed(delivery.folder)

    def review(self, loader: Loader) -> None:
        compare_with_summary(loader)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], str]]]:
        def newest() -> str:
            found = deliveries.find(self.bucket, [""])
            if not found:
                deliveries.check_prefix(self.bucket)
                raise Problem(
                    f"{self.bucket.url} is empty: it holds no complete delivery, one with a _SUCCESS file. "
                    "Check the Cost ETL connection in AppsFlyer, and that this is its prefix."
                )
            return f"{len(found)} complete deliveries, the newest {found[0].folder}"

        return [(f"AppsFlyer {self.settings.location}", newest)]

    def _look(self, months: list[str], seconds: float) -> list[Delivery]:
        found = deliveries.find(self.bucket, months)
        if not found:
            deliveries.check_prefix(self.bucket)
        self._index = update_index(self.lake, self.bucket, found, months, seconds)
        return found

    def _months(self, first: date) -> list[str]:
        return sorted({f"{day:%Y-%m}" for day in between(first, today() + DAY)})

    def _load_newest(self, item: WorkItem, loader: Loader) -> None:
        """Each day comes from the newest sound delivery that has rows for it."""
        stored = self.lake.ledgers(item.table, item.days, damaged={})
        open_days = set(item.days)
        found_empty: set[date] = set()
        for delivery in (each for each in self._found if each.table is item.table):
            indexed = self._index[delivery.folder]
            days, window = indexed.days, indexed.window
            # A delivery that is older than a day's stored rows cannot win it.
            open_days -= {
                day for day in open_days.intersection(days) if day in stored and _beats(stored[day][""], indexed)
            }
            with_rows = open_days.intersection(days)
            without = open_days.intersection(window) - with_rows - found_empty
            if not with_rows and not without:
                continue
            loader.progress(f"{item.table.name}: reading {delivery.folder}")
            if not days:
                loader.report(Severity.WARNING, f"{delivery.folder} is complete but has no rows.", item.table)
            # With no rows at all, "no spend" cannot be told from "not delivered": such days stay partial.
            open_from = delivery.dt if days else date.min
            scope = Scope("", sorted(with_rows | without), delivery.version, delivery.contents, open_from)
            answer = Manifest(
                scopes=[scope],
                fetched_at=delivery.marked_at,
                origin=delivery.folder,
                format="parquet" if with_rows else "",
                facts={"delivery": delivery},
            )
            loaded = loader.load(item.table, answer, excused=found_empty)
            open_days -= with_rows - loaded.rejected
            found_empty |= without - loaded.rejected
            loader.publish_if_waiting()


def _beats(entry: Entry, delivery: Indexed) -> bool:
    disturbed = (
        delivery.version == entry.version and delivery.contents != entry.settings_hash and now() < delivery.at_rest_from
    )
    return delivery.version <= entry.accepted_empty or (
        entry.rows > 0 and (delivery.version < entry.version or disturbed)
    )
