"""The state of a table, day and account."""

from datetime import date
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from ad_assets.engine.checks.rules import Objection
from ad_assets.lake.ledger import Entry


class Standing(StrEnum):
    """What a state means for the reader. The worst comes first."""

    NEEDS_YOU = "needs you"
    WAITING = "waiting"
    FINE = "fine"
    NOT_APPLICABLE = "not applicable"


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
        "A newer answer is empty or implausible. The stored rows stay.",
        "This ends by itself if the vendor sends plausible figures.",
    )
    DOUBTFUL = (
        "doubtful",
        "D",
        "Stored, but it disagrees with the vendor's other figures or with the neighbouring days.",
        "This ends by itself if the vendor sends plausible figures.",
    )
    OUTDATED = (
        "outdated",
        "~",
        "Stored under other settings, such as another time zone or other fields.",
        "Run `ad-assets sync`.",
    )
    OVERDUE = "overdue", "r", "A re-read is two days late, so the figures may be early ones.", "Run `ad-assets sync`."
    DUE = "due", ":", "A recent or imported day is not fetched yet, or an `ads.*` table lags its inputs."
    PARTIAL = "partial", "+", "Stored, but from before the day ended, or empty and not confirmed yet."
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

    @property
    def standing(self) -> Standing:
        if self.needs_attention:
            return Standing.NEEDS_YOU
        if self in (State.DUE, State.PARTIAL, State.PENDING):
            return Standing.WAITING
        return Standing.FINE if self is State.STORED else Standing.NOT_APPLICABLE

    @property
    def has_nothing_to_fetch(self) -> bool:
        return self is State.PENDING or self.standing is Standing.NOT_APPLICABLE

    @property
    def heading(self) -> str:
        """It leads what is said of days in this state, as in `Needs you (held)`."""
        return f"{self.standing.capitalize()} ({self})"


IN_QUESTION = frozenset({State.HELD, State.DOUBTFUL})
"""A sound answer or a person's word ends these."""
CUT_OFF = frozenset({State.LOST, State.UNDELIVERED})
"""The vendor has stopped serving or sending the day."""
FAILS_A_CHECK = IN_QUESTION | CUT_OFF
"""No run fails for these, so Dagster's checks and the alerts have to show them."""


class Due(Enum):
    """Why a day is to be fetched."""

    GAP = auto()
    """The day is missing, failed or outdated."""
    REREAD = auto()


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
    """This says why in words, with the amounts. It is empty where the state's meaning says it all."""
    doubts: tuple[Objection, ...] = ()

    @property
    def is_gap(self) -> bool:
        """Tells whether an answer that should be there is missing."""
        unanswered = self.state in (State.MISSING, State.UNDELIVERED, State.EXPIRING, State.DUE) and not self.entry
        return unanswered or self.state is State.FAILED

    @property
    def is_in_question(self) -> bool:
        """A person's word can settle it."""
        return self.entry is not None and self.state in IN_QUESTION
