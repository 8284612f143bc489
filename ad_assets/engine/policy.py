"""What a vendor offers for one table and account, day by day."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import StrEnum

from ad_assets.days import DAY, now
from ad_assets.lake.ledger import Entry, Rank


class State(StrEnum):
    STORED = "stored"
    PARTIAL = "partial"
    HELD = "held"
    OUTDATED = "outdated"
    FAILED = "failed"
    MISSING = "missing"
    PENDING = "pending"
    EXPIRED = "expired"
    UNAVAILABLE = "unavailable"


MEANINGS = {
    State.STORED: "The vendor's answer for the whole day is stored.",
    State.PARTIAL: "Stored, but from before the day ended.",
    State.HELD: "A newer answer has no rows. The older rows stay until `sync --accept-empty`.",
    State.OUTDATED: "Stored under other settings, such as another time zone or other fields.",
    State.FAILED: "The last attempt failed. Any rows are from an earlier one.",
    State.MISSING: "Not stored, though the vendor should have it.",
    State.PENDING: "Not begun, or not delivered yet.",
    State.EXPIRED: "Not stored, and too old for the vendor to serve.",
    State.UNAVAILABLE: "The account does not have this product or report.",
}


@dataclass
class FetchPolicy:
    """By default: any day can be fetched, once."""

    account: str = ""
    settings_hash: str = ""
    """A fingerprint of the settings that shape an answer. A day stored under another is outdated."""

    @property
    def last_close(self) -> datetime:
        """When the newest day became ripe."""
        return datetime.min.replace(tzinfo=UTC)

    @property
    def circumstances(self) -> str:
        """While they last, each method keeps its answers, and the planner remembers them. Empty: they may not."""
        return ""

    def absence(self, day: date) -> State | None:
        """Why the day cannot be fetched, if so."""
        return None

    def ripe(self, day: date) -> bool:
        """Worth fetching unasked."""
        return True

    def on_offer(self, day: date) -> str:
        """Changes when the vendor is known to have something new, so that a retry need not wait."""
        return self.settings_hash

    def outdated(self, day: date, entry: Entry) -> bool:
        return entry.settings_hash not in ("", self.settings_hash)

    def stale(self, day: date, entry: Entry) -> bool:
        """The re-read rule."""
        return False

    def rank(self, day: date) -> Rank:
        """Of an answer fetched now."""
        return Rank.VENDOR

    def expires(self, day: date) -> date:
        """The last date on which the day can be fetched in full."""
        return date.max

    def settled(self, day: date) -> bool:
        """The vendor will not restate it."""
        return False


@dataclass
class RollingPolicy(FetchPolicy):
    """An API that keeps a rolling history of days in the account's own time zone, and restates recent ones."""

    zone: tzinfo = UTC
    retention_days: int = 36_500
    delay: timedelta = timedelta(0)
    """From local midnight until the vendor has most of the day that ended."""
    moment: datetime = field(default_factory=now)

    def __post_init__(self) -> None:
        self.today = self.moment.astimezone(self.zone).date()
        self.reporting_day = (self.moment - self.delay).astimezone(self.zone).date()
        # No vendor says in which zone it counts its retention.
        self.latest_today = max(self.today, self.moment.date())
        self.oldest = self.latest_today - self.retention_days * DAY

    @property
    def last_close(self) -> datetime:
        return self.opening(self.reporting_day)

    @property
    def circumstances(self) -> str:
        return repr(vars(self) | {"moment": self.moment.date()})

    def last_reread(self, day: date) -> date:
        """The latest local date, up to `reporting_day`, on which the day was to be read again.

        A re-read that an outage missed stays due, so no day is left with early figures for good.
        """
        return day

    def absence(self, day: date) -> State | None:
        return State.EXPIRED if day < self.oldest else State.PENDING if day > self.today else None

    def ripe(self, day: date) -> bool:
        return day <= self.reporting_day

    def stale(self, day: date, entry: Entry) -> bool:
        reread = self.last_reread(day)
        return reread > day and entry.fetched_at < self.opening(reread)

    def opening(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC) + self.delay

    def expires(self, day: date) -> date:
        return day + self.retention_days * DAY
