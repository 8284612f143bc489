"""The lake's layout: tables, their ledgers, and the small documents that runs leave for each other."""

import re
import sqlite3
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from ad_assets.days import CURRENT
from ad_assets.store.dayfile import Damaged, DayFile
from ad_assets.store.ledger import Ledger
from ad_assets.store.storage import ABSENT, Changed, Listed, Storage
from ad_assets.store.table import Table

T = TypeVar("T")
REQUESTS_AT_ONCE = 10  # the connections of one boto3 client
_FILE_KEY = re.compile(r"tables/\w+/\w+/(?:date=(\d{4}-\d\d-\d\d)/)?data\.parquet")

retry_on_change = retry(
    retry=retry_if_exception_type(Changed),
    stop=stop_after_attempt(25),
    wait=wait_random_exponential(0.01, max=1),
    reraise=True,
)


def folder(table: Table) -> str:
    return table.name.replace(".", "/")


class Lake:
    def __init__(self, storage: Storage, local: Path) -> None:
        self.storage = storage
        self.scratch = local / "scratch"
        self._ledger_cache = local / "ledgers.sqlite"

    def key(self, table: Table, day: date) -> str:
        return f"tables/{folder(table)}/{'' if day == CURRENT else f'date={day}/'}data.parquet"

    def files(self, table: Table) -> dict[date, Listed]:
        return {
            date.fromisoformat(match[1]) if match[1] else CURRENT: listed
            for listed in self.storage.list(f"tables/{folder(table)}/")
            if (match := _FILE_KEY.fullmatch(listed.key))
        }

    def open(self, table: Table, day: date) -> DayFile | None:
        key = self.key(table, day)
        opened = self.storage.open(key)
        return opened and DayFile(table, opened, f"{self.storage.url}/{key}")

    def ledgers(
        self, table: Table, days: Collection[date] | None = None, damaged: dict[date, Damaged] | None = None
    ) -> dict[date, Ledger]:
        """A damaged file raises, unless the caller collects such files in `damaged`."""
        wanted = None if days is None else set(days)
        files = {day: file for day, file in self.files(table).items() if wanted is None or day in wanted}
        place = f"{self.storage.url}/{table.name}"

        @retry_on_change
        def read(day: date) -> tuple[str, int, str, bytes] | None:
            try:
                file = self.open(table, day)
                return file and (place, day.toordinal(), file.tag, msgspec.json.encode(file.ledger))
            except Damaged as error:
                if damaged is None:
                    raise
                damaged[day] = error
                return None

        # Years of footers take minutes to read from S3. The tag proves a remembered one current.
        with closing(self._cache()) as cache:
            known = {
                day: ledger
                for number, tag, ledger in cache.execute(
                    "SELECT day, tag, ledger FROM ledgers WHERE place = ?", [place]
                )
                if (day := date.fromordinal(number)) in files and files[day].tag == tag
            }
            with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                fresh = [row for row in pool.map(read, files.keys() - known.keys()) if row]
            with cache:
                cache.executemany("REPLACE INTO ledgers VALUES (?, ?, ?, ?)", fresh)
        known |= {date.fromordinal(number): ledger for _, number, _, ledger in fresh}
        return {day: msgspec.json.decode(known[day], type=Ledger) for day in sorted(known)}

    def state(self, name: str, of_type: type[T] | Any) -> dict[str, T]:
        """A document of the working state: a mapping that is never the only copy of a figure."""
        return self._read_state(name, of_type)[0]

    @retry_on_change
    def update_state(
        self, name: str, of_type: type[T] | Any, change: Callable[[dict[str, T]], dict[str, T]]
    ) -> None:
        before, tag = self._read_state(name, of_type)
        if (after := change(dict(before))) != before:
            self.storage.put(f"state/{name}.json", msgspec.json.encode(after), expect=tag)

    @retry_on_change
    def _read_state(self, name: str, of_type: Any) -> tuple[dict[str, Any], str]:
        opened = self.storage.open(f"state/{name}.json")
        if opened is None:
            return {}, ABSENT
        try:
            return msgspec.json.decode(opened.file.read(), type=dict[str, of_type]), opened.tag
        except msgspec.DecodeError:
            return {}, opened.tag  # what it held is learnt again

    def _cache(self) -> sqlite3.Connection:
        self._ledger_cache.parent.mkdir(parents=True, exist_ok=True)
        cache = sqlite3.connect(self._ledger_cache, timeout=60)
        cache.execute(
            "CREATE TABLE IF NOT EXISTS ledgers (place, day, tag, ledger, PRIMARY KEY (place, day))"
        )
        return cache
