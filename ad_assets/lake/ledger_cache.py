"""Ledgers that this machine has read, and what it made of them. Years of footers take minutes from S3."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from isal import isal_zlib
from xxhash import xxh3_64


@cache
def code_hash() -> int:
    """Returns a hash of the package, since other code may derive other things from the same files."""
    digest = xxh3_64()
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.intdigest()


def _code() -> str:
    """This heads each tag."""
    return f"{code_hash():x} "


class Remembered(NamedTuple):
    """An entry of the cache: a day, the tag under which it holds, and its content."""

    day: date
    tag: str
    content: bytes


class LedgerCache:
    """A cache in SQLite. Its errors are ignored."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def clear(self) -> None:
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink(missing_ok=True)

    def recall(self, place: str, days: Collection[date]) -> list[Remembered]:
        with suppress(sqlite3.Error, OSError, ValueError, isal_zlib.error), self._open() as database:  # type: ignore[arg-type]
            query = "SELECT day, tag, content FROM derived WHERE place = ? AND day BETWEEN ? AND ?"
            rows = database.execute(query, [place, min(days).toordinal(), max(days).toordinal()])
            return [
                Remembered(day, tag.removeprefix(_code()), isal_zlib.decompress(packed))
                for number, tag, packed in rows
                if (day := date.fromordinal(number)) in days and tag.startswith(_code())
            ]
        return []

    def remember(self, place: str, days: list[Remembered]) -> None:
        rows = [(place, day.toordinal(), _code() + tag, isal_zlib.compress(content, 1)) for day, tag, content in days]
        with suppress(sqlite3.Error, OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open() as database, database:
                database.execute("PRAGMA synchronous = OFF")  # What a power cut spoils is thrown away when it is met.
                database.execute(
                    "CREATE TABLE IF NOT EXISTS derived (place, day, tag, content, PRIMARY KEY (place, day))"
                )
                database.executemany("REPLACE INTO derived VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=10)) as database:
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._path.unlink(missing_ok=True)
            raise
