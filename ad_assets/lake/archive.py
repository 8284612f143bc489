"""Vendors' answers as they came, each with a manifest that is written last."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import pyarrow as pa
from isal import igzip, isal_zlib
from msgspec.structs import replace
from xxhash import xxh3_64

from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.lake.conform import Rejected
from ad_assets.lake.formats import format_of_unnumbered
from ad_assets.lake.lake import folder
from ad_assets.lake.ledger import FORMAT, Change, Review
from ad_assets.lake.storage import Listed, Storage
from ad_assets.lake.table import Check, Table
from ad_assets.threads import side_by_side

Stream = Iterable[pa.Table]
"""A stream is some of an answer's rows, under the table's column names. Streams are lazy, and read side by side."""

_MANIFEST = ".manifest.json"
_GZIP, _BLOCK = b"\x1f\x8b", 8 << 20
_ANSWER = re.compile(r"/(?P<first>[\d-]{10})_(?P<last>[\d-]{10})_\w+[^/]*$")
Journal = dict[date, dict[str, list[Change]]]
Reviews = dict[date, dict[str, Review]]
_LOGS = {"changes": msgspec.json.Decoder(Journal).decode, "reviews": msgspec.json.Decoder(Reviews).decode}


class Scope(msgspec.Struct, omit_defaults=True):
    """The days for which an answer holds all of one account's rows."""

    account: str
    days: list[date]
    version: str
    input_hash: str = msgspec.field(default="", name="shape")
    open_from: date = date.max
    """This is the first day that had not ended."""


class Manifest(msgspec.Struct, omit_defaults=True, kw_only=True):
    """What is known of an answer besides its payloads: all that it takes to decode and rank it again."""

    scopes: list[Scope] = msgspec.field(name="claims")
    fetched_at: datetime
    origin: str = ""
    """The archive sets it. A source does so only for an answer that stays with the vendor, and is not archived."""
    payloads: list[str] = []
    checksums: dict[str, str] = {}
    """Each payload has one here, unless it is gzipped and so has its own."""
    format: str = ""
    """This tells the source which of its decoders reads the payloads. An answer without one has no rows."""
    facts: dict[str, Any] = {}
    """These are the request, and whatever else the decoder needs: currency, time zone."""
    asked: tuple[date, date] | None = None
    """Rows dated outside this range spoil the answer. Other rows outside its scopes are passed over."""
    rows: int | None = None
    """This is how many rows the vendor says that it sent."""
    malformed: dict[date, str] = msgspec.field(default_factory=dict, name="misshapen")
    """These are days with rows that the payload's format could not hold, and what was wrong with them."""
    empties_days: bool = msgspec.field(default=False, name="accepted")
    """On a day for which it has no rows, the stored ones go. Otherwise they would stay, and the day be held."""
    flaw: str = ""
    """This is why the source itself doubts the figures."""
    storage_format: int = 1
    """The archive sets it to the format under which the answer came."""


def _read_manifest(content: bytes) -> Manifest:
    manifest = msgspec.json.decode(content, type=Manifest)
    if manifest.storage_format == 1:
        manifest.storage_format = format_of_unnumbered(content)
    return manifest


class Archived(NamedTuple):
    """An answer in the archive."""

    table: Table
    key: str
    manifest: Manifest


class ArchiveListing(NamedTuple):
    """All answers of some tables, and the payloads that are really there."""

    answers: list[Archived]
    payloads: dict[str, Listed]

    def orphans(self) -> list[Listed]:
        """Returns the payloads without a manifest. A killed run has left them, or a run is about to write it."""
        used = {key for answer in self.answers for key in answer.manifest.payloads}
        return [listed for key, listed in self.payloads.items() if key not in used]


def _checksum(file: pa.NativeFile) -> str:
    checksum = xxh3_64()
    for start in range(0, file.size(), _BLOCK):
        checksum.update(file.read_at(min(_BLOCK, file.size() - start), start))
    file.seek(0)
    return checksum.hexdigest()


