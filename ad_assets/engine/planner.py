"""The one planner: which days of which accounts a run is to fetch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from ad_assets.days import now
from ad_assets.engine.group import TableGroup
from ad_assets.engine.source import WorkItem
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.survey import Survey
from ad_assets.engine.witnesses import MADE_WITHIN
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


def plan(group: TableGroup, tables: Sequence[Table], request: SyncRequest) -> list[WorkItem]:
    """For each table, the soonest to expire first."""
    surveys = {table: Survey(group, table) for table in tables}
    wanted: dict[Table, dict[str, set[date]]] = {table: defaultdict(set) for table in tables}
    for table, survey in surveys.items():
        suspect: dict[str, set[date]] = defaultdict(set)
        for status in survey.open_statuses() if request.days is None else survey.statuses(request.days):
            if status.fetchable and (status.due or request.days is not None) and request.covers(table, status.account):
                wanted[table][status.account].add(status.day)
                if request.days is None and status.state in (State.HELD, State.DOUBTFUL, State.FAILED):
                    days = {status.day, *(doubt.evidence_day for doubt in status.doubts if doubt.evidence_day)}
                    suspect[status.account] |= {d for d in days if not survey.policies[status.account].absence(d)}
        for account, days in suspect.items():
            wanted[table][account] |= days
        witness = next((each.table for each in group.witnesses(table) if not each.same_delivery), None)
        if suspect and witness in surveys:
            for status in _late_for(surveys[witness], suspect):
                wanted[witness][status.account].add(status.day)
    work = [
        WorkItem(table, surveys[table].policies[account], sorted(days), request.accept_empty)
        for table in tables
        for account, days in wanted[table].items()
    ]
    return sorted(work, key=lambda item: (tables.index(item.table), item.policy.expires(item.days[0])))


def _late_for(witness: Survey, suspect: dict[str, set[date]]) -> Iterator[DayStatus]:
    """A day that is asked for out of turn would otherwise get an answer that nothing checks."""
    for status in witness.statuses(sorted(set().union(*suspect.values()))):
        is_late = status.entry is None or now() - status.entry.fetched_at > MADE_WITHIN / 2
        if status.fetchable and is_late and status.day in suspect.get(status.account, ()):
            yield status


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
