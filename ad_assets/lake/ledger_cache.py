"""Ledgers that this machine has read, and what it made of them. Years of footers take minutes from S3."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple


class Remembered(NamedTuple):
    """What was derived for a day, and the tag under which it holds."""

    day: date
    tag: str
    content: bytes


class LedgerCache:
    """A cache in SQLite, without which all goes on."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def recall(self, place: str, days: Collection[date]) -> list[Remembered]:
        with suppress(sqlite3.Error, OSError, ValueError), self._open() as cache:
            query = "SELECT day, tag, ledger FROM ledgers WHERE place = ? AND day BETWEEN ? AND ?"
            rows = cache.execute(query, [place, min(days).toordinal(), max(days).toordinal()])
            return [Remembered(day, *rest) for number, *rest in rows if (day := date.fromordinal(number)) in days]
        return []

    def remember(self, place: str, ledgers: list[Remembered]) -> None:
        with suppress(sqlite3.Error, OSError), self._open() as cache, cache:
            rows = [(place, day.toordinal(), tag, ledger) for day, tag, ledger in ledgers]
            cache.executemany("REPLACE INTO ledgers VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=10)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS ledgers (place, day, tag, ledger, PRIMARY KEY (place, day))")
                yield cache
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._path.unlink(missing_ok=True)
            raise
