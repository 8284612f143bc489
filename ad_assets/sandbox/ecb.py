"""The European Central Bank's reference rates, and the file in which it publishes them."""

import io
import math
import zipfile
from datetime import date, timedelta
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from ad_assets.sandbox import clock
from ad_assets.sandbox.figures import days_between

FIRST_DAY = date(2024, 1, 2)
PUBLICATION_HOUR = 16
HOLIDAYS = {(1, 1), (5, 1), (12, 25), (12, 26)}

# These are the bank's columns in its order, with a typical price of one euro. None is no longer quoted.
# fmt: off
PER_EURO: dict[str, float | None] = {
    "USD": 1.1, "JPY": 170, "BGN": None, "CYP": None, "CZK": 24.5, "DKK": 7.46, "EEK": None, "GBP": 0.85,
    "HUF": 380, "LTL": None, "LVL": None, "MTL": None, "PLN": 4.3, "ROL": None, "RON": 5.2, "SEK": 11.2,
    "SIT": None, "SKK": None, "CHF": 0.93, "ISK": 140, "NOK": 11, "HRK": None, "RUB": None, "TRL": None,
    "TRY": 52, "AUD": 1.65, "BRL": 6.4, "CAD": 1.55, "CNY": 7.6, "HKD": 8.6, "IDR": 19000, "ILS": 3.8,
    "INR": 100, "KRW": 1500, "MXN": 21, "MYR": 4.6, "NZD": 1.95, "PHP": 68, "SGD": 1.42, "THB": 37,
    "ZAR": 19.5,
}
# fmt: on
_NEVER_QUOTED = {"EUR": 1.0, "AED": 4.04, "SAR": 4.13, "EGP": 53.4}


def per_dollar(currency: str) -> float:
    """Returns a fixed rate, with which the vendors make amounts of a believable size."""
    return (PER_EURO.get(currency) or _NEVER_QUOTED[currency]) / 1.1


def rate(currency: str, day: date) -> Decimal | None:
    """Returns the price of one euro as published for that very day, or None."""
    return _quote(currency, day) if _is_business_day(day) and FIRST_DAY <= day <= _last_day() else None


def history_zip() -> bytes:
    return _zip_up_to(_last_day())


def _last_day() -> date:
    frankfurt = clock.now().astimezone(ZoneInfo("Europe/Berlin"))
    return frankfurt.date() - timedelta(days=frankfurt.hour < PUBLICATION_HOUR)


def _is_business_day(day: date) -> bool:
    return day.weekday() < 5 and (day.month, day.day) not in HOLIDAYS


def _quote(currency: str, day: date) -> Decimal | None:
    typical = PER_EURO.get(currency)
    if typical is None:
        return None
    phase = day.toordinal() + typical * 1000
    return Decimal(f"{typical * (1 + 0.03 * math.sin(phase / 40) + 0.004 * math.sin(phase)):.5g}")


@lru_cache(maxsize=1)
def _zip_up_to(last: date) -> bytes:
    lines = [["Date", *PER_EURO]] + [
        [str(day), *(str(_quote(currency, day) or "N/A") for currency in PER_EURO)]
        for day in reversed(days_between(FIRST_DAY, last))
        if _is_business_day(day)
    ]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        text = "".join(",".join(line) + ",\n" for line in lines)
        archive.writestr(zipfile.ZipInfo("eurofxref-hist.csv"), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
