"""What a day's file says about itself in its footer, and the rule for which answer wins."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

FORMAT = 3
"""This is the storage format that this release writes."""
STRICT_FROM = 3
"""Users' files that were archived under an earlier format had faced fewer refusals, and must still open."""
IMPORTED = "import"
"""This is the `format` of an import's manifest, and so the `api` of its entries."""

Totals = dict[str, dict[str, Decimal | None]]
"""The totals are by currency, then by column."""


class Rank(IntEnum):
    """The standing of an answer. One of a higher rank beats any of a lower, however new."""

    IMPORT = 0
    STAND_IN = 1
    VENDOR = 2


_RANKS = {str(rank.value): rank for rank in Rank}


def version(rank: Rank, generated_at: datetime, *tie_breakers: datetime | int) -> str:
    """Returns text that sorts as the answers do."""
    parts = (
        f"{part:06d}" if isinstance(part, int) else f"{part.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        for part in (generated_at, *tie_breakers)
    )
    return "/".join((str(rank.value), *parts))


def rank_of(version: str) -> Rank:
    return _RANKS[version[0]]


def made_at(version: str) -> datetime:
    return datetime.fromisoformat(version.split("/")[1])


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:16]


class Hold(msgspec.Struct, gc=False, kw_only=True, omit_defaults=True):
    """A newer answer that was not believed, and so has not replaced the stored one."""

    version: str
    origin: str
    input_hash: str
    api: str = ""
    amount: Decimal
    amounts: dict[str, Decimal] = {}
    """This is the same money by slice."""
    reason: str
    is_plausible: bool = False
    """Only the tie-out has objected, so the answer still counts as a witness against the other report."""
    kept: str
    """This is the version of the answer that stayed."""
    fetched_at: datetime = datetime.min.replace(tzinfo=UTC)
    """A rebuild does not read the answer, and learns from this when the vendor was last asked. Format 2 lacks it."""


class Word(msgspec.Struct, gc=False, omit_defaults=True):
    """What a person has said of an answer that was held or doubtful. The latest word on a day replaces the others."""

    version: str
    amount: Decimal
    amounts: dict[str, Decimal] = {}
    """This is the same money by slice. Format 2 kept only the total."""
    refused: bool = False
    """The answer is wrong, and the stored rows are right. Otherwise the answer is right."""
    empty: bool = False
    """The answer has no rows."""
    kept: str = ""
    """This is the version whose rows were stored in its place. It is empty if the answer itself was stored."""
    at: datetime = datetime.min.replace(tzinfo=UTC)

    def covers(self, amounts: Mapping[str, Decimal], share: Decimal = Decimal("0.1")) -> bool:
        """A word outlasts re-reads for as long as each slice has about the same money."""
        if not self.amounts:
            return abs(sum(amounts.values()) - self.amount) <= abs(self.amount) * share
        totals: dict[str, Decimal] = defaultdict(Decimal)
        for name, amount in self.amounts.items():
            totals[name[-3:]] += abs(amount)
        # A slice that is under a hundredth of the day may move as far as one of that size.
        return all(
            abs(amounts.get(name, 0) - said) <= max(abs(said), totals[name[-3:]] / 100) * share
            for name in amounts.keys() | self.amounts.keys()
            for said in [self.amounts.get(name, Decimal())]
        )

    def accepts(self, version: str, amounts: Mapping[str, Decimal]) -> bool:
        return not self.refused and version == self.version and self.covers(amounts)

    @classmethod
    def on(cls, version: str, amounts: Mapping[str, Decimal], kept: str, at: datetime, empty: bool = False) -> "Word":
        """Returns the acceptance of an answer."""
        named = {name: amount for name, amount in amounts.items() if name}
        return cls(version, sum(amounts.values(), Decimal()), named, empty=empty, kept=kept, at=at)

    @property
    def emptied_up_to(self) -> str:
        """This is the version of an accepted empty answer that takes the place of rows. No older rows come back."""
        return self.version if self.empty and self.kept and not self.refused else ""


class Review(msgspec.Struct, omit_defaults=True, gc=False):
    """What was decided about an account's day. The answers alone do not tell it, so it is archived too."""

    hold: Hold | None = None
    word: Word | None = msgspec.field(default=None, name="accepted")

    def merged(self, other: "Review") -> "Review":
        """On a tie the other wins."""
        return Review(
            max(filter(None, (other.hold, self.hold)), key=lambda hold: hold.version, default=None),
            max(filter(None, (other.word, self.word)), key=lambda word: (word.at, word.version), default=None),
        )

    def keeps_out(self, version: str, input_hash: str) -> bool:
        hold, word = self.hold, self.word
        if word and version < word.emptied_up_to:
            return True
        is_accepted = word and not word.refused and version == word.version
        if hold is None or is_accepted or not hold.kept < version <= hold.version:
            return False
        # A delivery that was repaired has the version of the held one, and other files.
        return version < hold.version or input_hash == hold.input_hash


