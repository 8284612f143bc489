"""The state of a table, day and account. All that shows a state shows one of these."""

import shlex
from collections.abc import Sequence
from datetime import date
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from ad_assets.days import CURRENT
from ad_assets.lake.ledger import Entry
from ad_assets.lake.table import Check, Table


class State(StrEnum):
    """How an account's day stands. The worst comes first, and a state that has a cure needs attention."""

    mark: str
    meaning: str
    cure: str

    def __new__(cls, value: str, mark: str = "", meaning: str = "", cure: str = "") -> "State":
        state = str.__new__(cls, value)
        state._value_, state.mark, state.meaning, state.cure = value, mark, meaning, cure
        return state

    EXPIRING = "about to expire", "!", "Not stored, and the vendor drops it within a week.", "Run `ad-assets sync` now."
    FAILED = (
        "failed",
        "X",
        "The last attempt failed, or the file is damaged. Any rows are from an earlier attempt.",
        "Mend the cause, then run `ad-assets sync`.",
    )
    LOST = (
        "lost",
        "L",
        "The account had data here, and the vendor no longer lists or serves it.",
        "Restore the access, or switch the account or report off in the settings.",
    )
    MISSING = (
        "missing",
        "o",
        "Not stored, though the vendor should have it.",
        "Run `ad-assets sync`, or leave `ad-assets ui` running.",
    )
    UNDELIVERED = (
        "undelivered",
        "?",
        "No delivery holds the day, though one should.",
        "Check that the vendor still sends them.",
    )
    HELD = (
        "held",
        "H",
        "A newer answer is empty, or implausible beside the stored one. The stored rows stay.",
        "A sound answer ends this by itself.",
    )
    DOUBTFUL = (
        "doubtful",
        "D",
        "Stored, but it disagrees with the vendor's other figures or with the neighbouring days.",
        "A sound answer ends this by itself.",
    )
    OUTDATED = (
        "outdated",
        "~",
        "Stored under other settings, such as another time zone or other fields.",
        "Run `ad-assets sync`.",
    )
    OVERDUE = "overdue", "r", "A re-read is two days late, so the figures may be early ones.", "Run `ad-assets sync`."
    DUE = "due", ":", "Today or yesterday is not fetched yet, or an `ads.*` table lags its inputs."
    PARTIAL = "partial", "+", "Stored, but from before the day ended."
    STORED = "stored", "#", "The vendor's newest answer for the whole day is stored, and passes the checks."
    PENDING = "pending", ".", "Not begun, or not delivered yet."
    EXPIRED = "expired", "-", "Not stored, and too old for the vendor to serve."
    ENDED = "ended", "=", "Switched off in the settings, and no longer waited for. What is stored still counts."
    UNAVAILABLE = "unavailable", "_", "The account never had this product or report."

    @property
    def complete(self) -> bool:
        return self in (State.STORED, State.ENDED, State.UNAVAILABLE)

    @property
    def needs_attention(self) -> bool:
        return bool(self.cure)


class Due(Enum):
    """Why a day is to be fetched."""

    GAP = auto()
    """Missing, failed or outdated."""
    REREAD = auto()


class Doubt(NamedTuple):
    """One piece of evidence against a stored answer."""

    check: Check
    slice: str
    """The part of the money that it concerns. Empty for all of it."""
    reason: str
    evidence_day: date | None = None
    """For an empty day: the nearest with money. An answer for both can confirm it."""
    expected_late: bool = False
    """This money usually comes after the day's first answer, so nothing is wrong yet."""


class DayStatus(NamedTuple):
    """The state of one account's day, why it is so, and whether it is to be fetched."""

    day: date
    account: str
    state: State
    entry: Entry | None = None
    due: Due | None = None
    fetchable: bool = False
    settled: bool = False
    """The vendor will not restate it."""
    reason: str = ""
    """In words, with the amounts. Empty where the state's meaning says it all."""
    doubts: tuple[Doubt, ...] = ()

    @property
    def is_gap(self) -> bool:
        """An answer that should be there is not."""
        unanswered = self.state in (State.MISSING, State.UNDELIVERED, State.EXPIRING, State.DUE) and not self.entry
        return unanswered or self.state is State.FAILED

    @property
    def settled_by(self) -> str:
        """The flag of `sync` with which the user can vouch for the vendor's answer, if there is one."""
        if self.entry is None or self.state not in (State.HELD, State.DOUBTFUL):
            return ""
        return "--accept-empty" if self.entry.emptied or not self.entry.rows else "--accept-figures"

    def cure(self, table: Table) -> str:
        if not self.settled_by:
            return self.state.cure
        command = settling_command(self.settled_by, table, self.account, self.day, self.day)
        return f"{self.state.cure} If the vendor is right, run `{command}`."


def settling_command(flag: str, table: Table, account: str, first: date, last: date, also: Sequence[Table] = ()) -> str:
    names = " ".join(each.name for each in (table, *also))
    days = "" if first == CURRENT else f" --from {first} --to {last}"
    return f"ad-assets sync {names}{days}{f' --account {shlex.quote(account)}' if account else ''} {flag}"
