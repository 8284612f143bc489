"""Where the answers of a sync come from: the planner, the source, and a person's word."""

from collections.abc import Generator, Iterator, Sequence
from datetime import date

from ad_assets.engine.events import Event, Overtaken, Publish, WorkItem
from ad_assets.engine.planner import SyncRequest, check_accounts, plan, plan_confirmations
from ad_assets.engine.run import Run
from ad_assets.engine.settling import accept_empty, settle_figures
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.engine.status.upkeep import note_upkeep
from ad_assets.errors import Problem
from ad_assets.lake.findings import Finding, Severity, update_notes
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table, in_rounds

_OVERTAKEN = "Another day has closed, and its money comes first. A later sync carries on."


def sync(run: Run, source: Source, request: SyncRequest) -> None:
    run_stages(run, request.tables, _events(run, source, request))
    if request.days is None:
        note_upkeep(source)


def _events(run: Run, source: Source, request: SyncRequest) -> Iterator[Event]:
    unreachable = None
    try:
        source.discover_once()
    except Problem as problem:
        unreachable = problem
        yield Finding.of(Severity.FAILED, problem)
    else:
        check_accounts(source, request)
    # The word comes first, so that it is about the answer that was shown and no later one.
    yield from settle_figures(run, source, request)
    for tables in in_rounds(request.tables):
        with source.lake.reading_once(tables):
            work = plan(source, tables, request)
        yield from _fetched(run, source, work, unreachable)
        with source.lake.reading_once([]):
            confirmations = plan_confirmations(source, [i for i in work if run.answered[i.table]], request)
        if confirmations:
            yield from _fetched(run, source, confirmations, unreachable)
        for table in tables:
            _note_tried(run, table, [*work, *confirmations])
    yield from accept_empty(run, source, request)


def _fetched(run: Run, source: Source, work: Sequence[WorkItem], unreachable: Problem | None) -> Iterator[Event]:
    """Yields the source's events for the work. A run that outlasts a day plans again, but only once."""
    overtaken = yield from _fetched_once(run, source, work, unreachable)
    if overtaken:
        tables = list(dict.fromkeys(item.table for item in work))
        due = SyncRequest(tables, accounts={item.account for item in work})
        overtaken = yield from _fetched_once(run, source, plan(source, tables, due, overtaken), unreachable)
    for item in overtaken:
        yield Finding.of(Severity.POSTPONED, _OVERTAKEN, item.table, item.account, item.days)


def _fetched_once(
    run: Run, source: Source, work: Sequence[WorkItem], unreachable: Problem | None
) -> Generator[Event, None, list[WorkItem]]:
    """Returns the work that has given way."""
    overtaken = []
    try:
        if unreachable:
            raise unreachable
        for event in source.fetch(work, run.scratch):
            if isinstance(event, Overtaken):
                overtaken += event.work
            else:
                yield event
    except StorageDown:
        raise
    except Problem as problem:
        yield from (item.failed(problem) for item in work)
    yield Publish()
    return overtaken


def _note_tried(run: Run, table: Table, work: Sequence[WorkItem]) -> None:
    tried: dict[str, set[date]] = {}
    for item in (item for item in work if item.table is table):
        tried.setdefault(item.account, set()).update(item.days)
    update_notes(run.group.lake, table, tried, run.answered[table], run.findings)
    run.touched[table].update(*tried.values())
