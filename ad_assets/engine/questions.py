"""Held and doubtful days, put to a person: what the vendor says, and the commands that settle it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from ad_assets.days import CURRENT, describe, spans
from ad_assets.engine.checks.figures import as_floats
from ad_assets.engine.states import DayStatus, State
from ad_assets.lake.ledger import fingerprint, is_import
from ad_assets.lake.table import Table

_DAYS_NAMED, _LONGEST_REASON = 3, 400

TableStatus = tuple[Table, DayStatus]


class Question(NamedTuple):
    """Consecutive days of one account, in one or more tables of a source. One command settles them all."""

    covers: list[TableStatus]

    @property
    def reasons(self) -> list[str]:
        """A line for each of the first few days, with the amounts of one table. Held days come first."""
        by_day: dict[date, TableStatus] = {}
        for table, status in sorted(self.covers, key=lambda each: (each[1].state is not State.HELD, each[1].day)):
            by_day.setdefault(status.day, (table, status))
        has_one_table = len({table for table, _ in self.covers}) == 1
        lines = [
            f"{describe([day])}{'' if has_one_table else f' in {table.name}'}: {brief(status.reason)}"
            for day, (table, status) in by_day.items()
        ]
        if (more := len(lines) - _DAYS_NAMED) > 0:
            return [*lines[:_DAYS_NAMED], f"And {more} more. `ads.coverage` has each day's reason."]
        return lines

    @property
    def answers(self) -> dict[str, str]:
        """The commands, by when each is the right one."""
        is_empty = all(status.entry and status.entry.is_newest_empty for _, status in self.covers)
        flag = "--accept-empty" if is_empty else f"--accept-figures --shown {mark_of(self.covers)}"
        holds = (status.entry.hold for _, status in self.covers if status.entry)
        whose = "imported file" if all(hold and is_import(hold.origin) for hold in holds) else "vendor"
        answers = {f"If the {whose} is right": self.command(flag)}
        if any(status.state is State.HELD for _, status in self.covers):
            answers["If the stored rows are right"] = self.command("--keep-stored")
        return answers

    @property
    def cure(self) -> str:
        answers = (f"{case}, run `{command}`" for case, command in self.answers.items())
        return "\n".join([State.HELD.cure, *answers])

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
    """Passes over the statuses that no word can settle."""
    by_account: dict[tuple[str, str], list[TableStatus]] = defaultdict(list)
    for table, status in statuses:
        if status.is_in_question:
            by_account[table.source, status.account].append((table, status))
    for of_account in by_account.values():
        for first, last in spans({status.day for _, status in of_account}):
            yield Question([(table, status) for table, status in of_account if first <= status.day <= last])


def mark_of(statuses: Iterable[TableStatus]) -> str:
    """It changes with the figures in question, so that a command which carries it accepts no others."""
    figures = [
        (table.name, status.day, status.account, sorted(as_floats(status.entry.newest_amounts(table.money)).items()))
        for table, status in statuses
        if status.entry
    ]
    return fingerprint(sorted(figures))[:6]


def brief(reason: str) -> str:
    """Cuts a long one at the end of a sentence, if it has any."""
    if len(reason) <= _LONGEST_REASON:
        return reason
    sentences, stop, _ = reason[:_LONGEST_REASON].rpartition(". ")
    return f"{sentences}. …" if stop else f"{reason[:_LONGEST_REASON]}…"
