"""Turns troubled days into paragraphs and commands, for `status`, `sync`, the alerts and Dagster."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ad_assets.days import CURRENT, describe, spans
from ad_assets.engine.checks.figures import as_floats
from ad_assets.engine.states import CUT_OFF, DayStatus, State
from ad_assets.lake.findings import listed
from ad_assets.lake.ledger import IMPORTED, fingerprint
from ad_assets.lake.table import Check, Table

_NAMED_AT_MOST, _LONGEST_REASON = 3, 400

TableStatus = tuple[Table, DayStatus]


class Question(NamedTuple):
    """Held or doubtful days that one command settles: a run of one account's days, in some tables of a source."""

    covers: list[TableStatus]

    @property
    def reasons(self) -> list[str]:
        """Each of the first few days gets a line, with the amounts of one table. Held days come first."""
        by_day: dict[date, TableStatus] = {}
        for table, status in sorted(self.covers, key=lambda each: (each[1].state is not State.HELD, each[1].day)):
            by_day.setdefault(status.day, (table, status))
        has_one_table = len({table for table, _ in self.covers}) == 1
        lines = [
            f"{describe([day])}{'' if has_one_table else f' in {table.name}'}: {_brief(status.reason)}"
            for day, (table, status) in by_day.items()
        ]
        if (more := len(lines) - _NAMED_AT_MOST) > 0:
            return [*lines[:_NAMED_AT_MOST], f"And {more} more. `ads.coverage` has each day's reason."]
        return lines

    @property
    def commands(self) -> dict[str, str]:
        """Each key says when its command is the right one."""
        is_empty = all(status.entry and status.entry.is_newest_empty for _, status in self.covers)
        flag = "--accept-empty" if is_empty else f"--accept-figures --shown {mark_of(self.covers)}"
        holds = (status.entry.hold for _, status in self.covers if status.entry)
        whose = "imported file" if all(hold and hold.api == IMPORTED for hold in holds) else "vendor"
        commands = {f"If the {whose} is right": self.command(flag)}
        if any(status.state is State.HELD for _, status in self.covers):
            commands["If the stored rows are right"] = self.command("--keep-stored")
        return commands

    @property
    def cure(self) -> str:
        lines = (f"{case}, run `{command}`" for case, command in self.commands.items())
        return "\n".join([State.HELD.cure, *lines])

    def command(self, flag: str) -> str:
        names = dict.fromkeys(table.name for table, _ in self.covers)
        days, account = [status.day for _, status in self.covers], self.covers[0][1].account
        words = ["ad-assets sync", *names]
        if min(days) != CURRENT:
            words.append(f"--from {min(days)} --to {max(days)}")
        if account:
            words.append(f"--account {shlex.quote(account)}")
        return " ".join([*words, flag])


def questions(statuses: Iterable[TableStatus]) -> Iterator[Question]:
    """Groups the held and doubtful days, and passes over all others."""
    by_account: dict[tuple[str, str], list[TableStatus]] = defaultdict(list)
    for table, status in statuses:
        if status.is_in_question:
            by_account[table.source, status.account].append((table, status))
    for of_account in by_account.values():
        for first, last in spans({status.day for _, status in of_account}):
            yield Question([(table, status) for table, status in of_account if first <= status.day <= last])


def mark_of(statuses: Iterable[TableStatus]) -> str:
    """Returns a short hash of the figures in question. A command that carries it accepts no others."""
    figures = [
        (table.name, status.day, status.account, sorted(as_floats(status.entry.newest_amounts(table.money)).items()))
        for table, status in statuses
        if status.entry
    ]
    return fingerprint(sorted(figures))[:6]


def causes(troubled: Sequence[TableStatus]) -> Iterator[str]:
    """Words each cause once for the terminal, where a command stands on a line of its own so that it can be copied."""
    for question in questions(troubled):
        commands = (f"{case}, run\n  {command}" for case, command in question.commands.items())
        yield "\n".join([*question.reasons, *commands])
    if lost := sorted({each.account for _, each in troubled if each.state is State.LOST} - {""}):
        yield f"Accounts: {listed(lost, ', ')}"
    yield from _other_reasons(troubled)


class Paragraph(NamedTuple):
    """Some text, and the statuses that it speaks for."""

    text: str
    covers: list[TableStatus]


def paragraphs(statuses: Iterable[TableStatus]) -> Iterator[Paragraph]:
    """Words the statuses for an alert or a run's log. The questions come before the other states."""
    statuses = list(statuses)
    for question in questions(statuses):
        yield _paragraph(question.covers, question.reasons, question.cure)
    others: dict[tuple[str, State], list[TableStatus]] = defaultdict(list)
    for table, status in statuses:
        if not status.is_in_question:
            others[table.source, status.state].append((table, status))
    for (_, state), some in others.items():
        reasons = _other_reasons(some)
        if state is State.EXPIRED and any(table.is_snapshot for table, _ in some):
            reasons.append("A snapshot has no past: it can only be taken on its own day.")
        yield _paragraph(some, map(_brief, reasons[:_NAMED_AT_MOST]), f"{state.meaning} {state.cure}".strip())


def complaint(table: Table, status: DayStatus, check: Check) -> str:
    """Returns why one account's day fails one of Dagster's checks. It is empty if the day passes."""
    if status.state in CUT_OFF and check is Check.CONTINUITY:
        reason, cure = status.reason or status.state.meaning, status.state.cure
    elif status.is_in_question and (reasons := [each.reason for each in status.doubts if each.rule.check is check]):
        reason, cure = _brief(listed(reasons, " ")), Question([(table, status)]).cure
    else:
        return ""
    whose = f" for {accounts_in_words([status.account])}" if status.account else ""
    return f"{status.state.capitalize()}{whose}. {reason} {cure}"


def accounts_in_words(accounts: Iterable[str]) -> str:
    ids = sorted(set(accounts) - {""})
    if len(ids) > 1:
        return f"{len(ids)} accounts ({', '.join(ids)})"
    return f"account {ids[0]}" if ids else ""


def days_in_words(days: Iterable[date]) -> str:
    return listed(describe(set(days)).split(", "), ", ")


def _other_reasons(statuses: Iterable[TableStatus]) -> list[str]:
    return list(dict.fromkeys(each.reason for _, each in statuses if each.reason and not each.is_in_question))


def _paragraph(some: list[TableStatus], reasons: Iterable[str], cure: str) -> Paragraph:
    names = list(dict.fromkeys(table.name for table, _ in some))
    tables = ", ".join(names) if len(names) <= _NAMED_AT_MOST else f"{names[0]} and {len(names) - 1} more tables"
    parts = (tables, accounts_in_words(s.account for _, s in some), days_in_words(s.day for _, s in some))
    states = [state for state in State if any(status.state is state for _, status in some)]
    heading = f"{states[0].standing.capitalize()} ({', '.join(states)}): {'; '.join(filter(None, parts))}."
    return Paragraph("\n".join([heading, *(f"• {reason}" for reason in reasons), cure]), some)


def _brief(reason: str) -> str:
    """Cuts a long reason at the end of a sentence, if it has any."""
    if len(reason) <= _LONGEST_REASON:
        return reason
    sentences, stop, _ = reason[:_LONGEST_REASON].rpartition(". ")
    return f"{sentences}. …" if stop else f"{reason[:_LONGEST_REASON]}…"
