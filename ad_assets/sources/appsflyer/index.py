"""Which days each delivery holds. Only its rows tell, so the answer is kept in the working state."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from statistics import median_low
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from ad_assets.days import DAY
from ad_assets.lake.conform import Rejected
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import Changed
from ad_assets.sources.appsflyer.deliveries import Delivery, reprocessed, window
from ad_assets.sources.appsflyer.parts import contents
from ad_assets.threads import side_by_side

_STATE = "appsflyer/deliveries"
_COPIED_WITHIN = timedelta(minutes=15)
_WESTERNMOST_USUAL_ZONE = ZoneInfo("America/Los_Angeles")
_STRAY_SHARE = 0.1


class Indexed(msgspec.Struct, array_like=True, gc=False):
    """A delivery's entry in the index."""

    table: str
    dt: date
    version: str
    contents: str
    at_rest_from: datetime
    """From this moment on, the delivery may replace rows that were read from it under the same marker."""
    open_from: date
    """This is the first day that had not ended in all of its zones."""
    days: list[date]
    """It has rows for these days."""
    strays: list[date]
    """These are days outside its window, of which it has too few rows to speak for them."""
    copies: list[str]
    """These are parts that repeat another."""

    @property
    def window(self) -> list[date]:
        return window(self.table, self.dt)


def stored_index(lake: Lake) -> dict[str, Indexed]:
    """Returns the index by origin."""
    return lake.state(_STATE, Indexed)


def update_index(lake: Lake, found: Sequence[Delivery], months: Sequence[str], seconds: float) -> dict[str, Indexed]:
    """Adds all that was found in these months to the index. Those that find no time are left for the next call."""
    known, deadline = stored_index(lake), time.monotonic() + seconds
    new = [each for each in found if each.origin not in known or known[each.origin].contents != each.contents]
    read = side_by_side(lambda delivery: _indexed(delivery) if time.monotonic() < deadline else None, new)
    learnt = {delivery.origin: indexed for delivery, indexed in read.items() if indexed}
    gone = {origin for origin, indexed in known.items() if str(indexed.dt)[:7] in months}
    gone -= {delivery.origin for delivery in found}

    def updated(index: dict[str, Indexed]) -> dict[str, Indexed]:
        return {origin: indexed for origin, indexed in index.items() if origin not in gone} | learnt

    if learnt or gone:
        lake.update_state(_STATE, Indexed, updated)
    return updated(known)


def _indexed(delivery: Delivery) -> Indexed:
    rows_by_day, zones, seen, copies = Counter[date](), set[str | None](), set[str](), []
    for part in delivery.parts:
        try:
            found = contents(delivery.storage, delivery.table, part.key, part.tag)
        except (Rejected, Changed):
            rows_by_day.update(window(delivery.table.name, delivery.dt))  # Loading them will fail with the cause.
            continue
        if found.rows_by_day and found.identity in seen:
            copies.append(part.key)
        else:
            rows_by_day += found.rows_by_day
            zones |= found.zones
            seen.add(found.identity)
    strays = _strays(delivery, rows_by_day)
    # With no rows at all, "no spend" cannot be told from "not delivered": such days stay partial.
    todays = [delivery.marked_at.astimezone(_zone(name)).date() for name in zones] or [date.min]
    # Parts newer than their marker are being rewritten, or copied by a tool that took the marker first.
    written_at = datetime.fromtimestamp(max((part.modified for part in delivery.parts), default=0), UTC)
    return Indexed(
        delivery.table.name,
        delivery.dt,
        delivery.version,
        delivery.contents,
        written_at + _COPIED_WITHIN if written_at > delivery.marked_at else datetime.fromtimestamp(0, UTC),
        min(delivery.dt, *todays),
        sorted(rows_by_day.keys() - strays),
        strays,
        copies,
    )


def _strays(delivery: Delivery, rows_by_day: Counter[date]) -> list[date]:
    """AppsFlyer's offsets are no filter: a day beyond them counts if it is delivered like the others."""
    expected = {delivery.dt + DAY, *window(delivery.table.name, delivery.dt), *reprocessed(delivery.dt)}
    usual = median_low([rows for day, rows in rows_by_day.items() if day in expected] or [0])
    return sorted(day for day, rows in rows_by_day.items() if day not in expected and rows < _STRAY_SHARE * usual)


def _zone(name: str | None) -> tzinfo:
    """AppsFlyer does not document how it writes a zone. Where it cannot be told, no day may end early."""
    if offset := re.fullmatch(r"\(?(?:UTC|GMT)? ?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?\)?.*", str(name)):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(str(name))
    return _WESTERNMOST_USUAL_ZONE
