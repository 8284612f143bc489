"""The states of many tables, days and accounts in a few paragraphs, for alerts and for a run's log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from ad_assets.days import between, describe, spans
from ad_assets.engine.states import DayStatus, State, settling_command
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table

_NAMED_AT_MOST = 3
_LONGEST_REASON = 400

TableStatus = tuple[Table, DayStatus]


class Paragraph(NamedTuple):
    """Some text, and the statuses that it speaks for."""

    text: str
    covers: list[TableStatus]


def fold(statuses: Iterable[TableStatus]) -> Iterator[Paragraph]:
    """Money that the user can vouch for gets a paragraph for each account and run of days. It comes first."""
    to_settle: dict[tuple[Table, State, str, str], dict[date, DayStatus]] = defaultdict(dict)
    others: dict[tuple[str, State], list[TableStatus]] = defaultdict(list)
    for table, status in statuses:
        if status.settled_by:
            to_settle[table, status.state, status.account, status.settled_by][status.day] = status
        else:
            others[table.source, status.state].append((table, status))
    alike: dict[object, list[TableStatus]] = defaultdict(list)
    for (table, *cause), by_day in to_settle.items():
        for span in spans(by_day):
            alike[table.source, *cause, span] += [(table, by_day[day]) for day in between(*span)]
    yield from (Paragraph(_with_amounts(some), some) for some in alike.values())
    yield from (Paragraph(_with_meaning(some), some) for some in others.values())


def is_snapshot(table: Table) -> bool:
    return table.name.endswith("_snapshot")


def accounts_in_words(accounts: Iterable[str]) -> str:
    ids = sorted(set(accounts) - {""})
    return f"account {ids[0]}" if len(ids) == 1 else f"{len(ids)} accounts ({', '.join(ids)})" if ids else ""


def days_in_words(days: Iterable[date]) -> str:
    return listed(describe(set(days)).split(", "), ", ")


def _with_amounts(some: list[TableStatus]) -> str:
    """The amounts are those of the first table. The command settles them all."""
    table, *also = dict.fromkeys(table for table, _ in some)
    days = [status for each, status in some if each is table]
    first, more = days[0], len(days) - _NAMED_AT_MOST
    command = settling_command(first.settled_by, table, first.account, first.day, days[-1].day, also)
    return "\n".join(
        [
            _heading(some),
            *(f"• {describe([status.day])}: {_brief(status.reason)}" for status in days[:_NAMED_AT_MOST]),
            *[f"• And {more} more."] * (more > 0),
            f"{first.state.cure} If the vendor is right, run `{command}`",
        ]
    )


def _with_meaning(some: list[TableStatus]) -> str:
    state = some[0][1].state
    reasons = list(dict.fromkeys(status.reason for _, status in some if status.reason))
    if state is State.EXPIRED and any(is_snapshot(table) for table, _ in some):
        reasons.append("A snapshot has no past: it can only be taken on its own day.")
    lines = [f"• {_brief(reason)}" for reason in reasons[:_NAMED_AT_MOST]]
    return "\n".join([_heading(some), *lines, f"{state.meaning} {state.cure}".strip()])


def _heading(some: list[TableStatus]) -> str:
    names = list(dict.fromkeys(table.name for table, _ in some))
    tables = ", ".join(names) if len(names) <= _NAMED_AT_MOST else f"{names[0]} and {len(names) - 1} more tables"
    parts = (tables, accounts_in_words(s.account for _, s in some), days_in_words(s.day for _, s in some))
    return f"{some[0][1].state.capitalize()}: {'; '.join(filter(None, parts))}."


def _brief(reason: str) -> str:
    return reason if len(reason) <= _LONGEST_REASON else f"{reason[:_LONGEST_REASON]}…"