class Entry(msgspec.Struct, omit_defaults=True, gc=False, kw_only=True):
    """One account's answer for one day. docs/storage.md describes the fields."""

    version: str
    origin: str
    input_hash: str = msgspec.field(name="shape")
    """This hashes what the answer was made from: the settings, a delivery's files, or a model's inputs."""
    fetched_at: datetime
    """This is when the vendor was last asked, whether or not that answer won."""
    api: str = ""
    """This is the manifest's `format`, which tells a vendor's APIs apart."""
    rows: int = 0
    digest: str = ""
    totals: Totals = {}
    partial: bool = False
    """The day had not ended when the answer was made."""
    newest_empty: str = ""
    """This is the version of the newest answer without rows."""
    accepted_empty: str = ""
    """This is the version of the newest empty answer that was accepted. No older rows come back."""
    first_stored_at: datetime | None = None
    changed_at: datetime | None = None
    format: int = 1
    """This is the storage format under which the answer came. An older one kept less of the evidence below."""
    slices: dict[str, Decimal] = {}
    """This is the money of a table that has `sliced_by`."""
    traffic: dict[str, int] = {}
    """These are the clicks or impressions of each slice that has money."""
    orders: int | None = None
    most: dict[str, float] = {}
    """This is the most that the finished day has had, where that is more than it has now."""
    baseline: dict[str, float] = {}
    """This is what the day had when it was first read at the age of three days, where that differs from now."""
    confirmed: list[str] = []
    """These are slices without money that a later answer, which had some on other days, has shown to be really empty.
    """
    confirmed_by: str = ""
    """This is the origin of that answer."""
    flaw: str = ""
    """This is why the rows themselves are doubtful."""
    hold: Hold | None = None
    word: Word | None = msgspec.field(default=None, name="accepted")

    @property
    def predates_rules(self) -> bool:
        """The first release stored it, without slices and unjudged. It is never doubted."""
        return self.format == 1

    @property
    def predates_traffic(self) -> bool:
        """It was stored before ledgers kept the traffic, and before Price and Silence judged thin accounts."""
        return self.format < 3

    @property
    def rank(self) -> Rank:
        return rank_of(self.version)

    @property
    def made_at(self) -> datetime:
        return made_at(self.version)

    @property
    def imported(self) -> bool:
        return self.api == IMPORTED

    @property
    def emptied(self) -> bool:
        """The newest answer has no rows, and these older ones stay."""
        return self.rows > 0 and self.newest_empty > (self.hold or self).version

    @property
    def is_held(self) -> bool:
        return self.emptied or self.hold is not None

    @property
    def newest_version(self) -> str:
        """This is the version of the newest answer, whether it is stored or held."""
        return max((self.hold or self).version, self.newest_empty)

    @property
    def is_newest_empty(self) -> bool:
        return self.emptied or not self.rows

    def amounts(self, column: str) -> dict[str, Decimal]:
        """Returns the money by slice, without zeros.

        A table that has no slices of its own has one for each currency.
        """
        return self.slices or {code: amount for code, sums in self.totals.items() if (amount := sums.get(column))}

    def total(self, column: str) -> Decimal:
        return total_of(self.totals, column)

    def newest_amounts(self, column: str) -> dict[str, Decimal]:
        """A hold of format 2 has no slices, so its total stands under no name."""
        if self.hold is None or self.emptied:
            return {} if self.emptied else self.amounts(column)
        return self.hold.amounts or {"": self.hold.amount}

    def is_kept(self, column: str) -> bool:
        """A person has kept these rows against the held answer, or against one like it."""
        word = self.word
        return bool(word and word.refused and word.kept == self.version and word.covers(self.newest_amounts(column)))

    def is_vouched_for(self, column: str) -> bool:
        """A person has said that these rows are right, or that there are none."""
        if not self.rows and self.accepted_empty:
            return True
        word = self.word
        return word is not None and (word.kept == self.version if word.refused else word.covers(self.amounts(column)))


def total_of(totals: Totals, column: str) -> Decimal:
    """Adds all currencies up as they are. That is no amount of money, but it tells one answer from another."""
    return sum((sums.get(column) or Decimal() for sums in totals.values()), Decimal())


Ledger = dict[str, Entry]
"""A ledger has an entry for each account. A table without accounts has the one account ""."""


class Change(msgspec.Struct, omit_defaults=True, gc=False):
    """An account's totals from this moment on. The first of a day is its arrival, the rest restatements."""

    at: datetime
    origin: str
    totals: Totals
    partial: bool = False
    most: dict[str, float] = {}
    baseline: dict[str, float] = {}
    """These two are the entry's for each currency, so that a table which is restored is measured as before."""
    orders: int | None = None
    made_at: datetime | None = None
    """This is when the vendor made the answer. Formats 1 and 2 tell only when it was stored."""


History = dict[str, list[Change]]


class Published(NamedTuple):
    """A day's ledger before and after publishing, and what was offered."""

    offers: Ledger
    before: Ledger
    after: Ledger
    changes: History
    """These steps are added to the history."""
    holds: dict[str, Review]
    """These are the new holds, by account."""
    winners: set[str]
    """The rows of these accounts come from their offers."""

    @property
    def has_other_rows(self) -> bool:
        return digests(self.before) != digests(self.after)


def decide(stored: Entry | None, offered: Entry) -> Entry:
    """Picks the newest answer that has rows. The order in which answers are offered makes no difference."""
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
        hold=None if outdone else stored.hold,
        word=stored.word,
    )


def row_count(ledger: Ledger) -> int:
    return sum(entry.rows for entry in ledger.values())


def digests(ledger: Ledger) -> dict[str, str]:
    return {account: entry.digest for account, entry in ledger.items()}


class LedgerSummary(msgspec.Struct, array_like=True, gc=False):
    """As much of a ledger as Postgres and the models need to tell whether they are up to date."""

    digest: str
    currencies: list[str]
    restated: str
    """It changes with each restatement, and is empty until the first."""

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
    """Adds as SQL does: a sum is null only while every term is."""
    for column, amount in amounts.items():
        so_far = sums.get(column)
        sums[column] = amount if so_far is None else so_far + (amount or 0)
