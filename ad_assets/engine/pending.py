"""A day's next file: gathered from answers, then published by compare-and-swap."""

import shutil
import threading
import uuid
from collections.abc import Collection, Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.days import now
from ad_assets.engine.checks import Piece
from ad_assets.engine.continuity import Continuity
from ad_assets.errors import Problem
from ad_assets.lake.archive import Archive, Journal, Reviews
from ad_assets.lake.conform import Rejected
from ad_assets.lake.dayfile import Damaged, DayFile, DayWriter, of_accounts
from ad_assets.lake.lake import Lake, retry_on_change
from ad_assets.lake.ledger import Change, Entry, History, Hold, Ledger, Review, Totals, decide
from ad_assets.lake.storage import ABSENT, Opened
from ad_assets.lake.table import Check, Table

_ROWS_IN_A_GROUP = 200_000


class Repair(NamedTuple):
    """What the archive and a verification know of a table that is being restored."""

    history: Journal
    reviews: Reviews
    damaged: dict[date, Damaged]
    """These files are archived and replaced, where otherwise they would stop the publishing."""


class Published(NamedTuple):
    """A day's ledger before and after publishing, and what was offered."""

    offers: Ledger
    before: Ledger
    after: Ledger
    changes: History
    holds: dict[str, Review]
    """The new ones, by account."""


class PendingDay:
    """The answers for one table and day that wait to be published."""

    def __init__(self, lake: Lake, table: Table, day: date, scratch: Path) -> None:
        self.lake, self.table, self.day = lake, table, day
        self.offers: Ledger = {}
        self.accounts: set[str] = set()
        """Whose rows may be in it, valid or not. It takes one answer's rows for each."""
        self.pieces: list[Piece] = []
        self._scratch = scratch
        self._writer: DayWriter | None = None
        self._spilled: set[str] = set()
        self._winners: set[str] | None = None
        """Of the first attempt to publish. The other accounts' rows are gone by then."""
        self._paths: list[Path] = []
        self._lock = threading.Lock()

    def offer(self, account: str, entry: Entry) -> None:
        self.offers[account] = decide(self.offers.get(account), entry)
        if not entry.rows and not self.offers[account].rows:
            self.accounts.discard(account)

    def spill(self, pieces: list[Piece]) -> None:
        """Moves rows from memory into the file that will most likely be published. It empties the list."""
        with self._lock:
            self._writer = self._writer or self._new_writer()
            self._spilled |= self.accounts
            for group in _row_groups(pieces):
                self._writer.write(group)

    @retry_on_change
    def publish(self, continuity: Continuity, repair: Repair, dry_run: bool = False) -> Published:
        if self.day in repair.damaged:
            stored, tag = None, self._archive_damaged()
        else:
            stored = self.lake.open(self.table, self.day)
            tag = stored.tag if stored else ABSENT
        before = stored.ledger if stored else {}
        history = repair.history.get(self.day, {}) | (stored.history if stored else {})
        reviews = repair.reviews.get(self.day, {})
        after = {account: _reviewed(entry, reviews.get(account)) for account, entry in before.items()}
        published, fresh = Published(self.offers, before, after, {}, {}), set()
        for account, offer in self.offers.items():
            old, past = after.get(account), history.get(account, [])
            new = decide(old, offer) if old else _reviewed(self._restored(offer, past), reviews.get(account))
            wins = new.rows > 0 and (new.version, new.digest) == (offer.version, offer.digest)
            if wins and old and (hold := self._hold(continuity, account, old, offer)):
                after[account] = replace(old, fetched_at=new.fetched_at, hold=Review(old.hold).merged(hold).hold)
                published.holds[account] = hold
                continue
            fresh |= {account} if wins else set()
            after[account], change = _dated(old, self._with_latecomers(old, new), past)
            if change:
                published.changes[account] = [change]
                history = history | {account: [*past, change]}
        if after == before or dry_run:
            return published
        if self._winners is not None and not fresh <= self._winners:
            raise Problem("Another run changed the day while this one was publishing it. Sync again.")
        self._winners = fresh
        writer = self._write(fresh, stored, {account for account, entry in after.items() if entry.rows} - fresh)
        if writer.rows != (expected := sum(entry.rows for entry in after.values())):
            raise Rejected(Check.ROW_COUNT, f"{expected} rows were received and {writer.rows} written")
        writer.close(after, history)
        self.lake.storage.put(self.lake.key(self.table, self.day), writer.path, expect=tag)
        repair.damaged.pop(self.day, None)
        return published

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
        self._writer = writer
        for group in _row_groups(self.pieces):
            rows = pa.concat_tables(group, promote_options="default")
            writer.write([rows if self.accounts <= fresh else of_accounts(self.table, rows, fresh)])
        self._spilled = fresh | set(kept)
        for rows in stored.batches(kept) if stored and kept else ():
            writer.write([rows])
        return writer

    def _hold(self, continuity: Continuity, account: str, old: Entry, offer: Entry) -> Review | None:
        if not old.rows or Review(accepted=old.accepted).accepts(offer.version):
            return None
        if not (reason := continuity.objection(self.day, account, old, offer)):
            return None
        hold = Hold(
            version=offer.version,
            origin=offer.origin,
            input_hash=offer.input_hash,
            amount=self._money(offer.totals),
            reason=reason,
            kept=old.version,
        )
        return Review(hold)

    def _restored(self, offer: Entry, history: list[Change]) -> Entry:
        """With the table gone, the history alone can tell that a delivery has lost a part since it was read."""
        if not history or history[-1].origin != offer.origin:
            return offer
        had, has = self._money(history[-1].totals), self._money(offer.totals)
        return replace(offer, flaw=f"{offer.origin} had {had:,.2f}, and now has {has:,.2f}.") if has < had else offer

    def _with_latecomers(self, old: Entry | None, new: Entry) -> Entry:
        if old is None or old.partial or not old.checked or (money := self.table.money) is None:
            return new
        return replace(new, late=sorted({*new.late, *(new.amounts(money).keys() - old.amounts(money).keys())}))

    def _money(self, totals: Totals) -> Decimal:
        return sum((sums.get(str(self.table.money)) or Decimal() for sums in totals.values()), Decimal())

    def _archive_damaged(self) -> str:
        """Returns its tag."""
        opened = self.lake.storage.open(self.lake.key(self.table, self.day))
        if opened is None:
            return ABSENT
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

    def _reopen(self, writer: DayWriter) -> DayFile:
        return DayFile(self.table, Opened(pa.OSFile(str(writer.path)), ""), str(writer.path))


