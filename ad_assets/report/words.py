"""Numbers and days as the page writes them."""

from collections.abc import Iterable
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

from ad_assets.days import spans

_WITHOUT_CENTS = {"CLP", "ISK", "JPY", "KRW", "PYG", "UGX", "VND", "XAF", "XOF", "XPF"}
_MOST_PERIODS = 4


def number(value: Decimal | float, places: int = 2, sign: str = "-") -> str:
    rounded = Decimal(value).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    return f"{rounded:{sign}z,}".replace("-", "\N{MINUS SIGN}")


def money(value: Decimal | float, currency: str, sign: str = "-") -> str:
    return number(value, 0 if currency in _WITHOUT_CENTS else 2, sign)


def tick(value: Decimal) -> str:
    """Writes a number as briefly as an axis needs it, such as 15k."""
    power, suffix = next((each for each in ((9, "bn"), (6, "m"), (3, "k")) if abs(value) >= 10 ** each[0]), (0, ""))
    return f"{value.scaleb(-power).normalize():f}{suffix}".replace("-", "\N{MINUS SIGN}")


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def days_in_words(count: int) -> str:
    return "1 day" if count == 1 else f"{count:,} days"


def periods(days: Iterable[date]) -> str:
    if len(found := spans(days := list(days))) > _MOST_PERIODS:
        return f"{len(days)} days between {day(min(days))} and {day(max(days))}"
    return ", ".join(day(first) if first == last else f"{day(first)} to {day(last)}" for first, last in found)


FILTERS = {"number": number, "tick": tick, "day": day, "days": days_in_words, "periods": periods}
