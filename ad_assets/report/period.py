"""The days of a page, and those that they are compared with."""

from dataclasses import dataclass
from datetime import date
from typing import Self

from ad_assets.days import DAY, between, today
from ad_assets.errors import BadUsage, Problem
from ad_assets.models.tables import DAILY
from ad_assets.project import Project
from ad_assets.report.words import day, days_in_words

_DEFAULT_DAYS = 30
_YEAR = 366 * DAY


@dataclass(frozen=True)
class Period:
    """Each day is paired with the earlier day in the same place. Two months may differ in length."""

    days: list[date]
    earlier: list[date]
    earlier_name: str
    shortfall: str = ""
    """It tells of days that were asked for, and are not stored."""

    @classmethod
    def of(cls, project: Project, first: date | None, last: date | None) -> Self:
        days = _stored_days(project, first, last)
        ends = [f"before {day(days[0])}"] if first and first < days[0] else []
        ends += [f"after {day(days[-1])}"] if last and last > days[-1] else []
        shortfall = f"The period is shorter than was asked for: nothing is stored {' or '.join(ends)}." if ends else ""
        is_up_to_now = first and (last is None or last >= today() - DAY)
        if days[0].day == 1 and (is_up_to_now or _ends_a_month(days[-1])):
            return cls(days, *_months_before(days, min(last or days[-1], days[-1] + _YEAR)), shortfall)
        return cls(days, [each - len(days) * DAY for each in days], f"the {days_in_words(len(days))} before", shortfall)


def _stored_days(project: Project, first: date | None, last: date | None) -> list[date]:
    if first and last and first > last:
        raise BadUsage(f"--from {first} is after --to {last}. Swap them.")
    stored = project.lake.files(DAILY)
    if not stored:
        raise Problem("The lake holds no ads.* tables to report on. Run `ad-assets sync` first.")
    days = between(max(first or date.min, min(stored)), min(last or max(stored), today()))
    if not days:
        raise BadUsage(f"The lake holds {min(stored)} to {max(stored)}. Choose --from and --to within that.")
    return days if first else days[-_DEFAULT_DAYS:]


def _months_before(days: list[date], last: date) -> tuple[list[date], str]:
    """Returns as many months before as were asked for, and their name. A period under way gets the same days only."""
    start, count = days[0], sum(each.day == 1 for each in between(days[0], last))
    for _ in range(count):
        start = (start - DAY).replace(day=1)
    earlier = between(start, days[0] - DAY)
    name = f"{start:%B}" if count == 1 else f"the {count} months before"
    return (
        (earlier, name)
        if days[-1] == last and _ends_a_month(last)
        else (earlier[: len(days)], f"the same days of {name}")
    )


def _ends_a_month(last: date) -> bool:
    return (last + DAY).day == 1
