"""Vendors' answers as they came, each with a manifest that is written last."""

import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from ad_assets.days import now
from ad_assets.errors import Problem
from ad_assets.lake.lake import folder
from ad_assets.lake.ledger import Change
from ad_assets.lake.storage import Storage
from ad_assets.lake.table import Table
from ad_assets.threads import side_by_side

Stream = Iterable[pa.Table]
"""Some of an answer's rows, under the table's column names. Streams are lazy, and are read side by side."""

_MANIFEST = ".manifest.json"
Journal = dict[date, dict[str, list[Change]]]


class Scope(msgspec.Struct, omit_defaults=True):
    """An answer's word that it holds all of one account's rows for these days."""

    account: str
    days: list[date]
    version: str
    settings_hash: str = msgspec.field(default="", name="shape")
    open_from: date = date.max
    """The first day that had not ended."""


class Manifest(msgspec.Struct, omit_defaults=True, kw_only=True):
    scopes: list[Scope] = msgspec.field(name="claims")
    fetched_at: datetime
    origin: str = ""
    payloads: list[str] = []
    format: str = ""
    """Tells the source which of its decoders reads the payloads. An answer without one has no rows."""
    facts: dict[str, Any] = {}
    """The request, and whatever else the decoder needs: currency, time zone."""
    asked: tuple[date, date] | None = None
    """Rows dated outside this range spoil the answer. Other rows that it does not claim are passed over."""
    rows: int | None = None
    """How many rows the vendor says that it sent."""
    misshapen: dict[date, str] = {}
    """Days with rows that the payload's format could not hold, and what was wrong with them."""
    accepted: bool = False
    """Where it has no rows, it removes the stored ones."""


@dataclass
class Archive:
    storage: Storage

    def keep(self, table: Table, answer: Manifest, payloads: Sequence[Path | bytes] = (), suffix: str = "") -> Manifest:
        days = [day for scope in answer.scopes for day in scope.days]
        stem = f"raw/{folder(table)}/{answer.fetched_at:%Y-%m-%d}/{min(days)}_{max(days)}_{uuid.uuid4().hex[:16]}"
        keys = [f"{stem}{f'.{number}' if number else ''}{suffix}" for number in range(len(payloads))]
        for key, payload in zip(keys, payloads, strict=True):
            self.storage.put(key, payload)
        origin = answer.origin or (keys[0] if keys else stem + _MANIFEST)
        answer = msgspec.structs.replace(answer, origin=origin, payloads=keys)
        self.storage.put(stem + _MANIFEST, msgspec.json.encode(answer))
        return answer

    def open(self, key: str) -> pa.NativeFile:
        opened = self.storage.open(key)
        if opened is None:
            raise Problem(f"{self.storage.url}/{key} is gone from the archive. Restore it from a backup.")
        return opened.file

    def answers(self, table: Table, first: date, last: date) -> list[Manifest | Problem]:
        """The manifests that touch this range."""
        keys = [
            listed.key
            for listed in self.storage.list(f"raw/{folder(table)}/")
            if (match := re.search(rf"/([\d-]{{10}})_([\d-]{{10}})_\w+{_MANIFEST}$", listed.key))
            and match[1] <= str(last)
            and match[2] >= str(first)
        ]
        return self._read(keys, Manifest)

    def keep_displaced(self, table: Table, day: date, tag: str, content: Path) -> str:
        """A day's file that is about to be replaced by something doubtful."""
        key = f"raw/{folder(table)}/displaced/{day}_{re.sub(r'[^0-9a-f]', '', tag)}.parquet"
        self.storage.put(key, content)
        return key

    def keep_changes(self, table: Table, changes: Journal) -> None:
        """A second copy of the footers' history, so that it outlives a deleted table."""
        key = f"raw/{folder(table)}/changes/{now():%Y-%m-%dT%H%M%S}_{uuid.uuid4().hex[:8]}.json"
        self.storage.put(key, msgspec.json.encode(changes))

    def changes(self, table: Table) -> Journal:
        merged: Journal = {}
        keys = [listed.key for listed in self.storage.list(f"raw/{folder(table)}/changes/")]
        for journal in self._read(keys, Journal):
            for day, history in ({} if isinstance(journal, Problem) else journal).items():
                for account, changes in history.items():
                    known = merged.setdefault(day, {}).setdefault(account, [])
                    known.extend(changes)
                    known.sort(key=lambda change: change.at)
        return merged

    def _read(self, keys: list[str], of_type: Any) -> list[Any]:
        def read(key: str) -> Any:
            try:
                return msgspec.json.decode(self.open(key).read(), type=of_type)
            except msgspec.DecodeError as error:
                return Problem(f"{self.storage.url}/{key} is damaged ({error}). Restore it from a backup.")

        return list(side_by_side(read, keys).values())
