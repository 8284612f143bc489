"""A day's next file: gathered from answers, then published by compare-and-swap."""

import shutil
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from pathlib import Path

import pyarrow as pa

from ad_assets.days import now
from ad_assets.engine.checks.rows import Piece
from ad_assets.engine.events import Recall
from ad_assets.engine.publish.judge import Judge
from ad_assets.engine.publish.merge import merge, replacements
from ad_assets.errors import Problem
from ad_assets.lake.archive import Archive
from ad_assets.lake.conform import Rejected
from ad_assets.lake.dayfile import DayFile, DayWriter, of_accounts
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import Entry, Ledger, Published, decide, row_count
from ad_assets.lake.scratch import writing_in
from ad_assets.lake.storage import ABSENT
from ad_assets.lake.table import Check, Table

_ROWS_IN_A_GROUP = 200_000


class PendingDay:
    """The answers for one table and day that wait to be published."""

    def __init__(self, lake: Lake, table: Table, day: date, scratch: Path) -> None:
        self.lake, self.table, self.day = lake, table, day
        self.offers: Ledger = {}
        self.accounts: set[str] = set()
        """These accounts' rows may be in it, valid or not. It takes one answer's rows for each."""
        self.pieces: list[Piece] = []
        self.tag = ABSENT
        """This is the tag of the file that was published, if any was."""
        self._scratch = scratch
        self._writer: DayWriter | None = None
        self._spilled: set[str] = set()
        self._winners: set[str] | None = None
        """These accounts won the first attempt to publish. The other accounts' rows are gone by then."""
        self._paths: list[Path] = []
        self._lock = threading.Lock()

    def offer(self, account: str, entry: Entry) -> None:
        self.offers[account] = decide(self.offers.get(account), entry)
        if not entry.rows and not self.offers[account].rows:
            self.accounts.discard(account)

    def spill(self, pieces: list[Piece]) -> None:
        """Moves rows from memory into the file that will most likely be published. It empties the list."""
        with self._lock, writing_in(self._scratch):
            self._writer = self._writer or self._new_writer()
            self._spilled |= self.accounts
            for group in _row_groups(pieces):
                self._writer.write(group)

    def spill_as_they_come(self, pieces: Iterable[Piece]) -> None:
        """Holds no more of them than one row group takes."""
        group: list[Piece] = []
        for piece in pieces:
            group.append(piece)
            if sum(each.length for each in group) >= _ROWS_IN_A_GROUP:
                self.spill(group)
        self.spill(group)

    @retry_on_change
    def publish(self, judge: Judge, recalled: Recall, dry_run: bool = False) -> Published:
        """Merges the offers with the stored day and swaps the file. If another run swaps it first, it starts again."""
        key, is_damaged = self.lake.key(self.table, self.day), self.day in recalled.damaged
        stored = None if is_damaged else self.lake.open(self.table, self.day)
        before = stored.ledger if stored else {}
        history = recalled.history.get(self.day, {}) | (stored.history if stored else {})
        reviews = recalled.reviews.get(self.day, {})
        verdicts = {
            account: judge.verdict(self.day, account, old, new)
            for account, (old, new) in replacements(before, self.offers, reviews).items()
        }
        published = merge(before, history, self.offers, reviews, verdicts, self.table.money, now())
        after, fresh = published.after, published.winners
        if after == before or dry_run:
            return published
        if self._winners is not None and not fresh <= self._winners:
            raise Problem("Another run changed the day while this one was publishing it. Sync again.")
        self._winners = fresh
        writer = self._write(fresh, stored, {account for account, entry in after.items() if entry.rows} - fresh)
        if writer.rows != row_count(after):
            raise Rejected(Check.ROW_COUNT, f"{row_count(after)} rows were received and {writer.rows} written")
        history |= {account: [*history.get(account, []), *steps] for account, steps in published.changes.items()}
        writer.close(after, history)
        expected = self._archive_damaged() if is_damaged else stored.tag if stored else ABSENT
        self.tag = self.lake.storage.put(key, writer.path, expect=expected)
        return published

    def discard(self) -> None:
        self.pieces, self._writer = [], None
        for path in self._paths:
            path.unlink(missing_ok=True)

    def _write(self, fresh: set[str], stored: DayFile | None, kept: Collection[str]) -> DayWriter:
        """Writes the winning offers' rows and the other accounts' stored ones."""
        writer = self._writer
        if writer is None or writer.closed or not self._spilled <= fresh:
            earlier, writer = writer, self._new_writer()
            if earlier:
                if not earlier.closed:
                    earlier.close({}, {})
                for rows in DayFile.at(self.table, earlier.path).hashed_batches(fresh):
                    writer.write([rows])
        # From here on the writer holds the only copy of the winners, and a lost race starts from it.
        self._writer = writer
        for group in _row_groups(self.pieces):
            rows = pa.concat_tables(group, promote_options="default")
            writer.write([rows if self.accounts <= fresh else of_accounts(self.table, rows, fresh)])
        self._spilled = fresh | set(kept)
        for rows in stored.hashed_batches(kept) if stored and kept else ():
            writer.write([rows])
        return writer

    def _archive_damaged(self) -> str:
        """Keeps a copy of the damaged file, and returns its tag."""
        opened = self.lake.storage.open(self.lake.key(self.table, self.day))
        if opened is None:
            return ABSENT
        if self.table.inputs:  # It is computed again, so its remains are of no use to anyone.
            return opened.tag
        path = self._new_path()
        with path.open("wb") as copy:
            shutil.copyfileobj(opened.file, copy, 8 << 20)
        Archive(self.lake.storage).keep_displaced(self.table, self.day, opened.tag, path)
        return opened.tag

    def _new_path(self) -> Path:
        self._paths.append(self._scratch / uuid.uuid4().hex)
        return self._paths[-1]

    def _new_writer(self) -> DayWriter:
        return DayWriter(self.table, self._new_path())


def _row_groups(pieces: list[Piece]) -> Iterator[list[pa.Table]]:
    """It empties the list as it goes, since writing a group takes as much memory again."""
    while pieces:
        group, count = [], 0
        while pieces and count < _ROWS_IN_A_GROUP:
            _, batch, start, length = pieces.pop(0)
            group.append(batch.slice(start, length))
            count += length
        yield group
