"""Finds what the other reports of the same money say of a day."""

from collections.abc import Collection, Container, Iterator
from datetime import date, timedelta
from functools import cache

from ad_assets.engine.checks.figures import as_floats
from ad_assets.engine.checks.rules import Statement
from ad_assets.engine.group import TableGroup
from ad_assets.lake.lake import ARCHIVED
from ad_assets.lake.ledger import Entry, Ledger, made_at
from ad_assets.lake.table import Table

MADE_WITHIN = timedelta(hours=12)

Disputed = dict[str, list[date]]
"""By account, these are the days whose money has failed the tie-out."""


def disputed(group: TableGroup, table: Table) -> Disputed:
    """These days are compared with answers of any age, so that a doubt does not end when one side is read again."""
    known = group.lake.state(_record(group), list[date]) if group.witnesses(table) else {}
    return {key.partition(" ")[2]: days for key, days in known.items() if key.partition(" ")[0] == table.name}


def note_disputed(group: TableGroup, table: Table, found: Disputed, compared: Container[date]) -> None:
    """A dispute ends only when the day has been compared again, and so not when a table is lost."""
    days = {(a, day) for a, some in disputed(group, table).items() for day in some if day not in compared}
    by_account: dict[str, list[date]] = {}
    for account, day in sorted(days | {(account, day) for account, some in found.items() for day in some}):
        by_account.setdefault(f"{table.name} {account}", []).append(day)

    def change(known: dict[str, list[date]]) -> dict[str, list[date]]:
        return {key: some for key, some in known.items() if key.partition(" ")[0] != table.name} | by_account

    if change(known := group.lake.state(_record(group), list[date])) != known:
        group.lake.update_state(_record(group), list[date], change)


def _record(group: TableGroup) -> str:
    return f"{ARCHIVED}disputed/{group.name}"


class Witnesses:
    """The witnesses of some days of a table. Each is read only when those before it have not settled a day."""

    def __init__(self, group: TableGroup, table: Table, days: Collection[date], in_dispute: Disputed) -> None:
        self._table, self._others, self._disputed = table, group.witnesses(table), in_dispute

        @cache
        def ledgers(other: Table) -> dict[date, Ledger]:
            return group.lake.ledgers(other, days, damaged={})

        self._ledgers = ledgers

    def statements(self, day: date, account: str, own: Entry) -> Iterator[Statement]:
        """A report that is empty, partial or implausible in itself has no say."""
        any_age = own.imported or day in self._disputed.get(account, ())
        for table in self._others:
            other = self._ledgers(table).get(day, {}).get(account)
            if other is None or (other.imported and not own.imported):
                continue
            is_sound = other.rows and not (other.predates_rules or other.partial or other.flaw)
            if is_sound and (any_age or self._are_made_together(own.version, other.version)):
                yield Statement(table, as_floats(other.amounts(table.money)))
            hold = other.hold
            if hold and hold.is_plausible and self._are_made_together(own.version, hold.version):
                yield Statement(table, as_floats(hold.amounts))

    def _are_made_together(self, one: str, other: str) -> bool:
        if self._table.is_delivered:  # The last part of a version is when that report's folder was finished.
            return one.rpartition("/")[0] == other.rpartition("/")[0]
        return abs(made_at(one) - made_at(other)) <= MADE_WITHIN
