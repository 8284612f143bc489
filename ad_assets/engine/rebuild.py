"""Restores tables from the archive alone."""

from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from ad_assets.days import CURRENT
from ad_assets.engine.pending import Repair
from ad_assets.engine.publisher import Loader
from ad_assets.engine.source import Source
from ad_assets.engine.stages import stages
from ad_assets.errors import Problem
from ad_assets.lake.dayfile import Damaged, DayFile
from ad_assets.lake.findings import Severity
from ad_assets.lake.lake import Lake
from ad_assets.lake.table import Table


def rebuild(source: Source, tables: Sequence[Table], first: date, last: date, loader: Loader) -> None:
    """Nothing is deleted: what the archive holds is offered again, under the usual rule."""
    for table in (table for stage in stages(tables) for table in stage):
        loader.progress(f"{table.name}: rebuilding")
        span = (first, last) if table.partitioned else (CURRENT, CURRENT)
        repair = loader.repairs[table] = Repair(loader.archive.changes(table), _damaged(loader.lake, table, *span))
        unread = _replay_archive(table, *span, loader)
        days = [day for day in source.context.days() if first <= day <= last]
        source.replay(table, days, loader)
        loader.publish()
        _report_losses(table, unread, repair, loader)


def _damaged(lake: Lake, table: Table, first: date, last: date) -> dict[date, Damaged]:
    found: dict[date, Damaged] = {}
    lake.of_files(table, [day for day in lake.files(table) if first <= day <= last], DayFile.verify, found)
    return found


def _replay_archive(table: Table, first: date, last: date, loader: Loader) -> set[tuple[date, str]]:
    """Newest first, so that an answer which can no longer win is not even read.

    Returns the days and accounts for which it met an answer that it could not read.
    """
    scopes = []
    for answer in loader.archive.answers(table, first, last):
        if isinstance(answer, Problem):
            loader.report(Severity.FAILED, answer, table)
        else:
            scopes += [(scope.version, answer.accepted, answer, scope) for scope in answer.scopes]
    decided: set[tuple[date, str]] = set()
    unread: set[tuple[date, str]] = set()
    for _, _, answer, scope in sorted(scopes, key=lambda each: each[:2], reverse=True):
        days = [day for day in scope.days if first <= day <= last and (day, scope.account) not in decided]
        if days:
            loaded = loader.load(table, replace(answer, scopes=[replace(scope, days=days)]))
            decided |= loaded.filled
            unread |= {(day, scope.account) for day in loaded.rejected}
    return unread


def _report_losses(table: Table, unread: set[tuple[date, str]], repair: Repair, loader: Loader) -> None:
    """The archive also keeps answers that never were sound. The history tells whether one had counted."""
    ledgers = loader.lake.ledgers(table, {day for day, _ in unread}, damaged={}) if unread else {}
    for day, account in sorted(unread):
        entry = ledgers.get(day, {}).get(account)
        history = repair.history.get(day, {}).get(account)
        if entry is None or (history and history[-1].totals != entry.totals):
            message = "The archive has no sound copy of the newest answer. Fetch it with `sync --from --to`."
            loader.report(Severity.FAILED, message, table, account, [day])
    for day, damage in repair.damaged.items():
        cure = "Put a backup there, or delete it."
        message = f"{damage.where} is damaged and the archive cannot restore it. {cure}"
        loader.report(Severity.FAILED, message, table, days=[day])
