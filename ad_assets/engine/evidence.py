"""What a table's ledgers say when they are read together: its accounts, and the doubts about their days."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

import msgspec

from ad_assets.days import CURRENT, DAY
from ad_assets.engine.neighbours import WEEK, Neighbours, is_a_measure, is_accepted
from ad_assets.engine.states import Doubt
from ad_assets.engine.thresholds import Thresholds
from ad_assets.engine.witnesses import Witness, disagreements
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry, Ledger, fingerprint
from ad_assets.lake.table import Check, Table

_REACH = 21 * DAY
"""A day is judged by the week around it, and by its weekday in the two weeks before."""


class StoredAccount(NamedTuple):
    """What a table has ever held of an account."""

    first_day: date
    last_day: date
    first_with_rows: date

    @property
    def has_rows(self) -> bool:
        return self.first_with_rows < date.max


class Evidence(msgspec.Struct):
    """All that bears on a day's state and lies outside its own ledger."""

    accounts: dict[str, StoredAccount]
    doubts: dict[date, dict[str, tuple[Doubt, ...]]]
    tags: dict[date, str] = {}
    """Of the files that each day was weighed from."""


def evidence_of(lake: Lake, table: Table, witnesses: Sequence[Witness], limits: Thresholds) -> Evidence:
    """It is weighed again only when a file of the table or of a witness has changed."""

    files = [lake.files(each) for each in (table, *(witness.table for witness in witnesses))]

    def weigh(ledgers: dict[date, Ledger]) -> Evidence:
        return weigh_ledgers(lake, table, ledgers, witnesses, limits)

    def ledgers_since(first: date) -> dict[date, Ledger]:
        return lake.ledgers(table, {day for day in files[0] if day >= first}, {}, files[0])

    def derive(_: object) -> dict[date, Evidence]:
        tags = {day: fingerprint(settings, [day in each and each[day].tag for each in files]) for day in files[0]}
        earlier = lake.last_derived(table, "evidence", Evidence) or Evidence({}, {})
        changed = min((day for day, _ in tags.items() ^ earlier.tags.items()), default=None)
        evidence = earlier if changed is None else reweigh(table, earlier, changed, ledgers_since, weigh)
        return {CURRENT: msgspec.structs.replace(evidence, tags=tags)}

    settings = fingerprint(limits.model_dump(), [witness.table.name for witness in witnesses])
    tag = fingerprint(settings, [[file[:2] for file in each.values()] for each in files])
    return lake.derived(table, "evidence", Evidence, {CURRENT: tag}, derive)[CURRENT]


def reweigh(
    table: Table,
    earlier: Evidence,
    changed: date,
    ledgers_since: Callable[[date], dict[date, Ledger]],
    weigh: Callable[[dict[date, Ledger]], Evidence],
) -> Evidence:
    """The same as weighing all days, when none before `changed` has changed. Years of days take too long for that.

    Doubts spread from day to day, but not across weeks that are stored and not in doubt.
    So the earlier result serves up to such weeks.
    """
    if not table.partitioned or not earlier.accounts:
        return weigh(ledgers_since(date.min))
    for day in sorted(earlier.doubts, reverse=True):
        if changed - 2 * _REACH <= day < changed:
            changed = day
    first, seam = changed - 2 * _REACH, changed - _REACH
    recent = weigh(ledgers := ledgers_since(first))
    older = {name: account for name, account in earlier.accounts.items() if account.first_day < first}
    if not older:
        return recent
    for name in (name for name, old in older.items() if name in recent.accounts or old.last_day >= first):
        measures = [day for day in ledgers if name in ledgers[day] and is_a_measure(table, ledgers[day][name])]
        if min(sum(start <= day < start + _REACH for day in measures) for start in (first, seam)) < 2 * WEEK:
            return weigh(ledgers_since(date.min))
    if min(recent.doubts, default=changed) < changed:
        return weigh(ledgers_since(date.min))
    accounts = recent.accounts | older
    for name in older.keys() & recent.accounts.keys():
        old, new = older[name], recent.accounts[name]
        with_rows = old.first_with_rows if old.first_with_rows < first else new.first_with_rows
        accounts[name] = StoredAccount(old.first_day, new.last_day, with_rows)
    return Evidence(accounts, {day: each for day, each in earlier.doubts.items() if day < first} | recent.doubts)


def by_account(ledgers: dict[date, Ledger]) -> dict[str, dict[date, Entry]]:
    found: dict[str, dict[date, Entry]] = {}
    for day, ledger in ledgers.items():
        for account, entry in ledger.items():
            found.setdefault(account, {})[day] = entry
    return found


def weigh_ledgers(
    lake: Lake, table: Table, ledgers: dict[date, Ledger], witnesses: Sequence[Witness], limits: Thresholds
) -> Evidence:
    accounts = by_account(ledgers)
    evidence = Evidence({}, {})
    for name, entries in accounts.items():
        with_rows = (day for day, entry in entries.items() if entry.rows)
        evidence.accounts[name] = StoredAccount(min(entries), max(entries), min(with_rows, default=date.max))
    if table.money is None:
        return evidence

    def note(day: date, account: str, *doubts: Doubt) -> None:
        of_day = evidence.doubts.setdefault(day, {})
        of_day[account] = (*of_day.get(account, ()), *doubts)

    for (day, account), doubts in disagreements(lake, table, ledgers, witnesses, limits).items():
        note(day, account, *doubts)
    for account, entries in accounts.items():
        for day, entry in entries.items():
            if entry.flaw and not is_accepted(table, entry):
                note(day, account, Doubt(Check.CONTINUITY, "", entry.flaw))
        for neighbours in Neighbours.of_account(table, entries, limits):
            for day, doubt in neighbours.doubts().items():
                note(day, account, doubt)
    return evidence
