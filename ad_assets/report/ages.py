"""What earlier days had sold when they were as old as the page's days are now. The footers' history tells it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from ad_assets.days import DAY, now
from ad_assets.engine.feeds import Feed
from ad_assets.lake.ledger import Change, Entry, Ledger
from ad_assets.report.selection import Selection, query_text
from ad_assets.report.sums import Sums

GROWS_FOR = 30 * DAY
"""Sales that were read at this age count as final."""
_SAME_AGE = timedelta(hours=12)
_SAME_COST = Decimal("0.25")
_COLUMNS = {"spend": "spend_on_sales", "sales": "attributed_sales", "orders": "orders"}


class _Reading(NamedTuple):
    """An account's day in one feed: its spend, sales and orders at the same age, and as they are now."""

    day: date
    account: str
    currency: str
    then: Sums
    latest: Sums


def at_equal_age(selection: Selection, sums: Mapping[date, Sums], later: Mapping[date, date]) -> dict[date, Sums]:
    """Returns the sums of the earlier days, which are the keys of `later`. What the history cannot say is None."""
    readings: dict[tuple, list[_Reading]] = defaultdict(list)
    for feed in (feed for feed in selection.feeds if "sales" in feed.given):
        for each in _readings(selection, feed, later):
            readings[each.day, feed.source, each.account, each.currency].append(each)
    young = {each.day for found in readings.values() for each in found if each.then != each.latest}
    rows = replace(selection, days=sorted(young)).query(query_text("sales")).to_pylist() if young else []
    counted = {(row["date"], row["source"], row["account_id"], row["currency"]): row for row in rows}
    stood = {day: dict(sums[day]) for day in later}
    for key, found in readings.items():
        of_day, row = stood[key[0]], counted.get(key)
        for name, column in _COLUMNS.items():
            then, latest = [each.then[name] for each in found], [each.latest[name] for each in found]
            if None in then + latest or (known := of_day[column]) is None:
                of_day[column] = None
            elif row:
                # A report may repeat another's campaigns, which count once. So the history gives only a proportion.
                was, now_is = sum(filter(None, then), Decimal()), sum(filter(None, latest), Decimal())
                rate = 1 if name == "orders" else Decimal(str(row["rate"] or 0))
                of_day[column] = known + (was - now_is) * (row[name] / now_is if now_is else 1) * rate
    return dict(stood)


def _readings(selection: Selection, feed: Feed, later: Mapping[date, date]) -> Iterator[_Reading]:
    """Yields nothing for an account's day whose later partner is final."""
    lake, table = selection.project.lake, feed.table
    ledgers = lake.ledgers(table, {*later, *later.values()}, damaged={})
    entries = {
        (day, account): entry
        for day in later
        for account, entry in ledgers.get(day, {}).items()
        if selection.accounts is None or not account or (feed.source, account) in selection.accounts
    }
    moments = {
        (day, account): read_at - (later[day] - day)
        for day, account in entries
        if (read_at := _read_at(ledgers.get(later[day], {}), account)).date() - later[day] < GROWS_FOR
    }
    # Each sync brings a new yesterday, whose history therefore shows that the account was read.
    days = {each for (day, _), moment in moments.items() for each in (day, moment.date() - DAY)}
    histories = lake.of_files(table, days, lambda file: file.history, damaged={})
    is_kept = table.account and {feed.column("spend"), feed.column("sales")} <= set(table.totals)
    reads: dict[str, set[datetime]] = defaultdict(set)
    for history in histories.values():
        for account, steps in history.items():
            reads[account].update(map(_made_at, steps))
    for (day, account), moment in moments.items():
        entry = entries[day, account]
        step = _step_at(moment, histories.get(day, {}).get(account, []), entry, reads[account])
        for currency in entry.totals:
            latest, then = _amounts(feed, entry, currency), _amounts(feed, step or entry, currency)
            is_known = step and is_kept and _has_same_cost(selection, currency, then, latest)
            yield _Reading(day, account, currency, then if is_known else dict.fromkeys(_COLUMNS), latest)


def _read_at(ledger: Ledger, account: str) -> datetime:
    """An account that no longer has an answer for the day is as old as the others."""
    return ledger[account].made_at if account in ledger else max((e.made_at for e in ledger.values()), default=now())


def _step_at(moment: datetime, steps: Sequence[Change], entry: Entry, reads: Iterable[datetime]) -> Change | None:
    """A read that changes nothing leaves no step. So an older step counts only if the account was read at the time."""
    if near := [step for step in steps if abs(_made_at(step) - moment) <= _SAME_AGE]:
        found = min(reversed(near), key=lambda step: abs(_made_at(step) - moment))
    elif before := [step for step in steps if _made_at(step) < moment]:
        has_lasted = before[-1] is steps[-1] and entry.made_at >= moment
        if not has_lasted and all(abs(read - moment) > _SAME_AGE for read in reads):
            return None
        found = before[-1]
    else:
        return None
    return None if found.partial else found


def _made_at(step: Change) -> datetime:
    return step.made_at or step.at


def _amounts(feed: Feed, figures: Change | Entry, currency: str) -> Sums:
    totals = figures.totals.get(currency, {})
    money = {name: totals.get(feed.column(name)) or Decimal() for name in ("spend", "sales")}
    orders = figures.orders if figures.totals else 0
    return money | {"orders": None if orders is None else Decimal(orders)}


def _has_same_cost(selection: Selection, currency: str, then: Sums, latest: Sums) -> bool:
    """An answer whose cost has since been corrected was wrong, and not just young."""
    was, cost = then["spend"] or Decimal(), latest["spend"] or Decimal()
    small = Decimal(selection.project.context.thresholds.small(currency))
    return abs(was - cost) <= max(was * _SAME_COST, cost * _SAME_COST, small)
