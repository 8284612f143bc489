"""A day's next file: gathered from answers, then published by compare-and-swap."""

import shutil
import threading
import uuid
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.checks import Piece
from ad_assets.engine.continuity import losses
from ad_assets.lake.archive import Archive, Journal
from ad_assets.lake.conform import Rejected
from ad_assets.lake.dayfile import Damaged, DayFile, DayWriter, of_accounts
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import Change, Entry, History, Ledger, decide
from ad_assets.lake.storage import ABSENT, Opened
from ad_assets.lake.table import Check, Table


class Repair(NamedTuple):
    """What `rebuild` knows of a table."""

    history: Journal
    damaged: dict[date, Damaged]
    """These files are archived and replaced, where otherwise they would stop the publishing."""


class PendingDay:
    def __init__(self, lake: Lake, table: Table, day: date, scratch: Path) -> None:
        self.lake, self.table, self.day = lake, table, day
        self.offers: Ledger = {}
        self.accounts: set[str] = set()
        """Whose rows may be in it, valid or not. It takes one answer's rows for each."""
        self.pieces: list[Piece] = []
        self._scratch = scratch
        self._writer: DayWriter | None = None
        self._spilled: set[str] = set()
        self._paths: list[Path] = []
        self._lock = threading.Lock()

    def offer(self, account: str, entry: Entry) -> None:
        self.offers[account] = decide(self.offers.get(account), entry)
        if not entry.rows and not self.offers[account].rows:
            self.accounts.discard(account)

    def spill(self, pieces: list[Piece]) -> None:
        """Moves rows from memory into the file that will most likely be published."""
        with self._lock:
            self._writer = self._writer or self._new_writer()
            self._spilled |= self.accounts
            self._writer.write(_cut(pieces))

    @retry_on_change
    def publish(self, repair: Repair) -> History:
        """Returns the changes that it made."""
        if self.day in repair.damaged:
            stored, tag = None, self._archive_stored()[1]
        else:
            stored = self.lake.open(self.table, self.day)
            tag = stored.tag if stored else ABSENT
        before = stored.ledger if stored else {}
        history = repair.history.get(self.day, {}) | (stored.history if stored else {})
        after, changes = dict(before), {}
        fresh = set()
        for account, offer in self.offers.items():
            old = before.get(account)
            new = decide(old, offer)
            if new.rows and (new.version, new.digest) == (offer.version, offer.digest):
                fresh.add(account)
            after[account], change = _dated(old, new, history.get(account, []))
            if change:
                changes[account] = [change]
                history = history | {account: [*history.get(account, []), change]}
        if after == before:
            return {}
        writer = self._write(fresh, stored, {a for a, entry in after.items() if entry.rows} - fresh)
        if writer.rows != (expected := sum(entry.rows for entry in after.values())):
            raise Rejected(Check.ROW_COUNT, f"{expected} rows were received and {writer.rows} written")
        writer.close(after, history)
        if stored and self.table.watched and (warning := self._warning(stored, after, writer)):
            after = {account: replace(entry, warning=warning) for account, entry in after.items()}
            writer = self._write(set(after), None, ())
            writer.close(after, history)
        self.lake.storage.put(self.lake.key(self.table, self.day), writer.path, expect=tag)
        repair.damaged.pop(self.day, None)
        return changes

    def discard(self) -> None:
        self.pieces, self._writer = [], None
        for path in self._paths:
            path.unlink(missing_ok=True)

    def _write(self, fresh: set[str], stored: DayFile | None, kept: Collection[str]) -> DayWriter:
        """The winning offers' rows and the other accounts' stored ones."""
        writer = self._writer
        if writer is None or writer.closed or not self._spilled <= fresh:
            earlier, writer = writer, self._new_writer()
            if earlier:
                if not earlier.closed:
                    earlier.close({}, {})
                for rows in self._reopen(earlier).batches(fresh):
                    writer.write([rows])
        # From here on the writer holds the only copy of the winners, and a lost race starts from it.
        pieces, self.pieces, self._writer = _cut(self.pieces), [], writer
        if pieces:
            rows = pa.concat_tables(pieces, promote_options="default")
            writer.write([rows if self.accounts <= fresh else of_accounts(self.table, rows, fresh)])
        self._spilled = fresh | set(kept)
        for rows in stored.batches(kept) if stored and kept else ():
            writer.write([rows])
        return writer

    def _warning(self, stored: DayFile, after: Ledger, writer: DayWriter) -> str:
        if all(account in after and after[account].digest == e.digest for account, e in stored.ledger.items()):
            return ""
        lost = losses(stored, self._reopen(writer))
        return lost and f"{lost} The displaced file is {self._archive_stored()[0]}."

    def _archive_stored(self) -> tuple[str, str]:
        opened = self.lake.storage.open(self.lake.key(self.table, self.day))
        if opened is None:
            return "gone", ABSENT
        path = self._new_path()
        with path.open("wb") as copy:
            shutil.copyfileobj(opened.file, copy, 8 << 20)
        return Archive(self.lake.storage).keep_displaced(self.table, self.day, opened.tag, path), opened.tag

    def _new_path(self) -> Path:
        self._paths.append(self._scratch / uuid.uuid4().hex)
        return self._paths[-1]

    def _new_writer(self) -> DayWriter:
        return DayWriter(self.table, self._new_path())

    def _reopen(self, writer: DayWriter) -> DayFile:
        return DayFile(self.table, Opened(pa.OSFile(str(writer.path)), ""), str(writer.path))


def _cut(pieces: list[Piece]) -> list[pa.Table]:
    return [piece.batch.slice(piece.start, piece.length) for piece in pieces]


def _dated(old: Entry | None, new: Entry, history: list[Change]) -> tuple[Entry, Change | None]:
    """The entry with its times set, and the change in its totals if there is one."""
    if old and old.digest == new.digest:
        return replace(new, first_stored_at=old.first_stored_at, changed_at=old.changed_at, warning=old.warning), None
    moment = now()
    changed = not history or history[-1].totals != new.totals
    first = old.first_stored_at if old else history[0].at if history else moment
    restored = not old and history and not changed
    entry = replace(new, first_stored_at=first, changed_at=history[-1].at if restored else moment)
    return entry, Change(moment, new.origin, new.totals, new.partial) if changed else None
