"""One run of one source: plan, fetch, publish, and leave notes for the next."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from ad_assets.days import now
from ad_assets.engine.planner import SyncRequest, plan, survey
from ad_assets.engine.publisher import Loader
from ad_assets.engine.source import ImportOptions, Source, WorkItem
from ad_assets.errors import BadUsage, Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.findings import Severity, update_notes
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table

IMPORTED = "import"


def loader_for(source: Source, scratch: Path, progress: Callable[[str], None]) -> Loader:
    return Loader(source.lake, partial(_decode, source, scratch), scratch, progress)


def _decode(source: Source, scratch: Path, table: Table, answer: Manifest) -> Iterable[Stream]:
    if answer.format != IMPORTED:
        yield from source.decode(table, answer)
        return
    with NamedTemporaryFile(dir=scratch) as copy:
        source.context.archive.open(answer.payloads[0]).download(copy.name, buffer_size=8 << 20)
        options = ImportOptions(**answer.facts["options"])
        yield from ([rows] for rows in source.read_file(table, Path(copy.name), answer.facts["name"], options)[1])


def refresh(source: Source, request: SyncRequest, loader: Loader) -> list[WorkItem]:
    """Returns what it tried. The loader holds how that went."""
    unreachable = None
    try:
        source.discover_once()
    except Problem as problem:
        unreachable = problem
        loader.report(Severity.FAILED, problem)
    else:
        _check_accounts(source, request)
    tried: list[WorkItem] = []
    for tables in stages(request.tables):
        with source.lake.listed(tables):
            work = [item for table in tables for item in plan(source, table, request)]
        tried += work
        try:
            if unreachable:
                raise unreachable
            source.fetch(work, loader)
            loader.publish()
        except StorageDown:
            raise
        except Problem as problem:
            for item in work:
                loader.report(Severity.FAILED, problem, item.table, item.account, item.days)
        for table in tables:
            if request.accept_empty:
                _accept_empty(source, table, request, loader)
            days: dict[str, set[date]] = {item.account: set(item.days) for item in work if item.table is table}
            update_notes(source.lake, table, days, loader.findings)
    source.review(loader)
    return tried


def stages(tables: Sequence[Table]) -> list[list[Table]]:
    """Each table comes after those that it is made from."""
    waiting, ordered = list(tables), []
    while waiting:
        names = {table.name for table in waiting}
        ordered.append([table for table in waiting if names.isdisjoint(table.inputs)])
        waiting = [table for table in waiting if table not in ordered[-1]]
    return ordered


def _check_accounts(source: Source, request: SyncRequest) -> None:
    tables = [table for table in request.tables if table.account and request.accounts]
    known = source.account_ids(tables)
    if tables and (unknown := set(request.accounts) - known) and all(map(str.isdecimal, known)):
        raise BadUsage(
            f"{', '.join(sorted(unknown))} is not among the accounts that have these tables switched on: "
            f"{', '.join(sorted(known)) or 'there are none'}."
        )


def _accept_empty(source: Source, table: Table, request: SyncRequest, loader: Loader) -> None:
    """The acceptance is an answer of its own, so that `rebuild` comes to the same result."""
    scopes = [
        Scope(cell.account, [cell.day], cell.entry.newest_empty, cell.entry.settings_hash)
        for cell in survey(source, table, request.days)
        if cell.entry and cell.entry.held and request.covers(table, cell.account)
    ]
    if scopes:
        loader.load(table, loader.archive.keep(table, Manifest(scopes=scopes, fetched_at=now(), accepted=True)))
        loader.publish()
