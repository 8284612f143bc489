"""The lake's layout: tables, their ledgers, and the small documents that runs leave for each other."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from ad_assets.days import CURRENT
from ad_assets.store.dayfile import Damaged, DayFile
from ad_assets.store.ledger import Gist, Ledger
from ad_assets.store.ledger_cache import LedgerCache, Remembered
from ad_assets.store.storage import ABSENT, Changed, Folder, Listed, Storage
from ad_assets.store.table import Table
from ad_assets.threads import REQUESTS_AT_ONCE, WORKERS, side_by_side

T = TypeVar("T")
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
        self.requests_at_once = WORKERS + 1 if isinstance(storage, Folder) else REQUESTS_AT_ONCE
        self._cache = LedgerCache(local / "ledgers.sqlite")
        self._listings: dict[str, dict[date, Listed]] | None = None

    def key(self, table: Table, day: date) -> str:
        return f"tables/{folder(table)}/{'' if day == CURRENT else f'date={day}/'}data.parquet"

    def files(self, table: Table) -> dict[date, Listed]:
        listings = {} if self._listings is None else self._listings
        if table.name not in listings:
            listings[table.name] = {
                date.fromisoformat(match[1]) if match[1] else CURRENT: listed
                for listed in self.storage.list(f"tables/{folder(table)}/")
                if (match := _FILE_KEY.fullmatch(listed.key))
            }
        return listings[table.name]

    @contextmanager
    def listed(self, tables: Sequence[Table]) -> Iterator[None]:
        """For work that publishes nothing: no table is listed twice, and these are listed side by side."""
        self._listings = {}
        try:
            side_by_side(self.files, tables, 1 if isinstance(self.storage, Folder) else REQUESTS_AT_ONCE)
            yield
        finally:
            self._listings = None

    def open(self, table: Table, day: date) -> DayFile | None:
        key = self.key(table, day)
        opened = self.storage.open(key)
        return opened and DayFile(table, opened, f"{self.storage.url}/{key}")

    def ledgers(
        self, table: Table, days: Collection[date] | None = None, damaged: dict[date, Damaged] | None = None
    ) -> dict[date, Ledger]:
        """A damaged file raises, unless the caller collects such files in `damaged`."""
        return self._ledgers(table, self._tags(table, days), damaged)

    def gists(self, table: Table, days: Collection[date] | None = None) -> dict[date, Gist]:
        """Of the files that are not damaged."""
        tags = self._tags(table, days)

        def distil(unknown: list[date]) -> dict[date, Gist]:
            ledgers = self._ledgers(table, {day: tags[day] for day in unknown}, damaged={})
            return {day: Gist.of(ledger) for day, ledger in ledgers.items()}

        return self.derived(table, "gist", Gist, tags, distil)

    def derived(
        self,
        table: Table,
        subject: str,
        of_type: type[T],
        tags: Mapping[date, str],
        derive: Callable[[list[date]], dict[date, T]],
    ) -> dict[date, T]:
        """Something for each day, which this machine derives again only when the day's tag has changed."""
        place, decode = f"{subject} {self.storage.url}/{table.name}", msgspec.json.Decoder(of_type).decode
        known = {old.day: decode(old.content) for old in self._cache.recall(place, tags) if old.tag == tags[old.day]}
        if unknown := sorted(tags.keys() - known.keys()):
            fresh = derive(unknown)
            self._cache.remember(place, [Remembered(d, tags[d], msgspec.json.encode(fresh[d])) for d in fresh])
            known |= fresh
        return {day: known[day] for day in sorted(known)}

    def _ledgers(self, table: Table, tags: dict[date, str], damaged: dict[date, Damaged] | None) -> dict[date, Ledger]:
        @retry_on_change
        def read(day: date) -> Ledger | None:
            try:
                file = self.open(table, day)
                return file.ledger if file else None
            except Damaged as error:
                if damaged is None:
                    raise
                damaged[day] = error
                return None

        def read_all(unknown: list[date]) -> dict[date, Ledger]:
            found = side_by_side(read, unknown, self.requests_at_once)
            return {day: ledger for day, ledger in found.items() if ledger}

        return self.derived(table, "ledger", Ledger, tags, read_all)

    def _tags(self, table: Table, days: Collection[date] | None) -> dict[date, str]:
        files = self.files(table)
        return {day: files[day].tag for day in (files if days is None else days) if day in files}

    def state(self, name: str, of_type: type[T]) -> dict[str, T]:
        """A document of the working state: a mapping that is never the only copy of a figure."""
        return self._read_state(name, of_type)[0]

    @retry_on_change
    def update_state(self, name: str, of_type: type[T], change: Callable[[dict[str, T]], dict[str, T]]) -> None:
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
