"""What was last seen of a table's files, from which it follows which days are to be read again."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

import msgspec

from ad_assets.days import describe, today
from ad_assets.engine.policy import FetchPolicy
from ad_assets.engine.states import State
from ad_assets.lake.ledger import Entry, fingerprint
from ad_assets.sources.files.reading import BadRow


class SeenFile(msgspec.Struct, omit_defaults=True):
    """What one file held when it was last read."""

    tag: str = ""
    """It changes with the file, and with the settings by which it is read."""
    digest: str = ""
    days: list[date] = []
    """The file has rows for these days. While it cannot be read, these are the days that it had."""
    problem: str = ""
    size: int = 0
    bad_rows: list[BadRow] = []


class Inventory(FetchPolicy):
    """The fetch policy of a table of files: which file has which days. A day is read again when its files change."""

    when_outdated = State.DUE

    def __init__(self, files: dict[str, SeenFile], settings_hash: str) -> None:
        super().__init__(input_hash=settings_hash)
        self.files, self._today = files, today()
        self._copies: dict[str, str] = {}
        self._by_day: dict[date, list[str]] = defaultdict(list)
        originals: dict[str, str] = {}
        for name in sorted(files, key=lambda name: (len(name), name)):  # A copy's name is the longer one.
            if files[name].problem or not files[name].days:
                continue
            if (original := originals.setdefault(files[name].digest, name)) != name:
                self._copies[name] = original
                continue
            for day in files[name].days:
                self._by_day[day].append(name)
        self._bad_rows: dict[date, list[BadRow]] = defaultdict(list)
        self._undated: list[tuple[date, date, BadRow]] = []
        for file in files.values():
            for row in [BadRow(None, None, file.problem)] if file.problem else file.bad_rows:
                if row.day:
                    self._bad_rows[row.day].append(row)
                else:
                    self._undated.append((*self._reach(file), row))

    def names(self, day: date) -> list[str]:
        """Returns the names of the files whose rows count for the day."""
        return self._by_day.get(day, [])

    def bad_rows(self, day: date) -> list[BadRow]:
        """Returns those that are or may be of this day. A file that cannot be read counts as one."""
        return self._bad_rows.get(day, []) + [row for first, end, row in self._undated if first <= day < end]

    def on_offer(self, day: date) -> str:
        versions = {name: self.files[name].digest for name in self.names(day)}
        return fingerprint(self.input_hash, versions, [row.message for row in self.bad_rows(day)], day < self._today)

    def outdated(self, day: date, entry: Entry) -> bool:
        """A day that was stored but for some accounts stays outdated, so that it never passes for complete."""
        return entry.input_hash != self.on_offer(day)

    def hash_without(self, day: date, accounts: Collection[str]) -> str:
        """Returns the input hash of an answer that is up to date but for these accounts."""
        return f"{self.on_offer(day)} {fingerprint(sorted(accounts))}" if accounts else self.on_offer(day)

    def only_awaited(self, day: date, entry: Entry) -> set[str]:
        accounts = {row.account or "" for row in self.bad_rows(day)}
        return accounts if entry.input_hash == self.hash_without(day, accounts) and not entry.partial else set()

    def remarks(self) -> Iterator[str]:
        for name, original in self._copies.items():
            yield f"{name} is a copy of {original}, and is left out. Delete it."
        if future := [day for day in self._by_day if day > self._today]:
            span = describe({min(future), max(future)}).replace(", ", " to ")
            yield f"Rows in the future ({span}) count once their day has come."

    def _reach(self, file: SeenFile) -> tuple[date, date]:
        """Rows may have been added to it, up to where a later file begins. One that was never read may hold any day."""
        if not file.days:
            return date.min, date.max
        later = [other.days[0] for other in self.files.values() if other.days and other.days[0] > file.days[-1]]
        return file.days[0], min(later, default=date.max)
