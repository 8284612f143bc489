"""Takes a table's stored days through the rules, from the oldest on. A day in doubt is no measure for the next."""

from collections.abc import Iterator, Mapping
from datetime import date
from itertools import chain
from statistics import median_low
from typing import NamedTuple

import msgspec

from ad_assets.engine.checks.figures import Figures
from ad_assets.engine.checks.rules import FEWEST_DAYS, WEEK, Case, Objection, Rule, is_confirmed, objections
from ad_assets.engine.group import TableGroup
from ad_assets.engine.status.witnesses import Disputed, Witnesses
from ad_assets.lake.ledger import Ledger
from ad_assets.lake.table import Table


class Doubt(NamedTuple):
    """An objection to some consecutive days of an account."""

    account: str
    first: date
    last: date
    objection: Objection


class _Edge(msgspec.Struct, gc=False):
    """An end of a run of empty days."""

    day: date
    objection: Objection | None = None
    is_confirmed: bool = False


class Account(msgspec.Struct, gc=False):
    """What the walk has seen of an account so far."""

    first_day: date
    has_rows: bool = False
    previous: Figures | None = None
    weeks: dict[str, list[tuple[float, int]]] = {}
    """By slice, these are the money and the traffic of the last trusted days."""
    pauses: dict[str, _Edge] = {}
    """By slice, this is where the run of empty days that is under way began."""


class Findings(msgspec.Struct):
    """What the walk has found on some days."""

    doubts: list[Doubt] = []
    compared: dict[date, int] = {}
    """By day, this is how many accounts had something to be tied out against."""


class Walk:
    """Judges a table's days one after another. It can go on from the accounts of an earlier walk."""

    def __init__(self, group: TableGroup, table: Table, disputed: Disputed, accounts: dict[str, Account]) -> None:
        self._group, self._table, self._disputed, self.accounts = group, table, disputed, accounts

    def over(self, ledgers: Mapping[date, Ledger]) -> Findings:
        table, found = self._table, Findings()
        witnesses = Witnesses(self._group, table, ledgers, self._disputed)
        for day, ledger in sorted(ledgers.items()):
            for name, entry in ledger.items():
                account = self.accounts.get(name) or self.accounts.setdefault(name, Account(day))
                account.has_rows = account.has_rows or entry.rows > 0
                # Format 1 kept no slices, so its days would pass for empty ones.
                if table.money and not (table.sliced_by and entry.predates_rules):
                    self._judge(name, Figures.of(table, day, entry), witnesses, found)
        return found

    def _judge(self, name: str, figures: Figures, witnesses: Witnesses, found: Findings) -> None:
        table, account, day, entry = self._table, self.accounts[name], figures.day, figures.entry
        statements = iter(()) if entry.partial else witnesses.statements(day, name, entry)
        if first := next(statements, None):
            found.compared[day] = found.compared.get(day, 0) + 1
            statements = chain([first], statements)
        limits, may_lack = self._group.context.thresholds, self._group.may_lack
        case = Case(table, limits, figures, account.weeks, statements, may_lack, previous=account.previous)
        raised = objections(case) + ([Objection(Rule.ROWS, "", entry.flaw)] if entry.flaw else [])
        raised = [each for each in raised if self._applies(each, case)]
        found.doubts += [Doubt(name, day, day, each) for each in raised if not each.edge]
        if not entry.partial:
            self._learn(account, figures, {each.slice for each in raised if not each.edge})
        if figures.money or not entry.partial:
            found.doubts += self._follow_pauses(name, figures, {each.slice: each for each in raised if each.edge})
            account.previous = figures

    def _applies(self, objection: Objection, case: Case) -> bool:
        """A day that an earlier release stored is doubted only where that release could have doubted it."""
        is_previous = objection.edge and objection.edge[0] != case.candidate.day
        entry = (case.previous if is_previous and case.previous else case.candidate).entry
        if entry.predates_rules:
            return False
        if entry.predates_traffic and objection.rule in (Rule.PRICE, Rule.SILENCE):
            week = [money for money, _ in case.weeks.get(objection.slice, ())]
            return len(week) >= FEWEST_DAYS and median_low(week) >= case.limits.small(objection.slice)
        return not entry.is_vouched_for(self._table.money)

    def _learn(self, account: Account, figures: Figures, doubted: set[str]) -> None:
        for name, amount in figures.money.items():
            if amount > 0 and name not in doubted and "" not in doubted:
                week = account.weeks.setdefault(name, [])
                week.append((amount, figures.entry.traffic.get(name, 0)))
                del week[:-WEEK]

    def _follow_pauses(self, name: str, figures: Figures, silences: dict[str, Objection]) -> Iterator[Doubt]:
        """Yields the doubts about runs of empty days. A run is in doubt until one of its ends is confirmed."""
        account, previous = self.accounts[name], self.accounts[name].previous
        if previous is None or previous.money.keys() == figures.money.keys():
            return

        def edge(part: str, empty: Figures, beside: Figures) -> _Edge:
            return _Edge(empty.day, silences.get(part), is_confirmed(self._table, part, empty, beside))

        for part in previous.money.keys() - figures.money.keys():
            account.pauses[part] = edge(part, figures, previous)
        for part in sorted(figures.money.keys() - previous.money.keys()):
            start, end = account.pauses.pop(part, _Edge(account.first_day)), edge(part, previous, figures)
            if start.objection:
                yield Doubt(name, start.day, start.day if end.is_confirmed else end.day, start.objection)
            if end.objection:
                # Where each empty day is confirmed by its own answer, those before this one are.
                is_alone = start.is_confirmed or self._table.confirms_alone
                yield Doubt(name, end.day if is_alone else start.day, end.day, end.objection)


def open_pauses(accounts: Mapping[str, Account]) -> Iterator[Doubt]:
    """Yields the doubts about runs of empty days that have not ended."""
    for name, account in accounts.items():
        for start in account.pauses.values():
            if start.objection and account.previous:
                yield Doubt(name, start.day, account.previous.day, start.objection)
