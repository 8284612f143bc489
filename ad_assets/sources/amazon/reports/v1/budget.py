"""Plans Reporting v1's few reports a day: money first, then the other tables in turn, then history."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import IntEnum
from math import ceil
from zoneinfo import ZoneInfo

from ad_assets.days import DAY, now, today
from ad_assets.engine.events import WorkItem
from ad_assets.lake.lake import Lake
from ad_assets.sources.amazon.api.profiles import DSP, Profile
from ad_assets.sources.amazon.catalogue import ReportType, report_of

LONGEST_REPORT_DAYS = 120
ACCOUNTS_IN_A_REPORT = 5
_REPORTS_AN_HOUR = 8
_HISTORY_AFTER = 30 * DAY
_NEVER = datetime.min.replace(tzinfo=UTC)


class Priority(IntEnum):
    """What a report is for. The lower goes first."""

    MONEY = 0
    DETAIL = 1
    HISTORY = 2


@dataclass
class Batch:
    """The work that one report does: tables of one family, for a few accounts and one range of days."""

    family: str
    accounts: list[str]
    work: list[WorkItem]
    span: tuple[date, date]
    last_fetched: datetime

    @property
    def is_money(self) -> bool:
        return report_of(self.work[0].table).is_money

    @property
    def priority(self) -> Priority:
        if today() - self.span[1] > _HISTORY_AFTER:
            return Priority.HISTORY
        return Priority.MONEY if self.is_money else Priority.DETAIL


@dataclass(frozen=True)
class Demand:
    """How many reports one login needs each day, and when its day is over."""

    last_zone: ZoneInfo
    """This is the time zone whose day ends last."""
    money_by_zone: int
    """It needs so many for money if each time zone is fetched when its own day ends."""
    money_at_once: int
    detail: int

    @classmethod
    def of(
        cls, chosen: Iterable[tuple[Profile, Sequence[ReportType]]], account_of: Callable[[str], str] = str
    ) -> "Demand":
        """Without `account_of`, each profile counts as an account."""
        zones, asked = set(), set()
        for profile, reports in chosen:
            zones |= {profile.zone} if reports and profile.account_type != DSP else set()
            asked |= {(r.family, r.is_money, profile.zone, account_of(profile.profile_id)) for r in reports}
        moment = now()
        money = {(family, moment.astimezone(zone).utcoffset(), a) for family, is_money, zone, a in asked if is_money}
        return cls(
            min(zones, key=lambda zone: (moment.astimezone(zone).utcoffset(), zone.key), default=ZoneInfo("UTC")),
            _reports_for(money),
            _reports_for({(family, None, account) for family, _, account in money}),
            _reports_for({(family, None, account) for family, is_money, _, account in asked if not is_money}),
        )

    def is_tight(self, reports_per_day: int) -> bool:
        """When the quota is tight, money too waits for the last zone, so that its reports are full."""
        return self.money_by_zone + self.detail > reports_per_day


def batches(
    lake: Lake,
    work: Sequence[WorkItem],
    account_of: Callable[[str], str] = str,
    longest_days: int = LONGEST_REPORT_DAYS,
) -> list[Batch]:
    """Returns the batches in the order in which to ask for them. The table that is longest unread goes first."""
    last_fetched, families = _last_fetched(lake, work), dict[str, dict[str, list[WorkItem]]]()
    for item in work:
        of_family = families.setdefault(report_of(item.table).family, {})
        of_family.setdefault(account_of(item.account), []).append(item)
    found = [
        batch for name, accounts in families.items() for batch in _fill(name, accounts, last_fetched, longest_days)
    ]

    def turn(batch: Batch) -> tuple:
        if batch.priority is Priority.HISTORY:
            return batch.priority, not batch.is_money, date.max - batch.span[1]
        return batch.priority, batch.last_fetched

    return sorted(found, key=turn)


def describe_queue(waiting: Sequence[Batch], reports_per_day: int) -> list[str]:
    """Says how far behind the queue is at most. Accounts with several marketplaces make it shorter."""
    counts = Counter(batch.priority for batch in waiting)
    kinds = ", ".join(f"{counts[priority]} for {priority.name.lower()}" for priority in Priority if counts[priority])
    hours = ceil(len(waiting) / _REPORTS_AN_HOUR)
    takes = f"{ceil(len(waiting) / reports_per_day)} days" if len(waiting) > reports_per_day else f"{hours} h"
    return [f"Reporting v1 is behind by up to {len(waiting)} reports ({kinds}): about {takes}."] if waiting else []


def _fill(
    family: str, waiting: dict[str, list[WorkItem]], last_fetched: Callable[[WorkItem], datetime], longest_days: int
) -> Iterator[Batch]:
    """Fills batches from the newest days backwards.

    A report takes as long whatever its range, so each takes all that fits.
    """
    while waiting:
        newest = {account: max(item.days[-1] for item in items) for account, items in waiting.items()}
        fetched = {account: min(map(last_fetched, items)) for account, items in waiting.items()}
        first = max(newest.values()) - (longest_days - 1) * DAY
        in_reach = [account for account in waiting if newest[account] >= first]
        accounts = sorted(in_reach, key=lambda a: (date.max - newest[a], fetched[a], a))[: _seats(family)]
        taken = [item.within(first, date.max) for account in accounts for item in waiting[account]]
        taken = [item for item in taken if item.days]
        span = min(item.days[0] for item in taken), max(item.days[-1] for item in taken)
        yield Batch(family, sorted(accounts), taken, span, min(fetched[account] for account in accounts))
        for account in accounts:
            older = (item.within(date.min, first - DAY) for item in waiting.pop(account))
            if left := [item for item in older if item.days]:
                waiting[account] = left


def _last_fetched(lake: Lake, work: Sequence[WorkItem]) -> Callable[[WorkItem], datetime]:
    """Returns when an account's recent days of a table were last read."""
    recent = [today() - age * DAY for age in range(_HISTORY_AFTER.days)]
    ledgers = {table: lake.ledgers(table, recent, damaged={}).values() for table in {item.table for item in work}}
    fetched = {
        (item.table, item.account): max(
            (ledger[item.account].fetched_at for ledger in ledgers[item.table] if item.account in ledger),
            default=_NEVER,
        )
        for item in work
    }
    return lambda item: fetched[item.table, item.account]


def _reports_for(asked: Iterable[tuple[str, object, str]]) -> int:
    """Counts the reports for these requests. Each is a family, a time at which it is asked for, and an account."""
    together = Counter((family, when) for family, when, _ in asked)
    return sum(ceil(accounts / _seats(family)) for (family, _), accounts in together.items())


def _seats(family: str) -> int:
    """No field is known that tells the rows of two DSP advertisers apart."""
    return 1 if family == DSP else ACCOUNTS_IN_A_REPORT
