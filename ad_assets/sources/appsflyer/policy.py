"""Only what has been delivered can be fetched."""

from collections.abc import Iterable
from datetime import date

from ad_assets.days import DAY, now, today
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.states import State
from ad_assets.lake.ledger import Entry
from ad_assets.sources.appsflyer.index import Indexed

_LAST_RESTATED_AFTER = 88 * DAY


class DeliveryPolicy(FetchPolicy):
    """AppsFlyer's fetch policy: a day is read when a new delivery speaks for it."""

    def __init__(self, deliveries: Iterable[Indexed], is_required: bool) -> None:
        super().__init__()
        self._today, self._first_dt, self._is_required = today(), date.max, is_required
        self._newest: dict[date, Indexed] = {}
        self._newest_with_rows: dict[date, Indexed] = {}
        for delivery in sorted(deliveries, key=lambda delivery: delivery.version):
            self._first_dt = min(self._first_dt, delivery.dt)
            self._newest |= dict.fromkeys(delivery.window + delivery.days, delivery)
            self._newest_with_rows |= dict.fromkeys(delivery.days, delivery)

    def absence(self, day: date) -> State | None:
        if day in self._newest:
            return None
        if not self._newest and not self._is_required:
            return State.UNAVAILABLE
        if (self._newest and day < self._first_dt) or self.settled(day):
            return State.EXPIRED
        return State.PENDING if day >= self._today - DAY else State.UNDELIVERED

    def on_offer(self, day: date) -> str:
        return self._newest[day].contents

    def outdated(self, day: date, entry: Entry) -> bool:
        return False

    def stale(self, day: date, entry: Entry) -> bool:
        if self._newest[day].version > entry.newest_version:
            return True
        best = self._newest_with_rows.get(day)
        if best is None or best.version <= entry.accepted_empty:
            return False
        # A copy that was caught midway has the same version, and on S3 so may a quick rewrite.
        read = entry.hold or entry
        rewritten = best.version == read.version and best.contents != read.input_hash and best.at_rest_from <= now()
        return not entry.rows or best.version > read.version or rewritten

    def settled(self, day: date) -> bool:
        return self._today - day > _LAST_RESTATED_AFTER
