"""Which days Amazon serves, through which API, and when they are read again."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from ad_assets.days import DAY, today
from ad_assets.engine.policy import FetchPolicy, RollingPolicy
from ad_assets.engine.states import State
from ad_assets.lake.lake import Lake
from ad_assets.lake.ledger import Entry, Rank

V3_SHUTDOWN = date(2027, 6, 30)
V1_RETENTION_DAYS = 728  # This is 24 months, on the safe side.
SETTLES_AFTER = 60 * DAY
_DAILY_REREAD = 30 * DAY  # With today, this makes one request of 31 days.


@dataclass
class ProfilePolicy(RollingPolicy):
    """What the policies of all of a profile's tables share."""

    delay: timedelta = timedelta(hours=3)
    last_day: date = date.max
    """This is the last day on which a login listed the profile, if none does any more."""

    @property
    def final_after(self) -> timedelta:
        return DAY


@dataclass
class ReportPolicy(ProfilePolicy):
    """The fetch policy of one report for one profile."""

    lookback_days: int = 60
    v3_retention_days: int | None = None
    """It is None where v3 is not used."""
    uses_v1: bool = False
    closing_zone: tzinfo | None = None
    """A day is fetched only once it has closed there too, so that one v1 report serves several time zones."""
    out_of_reach: State | None = None
    """This is the state of a day that no API serves, where that is not the usual one."""

    def __post_init__(self) -> None:
        self.retention_days = max(self.v3_retention_days or 0, V1_RETENTION_DAYS if self.uses_v1 else 0)
        super().__post_init__()
        if self.closing_zone:
            self.reporting_day = min(
                self.reporting_day, (self.moment - self.delay).astimezone(self.closing_zone).date()
            )
        self._closed_on = self.last_close.astimezone(UTC).date()
        self._v3_from = date.max if self.v3_retention_days is None else self.latest_today - self.v3_retention_days * DAY

    @property
    def final_after(self) -> timedelta:
        return max(self.lookback_days * DAY, SETTLES_AFTER)

    def opening(self, day: date) -> datetime:
        own = super().opening(day)
        return max(own, datetime.combine(day, time(), self.closing_zone) + self.delay) if self.closing_zone else own

    def ripe(self, day: date) -> bool:
        """East of UTC, today joins the calendar hours after the close. It is not worth a v1 report of its own."""
        return super().ripe(day) and (self.v3_retention_days is not None or day <= self._closed_on)

    def by_v3(self, day: date) -> bool:
        return day >= self._v3_from

    def absence(self, day: date) -> State | None:
        if day > self.today:
            return State.PENDING
        if not self.retention_days:
            return self.out_of_reach or State.UNAVAILABLE
        if self.last_day < date.max and day >= self.last_day - DAY:  # In the west, the day before was still open.
            return State.UNAVAILABLE
        return (self.out_of_reach or State.EXPIRED) if day < self.oldest or self.last_day < date.max else None

    def rank(self, day: date) -> Rank:
        """v1 lacks some of v3's columns, so it displaces v3 only as its successor, and never on a settled day."""
        succeeds_v3 = self.v3_retention_days is None and not self.settled(day)
        return Rank.VENDOR if self.by_v3(day) or succeeds_v3 else Rank.STAND_IN

    def last_reread(self, day: date, up_to: date) -> date:
        end = min(up_to, day + self.lookback_days * DAY)
        monday = end - end.weekday() * DAY
        return max(min(end, day + _DAILY_REREAD), monday)

    def expires(self, day: date) -> date:
        return day + ((self.by_v3(day) and self.v3_retention_days) or self.retention_days) * DAY

    def settled(self, day: date) -> bool:
        return self.today - day > SETTLES_AFTER


@dataclass
class SnapshotPolicy(ProfilePolicy):
    """The fetch policy of a snapshot, which can be taken only on its own day."""

    def absence(self, day: date) -> State | None:
        if day >= self.last_day:
            return State.UNAVAILABLE
        return None if day == self.moment.date() else State.EXPIRED

    def ripe(self, day: date) -> bool:
        return True

    def stale(self, day: date, entry: Entry) -> bool:
        return False

    def settled(self, day: date) -> bool:
        return day < self.moment.date()


@dataclass
class PortfolioPolicy(ProfilePolicy):
    """The fetch policy of a profile's portfolios, which are read daily."""

    def absence(self, day: date) -> State | None:
        return None if self.last_day == date.max else State.UNAVAILABLE

    def last_reread(self, day: date, up_to: date) -> date:
        return up_to

    def expires(self, day: date) -> date:
        return date.max


@dataclass
class ListingPolicy(FetchPolicy):
    """The fetch policy of `amazon.profiles`."""

    changed: bool = False

    def stale(self, day: date, entry: Entry) -> bool:
        return self.changed or entry.fetched_at.date() < today()


class LearntLimits:
    """Limits that Amazon's refusals have shown. They are forgotten after a while, in case they lift."""

    _STATE, _LIFE = "amazon/learnt", 7 * DAY

    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self._known: dict[str, tuple[int, date]] = lake.state(self._STATE, tuple[int, date])

    def get(self, subject: str) -> int | None:
        value, learnt_on = self._known.get(subject, (None, date.min))
        return value if today() - learnt_on < self._LIFE else None

    def learn(self, subject: str, value: int) -> None:
        if self.get(subject) != value:
            self._known[subject] = (value, today())
            self._lake.update_state(self._STATE, tuple[int, date], lambda known: known | {subject: (value, today())})
