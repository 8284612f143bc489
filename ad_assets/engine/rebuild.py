"""Where the answers of a rebuild come from: the archive alone."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from datetime import date

from msgspec.structs import replace

from ad_assets.days import CURRENT
from ad_assets.engine.events import Answer, Event, Progress, Publish, Recall
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Reviews
from ad_assets.lake.dayfile import Damaged, DayFile
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table, in_order


def rebuild(run: Run, source: Source, tables: Sequence[Table], first: date, last: date) -> None:
    """Nothing is deleted: what the archive holds is offered again, under the usual rule."""

    def answers() -> Iterator[Event]:
        for table in in_order(tables):
            yield Progress(f"{table.name}: rebuilding")
            try:
                yield from archived_answers(run, source, table, first, last)
            except Problem as problem:
                yield Finding.of(Severity.FAILED, problem)

    in_use = [table for table in tables if table in source.tables or source.lake.files(table)]
    run_stages(run, in_use, answers(), recount=True)


def archived_answers(
    run: Run, source: Source, table: Table, first: date, last: date, reviews: Reviews | None = None
) -> Iterator[Event]:
    """Yields the newest first, so that an answer which can no longer win is not read.

    `reviews` replace the archived ones.
    """
    archive, days = source.context.archive, [day for day in source.context.days() if first <= day <= last]
    first, last = (first, last) if table.partitioned else (CURRENT, CURRENT)
    reviews = archive.reviews(table) if reviews is None else reviews
    reviews = {day: of_day for day, of_day in reviews.items() if first <= day <= last}
    recalled = Recall(table, archive.changes(table), reviews, set(damaged_files(source.lake, table, first, last)))
    yield recalled
    found = archive.manifests(table, first, last)
    yield from (Finding.of(Severity.FAILED, each, table) for each in found if isinstance(each, Problem))
    manifests = [each for each in found if isinstance(each, Manifest)]
    earlier = len(run.findings)
    for manifest in sorted(manifests, key=lambda m: (max(s.version for s in m.scopes), m.empties_days), reverse=True):
        scopes = [replace(scope, days=[day for day in scope.days if first <= day <= last]) for scope in manifest.scopes]
        yield Answer(table, replace(manifest, scopes=scopes), is_replayed=True)
    for event in source.replay(table, days):
        yield dataclasses.replace(event, is_replayed=True) if isinstance(event, Answer) else event
    yield Publish()
    unread = {(day, finding.account) for finding in run.findings[earlier:] if finding.check for day in finding.days}
    unread &= {(day, scope.account) for m in manifests if m.payloads for scope in m.scopes for day in scope.days}
    yield from losses(source.lake, recalled, unread)


def damaged_files(lake: Lake, table: Table, first: date, last: date) -> dict[date, Damaged]:
    return _verified(lake, table, [day for day in lake.files(table) if first <= day <= last])


def _verified(lake: Lake, table: Table, days: Collection[date]) -> dict[date, Damaged]:
    found: dict[date, Damaged] = {}
    lake.of_files(table, days, DayFile.verify, found)
    return found


def losses(lake: Lake, recalled: Recall, unread: set[tuple[date, str]]) -> Iterator[Finding]:
    """Names the days that a rebuild could not restore.

    The archive also keeps answers that never were sound. The history tells whether an unread one had counted.
    """
    table = recalled.table
    ledgers = lake.ledgers(table, {day for day, _ in unread}, damaged={}) if unread else {}
    for day, account in sorted(unread):
        entry = ledgers.get(day, {}).get(account)
        history = recalled.history.get(day, {}).get(account)
        if entry is None or (history and history[-1].totals != entry.totals):
            message = "The archive has no sound copy of the newest answer. Fetch it with `sync --from --to`."
            yield Finding.of(Severity.FAILED, message, table, account, [day])
    for day, damage in _verified(lake, table, recalled.damaged).items():
        message = f"{damage.where} is damaged and the archive cannot restore it. Put a backup there, or delete it."
        yield Finding.of(Severity.FAILED, message, table, days=[day])
