"""What is worth a line to the people who read the totals, though nothing is wrong."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

from ad_assets.days import now
from ad_assets.engine.status.notices import SHOWN_FOR, Notice, unusual_days
from ad_assets.lake.ledger import fingerprint
from ad_assets.models import closes
from ad_assets.models.inputs import MONEY, Inputs
from ad_assets.models.queries import query
from ad_assets.models.tables import REVENUE, SPEND


class _Change(NamedTuple):
    """How a closed month's money differs now, in words, and when its days last changed."""

    amounts: str
    changed_at: datetime | None


def notices(inputs: Inputs) -> Iterator[Notice]:
    for table in dict.fromkeys(feed.table for feed in inputs.feeds(*MONEY)):
        if table.money and table in inputs.owners[table].tables:
            yield from unusual_days(inputs.owners[table], table)
    yield from _changes_in_closed_months(inputs)


def _changes_in_closed_months(inputs: Inputs) -> Iterator[Notice]:
    """The vendors' own amounts are compared, so neither a rate nor the sales that come late are news."""
    lake = inputs.lake
    if not (closed := closes.tags(lake)):
        return
    digests = [{day: each.digest for day, each in lake.summaries(table).items()} for table in (SPEND, REVENUE)]
    tags = {
        month: fingerprint(tag, [[each.get(day) for day in closes.days_of(month)] for each in digests])
        for month, tag in closed.items()
    }
    changes = lake.derived(
        closes.CLOSES, "changes", _Change, tags, lambda months: {month: _change(inputs, month) for month in months}
    )
    for month, (amounts, changed_at) in changes.items():
        if amounts and changed_at and now() - changed_at < SHOWN_FOR:
            name = closes.month_of(month)
            text = f"{name} has changed since its close: {amounts}. `ad-assets close {name} --diff` shows how."
            yield Notice("ads", f"close {name} {closed[month]}", text)


def _change(inputs: Inputs, month: date) -> _Change:
    from ad_assets.lake.query import View, sql  # DuckDB is slow to import.

    lake, days, close = inputs.lake, closes.days_of(month), closes.read(inputs.lake, closes.month_of(month))
    views = {table.name: View(table, days) for table in (SPEND, REVENUE)}
    rows = sql(lake, query("changes_since_close"), views, {"whole": close.whole}, {"closed": close.rows}).to_pylist()
    ledgers = (ledger for table in (SPEND, REVENUE) for ledger in lake.ledgers(table, days).values())
    changed_at = max(filter(None, (ledger[""].changed_at for ledger in ledgers)), default=None)
    amounts = (f"{row['measure']} {row['change']:+,.2f} {row['currency']}" for row in rows)
    return _Change(", ".join(amounts), changed_at)
