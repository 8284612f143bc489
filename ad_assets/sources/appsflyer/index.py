"""Which days each delivery holds. Only its date column tells, so the answer is kept in the lake."""

import time
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta

import msgspec

from ad_assets.lake.conform import Rejected
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Changed, Storage
from ad_assets.sources.appsflyer.deliveries import Delivery, window
from ad_assets.sources.appsflyer.parts import days_in
from ad_assets.threads import side_by_side

_STATE = "appsflyer/deliveries"
_COPIED_WITHIN = timedelta(minutes=15)


class Indexed(msgspec.Struct, array_like=True, gc=False):
    table: str
    dt: date
    version: str
    contents: str
    most_parts: int
    """That it has had under this marker."""
    at_rest_from: datetime
    """From when it may replace rows that were read from it under the same marker."""
    days: list[date]
    """Those for which it has rows."""

    @property
    def window(self) -> list[date]:
        return window(self.table, self.dt)


def stored_index(lake: Lake) -> dict[str, Indexed]:
    """By folder."""
    return lake.state(_STATE, Indexed)


def update_index(
    lake: Lake, bucket: Storage, found: Sequence[Delivery], months: Sequence[str], seconds: float
) -> dict[str, Indexed]:
    """With all that was found in these months. Those that find no time are left for the next call."""
    known = stored_index(lake)
    deadline = time.monotonic() + seconds

    def read(delivery: Delivery) -> Indexed | None:
        if time.monotonic() > deadline:
            return None
        days: set[date] = set()
        for part in delivery.parts:
            try:
                days |= days_in(bucket, delivery.table, part.key, part.tag)
            except (Rejected, Changed):
                days.update(window(delivery.table.name, delivery.dt))  # loading them will fail with the cause
        return _indexed(delivery, days, known.get(delivery.folder))

    new = [each for each in found if each.folder not in known or known[each.folder].contents != each.contents]
    learnt = {each.folder: indexed for each, indexed in side_by_side(read, new).items() if indexed}
    gone = {folder for folder, indexed in known.items() if str(indexed.dt)[:7] in months} - {
        each.folder for each in found
    }

    def updated(index: dict[str, Indexed]) -> dict[str, Indexed]:
        return {folder: indexed for folder, indexed in index.items() if folder not in gone} | learnt

    if learnt or gone:
        lake.update_state(_STATE, Indexed, updated)
    return updated(known)


def _indexed(delivery: Delivery, days: set[date], before: Indexed | None) -> Indexed:
    """Parts newer than their marker are being rewritten, or copied by a tool that took the marker first."""
    most_parts = max(len(delivery.parts), before.most_parts if before and before.version == delivery.version else 0)
    written_at = datetime.fromtimestamp(max((part.modified for part in delivery.parts), default=0), UTC)
    if len(delivery.parts) < most_parts:
        at_rest_from = datetime.max.replace(tzinfo=UTC)
    else:
        at_rest_from = (
            written_at + _COPIED_WITHIN if written_at > delivery.marked_at else datetime.fromtimestamp(0, UTC)
        )
    table, contents = delivery.table.name, delivery.contents
    return Indexed(table, delivery.dt, delivery.version, contents, most_parts, at_rest_from, sorted(days))
