"""Ledgers that this machine has read, and what it made of them. Years of footers take minutes from S3."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib

_RELEASE = f"{version('ad_assets')} "
"""It heads each tag, since another release may derive other things from the same files."""


class Remembered(NamedTuple):
    """An entry of the cache: a day, the tag under which it holds, and its content."""

    day: date
    tag: str
    content: bytes


class LedgerCache:
    """A cache in SQLite, without which all goes on."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def clear(self) -> None:
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink(missing_ok=True)

    def recall(self, place: str, days: Collection[date]) -> list[Remembered]:
        with suppress(sqlite3.Error, OSError, ValueError, isal_zlib.error), self._open() as cache:  # type: ignore[arg-type]
            query = "SELECT day, tag, content FROM derived WHERE place = ? AND day BETWEEN ? AND ?"
            rows = cache.execute(query, [place, min(days).toordinal(), max(days).toordinal()])
            return [
                Remembered(day, tag.removeprefix(_RELEASE), isal_zlib.decompress(packed))
                for number, tag, packed in rows
                if (day := date.fromordinal(number)) in days and tag.startswith(_RELEASE)
            ]
        return []

    def remember(self, place: str, days: list[Remembered]) -> None:
        with suppress(sqlite3.Error, OSError), self._open() as cache, cache:
            rows = [
                (place, day.toordinal(), _RELEASE + tag, isal_zlib.compress(content, 1)) for day, tag, content in days
            ]
            cache.executemany("REPLACE INTO derived VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._path, timeout=10)) as cache:
                cache.execute("CREATE TABLE IF NOT EXISTS derived (place, day, tag, content, PRIMARY KEY (place, day))")
                yield cache
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._path.unlink(missing_ok=True)
            raise
