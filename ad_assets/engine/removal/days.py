"""Writes a day's file again without some accounts."""

import uuid
from collections.abc import Callable, Collection, Mapping
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.checks.figures import SEPARATOR, currency_of
from ad_assets.engine.checks.rows import DayChecker, check, without_accounts
from ad_assets.lake.archive import Archive, Manifest, Scope
from ad_assets.lake.conform import stamp
from ad_assets.lake.dayfile import DayFile, DayWriter
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import Change, Entry, History, Ledger, Word
from ad_assets.lake.table import Table

T = TypeVar("T")


@retry_on_change
def rewrite_day(
    lake: Lake, table: Table, day: date, scratch: Path, change: Callable[[Ledger, History], tuple[Ledger, History]]
) -> bool:
    """The rows of the accounts that leave the ledger go with them. Returns whether anything has changed."""
    file = lake.open(table, day)
    if file is None or (changed := change(file.ledger, file.history)) == (file.ledger, file.history):
        return False
    writer, gone = DayWriter(table, scratch / uuid.uuid4().hex), file.ledger.keys() - changed[0].keys()
    for rows in file.batches():
        writer.write([without_accounts(table, rows, gone)])
    writer.close(*changed)
    lake.storage.put(lake.key(table, day), writer.path, expect=file.tag)
    return True


@retry_on_change
def drop_rows(lake: Lake, table: Table, day: date, owners: Collection[str], scratch: Path) -> bool:
    """Removes these owners' rows from a table whose one entry covers all accounts, and sums it up again.

    A hold on the day goes too. A file without rows of theirs is written again as well, since its dictionaries may hold
    their text.
    """
    file = lake.open(table, day)
    if file is None or "" not in file.ledger:
        return False
    writer, history = DayWriter(table, scratch / uuid.uuid4().hex), file.history
    entry = _without(file, day, owners, writer)
    if entry.totals != file.ledger[""].totals:
        change = Change(now(), entry.origin, entry.totals, entry.partial)
        history = {"": [*history.get("", []), change]}
        Archive(lake.storage).keep_changes(table, {day: {"": [change]}})  # Otherwise a rebuild would miss their money.
    writer.close({"": entry}, history)
    lake.storage.put(lake.key(table, day), writer.path, expect=file.tag)
    return True


def others_slices(by_slice: Mapping[str, T], owners: Collection[str]) -> dict[str, T]:
    """Leaves out these owners' slices. A total in a currency goes as well, since it may include their money."""
    return {
        name: value
        for name, value in by_slice.items()
        if name != currency_of(name) and name.partition(SEPARATOR)[0] not in owners
    }


def _without(file: DayFile, day: date, owners: Collection[str], writer: DayWriter) -> Entry:
    table, old = file.table, file.ledger[""]
    checker = DayChecker(table, Manifest(scopes=[Scope("", [day], old.version)], fetched_at=old.fetched_at), owners)
    for rows in file.batches():
        for piece in check(table, [checker.select(stamp(rows, {"date": day}) if table.partitioned else rows)]):
            writer.write([piece.batch])
    ((_, _, new),) = checker.entries()
    return replace(
        old,
        rows=new.rows,
        digest=new.digest,
        totals=new.totals,
        slices={} if old.predates_rules else new.slices,
        traffic=others_slices(old.traffic, owners),
        most=others_slices(old.most, owners),
        baseline=others_slices(old.baseline, owners),
        confirmed=list(others_slices(dict.fromkeys(old.confirmed), owners)),
        hold=None,
        word=_word_without(old, owners),
    )


def _word_without(entry: Entry, owners: Collection[str]) -> Word | None:
    """A person's word is about an amount, and must go on covering the rest of the same answer."""
    if (word := entry.word) is None or word.empty:
        return word
    if word.amounts:
        amounts = others_slices(word.amounts, owners)
    else:  # Format 2 kept only the total.
        amounts = others_slices(entry.slices, owners) if word.covers(entry.slices) else {}
    return replace(word, amount=sum(amounts.values(), Decimal()), amounts=amounts)
