"""The one path from an answer to the lake: decode, audit, publish."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import date
from pathlib import Path
from typing import NamedTuple

from ad_assets.credentials import scrub
from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.store.archive import Answer, Archive, Journal, Stream
from ad_assets.store.audit import Rejected
from ad_assets.store.draft import Draft, Repair
from ad_assets.store.findings import Finding, Level
from ad_assets.store.lake import Lake
from ad_assets.store.ledger import History
from ad_assets.store.scratch import no_room
from ad_assets.store.sorting import Piece, Sorter
from ad_assets.store.storage import StorageDown
from ad_assets.store.table import Check, Table
from ad_assets.threads import WORKERS

Decoder = Callable[[Table, Answer], Iterable[Stream]]

MEMORY_BUDGET = 160 << 20
PUBLISH_EVERY_SECONDS = 60
"""Accounts are gathered so that a day is written once for many, but none waits long for a slow one."""


class Loaded(NamedTuple):
    rejected: set[date]
    filled: set[tuple[date, str]]
    """The days and accounts for which the answer has sound rows."""


class Loader:
    """For one run of one source. Any thread may call it."""

    def __init__(self, lake: Lake, decode: Decoder, scratch: Path, progress: Callable[[str], None]) -> None:
        self.lake, self.archive, self.scratch, self.progress = lake, Archive(lake.storage), scratch, progress
        self.findings: list[Finding] = []
        self.touched: dict[Table, set[date]] = {}
        """The days for which an answer passed, whether or not it won."""
        self.repairs: dict[Table, Repair] = {}
        self.on_early: Callable[[Table, bool], object] = lambda table, finished: None
        """Hears of each table that is published while reports are still awaited."""
        self._decode = decode
        self._drafts: dict[tuple[Table, date], Draft] = {}
        self._spills: deque[tuple[Draft, list[Piece]]] = deque()
        self._in_memory: Counter[Table] = Counter()
        self._after_publishing: dict[Table, list[Callable[[], None]]] = {}
        self._waiting_since: dict[Table, float] = {}
        self._readers = ThreadPoolExecutor(WORKERS, "read")
        self._publishers = ThreadPoolExecutor(lake.requests_at_once, "publish")
        self._turn, self._memory = threading.RLock(), threading.Lock()
        self._stopped = False

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        for pool in (self._readers, self._publishers):
            pool.shutdown(cancel_futures=True)
        for draft in list(self._drafts.values()):
            draft.discard()

    def report(
        self,
        level: Level,
        message: object,
        table: Table | None = None,
        account: str = "",
        days: Iterable[date] = (),
        check: Check | None = None,
    ) -> None:
        name = table.name if table else ""
        self.findings.append(Finding(level, scrub(message), now(), name, account, sorted(days), check))

    def load(
        self,
        table: Table,
        answer: Answer,
        then: Callable[[], None] | None = None,
        excused: Container[date] = (),
    ) -> Loaded:
        """`then` is called once what passed is published.

        For `excused` days a newer answer is sound, so a fault in this one is passed over.
        """
        with self._turn:
            sorter = Sorter(table, answer)
            if any(account in self._draft(table, day).accounts for day, account in sorter.claims):
                self.publish(table)
            self._waiting_since.setdefault(table, time.monotonic())
            for day, account in sorter.claims:
                self._draft(table, day).accounts.add(account)
            filled = set()
            try:
                self._read(sorter, self._decode(table, answer) if answer.format else ())
                for day, account, entry in sorter.entries():
                    self._draft(table, day).offer(account, entry)
                    filled |= {(day, account)} if entry.rows else set()
            except StorageDown:
                raise
            except Problem as problem:
                rejection = problem if isinstance(problem, Rejected) else Rejected(Check.ROW_COUNT, str(problem))
                sorter.rejected = {day: rejection for day, _ in sorter.claims}
            self._report(sorter, excused)
            if then:
                self._after_publishing.setdefault(table, []).append(then)
            return Loaded(set(sorter.rejected), filled)

    def publish_if_waiting(self) -> None:
        with self._turn:
            overdue = time.monotonic() - PUBLISH_EVERY_SECONDS
            if tables := [table for table, since in self._waiting_since.items() if since <= overdue]:
                self.publish_early(tables, finished=False)

    def publish_early(self, tables: Sequence[Table], finished: bool) -> None:
        self.publish(*tables)
        for table in tables:
            self.on_early(table, finished)

    def publish(self, *tables: Table) -> None:
        """These tables, or all."""
        with self._turn:
            chosen = set(tables or self._waiting_since)
            drafts = [self._drafts.pop(key) for key in list(self._drafts) if key[0] in chosen]
            for table in chosen:
                self._waiting_since.pop(table, None)
                self._in_memory.pop(table, None)
            journals: dict[Table, Journal] = {}
            for draft, changes in zip(drafts, self._publishers.map(self._publish, drafts), strict=True):
                if changes:
                    journals.setdefault(draft.table, {})[draft.day] = changes
            for table, journal in journals.items():
                self.archive.keep_changes(table, journal)
            callbacks = [callback for table in chosen for callback in self._after_publishing.pop(table, ())]
            list(self._publishers.map(lambda callback: callback(), callbacks))

    def _draft(self, table: Table, day: date) -> Draft:
        if (table, day) not in self._drafts:
            self._drafts[table, day] = Draft(self.lake, table, day, self.scratch)
        return self._drafts[table, day]

    def _read(self, sorter: Sorter, streams: Iterable[Stream]) -> None:
        reading: deque[Future[None]] = deque()
        try:
            for stream in streams:
                reading.append(self._readers.submit(self._gather, sorter, stream))
                if len(reading) > WORKERS + 1:
                    reading.popleft().result()
            for future in reading:
                future.result()
        except Problem:
            wait(reading)  # no row of a spoilt answer may arrive after the next one's
            raise

    def _gather(self, sorter: Sorter, stream: Stream) -> None:
        for pieces in map(sorter.sort, stream):
            if self._stopped:
                return
            with self._memory:
                for piece in pieces:
                    self._drafts[sorter.table, piece.day].pieces.append(piece)
                self._in_memory[sorter.table] += sum(p.batch.get_total_buffer_size() for p in pieces if p.start == 0)
                if self._in_memory.total() > MEMORY_BUDGET:
                    self._in_memory.clear()
                    for draft in self._drafts.values():
                        if draft.pieces:
                            self._spills.append((draft, draft.pieces))
                            draft.pieces = []
            del pieces  # or its batch would outlive the spill
            self._spill()

    def _spill(self) -> None:
        """Every worker helps before it reads on, so that memory stays within the budget."""
        while True:
            try:
                draft, pieces = self._spills.popleft()
            except IndexError:
                return
            try:
                draft.spill(pieces)
            except OSError as error:
                raise no_room(self.scratch, error) from None

    def _publish(self, draft: Draft) -> History:
        table, day = draft.table, draft.day
        try:
            if not draft.offers:
                return {}
            changes = draft.publish(self.repairs.get(table, Repair({}, {})))
            self.touched.setdefault(table, set()).add(day)
            return changes
        except StorageDown:
            raise
        except OSError as error:
            raise no_room(self.scratch, error) from None
        except Problem as problem:
            for account in draft.offers:
                self.report(Level.FAILED, problem, table, account, [day], getattr(problem, "check", None))
            return {}
        finally:
            draft.discard()

    def _report(self, sorter: Sorter, excused: Container[date]) -> None:
        table, answer = sorter.table, sorter.answer
        spoilt: dict[tuple[str, Check, str], list[date]] = {}
        for day, account in sorter.claims:
            if (rejection := sorter.rejected.get(day)) and day not in excused:
                spoilt.setdefault((account, rejection.check, str(rejection)), []).append(day)
        for (account, check, cause), days in spoilt.items():
            message = (
                f"{answer.origin}{f' (account {account})' if account else ''} fails the {check} check: {cause}. "
                "What was stored stays. Sync again once the vendor has sent a sound one."
            )
            # The archive keeps unsound answers too. A rebuild passes over them, as the first load did.
            level = Level.WARNING if table in self.repairs else Level.FAILED
            self.report(level, message, table, account, days, check)
        if sorter.unknown_columns:
            names = ", ".join(sorted(sorter.unknown_columns))
            self.report(Level.WARNING, f"Unknown columns are kept as JSON in `extra`: {names}.", table)
