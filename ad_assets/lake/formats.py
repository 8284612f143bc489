"""Turns what earlier releases stored into today's form. No other code knows how they spelled it."""

import re

import msgspec

from ad_assets.lake.ledger import IMPORTED, Entry, Ledger

_PAYLOAD_OF_AN_IMPORT = re.compile(r"raw/.*\.import\b")


class _Mark(msgspec.Struct):
    """Format 2 had no number in its entries and manifests. It marked them as `checked`."""

    checked: bool = False

    @property
    def format(self) -> int:
        return 2 if self.checked else 1


def read_ledger(content: bytes) -> Ledger:
    ledger = msgspec.json.decode(content, type=Ledger)
    if earlier := {account: entry for account, entry in ledger.items() if entry.format < 3}:
        marks = msgspec.json.decode(content, type=dict[str, _Mark])
        for account, entry in earlier.items():
            entry.format = max(entry.format, marks[account].format)
            if _PAYLOAD_OF_AN_IMPORT.match(entry.origin):
                entry.api = IMPORTED
            if entry.hold and _PAYLOAD_OF_AN_IMPORT.match(entry.hold.origin):
                entry.hold.api = IMPORTED
    return ledger


def format_of_unnumbered(manifest: bytes) -> int:
    """Returns the storage format of a manifest that does not state one."""
    return msgspec.json.decode(manifest, type=_Mark).format


def as_first_stored(entry: Entry) -> Entry:
    """Drops the evidence that the answer's own release did not keep, so that a rebuild changes no day's state."""
    if entry.format >= 3:
        return entry
    return msgspec.structs.replace(entry, traffic={}, api=entry.api if entry.imported else "")