@dataclass
class Archive:
    """The part of the lake under `raw/`."""

    storage: Storage

    def addressed(self, table: Table, manifest: Manifest, payloads: int, suffix: str) -> tuple[str, Manifest]:
        """Returns a new manifest's key, and the manifest with the keys of its payloads."""
        days = [day for scope in manifest.scopes for day in scope.days]
        stem = f"raw/{folder(table)}/{manifest.fetched_at:%Y-%m-%d}/{min(days)}_{max(days)}_{uuid.uuid4().hex[:16]}"
        keys = [f"{stem}{f'.{number}' if number else ''}{suffix}" for number in range(payloads)]
        origin = keys[0] if keys else stem + _MANIFEST
        return stem + _MANIFEST, replace(manifest, origin=origin, payloads=keys, storage_format=FORMAT)

    def keep(self, key: str, manifest: Manifest, payloads: Sequence[Path | bytes]) -> None:
        checksums = {}
        for payload_key, payload in zip(manifest.payloads, payloads, strict=True):
            with pa.OSFile(str(payload)) if isinstance(payload, Path) else pa.BufferReader(payload) as file:
                if file.read_at(len(_GZIP), 0) != _GZIP:
                    checksums[payload_key] = _checksum(file)
            self.storage.put(payload_key, payload)
        self.storage.put(key, msgspec.json.encode(replace(manifest, checksums=checksums)))

    def overwrite(self, answer: Archived, manifest: Manifest, payloads: Sequence[Path | bytes] | None) -> None:
        """Without `payloads`, the answer keeps those that it has."""
        if payloads is None:
            self.storage.put(answer.key, msgspec.json.encode(manifest))
        else:  # If this is killed midway, the new payloads must not pass for damaged ones.
            self.storage.put(answer.key, msgspec.json.encode(replace(answer.manifest, checksums={})))
            self.keep(answer.key, manifest, payloads)

    def payloads(self, manifest: Manifest) -> Iterator[pa.NativeFile]:
        for key in manifest.payloads:
            file = self.open(key)
            if key in manifest.checksums and _checksum(file) != manifest.checksums[key]:
                raise Problem(f"{self.storage.url}/{key} is damaged: it fails its checksum. Restore it from a backup.")
            yield file

    def open(self, key: str) -> pa.NativeFile:
        opened = self.storage.open(key)
        if opened is None:
            raise Problem(f"{self.storage.url}/{key} is gone from the archive. Restore it from a backup.")
        return opened.file

    def manifests(self, table: Table, first: date, last: date) -> list[Manifest | Problem]:
        """Returns the manifests that touch this range, and a `Problem` for each that is damaged."""
        keys = [
            listed.key
            for listed in self.storage.list(f"raw/{folder(table)}/")
            if (match := _ANSWER.search(listed.key)) and listed.key.endswith(_MANIFEST)
            if match["first"] <= str(last) and match["last"] >= str(first)
        ]
        return self._read(keys, _read_manifest)

    def manifest(self, key: str) -> Manifest:
        (found,) = self._read([key], _read_manifest)
        if isinstance(found, Problem):
            raise found
        return found

    def contents(self, tables: Iterable[Table]) -> "ArchiveListing":
        files = side_by_side(lambda table: self.storage.list(f"raw/{folder(table)}/"), list(tables))
        owners = {each.key: table for table in files for each in files[table] if each.key.endswith(_MANIFEST)}
        answers = []
        for (key, table), manifest in zip(owners.items(), self._read(list(owners), _read_manifest), strict=True):
            if isinstance(manifest, Problem):
                raise manifest
            answers.append(Archived(table, key, manifest))
        others = [each for of_table in files.values() for each in of_table if not each.key.endswith(_MANIFEST)]
        return ArchiveListing(answers, {each.key: each for each in others if _ANSWER.search(each.key)})

    def remove(self, key: str, payloads: Iterable[str]) -> None:
        """The manifest goes first, so that none is left whose payloads are gone."""
        for each in (key, *payloads):
            self.storage.delete(each)

    def keep_displaced(self, table: Table, day: date, tag: str, content: Path) -> None:
        """Keeps a damaged file that is about to be replaced."""
        key = f"raw/{folder(table)}/displaced/{day}_{re.sub(r'[^0-9a-f]', '', tag)}.parquet"
        self.storage.put(key, content)

    def keep_changes(self, table: Table, changes: Journal) -> None:
        """Keeps a second copy of the footers' history, so that it outlives a deleted table."""
        self._append(table, "changes", changes)

    def changes(self, table: Table) -> Journal:
        merged: Journal = {}
        for day, account, changes in self._appended(table, "changes"):
            known = merged.setdefault(day, {}).setdefault(account, [])
            known.extend(changes)
            known.sort(key=lambda change: change.at)
        return merged

    def keep_reviews(self, table: Table, reviews: Reviews) -> None:
        self._append(table, "reviews", reviews)

    def reviews(self, table: Table, change: Callable[[Review], Review] = lambda review: review) -> Reviews:
        """Returns the newest hold and word of each day, of those that `change` leaves."""
        merged: Reviews = {}
        for day, account, review in self._appended(table, "reviews"):
            of_day = merged.setdefault(day, {})
            of_day[account] = of_day.get(account, Review()).merged(change(review))
        return merged

    def rewrite_changes(self, table: Table, change: Callable[[str, list[Change]], list[Change]]) -> None:
        """`change` is given each account with its logged steps, and returns those that stay."""
        self._rewrite(table, "changes", lambda _, account, steps: change(account, steps), nothing=[])

    def rewrite_reviews(self, table: Table, change: Callable[[date, str, Review], Review]) -> None:
        self._rewrite(table, "reviews", change, nothing=Review())

    def check_logs(self, table: Table) -> None:
        for log in _LOGS:
            self._log(table, log)

    def displaced(self, table: Table) -> list[str]:
        return [listed.key for listed in self.storage.list(f"raw/{folder(table)}/displaced/")]

    def _log(self, table: Table, log: str) -> dict[str, Any]:
        """Returns each file's content by its key, and raises if one is damaged."""
        keys = [listed.key for listed in self.storage.list(f"raw/{folder(table)}/{log}/")]
        contents = dict(zip(keys, self._read(keys, _LOGS[log]), strict=True))
        for problem in (each for each in contents.values() if isinstance(each, Problem)):
            raise problem
        return contents

    def _rewrite(self, table: Table, log: str, change: Callable[[date, str, Any], Any], nothing: object) -> None:
        for key, before in self._log(table, log).items():
            after = {
                day: {a: kept for a, each in of_day.items() if (kept := change(day, a, each)) != nothing}
                for day, of_day in before.items()
            }
            if after != before:
                self.storage.put(key, msgspec.json.encode(after))

    def _append(self, table: Table, log: str, content: Journal | Reviews) -> None:
        key = f"raw/{folder(table)}/{log}/{now():%Y-%m-%dT%H%M%S}_{uuid.uuid4().hex[:8]}.json"
        self.storage.put(key, msgspec.json.encode(content))

    def _appended(self, table: Table, log: str) -> Iterator[tuple[date, str, Any]]:
        keys = [listed.key for listed in self.storage.list(f"raw/{folder(table)}/{log}/")]
        for content in self._read(keys, _LOGS[log]):
            for day, by_account in ({} if isinstance(content, Problem) else content).items():
                yield from ((day, *item) for item in by_account.items())

    def _read(self, keys: list[str], decode: Callable[[bytes], Any]) -> list[Any]:
        def read(key: str) -> Any:
            try:
                return decode(self.open(key).read())
            except msgspec.DecodeError as error:
                return Problem(f"{self.storage.url}/{key} is damaged ({error}). Restore it from a backup.")

        return list(side_by_side(read, keys).values())


@contextmanager
def unzipped(file: pa.NativeFile) -> Iterator[IO[bytes]]:
    zipped = file.read_at(2, 0) == _GZIP
    file.seek(0)
    buffered = pa.BufferedInputStream(file, min(file.size() + 1, 8 << 20))
    try:
        yield igzip.open(buffered) if zipped else buffered
    except (EOFError, BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise Rejected(Check.ROW_COUNT, f"the file is cut short or corrupt ({error})") from None
