"""What is worth a line to the people who read the totals, though nothing is wrong."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple

from ad_assets.days import now, today
from ad_assets.engine.status.notices import SHOWN_FOR, Notice, unusual_days
from ad_assets.lake.ledger import fingerprint
from ad_assets.models import clients, closes
from ad_assets.models.inputs import MONEY, Inputs
from ad_assets.models.queries import query
from ad_assets.models.tables import CLIENT_DAILY, REVENUE, SPEND

_OVERRUN = Decimal("1.1")


class _Change(NamedTuple):
    """How a closed month's money differs now, in words, and when its days last changed."""

    amounts: str
    changed_at: datetime | None


def notices(inputs: Inputs) -> Iterator[Notice]:
    for table in dict.fromkeys(feed.table for feed in inputs.feeds(*MONEY)):
        if table.money and table in inputs.owners[table].tables:
            yield from unusual_days(inputs.owners[table], table)
    yield from _changes_in_closed_months(inputs)
    yield from _overruns(inputs)


def _overruns(inputs: Inputs) -> Iterator[Notice]:
    """Each is told once for a month and budget."""
    lake, month = inputs.lake, today().replace(day=1)
    if all(client.budget(month) is None for client in inputs.served.values()):
        return
    digests = {day: each.digest for day, each in lake.summaries(CLIENT_DAILY, closes.days_of(month)).items()}

    def overruns(_: object) -> dict[date, list[Notice]]:
        from ad_assets.lake.query import View, sql  # DuckDB is slow to import.

        rows = clients.pacing(
            lake, sql(lake, "FROM ads.client_daily", {CLIENT_DAILY.name: View(CLIENT_DAILY, digests)})
        )
        return {month: [_overrun(row) for row in rows if _expected(row) > row["budget"] * _OVERRUN]}

    yield from lake.derived(CLIENT_DAILY, "overruns", list[Notice], {month: fingerprint(*digests.items())}, overruns)[
        month
    ]


def _expected(row: dict) -> Decimal:
    return max(row["spend"], row["projected_spend"] or Decimal())


def _overrun(row: dict) -> Notice:
    text = "{client} has spent {spend:,.0f} {currency} up to {last_finished_day}, "
    text += "of a budget of {budget:,.0f} for {month}."
    text += " It is on course for {projected_spend:,.0f}." if row["projected_spend"] else ""
    text += " {daily_allowance:,.0f} a day would keep to the budget." if row["daily_allowance"] else ""
    return Notice("ads", "budget {client} {month} {budget}".format(**row), text.format(**row))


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
