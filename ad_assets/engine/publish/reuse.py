"""Takes rows from the stored days in place of records that have come again, byte for byte.

A day's file keeps the hash of the record that each row was made from. Most of a daily run's records are among them.
"""

import threading
import uuid
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from ad_assets.engine.checks.rows import Cut, DayChecker, Piece, compacted, tally
from ad_assets.lake.conform import convert
from ad_assets.lake.dayfile import FEWEST_HASHED_ROWS, DayFile
from ad_assets.lake.digest import RECORD_HASH, with_hashes
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import row_count
from ad_assets.lake.ledger_cache import code_hash
from ad_assets.lake.scratch import writing_in
from ad_assets.lake.table import Table

Provenance = Mapping[str, object]


class RecordStream(ABC):
    """A stream of one account's rows, each of which is made from one record. Iterating parses them all."""

    provenance: Provenance
    """These are the values of the table's provenance columns, which a stored row has to take on."""

    @abstractmethod
    def __iter__(self) -> Iterator[pa.Table]: ...

    @abstractmethod
    def hashes(self) -> np.ndarray:
        """Returns a hash for each record: of its bytes, and of all else that its row depends on."""

    @abstractmethod
    def parse(self, chosen: np.ndarray) -> pa.Table | None:
        """Returns one row for each record that the mask chooses, or None if anything about them is unusual."""


class StoredDay:
    """A copy of a day's file, which no other run can replace, and the rows of it that answers have claimed."""

    def __init__(self, file: DayFile, hashes: np.ndarray, scratch: Path) -> None:
        self._table, self._path = file.table, scratch / uuid.uuid4().hex
        with writing_in(scratch):
            file.copy_to(self._path)
        self.places = DayFile.at(self._table, self._path).places_by_account()
        self.record_hashes = {account: hashes["record"][places] for account, places in self.places.items()}
        self.claims: dict[DayChecker, list[np.ndarray]] = defaultdict(list)
        self.provenance: dict[DayChecker, Provenance] = {}

    def claimed_rows(self, day: date) -> Iterator[Piece]:
        """Yields the rows as if they had been parsed and checked, and counts them for their answers."""
        checkers, claims = list(self.claims), [np.concatenate(each) for each in self.claims.values()]
        places, owners = np.concatenate(claims), np.repeat(np.arange(len(claims)), list(map(len, claims)))
        order = np.argsort(places, kind="stable")
        file, table = DayFile.at(self._table, self._path), self._table
        stored_hashes = file.hashes()
        for rows, taken in file.take(places[order]):
            own = owners[order[taken]]
            rows = with_hashes(compacted(rows), stored_hashes[places[order[taken]]])
            for name in self.provenance[checkers[0]]:
                values = pa.chunked_array([[self.provenance[checker][name] for checker in checkers]])
                stamps = convert(table.by_name[name], values).take(own)
                rows = rows.set_column(rows.schema.get_field_index(name), name, stamps)
            runs = pairwise([0, *np.flatnonzero(np.diff(own)) + 1, len(own)])
            answers = ((checkers[own[start]], np.arange(start, end)) for start, end in runs)
            tally(table, rows, [Cut(checker, day, _account_of(checker), run) for checker, run in answers])
            yield Piece(day, rows, 0, rows.num_rows)

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


class StoredDays:
    """One table's stored days that are large enough to be worth it, each copied when an answer first speaks for it."""

    def __init__(self, lake: Lake, table: Table, scratch: Path) -> None:
        self._lake, self._table, self._scratch = lake, table, scratch
        self._seen: set[date] = set()
        self.days: dict[date, StoredDay] = {}

    def for_answer(self, checker: DayChecker) -> dict[date, StoredDay]:
        """A damaged file is passed over here, and named when its day is published."""
        days = {day for day, _ in checker.scopes}
        if unseen := days - self._seen:
            ledgers = self._lake.ledgers(self._table, unseen, damaged={})
            large = [day for day, ledger in ledgers.items() if row_count(ledger) >= FEWEST_HASHED_ROWS]
            self.days |= self._lake.of_files(self._table, large, self._copy, damaged={})
            self._seen |= unseen
        return {day: self.days[day] for day in days & self.days.keys()}

    def _copy(self, file: DayFile) -> StoredDay | None:
        hashes = file.hashes()
        return StoredDay(file, hashes, self._scratch) if hashes["record"].any() else None


class KnownRecords:
    """The records that the stored rows of one answer's account and days were made from."""

    def __init__(self, checker: DayChecker, stored: Mapping[date, StoredDay]) -> None:
        account = _account_of(checker)
        self._checker, self._lock = checker, threading.Lock()
        self._days = [each for each in stored.values() if account in each.places]
        # The largest possible hash comes last, so that every search ends within the array.
        hashes = np.concatenate([*(each.record_hashes[account] for each in self._days), [~np.uint64()]])
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]
        self._starts = np.cumsum([0, *(len(each.places[account]) for each in self._days)])

    def new_rows(self, stream: RecordStream) -> Iterator[pa.Table]:
        """Yields the rows of the unknown records, and claims the stored rows of the others."""
        hashes = stream.hashes() ^ np.uint64(code_hash())  # Other code may make another row of the same record.
        found = np.searchsorted(self._hashes, hashes)
        is_new = self._hashes[found] != hashes
        if (rows := stream.parse(is_new)) is None:
            yield from stream
            return
        self._claim(np.sort(self._order[found[~is_new]]), stream.provenance)
        yield rows.append_column(RECORD_HASH, [hashes[is_new]])

    def _claim(self, numbers: np.ndarray, provenance: Provenance) -> None:
        """The account's stored rows are numbered through all of its days. Equal records share a number."""
        checker, by_day = self._checker, np.split(numbers, np.searchsorted(numbers, self._starts[1:]))
        checker.note_received(len(numbers))
        with self._lock:
            for stored, start, own in zip(self._days, self._starts, by_day, strict=False):
                if len(own):
                    stored.claims[checker].append(stored.places[_account_of(checker)][own - start])
                    stored.provenance[checker] = provenance


def _account_of(checker: DayChecker) -> str:
    return checker.manifest.scopes[0].account
