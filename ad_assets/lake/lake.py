"""The lake's layout: tables, their ledgers, and the small documents that runs leave for each other."""

import re
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from ad_assets.days import CURRENT
from ad_assets.lake.dayfile import Damaged, DayFile
from ad_assets.lake.ledger import Ledger, LedgerSummary
from ad_assets.lake.ledger_cache import LedgerCache, Remembered
from ad_assets.lake.shared_cache import SharedCache
from ad_assets.lake.storage import ABSENT, Changed, Folder, Listed, Storage
from ad_assets.lake.table import Table
from ad_assets.threads import REQUESTS_AT_ONCE, WORKERS, side_by_side

T = TypeVar("T")
Readings = dict[tuple, Any]
"""These are the results of `Lake.once`, by call."""
ARCHIVED = "raw/state/"
"""A document of the working state whose name begins so lies in the archive, since it could not be learnt again."""
_FILE_KEY = re.compile(r"tables/\w+/\w+/(?:date=(\d{4}-\d\d-\d\d)/)?data\.parquet")
_MOST_DECODED_ENTRIES = 40_000  # They take about 60 MB.
_decode_ledger = msgspec.json.Decoder(Ledger).decode

retry_on_change = retry(
    retry=retry_if_exception_type(Changed),
    stop=stop_after_attempt(25),
    wait=wait_random_exponential(0.01, max=1),
    reraise=True,
)


def folder(table: Table) -> str:
    return table.name.replace(".", "/")


def notes_name(table: Table) -> str:
    return f"notes/{table.name}"


class _Seen(threading.local):
    """What this thread has read within `Lake.reading_once`."""

    results: Readings | None = None


