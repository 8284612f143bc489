"""The lake's own copy of what machines have derived from its footers, so that a new home need not read them all."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date

import msgspec
from isal import isal_zlib

from ad_assets.lake.ledger import fingerprint
from ad_assets.lake.ledger_cache import code_hash
from ad_assets.lake.storage import Changed, Storage, StorageDown

FEWEST_DERIVED = 1000
"""A run that has had to derive fewer values leaves the copy as it is."""
_KEY, _CODE, _FORGOTTEN = "cache", "code", "forgotten"

Tagged = Mapping[date, tuple[str, object]]
"""By day, these are a value and the tag under which it holds."""


class SharedCache:
    """One file of compressed entries, by name. Each value has a tag, so an old copy costs only time.

    It takes only what a run has found to hold, since a home may remember accounts that were forgotten elsewhere.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._entries: dict[str, bytes] | None = None
        self._used: dict[str, dict[date, tuple[str, object]]] | None = None
        self._derived = 0

    def recall(self, name: str) -> bytes | None:
        with self._lock:
            self._entries = self._read() if self._entries is None else self._entries
            return _unpacked(self._entries.get(name))

    def note(self, name: str, values: Tagged, derived: int) -> None:
        with self._lock:
            if self._used is not None:
                self._used[name].update(values)
                self._derived += derived

    @contextmanager
    def collecting(self, forgotten: Mapping[str, set[str]]) -> Iterator[None]:
        """At its end, the values that were noted within it are added to the copy."""
        used: dict[str, dict[date, tuple[str, object]]] = defaultdict(dict)
        self._used, self._derived = used, 0
        try:
            yield
        finally:
            self._used = None
        if self._derived >= FEWEST_DERIVED:
            with suppress(StorageDown):
                self._add(used, fingerprint(forgotten).encode())

    def clear(self) -> None:
        self._entries = None
        self._storage.delete(_KEY)

    def _add(self, used: Mapping[str, Tagged], forgotten: bytes) -> None:
        if (entries := self._read()).get(_FORGOTTEN) != forgotten:
            # Nothing is carried over from before an account was forgotten.
            entries = {_CODE: _code(), _FORGOTTEN: forgotten}
        for name, values in used.items():
            known = msgspec.json.decode(_unpacked(entries.get(name)) or b"{}", type=dict[date, msgspec.Raw])
            entries[name] = isal_zlib.compress(msgspec.json.encode({**known, **values}), 1)
        self._storage.put(_KEY, msgspec.msgpack.encode(entries))

    def _read(self) -> dict[str, bytes]:
        entries = {}
        with suppress(msgspec.DecodeError, UnicodeDecodeError, Changed):
            if opened := self._storage.open(_KEY):
                entries = msgspec.msgpack.decode(opened.file.read(), type=dict[str, bytes])
        return entries if entries.get(_CODE) == _code() else {}


def _code() -> bytes:
    return code_hash().to_bytes(8)


def _unpacked(entry: bytes | None) -> bytes | None:
    """A damaged entry fails its checksum, and is derived again."""
    with suppress(isal_zlib.error):  # type: ignore[arg-type]
        return entry and isal_zlib.decompress(entry)
    return None
