"""Fetches work in rounds, since one round can leave work to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from ad_assets.engine.events import Answer, Event, Publish
from ad_assets.engine.jobs import Tickets
from ad_assets.engine.loop import ReportLoop
from ad_assets.engine.planner import SyncRequest, plan
from ad_assets.engine.source import Source, WorkItem
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.ordering import Orders, split_by_api
from ad_assets.sources.amazon.refusals import CAMPAIGNS_SNAPSHOT, Refusals
from ad_assets.sources.amazon.timetable import Timetable

_OVERTAKEN = "Another day has closed, and its money comes first. A later sync carries on."


def fetch_in_rounds(source: Source, timetable: Timetable, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
    """Days that v3 has forgotten go to v1, and reports that are too large are split.

    A run that outlasts a day plans again, but only once.
    """
    tables = list(dict.fromkeys(item.table for item in work))
    again: SyncRequest | None = SyncRequest(tables, accounts={item.account for item in work})
    refusals = Refusals(source.lake, timetable.with_rows)
    while work:
        tickets = Tickets(source.lake, source.name)
        orders = Orders(timetable, tickets, refusals)
        jobs = orders.jobs(work)
        yield from orders.events
        for event in ReportLoop(source.name, timetable.accounts.settings, tickets, scratch).run(jobs):
            if isinstance(event, Answer) and event.manifest.asked:
                refusals.answered.update(scope.account for scope in event.manifest.scopes)
            yield event
        yield Publish()
        left = [split_by_api(item)[1] for item in _as_of_now(source, orders.too_old_for_v3)] + orders.too_large
        if orders.overtaken and again:
            left += [*orders.overtaken, *plan(source, tables, again)]
            again = None
        else:
            yield from (
                Finding.of(Severity.POSTPONED, _OVERTAKEN, i.table, i.account, i.days) for i in orders.overtaken
            )
        work = _as_of_now(source, left)
    if CAMPAIGNS_SNAPSHOT in tables:
        refusals.reopen_disproved()
    yield from refusals.findings()


def _as_of_now(source: Source, work: Sequence[WorkItem]) -> list[WorkItem]:
    """One item for each table and account, under the policy that now holds."""
    wanted: dict[Table, dict[str, set[date]]] = {}
    edges: dict[tuple[Table, str], set[tuple[date, date]]] = defaultdict(set)
    for item in work:
        edges[item.table, item.account].update(item.edges)
        wanted.setdefault(item.table, {}).setdefault(item.account, set()).update(item.days)
    return [
        WorkItem(table, policy, days, edges=sorted(edges[table, policy.account]))
        for table, accounts in wanted.items()
        for policy in source.policies(table)
        if (days := sorted(day for day in accounts.get(policy.account, ()) if not policy.absence(day)))
    ]