def _row_groups(pieces: list[Piece]) -> Iterator[list[pa.Table]]:
    """It empties the list as it goes, since writing a group takes as much memory again."""
    while pieces:
        group, count = [], 0
        while pieces and count < _ROWS_IN_A_GROUP:
            _, batch, start, length = pieces.pop(0)
            group.append(batch.slice(start, length))
            count += length
        yield group


def _reviewed(entry: Entry, review: Review | None) -> Entry:
    """With the archived hold, if it still stands, and the archived acceptance."""
    if review is None:
        return entry
    stands = review.hold and review.hold.version > max(entry.version, entry.accepted_empty)
    merged = Review(entry.hold, entry.accepted).merged(Review(review.hold if stands else None, review.accepted))
    return replace(entry, hold=merged.hold, accepted=merged.accepted)


def _dated(old: Entry | None, new: Entry, history: list[Change]) -> tuple[Entry, Change | None]:
    """The entry with its times set, and a step for its history if its totals have changed or its day has ended."""
    moment = now()
    has_ended = bool(history) and history[-1].partial and not new.partial
    change = Change(moment, new.origin, new.totals, new.partial)
    if old and old.digest == new.digest:
        return replace(
            new, first_stored_at=old.first_stored_at, changed_at=old.changed_at
        ), change if has_ended else None
    changed = not history or history[-1].totals != new.totals
    first = old.first_stored_at if old else history[0].at if history else moment
    restored = not old and history and not changed
    entry = replace(new, first_stored_at=first, changed_at=history[-1].at if restored else moment)
    return entry, change if changed or has_ended else None
