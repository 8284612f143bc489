"""What a day's file says about itself in its footer, and the rule for which answer wins."""

import hashlib
from datetime import UTC, datetime
from decimal import Decimal
from enum import IntEnum
from typing import TypeVar

import msgspec
from msgspec.structs import replace

Totals = dict[str, dict[str, Decimal | None]]
"""By currency, then by column."""


class Rank(IntEnum):
    """The standing of an answer. One of a higher rank beats any of a lower, however new."""

    IMPORT = 0
    STAND_IN = 1
    VENDOR = 2


_RANKS = {str(rank.value): rank for rank in Rank}


def version(rank: Rank, generated_at: datetime, *tie_breakers: datetime | int) -> str:
    """Text that sorts as the answers do."""
    parts = (
        f"{part:06d}" if isinstance(part, int) else f"{part.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        for part in (generated_at, *tie_breakers)
    )
    return "/".join((str(rank.value), *parts))


def made_at(version: str) -> datetime:
    return datetime.fromisoformat(version.split("/")[1])


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:16]


class Hold(msgspec.Struct, gc=False, kw_only=True):
    """A newer answer that was too implausible to replace the stored one."""

    version: str
    origin: str
    input_hash: str
    amount: Decimal
    reason: str
    kept: str
    """The version of the answer that stayed."""


class Acceptance(msgspec.Struct, gc=False):
    """The user's word that an answer's figures are right."""

    version: str
    amount: Decimal


class Review(msgspec.Struct, omit_defaults=True, gc=False):
    """What was decided about an account's day. The answers alone do not tell it, so it is archived too."""

    hold: Hold | None = None
    accepted: Acceptance | None = None

    def merged(self, other: "Review") -> "Review":
        return Review(_newest(self.hold, other.hold), _newest(self.accepted, other.accepted))

    def accepts(self, version: str) -> bool:
        return self.accepted is not None and version <= self.accepted.version

    def holds(self, version: str, input_hash: str) -> bool:
        """A delivery that was repaired has the version of the held one, and other files."""
        if self.hold is None or self.accepts(version) or not self.hold.kept < version <= self.hold.version:
            return False
        return version < self.hold.version or input_hash == self.hold.input_hash


Versioned = TypeVar("Versioned", Hold, Acceptance)


def _newest(one: Versioned | None, other: Versioned | None) -> Versioned | None:
    return other if one is None or (other and other.version >= one.version) else one


class Entry(msgspec.Struct, omit_defaults=True, gc=False, kw_only=True):
    """One account's answer for one day. docs/storage.md describes the fields."""

    version: str
    origin: str
    input_hash: str = msgspec.field(name="shape")
    """Of what the answer was made from: the settings, a delivery's files, or a model's inputs."""
    fetched_at: datetime
    """When the vendor was last asked, whether or not that answer won."""
    rows: int = 0
    digest: str = ""
    totals: Totals = {}
    partial: bool = False
    """The day had not ended when the answer was made."""
    newest_empty: str = ""
    """The version of the newest answer without rows."""
    accepted_empty: str = ""
    """The version of the newest empty answer that was accepted. No older rows come back."""
    first_stored_at: datetime | None = None
    changed_at: datetime | None = None
    checked: bool = False
    """False for answers from before format 2, which lack the evidence below and are not doubted."""
    slices: dict[str, Decimal] = {}
    """The money of a table that has `sliced_by`."""
    confirmed: list[str] = []
    """Slices without money that a later answer, which had some on other days, has shown to be really empty."""
    confirmed_by: str = ""
    """The origin of that answer."""
    late: list[str] = []
    """Slices whose money came only after a first answer for the whole day."""
    flaw: str = ""
    """Why the rows themselves are doubtful."""
    hold: Hold | None = None
    accepted: Acceptance | None = None

    @property
    def rank(self) -> Rank:
        return _RANKS[self.version[0]]

    @property
    def made_at(self) -> datetime:
        return made_at(self.version)

    @property
    def imported(self) -> bool:
        return ".import" in self.origin

    @property
    def emptied(self) -> bool:
        """The newest answer has no rows, and these older ones stay."""
        return self.rows > 0 and self.newest_empty > (self.hold or self).version

    def amounts(self, column: str) -> dict[str, Decimal]:
        """The money by slice, without zeros. A table that has no slices of its own has one for each currency."""
        return self.slices or {code: amount for code, sums in self.totals.items() if (amount := sums.get(column))}


Ledger = dict[str, Entry]
"""By account. A table without accounts has the one account ""."""


class Change(msgspec.Struct, omit_defaults=True, gc=False):
    """An account's totals from this moment on. The first of a day is its arrival, the rest restatements."""

    at: datetime
    origin: str
    totals: Totals
    partial: bool = False


History = dict[str, list[Change]]


def decide(stored: Entry | None, offered: Entry) -> Entry:
    """The newest answer that has rows. The order in which answers are offered makes no difference."""
    if stored is None:
        return offered
    accepted = max(stored.accepted_empty, offered.accepted_empty)
    # On a tie the offer wins: it is the same answer, perhaps read by a mended decoder.
    both = (offered, stored)
    candidates = [e for e in both if e.rows and e.version > accepted] or [e for e in both if not e.rows]
    winner = max(candidates, key=lambda entry: entry.version)
    outdone = stored.hold and (
        stored.hold.version <= accepted or (winner is offered and stored.hold.version <= winner.version)
    )
    return replace(
        winner,
        fetched_at=max(stored.fetched_at, offered.fetched_at),
        newest_empty=max(stored.newest_empty, offered.newest_empty),
        accepted_empty=accepted,
        confirmed=sorted({name for entry in both for name in entry.confirmed}),
        confirmed_by=winner.confirmed_by or offered.confirmed_by or stored.confirmed_by,
        late=stored.late,
        hold=None if outdone else stored.hold,
        accepted=stored.accepted,
    )


def digests(ledger: Ledger) -> dict[str, str]:
    return {account: entry.digest for account, entry in ledger.items()}


class LedgerSummary(msgspec.Struct, array_like=True, gc=False):
    """As much of a ledger as Postgres and the models need to tell whether they are up to date."""

    digest: str
    currencies: list[str]
    restated: str
    """Changes with each restatement, and is empty until the first."""

    @classmethod
    def of(cls, ledger: Ledger) -> "LedgerSummary":
        changed = {a: entry.changed_at for a, entry in ledger.items() if entry.changed_at != entry.first_stored_at}
        currencies = sorted({currency for entry in ledger.values() for currency in entry.totals})
        return cls(fingerprint(digests(ledger)), currencies, fingerprint(changed) if changed else "")


def sum_totals(ledger: Ledger) -> Totals:
    sums: Totals = {}
    for entry in ledger.values():
        for currency, amounts in entry.totals.items():
            add_amounts(sums.setdefault(currency, {}), amounts)
    return sums


def add_amounts(sums: dict[str, Decimal | None], amounts: dict[str, Decimal | None]) -> None:
    """As SQL sums: null only while every term is."""
    for column, amount in amounts.items():
        so_far = sums.get(column)
        sums[column] = amount if so_far is None else so_far + (amount or 0)
