"""Gathers checked answers within a memory budget, and publishes them a whole day at a time."""

import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import date
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from ad_assets.engine.checks import DayChecker, Piece
from ad_assets.engine.continuity import Continuity
from ad_assets.engine.events import Answer
from ad_assets.engine.pending import PendingDay, Published, Repair
from ad_assets.engine.run import Run
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Scope, Stream
from ad_assets.lake.conform import Rejected
from ad_assets.lake.findings import FailedCheck, Severity
from ad_assets.lake.scratch import no_room
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Check, Table
from ad_assets.threads import WORKERS

MEMORY_BUDGET = 160 << 20
PUBLISH_EVERY_SECONDS = 60
"""Accounts are gathered so that a day is written once for many, but none waits long for a slow one."""

Versions = dict[tuple[date, str], str]


class Publisher:
    """The only writer of the archive and the tables in one run."""

    def __init__(self, run: Run) -> None:
        self._run, self._lake, self._archive = run, run.group.lake, run.group.context.archive
        self._pending: dict[tuple[Table, date], PendingDay] = {}
        self._archiving: list[Future[None]] = []
        self._tickets: dict[Table, list[str]] = defaultdict(list)
        self._waiting_since: dict[Table, float] = {}
        self._newest_sound: dict[Table, Versions] = defaultdict(dict)
        self._newest_with_rows: dict[Table, Versions] = defaultdict(dict)
        self._spills: deque[tuple[PendingDay, list[Piece]]] = deque()
        self._in_memory: Counter[Table] = Counter()
        self._readers = ThreadPoolExecutor(WORKERS, "read")
        self._writers = ThreadPoolExecutor(self._lake.requests_at_once, "publish")
        self._memory, self._stopped = threading.Lock(), False

    def __enter__(self) -> "Publisher":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        for pool in (self._readers, self._writers):
            pool.shutdown(cancel_futures=True)
        for pending in list(self._pending.values()):
            pending.discard()

    def archive(self, answer: Answer) -> tuple[Manifest, Iterable[pa.NativeFile]]:
        """Returns the payloads, open. A new answer is archived while it is decoded, and before it is published."""
        self._waiting_since.setdefault(answer.table, time.monotonic())
        self._tickets[answer.table] += [answer.ticket] if answer.ticket else []
        if answer.manifest.origin:
            return answer.manifest, map(self._archive.open, answer.manifest.payloads)
        key, manifest = self._archive.addressed(answer.table, answer.manifest, len(answer.payloads), answer.suffix)
        files = [pa.OSFile(str(each)) if isinstance(each, Path) else pa.BufferReader(each) for each in answer.payloads]
        if not self._run.dry_run:
            self._archiving.append(self._writers.submit(self._archive.keep, key, manifest, answer.payloads))
        return manifest, files

    def narrowed(self, table: Table, manifest: Manifest) -> Manifest:
        """To the days that it can still win: no newer answer of this run has rows for them, and no hold covers it."""
        newest, reviews = self._newest_with_rows[table], self._repair(table).reviews

        def can_win(day: date, scope: Scope) -> bool:
            review = reviews.get(day, {}).get(scope.account)
            is_held = review and review.holds(scope.version, scope.input_hash)
            return (
                scope.account not in self._run.group.forgotten
                and scope.version >= newest.get((day, scope.account), "")
                and not is_held
            )

        scopes = [replace(scope, days=[day for day in scope.days if can_win(day, scope)]) for scope in manifest.scopes]
        return replace(manifest, scopes=scopes)

    def check(self, table: Table, manifest: Manifest, streams: Iterable[Stream]) -> None:
        """The days that pass wait to be published. The others are reported."""
        checker = DayChecker(table, manifest, self._run.group.forgotten)
        if any(account in self._day(table, day).accounts for day, account in checker.scopes):
            self.publish([table], keep_tickets=True)
        for day, account in checker.scopes:
            self._day(table, day).accounts.add(account)
        try:
            self._read(checker, streams)
            for day, account, entry in checker.entries():
                self._day(table, day).offer(account, entry)
                self._run.answered[table].add(account)
                for newest in (self._newest_sound, *[self._newest_with_rows] * bool(entry.rows)):
                    newest[table][day, account] = max(entry.version, newest[table].get((day, account), ""))
        except StorageDown:
            raise
        except Problem as problem:
            rejection = problem if isinstance(problem, Rejected) else Rejected(Check.ROW_COUNT, str(problem))
            checker.rejected = {day: rejection for day, _ in checker.scopes}
        self._report(checker)

    def overdue(self) -> list[Table]:
        return [table for table, at in self._waiting_since.items() if at <= time.monotonic() - PUBLISH_EVERY_SECONDS]

    def publish(self, tables: Collection[Table] | None = None, keep_tickets: bool = False) -> None:
        """These tables, or all."""
        archiving, self._archiving = self._archiving, []
        for archived in archiving:
            archived.result()
        for table in list(self._waiting_since | self._run.repairs) if tables is None else tables:
            self._publish_table(table)
            if not keep_tickets:
                list(self._writers.map(self._lake.storage.delete, self._tickets.pop(table, ())))
                self._waiting_since.pop(table, None)
        if tables is None:
            self._newest_sound.clear()
            self._newest_with_rows.clear()

    def _publish_table(self, table: Table) -> None:
        group, repair = self._run.group, self._repair(table)
        for day in repair.reviews:  # an acceptance needs no new answer
            self._day(table, day)
        days = [self._pending.pop(key) for key in list(self._pending) if key[0] is table]
        self._in_memory.pop(table, None)
        continuity = Continuity(self._lake, table, group.witnesses(table), group.context.thresholds)
        results = self._writers.map(lambda pending: self._publish_day(pending, continuity, repair), days)
        published = {pending.day: result for pending, result in zip(days, results, strict=True) if result}
        self._run.note_published(table, published)
        if self._run.dry_run:
            return
        if changes := {day: result.changes for day, result in published.items() if result.changes}:
            self._archive.keep_changes(table, changes)
        if holds := {day: result.holds for day, result in published.items() if result.holds}:
            self._archive.keep_reviews(table, holds)

    def _publish_day(self, pending: PendingDay, continuity: Continuity, repair: Repair) -> Published | None:
        try:
            is_reviewed = pending.day in repair.reviews and pending.day not in repair.damaged
            return pending.publish(continuity, repair, self._run.dry_run) if pending.offers or is_reviewed else None
        except StorageDown:
            raise
        except OSError as error:
            raise no_room(self._run.scratch, error) from None
        except Problem as problem:
            for account in pending.offers:
                self._run.report(Severity.FAILED, problem, pending.table, account, [pending.day])
            return None
        finally:
            pending.discard()

    def _repair(self, table: Table) -> Repair:
        return self._run.repairs.get(table, Repair({}, {}, {}))

    def _day(self, table: Table, day: date) -> PendingDay:
        if (table, day) not in self._pending:
            self._pending[table, day] = PendingDay(self._lake, table, day, self._run.scratch)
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
        for pieces in map(checker.check, stream):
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
                raise no_room(self._run.scratch, error) from None

    def _report(self, checker: DayChecker) -> None:
        table, origin = checker.table, checker.manifest.origin
        spoilt: dict[tuple[str, Check | None, str], list[date]] = {}
        for (day, account), scope in checker.scopes.items():
            is_outdone = self._newest_sound[table].get((day, account), "") > scope.version
            if (rejection := checker.rejected.get(day)) and not is_outdone:
                spoilt.setdefault((account, rejection.check, str(rejection)), []).append(day)
        for (account, check, cause), days in spoilt.items():
            message = (
                f"{origin}{f' (account {account})' if account else ''} fails the {check} check: {cause}. "
                "What was stored stays. Sync again once the vendor has sent a sound one."
            )
            # The archive keeps unsound answers too. A rebuild passes over them, as the first load did.
            severity = Severity.WARNING if table in self._run.repairs else Severity.FAILED
            self._run.report(severity, FailedCheck(message, check), table, account, days)
        if checker.unknown_columns:
            names = ", ".join(sorted(checker.unknown_columns))
            self._run.report(Severity.WARNING, f"Unknown columns are kept as JSON in `extra`: {names}.", table)
