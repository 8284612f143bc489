"""Undoes an import: its days become what the other answers make of them."""

from datetime import date

from ad_assets.engine.events import Answer
from ad_assets.engine.imports.archived import ArchivedImport
from ad_assets.engine.rebuild import archived_answers
from ad_assets.engine.removal.days import drop_entries
from ad_assets.engine.run import Run
from ad_assets.engine.source import Source
from ad_assets.engine.stages import run_stages
from ad_assets.lake.ledger import Change, Review
from ad_assets.lake.table import Table


def undo_import(run: Run, source: Source, table: Table, imported: ArchivedImport) -> None:
    """It stays in the archive, so that a killed command finds it again. `remove_import` is the last step."""
    lake, origins = source.lake, {manifest.origin for manifest in imported.manifests.values()}
    versions = {scope.version for manifest in imported.manifests.values() for scope in manifest.scopes}

    def is_anothers(account: str, logged: Change | Review) -> bool:
        if isinstance(logged, Change):
            return logged.origin not in origins
        return not any(decision and decision.version in versions for decision in (logged.hold, logged.word))

    source.context.archive.rewrite_logs(table, is_anothers)
    for day in imported.days:
        drop_entries(lake, table, day, imported.accounts, is_anothers, run.scratch)
    run.touched[table].update(imported.days)
    events = archived_answers(run, source, table, imported.days[0], imported.days[-1])
    run_stages(run, [table], (e for e in events if not (isinstance(e, Answer) and e.manifest.origin in origins)))


def remove_import(source: Source, table: Table, imported: ArchivedImport) -> None:
    """And the files of the days that it alone had brought."""
    lake = source.lake
    emptied: list[date] = [day for day, ledger in lake.ledgers(table, imported.days).items() if not ledger]
    for day in emptied:
        lake.storage.delete(lake.key(table, day))
    for key, manifest in imported.manifests.items():
        source.context.archive.remove(key, manifest.payloads)
