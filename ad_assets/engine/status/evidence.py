"""What a table's ledgers say when they are read together. Each month is walked again only when its files change."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date

import msgspec

from ad_assets.days import between
from ad_assets.engine.checks.rules import Objection, Rule
from ad_assets.engine.group import TableGroup
from ad_assets.engine.status.walk import Account, Findings, Walk, open_pauses
from ad_assets.engine.status.witnesses import Disputed, disputed
from ad_assets.lake.ledger import Entry, Ledger, fingerprint
from ad_assets.lake.table import Table


class Evidence:
    """The doubts about a table's days, and the accounts that have ever had rows in it."""

    def __init__(self, accounts: dict[str, Account], findings: Iterable[Findings], money: str = "") -> None:
        self.accounts, self._money = accounts, money
        self.compared: dict[date, int] = {}
        self.doubts: dict[date, dict[str, list[Objection]]] = {}
        for found in (*findings, Findings(list(open_pauses(accounts)))):
            self.compared |= found.compared
            for account, first, last, objection in found.doubts:
                for day in between(first, last):
                    self.doubts.setdefault(day, {}).setdefault(account, []).append(objection)

    def against(self, day: date, account: str, entry: Entry | None) -> tuple[Objection, ...]:
        """Returns the day's doubts. It has none if a person has vouched for it, or if it predates the rules."""
        doubts = self.doubts.get(day, {}).get(account)
        if not doubts or entry is None or entry.predates_rules or entry.is_vouched_for(self._money):
            return ()
        return tuple(each for each in doubts if not (each.edge and entry.partial))

    @property
    def disputed(self) -> Disputed:
        untied: Disputed = {}
        for day, of_day in sorted(self.doubts.items()):
            for account, doubts in of_day.items():
                if any(each.rule is Rule.TIE_OUT for each in doubts):
                    untied.setdefault(account, []).append(day)
        return untied


class _Month(msgspec.Struct):
    """What the walk found in a month, and its accounts at the end. Only the last month's are usually decoded."""

    findings: Findings
    accounts: msgspec.Raw


def evidence_of(group: TableGroup, table: Table) -> Evidence:
    return group.lake.once(_evidence_of, group, table)


def accounts_with_rows(group: TableGroup, table: Table) -> set[str]:
    """Returns the accounts that have ever had rows in the table."""
    return {name for name, account in evidence_of(group, table).accounts.items() if account.has_rows}


def evidence_if(group: TableGroup, table: Table, ledgers: Mapping[date, Ledger]) -> Evidence:
    """Returns the evidence that there would be if the table had these ledgers."""
    walk = Walk(group, table, disputed(group, table), {})
    return Evidence(walk.accounts, [walk.over(ledgers)], table.money)


def accounts_before(group: TableGroup, table: Table, day: date) -> dict[str, Account]:
    """Returns what the walk knows when it comes to this day."""
    first = day.replace(day=1)
    with group.lake.reading_once([]):
        walk, _ = _Months(group, table).before(first)
        walk.over(group.lake.ledgers(table, between(first, day)[:-1], damaged={}))
    return walk.accounts


def _evidence_of(group: TableGroup, table: Table) -> Evidence:
    with group.lake.reading_once([]):
        walk, findings = _Months(group, table).before(date.max)
    return Evidence(walk.accounts, findings, table.money)


class _Months:
    """The walk over a table's stored days, which this machine remembers as of the end of each month."""

    def __init__(self, group: TableGroup, table: Table) -> None:
        self._group, self._table, self._disputed = group, table, disputed(group, table)
        self._days: dict[date, list[date]] = defaultdict(list)
        tables = [table, *group.witnesses(table)]
        files = [group.lake.files(each) for each in tables]
        for day in sorted(files[0]):
            self._days[day.replace(day=1)].append(day)
        declared = [(each.name, each.money, each.traffic, each.sliced_by, each.confirms_alone) for each in tables]
        counted = [not group.may_lack(each, "") for each in tables]
        tag = fingerprint(group.context.thresholds.model_dump(), declared, counted)
        self._tags: dict[date, str] = {}
        for month, days in self._days.items():
            in_dispute = [
                (name, day) for name, some in self._disputed.items() for day in some if day.replace(day=1) == month
            ]
            of_days = [(day, [day in each and each[day].tag for each in files]) for day in days]
            self._tags[month] = tag = fingerprint(tag, of_days, sorted(in_dispute))

    def before(self, end: date) -> tuple[Walk, list[Findings]]:
        tags = {month: tag for month, tag in self._tags.items() if month < end}
        months = list(self._group.lake.derived(self._table, "evidence", _Month, tags, self._walk).values())
        accounts = msgspec.json.decode(months[-1].accounts, type=dict[str, Account]) if months else {}
        return Walk(self._group, self._table, self._disputed, accounts), [month.findings for month in months]

    def _walk(self, months: list[date]) -> dict[date, _Month]:
        """Each month's tag includes that of the month before, so these are the last ones."""
        (walk, _), walked = self.before(months[0]), {}
        for month in (month for month in self._days if months[0] <= month <= months[-1]):
            findings = walk.over(self._group.lake.ledgers(self._table, self._days[month], damaged={}))
            walked[month] = _Month(findings, msgspec.Raw(msgspec.json.encode(walk.accounts)))
        return walked
