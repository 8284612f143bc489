"""Decides which days of which accounts a run is to fetch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from ad_assets.days import now
from ad_assets.engine.events import WorkItem
from ad_assets.engine.group import TableGroup
from ad_assets.engine.states import DayStatus, State
from ad_assets.engine.status.decide import can_confirm
from ad_assets.engine.status.survey import Survey, survey_of
from ad_assets.engine.status.witnesses import MADE_WITHIN
from ad_assets.errors import BadUsage
from ad_assets.lake.findings import listed
from ad_assets.lake.table import Table


@dataclass(frozen=True)
class SyncRequest:
    """What a run is asked to do."""

    tables: Sequence[Table]
    days: Sequence[date] | None = None
    """These days are fetched again. With `None`, whatever is due is fetched."""
    accounts: Collection[str] = ()
    accept_empty: bool = False
    accept_figures: bool = False
    keep_stored: bool = False
    shown: str = ""
    """This is the mark of the figures that the person saw. Others are not accepted."""

    def __post_init__(self) -> None:
        if self.keep_stored and (self.accept_figures or self.accept_empty):
            raise BadUsage("The stored rows cannot be kept and the vendor's answer accepted too. Choose one.")
        if self.shown and not self.accept_figures:
            raise BadUsage("The mark of the figures that were shown serves only to accept them. Leave it out.")
        if self.accounts and (whole := [each.name for each in self.tables if each.partitioned and not each.account]):
            raise BadUsage(
                f"{listed(whole, ', ')} cannot be fetched or settled for one account: each day is stored for all at "
                "once. Leave out the account, or choose other tables."
            )

    def covers(self, table: Table, account: str) -> bool:
        return not self.accounts or table.account is None or account in self.accounts

    def accepts_as_empty(self, table: Table, status: DayStatus) -> bool:
        is_empty = status.is_in_question and status.entry is not None and status.entry.is_newest_empty
        return self.accept_empty and is_empty and self.covers(table, status.account)


def plan(
    group: TableGroup, tables: Sequence[Table], request: SyncRequest, left_over: Sequence[WorkItem] = ()
) -> list[WorkItem]:
    """Returns the work table by table, the soonest to expire first. `left_over` is added, whether or not it is due."""
    surveys = {table: survey_of(group, table) for table in tables}
    wanted: dict[Table, list[DayStatus]] = defaultdict(list)
    for table, survey in surveys.items():
        statuses = survey.open_statuses() if request.days is None else survey.statuses(request.days)
        chosen = [s for s in statuses if s.fetchable and (s.due or request.days is not None)]
        wanted[table] += (chosen := [status for status in chosen if request.covers(table, status.account)])
        wanted[table] += _of_items(survey, [item for item in left_over if item.table is table])
        witness = witness_to_fetch(group, table, chosen) if request.days is None else None
        if witness in surveys:
            wanted[witness] += _late_for(surveys[witness], list(filter(_is_suspect, chosen)))
    work = [item for table in tables for item in _work(surveys[table], wanted[table], request)]
    return sorted(work, key=lambda item: (tables.index(item.table), item.policy.expires(item.days[0])))


def plan_confirmations(group: TableGroup, done: Sequence[WorkItem], request: SyncRequest) -> list[WorkItem]:
    """Plans one more request where an empty day and its neighbour came in different reports."""
    work: list[WorkItem] = []
    for table in dict.fromkeys(item.table for item in done if item.table.money and not item.table.confirms_alone):
        survey, fetched = survey_of(group, table), {i.account: set(i.days) for i in done if i.table is table}
        wanted = [
            status
            for status in survey.statuses(survey.edges)
            if status.state is State.PARTIAL and status.account in fetched and status.fetchable
            if can_confirm(survey.policies[status.account], status)
            if any(fetched[status.account].intersection(doubt.edge or ()) for doubt in status.doubts)
        ]
        work += _work(survey, wanted, request)
    return work


def witness_to_fetch(group: TableGroup, table: Table, due: Iterable[DayStatus]) -> Table | None:
    """Returns the witness to fetch along with a held, doubtful or failed day, so that its next answer is checked."""
    is_wanted = not table.is_delivered and any(map(_is_suspect, due))
    return next(iter(group.witnesses(table)), None) if is_wanted else None


def _is_suspect(status: DayStatus) -> bool:
    return status.is_in_question or status.state is State.FAILED


def _work(survey: Survey, wanted: Iterable[DayStatus], request: SyncRequest) -> Iterator[WorkItem]:
    """Yields an item for each account. An empty day that is to be confirmed brings the day next to it."""
    by_account: dict[str, list[DayStatus]] = defaultdict(list)
    for status in wanted:
        by_account[status.account].append(status)
    for account, statuses in by_account.items():
        policy, edges = survey.policies[account], {d.edge for s in statuses for d in s.doubts if d.edge}
        edges = {edge for edge in edges if not survey.table.confirms_alone and not any(map(policy.absence, edge))}
        days = {status.day for status in statuses}.union(*edges)
        yield WorkItem(survey.table, policy, sorted(days), request.accept_empty, sorted(edges))


def _of_items(survey: Survey, items: Sequence[WorkItem]) -> list[DayStatus]:
    return _fetchable(survey, {(day, item.account) for item in items for day in item.days})


def _fetchable(survey: Survey, wanted: set[tuple[date, str]]) -> list[DayStatus]:
    statuses = survey.statuses(sorted({day for day, _ in wanted})) if wanted else ()
    return [status for status in statuses if status.fetchable and (status.day, status.account) in wanted]


def _late_for(witness: Survey, suspect: Sequence[DayStatus]) -> Iterator[DayStatus]:
    for status in _fetchable(witness, {(status.day, status.account) for status in suspect}):
        if status.entry is None or now() - status.entry.fetched_at > MADE_WITHIN / 2:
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
