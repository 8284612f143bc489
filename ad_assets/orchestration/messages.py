"""The states of many tables, days and accounts in a few paragraphs, for alerts and for a run's log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from ad_assets.days import describe
from ad_assets.engine.questions import TableStatus, brief, questions
from ad_assets.engine.states import State
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table

_NAMED_AT_MOST = 3


class Paragraph(NamedTuple):
    """Some text, and the statuses that it speaks for."""

    text: str
    covers: list[TableStatus]


def fold(statuses: Iterable[TableStatus]) -> Iterator[Paragraph]:
    """Money that a person can settle gets a paragraph for each account and run of days. It comes first."""
    statuses = list(statuses)
    for question in questions(statuses):
        lines = [_heading(question.covers), *(f"• {reason}" for reason in question.reasons), question.cure]
        yield Paragraph("\n".join(lines), question.covers)
    others: dict[tuple[str, State], list[TableStatus]] = defaultdict(list)
    for table, status in statuses:
        if not status.is_in_question:
            others[table.source, status.state].append((table, status))
    yield from (Paragraph(_with_meaning(some), some) for some in others.values())


def is_snapshot(table: Table) -> bool:
    return table.name.endswith("_snapshot")


def accounts_in_words(accounts: Iterable[str]) -> str:
    ids = sorted(set(accounts) - {""})
    return f"account {ids[0]}" if len(ids) == 1 else f"{len(ids)} accounts ({', '.join(ids)})" if ids else ""


def days_in_words(days: Iterable[date]) -> str:
    return listed(describe(set(days)).split(", "), ", ")


def _with_meaning(some: list[TableStatus]) -> str:
    state = some[0][1].state
    reasons = list(dict.fromkeys(status.reason for _, status in some if status.reason))
    if state is State.EXPIRED and any(is_snapshot(table) for table, _ in some):
        reasons.append("A snapshot has no past: it can only be taken on its own day.")
    lines = [f"• {brief(reason)}" for reason in reasons[:_NAMED_AT_MOST]]
    return "\n".join([_heading(some), *lines, f"{state.meaning} {state.cure}".strip()])


def _heading(some: list[TableStatus]) -> str:
    names = list(dict.fromkeys(table.name for table, _ in some))
    tables = ", ".join(names) if len(names) <= _NAMED_AT_MOST else f"{names[0]} and {len(names) - 1} more tables"
    parts = (tables, accounts_in_words(s.account for _, s in some), days_in_words(s.day for _, s in some))
    states = [state for state in State if any(status.state is state for _, status in some)]
    return f"{states[0].standing.capitalize()} ({', '.join(states)}): {'; '.join(filter(None, parts))}."
