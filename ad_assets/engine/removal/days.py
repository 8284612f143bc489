"""Writes a day's file again without some accounts."""

import uuid
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.checks.rows import DayChecker, check, without_accounts
from ad_assets.lake.archive import Archive, Manifest, Scope
from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import DayFile, DayWriter
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import Change, Entry
from ad_assets.lake.table import Table


@retry_on_change
def drop_entries(
    lake: Lake, table: Table, day: date, accounts: Collection[str], keep: Callable[[str, Change], bool], scratch: Path
) -> None:
    """With their rows. The history keeps the steps that pass."""
    file = lake.open(table, day)
    if file is None or file.ledger.keys().isdisjoint(accounts):
        return
    ledger = {account: entry for account, entry in file.ledger.items() if account not in accounts}
    history = {a: kept for a, steps in file.history.items() if (kept := [step for step in steps if keep(a, step)])}
    writer = DayWriter(table, scratch / uuid.uuid4().hex)
    for rows in file.batches():
        writer.write([without_accounts(table, rows, accounts)])
    writer.close(ledger, history)
    lake.storage.put(lake.key(table, day), writer.path, expect=file.tag)


@retry_on_change
def drop_rows(lake: Lake, table: Table, day: date, owners: Collection[str], scratch: Path) -> None:
    """For a table whose one entry covers all accounts, and so is summed up again.

    Also a file without rows of theirs is written again, since its dictionaries may hold their text.
    """
    file = lake.open(table, day)
    if file is None or "" not in file.ledger:
        return
    writer, history = DayWriter(table, scratch / uuid.uuid4().hex), file.history
    entry = _without(file, day, owners, writer)
    if entry.totals != file.ledger[""].totals:
        change = Change(now(), entry.origin, entry.totals, entry.partial)
        history = {"": [*history.get("", []), change]}
        Archive(lake.storage).keep_changes(table, {day: {"": [change]}})  # or a rebuild would miss their money
    writer.close({"": entry}, history)
    lake.storage.put(lake.key(table, day), writer.path, expect=file.tag)


def _without(file: DayFile, day: date, owners: Collection[str], writer: DayWriter) -> Entry:
    table, old = file.table, file.ledger[""]
    checker = DayChecker(table, Manifest(scopes=[Scope("", [day], old.version)], fetched_at=old.fetched_at), owners)
    for rows in file.batches():
        for piece in check(table, [checker.select(stamp(rows, {"date": day}) if table.partitioned else rows)]):
            writer.write([piece.batch])
    ((_, _, new),) = checker.entries()
    kept = {name: units for name, units in old.traffic.items() if name in new.slices}
    figures = {"slices": new.slices if old.format > 1 else {}, "traffic": kept, "most": {}, "baseline": {}}
    return replace(old, rows=new.rows, digest=new.digest, totals=new.totals, **figures)
