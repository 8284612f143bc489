"""Reads and checks answers side by side, and gathers their rows by day within a memory budget."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from ad_assets.engine.checks.rows import DayChecker, Piece, SortedBatch, check
from ad_assets.engine.publish.reuse import KnownRecords, RecordStream, StoredDay, StoredDays
from ad_assets.engine.publish.write import PendingDay
from ad_assets.errors import Problem
from ad_assets.lake.archive import Manifest, Stream
from ad_assets.lake.lake import Lake
from ad_assets.lake.storage import StorageDown
from ad_assets.lake.table import Table
from ad_assets.threads import WORKERS

MEMORY_BUDGET = 128 << 20
_SMALL_ROWS, _MOST_SMALL_ROWS = 5000, 100_000


class Gatherer:
    """Holds the days that wait to be published. An answer's checker is whole only after `finish`."""

    def __init__(self, lake: Lake, scratch: Path) -> None:
        self._lake, self._scratch = lake, scratch
        self._pending: dict[tuple[Table, date], PendingDay] = {}
        self._readers = ThreadPoolExecutor(WORKERS, "read")
        self._reading: deque[Future[None]] = deque()
        self._small: dict[tuple[Table, object], list[SortedBatch]] = defaultdict(list)
        """These batches wait to be checked together, by table and schema."""
        self._small_rows = Counter[Table]()
        self._stored: dict[Table, StoredDays] = {}
        self._spills: deque[tuple[PendingDay, list[Piece]]] = deque()
        self._in_memory = Counter[Table]()
        self._memory, self._stopped = threading.Lock(), False

    def close(self) -> None:
        self._stopped = True
        self._readers.shutdown(cancel_futures=True)
        for pending in list(self._pending.values()):
            pending.discard()

    def day(self, table: Table, day: date) -> PendingDay:
        if (table, day) not in self._pending:
            self._pending[table, day] = PendingDay(self._lake, table, day, self._scratch)
        return self._pending[table, day]

    def has_rows_for(self, table: Table, manifest: Manifest) -> bool:
        """Tells whether another answer's rows are gathered for any account and day of this one."""
        return any(
            (table, day) in self._pending and scope.account in self._pending[table, day].accounts
            for scope in manifest.scopes
            for day in scope.days
        )

    def read(self, checker: DayChecker, streams: Iterable[Stream], may_reuse: bool) -> None:
        """It returns while the last streams are still being read. With `may_reuse`, known records are not parsed."""
        table, known = checker.table, None
        for day, account in checker.scopes:
            self.day(table, day).accounts.add(account)
        stored = self._stored.setdefault(table, StoredDays(self._lake, table, self._scratch))
        with _spoiling(checker):
            for stream in streams:
                if isinstance(stream, RecordStream):
                    known = known or KnownRecords(checker, stored.for_answer(checker) if may_reuse else {})
                    stream = known.new_rows(stream)
                self._reading.append(self._readers.submit(self._read_stream, checker, stream))
                self._wait(WORKERS + 1)
                if checker.spoilt:
                    break
        if self._small_rows.total() > _MOST_SMALL_ROWS:
            self._wait(0)
            self._check_small(self._small_rows.most_common(1)[0][0])

    def finish(self, table: Table) -> None:
        """Waits until all rows of the table's answers so far are checked."""
        self._wait(0)
        for day, stored in self._stored.pop(table).days.items() if table in self._stored else ():
            self._reading.append(self._readers.submit(self._reuse, self.day(table, day), stored))
        self._check_small(table)
        self._wait(0)

    def take(self, table: Table) -> list[PendingDay]:
        self._in_memory.pop(table, None)
        return [self._pending.pop(key) for key in list(self._pending) if key[0] is table]

    def put_back(self, pending: PendingDay) -> None:
        self._pending[pending.table, pending.day] = pending

    def _wait(self, until_left: int) -> None:
        while len(self._reading) > until_left:
            self._reading.popleft().result()

    def _check_small(self, table: Table) -> None:
        self._small_rows.pop(table, None)
        for key in [key for key in self._small if key[0] is table]:
            self._keep(table, check(table, self._small.pop(key)))

    def _reuse(self, pending: PendingDay, stored: StoredDay) -> None:
        """These rows go straight into the file. So the new ones get a row group of their own, for Postgres to read."""
        try:
            if stored.claims:
                pending.spill_as_they_come(stored.claimed_rows(pending.day))
        finally:
            stored.discard()

    def _read_stream(self, checker: DayChecker, stream: Stream) -> None:
        table = checker.table
        with _spoiling(checker):
            for sorted_batch in map(checker.select, stream):
                if self._stopped:
                    return
                if (count := sorted_batch.rows.num_rows) > _SMALL_ROWS or self._small_rows[table] > _MOST_SMALL_ROWS:
                    pieces = check(table, [sorted_batch])
                    del sorted_batch  # Otherwise its rows would outlive the spill.
                    self._keep(table, pieces)
                elif sorted_batch.cuts:
                    with self._memory:
                        self._small[table, sorted_batch.rows.schema].append(sorted_batch)
                        self._small_rows[table] += count

    def _keep(self, table: Table, pieces: list[Piece]) -> None:
        """Adds the pieces to their days, and spills if memory is short. It empties the list."""
        with self._memory:
            self._in_memory[table] += sum(piece.batch.nbytes for piece in pieces if piece.start == 0)
            while pieces:
                self._pending[table, pieces[-1].day].pieces.append(pieces.pop())
            if self._in_memory.total() > MEMORY_BUDGET:
                self._in_memory.clear()
                for pending in list(self._pending.values()):
                    if pending.pieces:
                        self._spills.append((pending, pending.pieces))
                        pending.pieces = []
        self._spill()

    def _spill(self) -> None:
        """Every worker helps before it reads on, so that memory stays within the budget."""
        while True:
            try:
                pending, pieces = self._spills.popleft()
            except IndexError:
                return
            pending.spill(pieces)


@contextmanager
def _spoiling(checker: DayChecker) -> Iterator[None]:
    """A problem with an answer is that answer's alone."""
    try:
        yield
    except StorageDown:
        raise
    except Problem as problem:
        checker.spoil(problem)
