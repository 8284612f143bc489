"""The calendar arithmetic that everything shares."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from ad_assets.errors import Problem

Day = TypeVar("Day")
"""This is a date, or a table with a date."""
DAY = timedelta(days=1)
CURRENT = date.min
"""This is the one "day" of a table that holds current state and has no partitions."""


def now() -> datetime:
    return datetime.now(UTC)


def today() -> date:
    return now().date()


def check_zone(name: str, owner: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Problem(f"{owner} has the unknown time zone {name!r}. Upgrade the tzdata package.") from None


def between(first: date, last: date) -> list[date]:
    return [date.fromordinal(day) for day in range(first.toordinal(), last.toordinal() + 1)]


def spans(days: Iterable[date], longest: int = 10**6, gap: int = 0) -> list[tuple[date, date]]:
    """Returns the fewest ranges of at most `longest` days that cover these, bridging up to `gap` other days."""
    found: list[tuple[date, date]] = []
    for day in sorted(days):
        if found and (day - found[-1][0]).days < longest and (day - found[-1][1]).days <= gap + 1:
            found[-1] = (found[-1][0], day)
        else:
            found.append((day, day))
    return found


def describe(days: Iterable[date]) -> str:
    return ", ".join(
        "current state" if first == CURRENT else str(first) if first == last else f"{first} to {last}"
        for first, last in spans(days)
    )


def batched(rows: Mapping[Day, int], most_rows: int, most_days: int) -> Iterator[list[Day]]:
    """Returns the days in groups within both limits. A day that has more rows stands alone."""
    batch: list[Day] = []
    size = 0
    for day, count in rows.items():
        if batch and (len(batch) == most_days or size + count > most_rows):
            yield batch
            batch, size = [], 0
        batch.append(day)
        size += count
    if batch:
        yield batch
