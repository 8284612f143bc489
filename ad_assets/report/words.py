"""Numbers and days as the page writes them."""

from collections.abc import Iterable
from datetime import date
from decimal import ROUND_HALF_UP, Decimal

from ad_assets.days import spans


def number(value: Decimal | float, places: int = 2, sign: str = "-") -> str:
    rounded = Decimal(value).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    return f"{rounded:{sign}z,}".replace("-", "\N{MINUS SIGN}")


def tick(value: Decimal) -> str:
    """Writes a number as briefly as an axis needs it, such as 15k."""
    power, suffix = next((each for each in ((9, "bn"), (6, "m"), (3, "k")) if abs(value) >= 10 ** each[0]), (0, ""))
    return f"{value.scaleb(-power).normalize():f}{suffix}".replace("-", "\N{MINUS SIGN}")


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def periods(days: Iterable[date]) -> str:
    return ", ".join(day(first) if first == last else f"{day(first)} to {day(last)}" for first, last in spans(days))


FILTERS = {"number": number, "tick": tick, "day": day, "periods": periods}
