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
from ad_assets.engine.checks import DayChecker, Piece
from ad_assets.engine.pending import PendingDay, Repair
from ad_assets.errors import Problem
from ad_assets.lake.archive import Archive, Journal, Manifest, Stream
from ad_assets.lake.conform import Rejected
from ad_assets.lake.findings import Finding, Severity
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import History
from ad_assets.lake.scratch import no_room
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Check, Table
from ad_assets.threads import WORKERS

Decoder = Callable[[Table, Manifest], Iterable[Stream]]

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
        self._pending: dict[tuple[Table, date], PendingDay] = {}
        self._spills: deque[tuple[PendingDay, list[Piece]]] = deque()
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
        for pending in list(self._pending.values()):
            pending.discard()

    def report(
        self,
        severity: Severity,
        message: object,
        table: Table | None = None,
        account: str = "",
        days: Iterable[date] = (),
        check: Check | None = None,
    ) -> None:
        name = table.name if table else ""
        self.findings.append(Finding(severity, scrub(message), now(), name, account, sorted(days), check))

    def load(
        self,
        table: Table,
        answer: Manifest,
        then: Callable[[], None] | None = None,
        excused: Container[date] = (),
    ) -> Loaded:
        """`then` is called once what passed is published.

        For `excused` days a newer answer is sound, so a fault in this one is passed over.
        """
        with self._turn:
            checker = DayChecker(table, answer)
            if any(account in self._day(table, day).accounts for day, account in checker.scopes):
                self.publish(table)
            self._waiting_since.setdefault(table, time.monotonic())
            for day, account in checker.scopes:
                self._day(table, day).accounts.add(account)
            filled = set()
            try:
                self._read(checker, self._decode(table, answer) if answer.format else ())
                for day, account, entry in checker.entries():
                    self._day(table, day).offer(account, entry)
                    filled |= {(day, account)} if entry.rows else set()
            except StorageDown:
                raise
            except Problem as problem:
                rejection = problem if isinstance(problem, Rejected) else Rejected(Check.ROW_COUNT, str(problem))
                checker.rejected = {day: rejection for day, _ in checker.scopes}
            self._report(checker, excused)
            if then:
                self._after_publishing.setdefault(table, []).append(then)
            return Loaded(set(checker.rejected), filled)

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
            chosen_days = [self._pending.pop(key) for key in list(self._pending) if key[0] in chosen]
            for table in chosen:
                self._waiting_since.pop(table, None)
                self._in_memory.pop(table, None)
            journals: dict[Table, Journal] = {}
            for pending, changes in zip(chosen_days, self._publishers.map(self._publish, chosen_days), strict=True):
                if changes:
                    journals.setdefault(pending.table, {})[pending.day] = changes
            for table, journal in journals.items():
                self.archive.keep_changes(table, journal)
            callbacks = [callback for table in chosen for callback in self._after_publishing.pop(table, ())]
            list(self._publishers.map(lambda callback: callback(), callbacks))

    def _day(self, table: Table, day: date) -> PendingDay:
        if (table, day) not in self._pending:
            self._pending[table, day] = PendingDay(self.lake, table, day, self.scratch)
        return self._pending[table, day]

    def _read(self, checker: DayChecker, streams: Iterable[Stream]) -> None:
        reading: deque[Future[None]] = deque()
        try:
            for stream in streams:
                reading.append(self._readers.submit(self._gather, checker, stream))
                if len(reading) > WORKERS + 1:
                    reading.popleft().result()
            for future in reading:
                future.result()
        except Problem:
            wait(reading)  # no row of a spoilt answer may arrive after the next one's
            raise

    def _gather(self, checker: DayChecker, stream: Stream) -> None:
        for pieces in map(checker.sort, stream):
            if self._stopped:
                return
            with self._memory:
                for piece in pieces:
                    self._pending[checker.table, piece.day].pieces.append(piece)
                self._in_memory[checker.table] += sum(p.batch.get_total_buffer_size() for p in pieces if p.start == 0)
                if self._in_memory.total() > MEMORY_BUDGET:
                    self._in_memory.clear()
                    for pending in self._pending.values():
                        if pending.pieces:
                            self._spills.append((pending, pending.pieces))
                            pending.pieces = []
            del pieces  # or its batch would outlive the spill
            self._spill()

    def _spill(self) -> None:
        """Every worker helps before it reads on, so that memory stays within the budget."""
        while True:
            try:
                pending, pieces = self._spills.popleft()
            except IndexError:
                return
            try:
                pending.spill(pieces)
            except OSError as error:
                raise no_room(self.scratch, error) from None

    def _publish(self, pending: PendingDay) -> History:
        table, day = pending.table, pending.day
        try:
            if not pending.offers:
                return {}
            changes = pending.publish(self.repairs.get(table, Repair({}, {})))
            self.touched.setdefault(table, set()).add(day)
            return changes
        except StorageDown:
            raise
        except OSError as error:
            raise no_room(self.scratch, error) from None
        except Problem as problem:
            for account in pending.offers:
                self.report(Severity.FAILED, problem, table, account, [day], getattr(problem, "check", None))
            return {}
        finally:
            pending.discard()

    def _report(self, checker: DayChecker, excused: Container[date]) -> None:
        table, answer = checker.table, checker.answer
        spoilt: dict[tuple[str, Check, str], list[date]] = {}
        for day, account in checker.scopes:
            if (rejection := checker.rejected.get(day)) and day not in excused:
                spoilt.setdefault((account, rejection.check, str(rejection)), []).append(day)
        for (account, check, cause), days in spoilt.items():
            message = (
                f"{answer.origin}{f' (account {account})' if account else ''} fails the {check} check: {cause}. "
                "What was stored stays. Sync again once the vendor has sent a sound one."
            )
            # The archive keeps unsound answers too. A rebuild passes over them, as the first load did.
            severity = Severity.WARNING if table in self.repairs else Severity.FAILED
            self.report(severity, message, table, account, days, check)
        if checker.unknown_columns:
            names = ", ".join(sorted(checker.unknown_columns))
            self.report(Severity.WARNING, f"Unknown columns are kept as JSON in `extra`: {names}.", table)
