"""The one planner: which days of which accounts a run is to fetch."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from ad_assets.engine.group import TableGroup
from ad_assets.engine.source import WorkItem
from ad_assets.engine.states import DayStatus
from ad_assets.engine.survey import Survey
from ad_assets.errors import BadUsage
from ad_assets.lake.table import Table


@dataclass(frozen=True)
class SyncRequest:
    """What a run is asked to do."""

    tables: Sequence[Table]
    days: Sequence[date] | None = None
    """These are fetched again. Without them, what is due is."""
    accounts: Collection[str] = ()
    accept_empty: bool = False
    accept_figures: bool = False

    def covers(self, table: Table, account: str) -> bool:
        return not self.accounts or table.account is None or account in self.accounts

    def accepts(self, table: Table, status: DayStatus) -> bool:
        flags = {"--accept-empty": self.accept_empty, "--accept-figures": self.accept_figures}
        return flags.get(status.settled_by, False) and self.covers(table, status.account)


def plan(group: TableGroup, table: Table, request: SyncRequest) -> list[WorkItem]:
    """Soonest to expire first."""
    survey, days = Survey(group, table), dict[str, set[date]]()
    for status in survey.open_statuses() if request.days is None else survey.statuses(request.days):
        if status.fetchable and (status.due or request.days is not None) and request.covers(table, status.account):
            days.setdefault(status.account, set()).add(status.day)
            for day in (doubt.evidence_day for doubt in status.doubts if request.days is None):
                if day and not survey.policies[status.account].absence(day):
                    days[status.account].add(day)
    work = [WorkItem(table, survey.policies[key], sorted(some), request.accept_empty) for key, some in days.items()]
    return sorted(work, key=lambda item: item.policy.expires(item.days[0]))


def check_accounts(group: TableGroup, request: SyncRequest) -> None:
    """Refuses an account that the tables do not have, unless some of theirs are not known yet."""
    policies = [
        policy for table in request.tables if table.account and request.accounts for policy in group.policies(table)
    ]
    known = {policy.account for policy in policies}
    has_accounts = any(table.account for table in request.tables)
    if has_accounts and (unknown := set(request.accounts) - known) and not any(each.placeholder for each in policies):
        raise BadUsage(
            f"{', '.join(sorted(unknown))} is not among the accounts that have these tables switched on: "
            f"{', '.join(sorted(known)) or 'there are none'}."
        )


def in_order(tables: Sequence[Table]) -> list[list[Table]]:
    """In rounds, so that each table comes after those that it is made from."""
    waiting, rounds = list(tables), []
    while waiting:
        names = {table.name for table in waiting}
        rounds.append([table for table in waiting if names.isdisjoint(table.inputs)])
        waiting = [table for table in waiting if table not in rounds[-1]]
    return rounds
