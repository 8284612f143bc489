"""Time as the vendors see it. It is read afresh on every use, so tests may move it either way."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

_lags: list[timedelta] = []


def now() -> datetime:
    return datetime.now(UTC) - sum(_lags, timedelta())


@contextmanager
def behind(lag: timedelta) -> Iterator[None]:
    """Keep the vendors' clock so far behind this machine's, which is then fast."""
    _lags.append(lag)
    try:
        yield
    finally:
        _lags.remove(lag)


def local_date(zone: str, moment: datetime | None = None) -> date:
    return (moment or now()).astimezone(ZoneInfo(zone)).date()


def timestamp(moment: datetime, timespec: str = "milliseconds") -> str:
    return moment.isoformat(timespec=timespec).replace("+00:00", "Z")


def years_before(day: date, years: int) -> date:
    return date(day.year - years, day.month, 28 if (day.month, day.day) == (2, 29) else day.day)