class Lake:
    """The tables' files and the working state, in a folder or on S3."""

    def __init__(self, storage: Storage, local: Path) -> None:
        self.storage = storage
        self.read_only = False
        """A reader keeps what it learns to itself."""
        self.scratch = local / "scratch"
        self.requests_at_once = WORKERS + 1 if isinstance(storage, Folder) else REQUESTS_AT_ONCE
        self._cache = LedgerCache(local / "ledgers.sqlite")
        self.shared_cache = SharedCache(storage)
        self._decoded: dict[tuple[str, date, str], Ledger] = {}
        """These ledgers were read of late, by table, day and tag. All callers share them, so none may change one."""
        self._decoded_entries = 0
        self._seen = _Seen()

    def key(self, table: Table, day: date) -> str:
        return f"tables/{folder(table)}/{'' if day == CURRENT else f'date={day}/'}data.parquet"

    def files(self, table: Table) -> dict[date, Listed]:
        return self.once(self._list, folder(table))

    @contextmanager
    def reading_once(self, tables: Sequence[Table], known: Readings | None = None) -> Iterator[Readings]:
        """Within it, no listing or state is read twice, and those of these tables are read side by side.

        Publish nothing in it. It yields what is read, which a later one can be given as `known`.
        """
        outer = self._seen.results
        results = self._seen.results = dict(known or {}) if outer is None else outer
        try:
            if not isinstance(self.storage, Folder):
                reads = {read for t in tables for read in ((self._list, folder(t)), (self._document, notes_name(t)))}
                results |= side_by_side(lambda read: read[0](read[1]), reads - results.keys())
            yield results
        finally:
            self._seen.results = outer

    def open(self, table: Table, day: date) -> DayFile | None:
        key = self.key(table, day)
        opened = self.storage.open(key)
        return opened and DayFile(table, opened, f"{self.storage.url}/{key}")

    def of_files(
        self,
        table: Table,
        days: Collection[date],
        take: Callable[[DayFile], T | None],
        damaged: dict[date, Damaged] | None = None,
    ) -> dict[date, T]:
        """Takes something from each of these files, side by side.

        A damaged one raises, unless `damaged` collects it.
        """

        @retry_on_change
        def read(day: date) -> T | None:
            try:
                file = self.open(table, day)
                return take(file) if file else None
            except Damaged as error:
                if damaged is None:
                    raise
                damaged[day] = error
                return None

        found = side_by_side(read, days, self.requests_at_once)
        return {day: taken for day, taken in found.items() if taken is not None}

    def ledgers(
        self,
        table: Table,
        days: Collection[date] | None = None,
        damaged: dict[date, Damaged] | None = None,
        files: Mapping[date, Listed] | None = None,
    ) -> dict[date, Ledger]:
        """A caller that has listed the table's files can pass them."""
        return self._ledgers(table, _tags(self.files(table) if files is None else files, days), damaged)

    def summaries(self, table: Table, days: Collection[date] | None = None) -> dict[date, LedgerSummary]:
        """Returns the summaries of the files that are not damaged."""
        return self.once(self._summaries, table, None if days is None else tuple(days))

    def _summaries(self, table: Table, days: Collection[date] | None) -> dict[date, LedgerSummary]:
        tags = _tags(self.files(table), days)

        def summarize(unknown: list[date]) -> dict[date, LedgerSummary]:
            ledgers = self._ledgers(table, {day: tags[day] for day in unknown}, damaged={})
            return {day: LedgerSummary.of(ledger) for day, ledger in ledgers.items()}

        return self.derived(table, "summary", LedgerSummary, tags, summarize)

    def derived(
        self,
        table: Table,
        subject: str,
        of_type: type[T],
        tags: Mapping[date, str],
        derive: Callable[[list[date]], dict[date, T]],
    ) -> dict[date, T]:
        """Returns a value for each day, which this machine derives again only when the day's tag has changed."""
        if not tags:
            return {}
        name, place = f"{subject} {table.name}", self._place(table, subject)
        # All days are one entry of the cache, which is read ten times as fast as one for each.
        own = self._cache.recall(place, [CURRENT])
        known = _tagged(own[0].content if own else self.shared_cache.recall(name), of_type)
        if unknown := sorted(day for day, tag in tags.items() if day not in known or known[day][0] != tag):
            known = {day: each for day, each in known.items() if each[0] == tags.get(day, each[0])}
            known |= {day: (tags[day], value) for day, value in derive(unknown).items()}
        if unknown or not own:
            self._cache.remember(place, [Remembered(CURRENT, "", msgspec.json.encode(known))])
        found = {day: known[day] for day in sorted(tags) if day in known}
        self.shared_cache.note(name, found, len(unknown))
        return {day: value for day, (_, value) in found.items()}

    def _ledgers(self, table: Table, tags: dict[date, str], damaged: dict[date, Damaged] | None) -> dict[date, Ledger]:
        """Each is an entry of the cache, since years of them are too large to be read for a few days' sake."""
        known = {day: found for day, tag in tags.items() if (found := self._decoded.get((table.name, day, tag)))}
        if unknown := tags.keys() - known.keys():
            recalled = self._cache.recall(self._place(table, "ledger"), unknown)
            known |= self._decode(table, [old for old in recalled if old.tag == tags[old.day]])
        if unknown := tags.keys() - known.keys():
            fresh = self.of_files(table, sorted(unknown), lambda file: file.ledger, damaged)
            known |= self.remember(table, {day: (tags[day], ledger) for day, ledger in fresh.items()})
        return {day: known[day] for day in sorted(known)}

    def remember(self, table: Table, files: Mapping[date, tuple[str, Ledger]]) -> dict[date, Ledger]:
        """Keeps the ledgers of the files that have these tags, and returns them as they will be read."""
        encoded = [Remembered(day, tag, msgspec.json.encode(ledger)) for day, (tag, ledger) in files.items()]
        if encoded:
            self._cache.remember(self._place(table, "ledger"), encoded)
        return self._decode(table, encoded)

    def _decode(self, table: Table, encoded: list[Remembered]) -> dict[date, Ledger]:
        ledgers = {each.day: _decode_ledger(each.content) for each in encoded}
        if (entries := self._decoded_entries + sum(map(len, ledgers.values()))) > _MOST_DECODED_ENTRIES:
            self._decoded, self._decoded_entries = {}, 0
        else:
            self._decoded.update({(table.name, each.day, each.tag): ledgers[each.day] for each in encoded})
            self._decoded_entries = entries
        return ledgers

    def _place(self, table: Table, subject: str) -> str:
        return f"{subject} {self.storage.url}/{table.name}"

    def clear_leftovers(self) -> None:
        """Removes the caches, and the files that killed runs were about to rename."""
        self._cache.clear()
        self.shared_cache.clear()
        self.storage.clear_leftovers()

    def clear_state(self, words: Collection[str], prefixes: Sequence[str]) -> None:
        """Drops the documents whose names begin so, and each item elsewhere that has one of the words."""
        pattern = re.compile("|".join(rf"(?<![\w.-]){re.escape(word)}(?![\w-]|\.\w)" for word in words) or "(?!)")

        def without(items: dict[str, Any]) -> dict[str, Any]:
            return {key: item for key, item in items.items() if not pattern.search(f"{key} {item}")}

        for listed in (*self.storage.list("state/"), *self.storage.list(ARCHIVED)):
            name = listed.key.removeprefix("state/")
            if name.startswith(tuple(prefixes)):
                self.storage.delete(listed.key)
            elif not name.startswith("jobs/"):
                self.update_state(name.removesuffix(".json"), object, without)

    def state(self, name: str, of_type: type[T]) -> dict[str, T]:
        """Reads a document of the working state. It is a mapping, and never the only copy of a figure."""
        return _decoded(self.once(self._document, name)[0], of_type)

    @retry_on_change
    def update_state(self, name: str, of_type: type[T], change: Callable[[dict[str, T]], dict[str, T]]) -> None:
        (self._seen.results or {}).pop((self._document, name), None)
        content, tag = self._document(name)
        before = _decoded(content, of_type)
        if (after := change(dict(before))) != before and not self.read_only:
            self.storage.put(_state_key(name), msgspec.json.encode(after), expect=tag)

    def once(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """Within `reading_once`, the same call gives its first result again."""
        results, call = {} if self._seen.results is None else self._seen.results, (read, *arguments)
        if call not in results:
            results[call] = read(*arguments)
        return results[call]

    def _list(self, name: str) -> dict[date, Listed]:
        return {
            date.fromisoformat(match[1]) if match[1] else CURRENT: listed
            for listed in self.storage.list_named(f"tables/{name}/", "data.parquet")
            if (match := _FILE_KEY.fullmatch(listed.key))
        }

    @retry_on_change
    def _document(self, name: str) -> tuple[bytes, str]:
        opened = self.storage.open(_state_key(name))
        return (opened.file.read(), opened.tag) if opened else (b"{}", ABSENT)


def _state_key(name: str) -> str:
    return f"{name}.json" if name.startswith(ARCHIVED) else f"state/{name}.json"


def _tags(files: Mapping[date, Listed], days: Collection[date] | None) -> dict[date, str]:
    return {day: files[day].tag for day in (files if days is None else days) if day in files}


def _tagged(content: bytes | None, of_type: Any) -> dict[date, tuple[str, Any]]:
    return msgspec.json.decode(content, type=dict[date, tuple[str, of_type]]) if content else {}


def _decoded(content: bytes, of_type: Any) -> dict[str, Any]:
    try:
        return msgspec.json.decode(content, type=dict[str, of_type])
    except msgspec.DecodeError:
        return {}  # What it held is learnt again.
