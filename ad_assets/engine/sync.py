"""Where the answers of a sync come from: the planner, the source, and the user's acceptances."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from ad_assets.days import now
from ad_assets.engine.events import Answer, Event, Publish
from ad_assets.engine.planner import SyncRequest, check_accounts, in_order, plan
from ad_assets.engine.rebuild import archived_answers
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.engine.survey import Survey
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Reviews, Scope
from ad_assets.lake.findings import Finding, Severity, update_notes
from ad_assets.lake.ledger import Acceptance, Review
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table


def sync(run: Run, source: Source, request: SyncRequest) -> None:
    run_stages(run, request.tables, _fetched(run, source, request))


def _fetched(run: Run, source: Source, request: SyncRequest) -> Iterator[Event]:
    unreachable = None
    try:
        source.discover_once()
    except Problem as problem:
        unreachable = problem
        yield Finding.of(Severity.FAILED, problem)
    else:
        check_accounts(source, request)
    for tables in in_order(request.tables):
        with source.lake.reading_once(tables):
            work = plan(source, tables, request)
        try:
            if unreachable:
                raise unreachable
            yield from source.fetch(work, run.scratch)
        except StorageDown:
            raise
        except Problem as problem:
            yield from (item.failed(problem) for item in work)
        yield Publish()
        for table in tables:
            tried: dict[str, set[date]] = {item.account: set(item.days) for item in work if item.table is table}
            update_notes(source.lake, table, tried, run.answered[table], run.findings)
            run.touched[table].update(*tried.values())
            if request.accept_empty or request.accept_figures:
                yield from _accepted(run, source, table, request)


def _accepted(run: Run, source: Source, table: Table, request: SyncRequest) -> Iterator[Event]:
    """Acceptances are archived first, so that `rebuild` comes to the same result."""
    empty, reviews = [], Reviews()
    for status in Survey(source, table).statuses(request.days):
        if (entry := status.entry) and request.accepts(table, status):
            if status.settled_by == "--accept-empty":
                empty.append(Scope(status.account, [status.day], entry.newest_empty, entry.input_hash))
                continue
            amount = entry.hold.amount if entry.hold else sum(entry.amounts(str(table.money)).values(), Decimal())
            accepted = Acceptance((entry.hold or entry).version, amount)
            reviews.setdefault(status.day, {})[status.account] = Review(accepted=accepted)
    if empty:
        yield Answer(table, Manifest(scopes=empty, fetched_at=now(), accepted=True))
        yield Publish()
    if reviews:
        source.context.archive.keep_reviews(table, reviews)
        yield from archived_answers(run, source, table, min(reviews), max(reviews))
