"""When a vendor serves an account's days, and when they are read again."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import ClassVar

from ad_assets.days import DAY, now
from ad_assets.engine.states import State
from ad_assets.lake.ledger import Entry, Rank

GRACE = 2 * DAY
"""One daily sync may be late without waking anyone."""
EXPIRING_WITHIN = 7 * DAY


@dataclass
class FetchPolicy:
    """The rules for fetching one account's days of one table. By default, any day can be fetched, once."""

    account: str = ""
    input_hash: str = ""
    """This is a hash of the settings that an answer depends on. A day stored under another is outdated."""
    placeholder: bool = field(default=False, kw_only=True)
    """It stands for accounts that are not known yet, so that no day passes for complete without them."""
    why_lost: str = field(default="", kw_only=True)
    """For a policy whose days are absent as `lost`, this says why, and what to do."""
    when_outdated: ClassVar[State] = State.OUTDATED

    @property
    def last_close(self) -> datetime:
        """This is when the newest day became ripe."""
        return datetime.min.replace(tzinfo=UTC)

    def absence(self, day: date) -> State | None:
        """Returns why the day cannot be fetched, if so: pending, expired, undelivered, unavailable, ended or lost."""
        return None

    def ripe(self, day: date) -> bool:
        """Tells whether the day is worth fetching unasked."""
        return True

    def on_offer(self, day: date) -> str:
        """Returns a value that changes when the vendor has something new, so that a retry need not wait."""
        return self.input_hash

    def outdated(self, day: date, entry: Entry) -> bool:
        return entry.input_hash not in ("", self.input_hash)

    def only_awaited(self, day: date, entry: Entry) -> set[str]:
        """In a table that stores all accounts together, returns those for which alone the day is not whole."""
        return set()

    def stale(self, day: date, entry: Entry) -> bool:
        """Tells whether the stored day is to be read again."""
        return False

    def overdue(self, day: date, entry: Entry) -> bool:
        """Tells whether the day was stale already when the grace began."""
        return False

    def open_from(self, moment: datetime) -> date:
        """Returns the first day that has not ended at this moment."""
        return moment.date()

    def rank(self, day: date) -> Rank:
        """Returns the rank of an answer that is fetched now."""
        return Rank.VENDOR

    def expires(self, day: date) -> date:
        """Returns the last date on which the day can be fetched in full."""
        return date.max

    def settled(self, day: date) -> bool:
        """Tells whether the vendor has stopped restating the day."""
        return False


@dataclass
class RollingPolicy(FetchPolicy):
    """The fetch policy of an API that keeps a rolling history in the account's own time zone."""

    zone: tzinfo = UTC
    retention_days: int = 36_500
    delay: timedelta = timedelta(0)
    """After local midnight, the vendor takes this long to have most of the day that ended."""
    moment: datetime = field(default_factory=now, repr=False)
    restated_days: int = field(default=1, kw_only=True)
    """A day is read again on each of so many days after it. The first of these reads is that of the whole day."""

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
    def final_after(self) -> timedelta | None:
        """A day that is older than this is never read again. It is None unless a subclass promises that."""
        return None

    def last_reread(self, day: date, up_to: date) -> date:
        """Returns the latest local date, up to the given one, on which the day was to be read again.

        A re-read that an outage missed stays due, so no day is left with early figures for good.
        """
        return min(up_to, day + self.restated_days * DAY)

    def absence(self, day: date) -> State | None:
        return State.EXPIRED if day < self.oldest else State.PENDING if day > self.today else None

    def ripe(self, day: date) -> bool:
        return day <= self.reporting_day

    def stale(self, day: date, entry: Entry) -> bool:
        return self._missed_reread(day, entry, self.reporting_day)

    def overdue(self, day: date, entry: Entry) -> bool:
        return self._missed_reread(day, entry, self.reporting_day - GRACE)

    def opening(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.zone).astimezone(UTC) + self.delay

    def expires(self, day: date) -> date:
        return day + self.retention_days * DAY

    def settled(self, day: date) -> bool:
        return self.reporting_day >= day + self.restated_days * DAY

    def open_from(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def _missed_reread(self, day: date, entry: Entry, up_to: date) -> bool:
        reread = self.last_reread(day, up_to)
        return reread > day and entry.fetched_at < self.opening(reread)
