"""Fetches work in rounds, since one round can leave work to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from ad_assets.engine.events import Answer, Event, Overtaken, Publish, WorkItem
from ad_assets.engine.reports.job import Tickets
from ad_assets.engine.reports.loop import ReportLoop
from ad_assets.engine.source import Source
from ad_assets.lake.table import Table
from ad_assets.sources.amazon.ordering import Orders, split_by_api
from ad_assets.sources.amazon.reports.refusals import CAMPAIGNS_SNAPSHOT, Refusals
from ad_assets.sources.amazon.timetable import Timetable


def fetch_in_rounds(source: Source, timetable: Timetable, work: Sequence[WorkItem], scratch: Path) -> Iterator[Event]:
    """Days that v3 has forgotten go to v1 in the next round, and so do the halves of reports that were too large."""
    has_snapshot = any(item.table is CAMPAIGNS_SNAPSHOT for item in work)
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
        if orders.overtaken:
            yield Overtaken(orders.overtaken + left)
            break
        work = _as_of_now(source, left)
    if has_snapshot:
        yield from refusals.disproved()
    yield from refusals.findings()


def _as_of_now(source: Source, work: Sequence[WorkItem]) -> list[WorkItem]:
    """Returns one item for each table and account, under the policy that now holds."""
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
